"""A rule that decides most cases by a score, and refers those near its cut-off to the judges."""

import numpy as np

from selective_labels.simulation.world import World

AUTOMATIC = -1  # in the column `judge`


def scores(world: World, x: np.ndarray, w: np.ndarray, noise: np.ndarray) -> dict[str, np.ndarray]:
    """The rule's own, and a new one that also sees W."""
    return {
        "incumbent": x + world.incumbent_noise * noise[0],
        "challenger": world.beta_x * x + world.beta_w * w + world.challenger_noise * noise[1],
    }


def decide(
    world: World, incumbent: np.ndarray, z: np.ndarray, time: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which cut-off each case met, and whether it was accepted or referred. `time` runs to 1."""
    cutoffs = np.array(world.rule_cutoffs)
    day = np.floor(time * world.days) / world.days if world.days else 0 * time
    turn = (day * len(cutoffs)).astype(int)
    beyond = incumbent - cutoffs[turn]
    allowed = z <= np.quantile(z, 1 - world.knock_out)
    accepted = allowed & (beyond <= -world.rule_band)
    referred = allowed & (np.abs(beyond) < world.rule_band)
    return turn, accepted, referred
