"""When a failure shows."""

import numpy as np

from selective_labels.simulation.world import World

AGES = np.linspace(0, 1, 1001)  # as shares of the longest lag


def failures(
    world: World,
    chance: np.ndarray,
    fails: np.ndarray,
    x: np.ndarray,
    day: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each case fails, once any recession has added to those that would, and its lag.

    Its chance of having failed by the age a is chance·F(a)^(1 / haste), for the world's curve F.
    """
    if not world.failure_lag:
        return fails, np.zeros(len(x), int)
    shown = AGES
    if peak := world.failure_peak:
        shown = np.where(peak > AGES, AGES**2 / peak, 1 - (1 - AGES) ** 2 / (1 - peak))
    haste = np.exp(world.failure_haste * x)
    share = rng.random(len(x))
    if world.recession:
        before = np.interp((world.recession_day - day) / world.failure_lag, AGES, shown)
        spared = rng.random(len(x)) ** (1 / world.recession) * (1 - chance * before ** (1 / haste))
        share = np.minimum(np.where(fails, share, np.inf), (1 - spared) / chance)
        fails = share <= 1
    age = np.interp(share**haste, shown, AGES)
    return fails, np.ceil(world.failure_lag * age).astype(int)
