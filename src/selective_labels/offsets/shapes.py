"""The shapes that a scorecard's bands may take, and a note on points that run against the risk.

A shape says of each edge whether the risk must rise there (1) or fall (−1). Cells have an `excess`
and `information`, as in cuts.py.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from selective_labels.core.errors import listing
from selective_labels.core.notes import Note
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.plans import band_effects
from selective_labels.offsets.profiles import Profile
from selective_labels.terms.categories import Band

CLEAR_TURN = 15  # the chi-square by which a turn must beat a rise or fall. Noise seldom gives it
BEYOND_CHANCE = 2.5  # standard errors, between two bands' failure rates
ONE_POINT = np.log(2) / 20  # in log-odds


def simple_shape(excess: np.ndarray, information: np.ndarray) -> np.ndarray:
    """The one that fits best among those that rise, fall or, if that is clear, turn once."""
    edges, weight = np.arange(len(excess) - 1), _weights(information)
    gains = np.empty((len(edges), 2))  # by the first cell after the turn, and by the way from there
    for column, way in enumerate((1, -1)):
        before = _rising_gains(-way * excess, weight)
        after = _rising_gains(-way * excess[::-1], weight[::-1])[::-1]
        gains[:, column] = np.round(before[edges] + after[edges], 6) - CLEAR_TURN * (edges > 0)
    turn, falls = np.unravel_index(gains.argmax(), gains.shape)
    return np.where(edges < turn, -1, 1) * (-1 if falls else 1)


def _rising_gains(excess: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The chi-square of rising steps in the first 0, 1, 2... cells, by pooling violators."""
    pools = [(-np.inf, 1.0, 0.0)]  # each one's excess and weight, and the gain up to its end
    gains = [0.0]
    for total, size in zip(excess.tolist(), weight.tolist(), strict=True):
        while pools[-1][0] / pools[-1][1] >= total / size:
            earlier = pools.pop()
            total, size = total + earlier[0], size + earlier[1]
        gains.append(pools[-1][2] + total**2 / size)
        pools.append((total, size, gains[-1]))
    return np.array(gains)


def _weights(information: np.ndarray) -> np.ndarray:
    return np.maximum(information, 1e-12 * (information.sum() or 1))


def shaped_steps(excess: np.ndarray, information: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """For each cell, the step nearest to its own that keeps the shape on both sides of any turn."""
    from scipy.optimize import isotonic_regression

    weight = _weights(information)
    steps = excess / weight
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(shape)) + 1), len(steps)]):
        side = slice(start, end)
        rises = bool(shape[start] > 0)
        steps[side] = isotonic_regression(steps[side], weights=weight[side], increasing=rises).x
    return steps


def reversal_notes(glm: GLM, profile: Profile, cases: float) -> Iterator[Note]:
    """On bands that score higher than others, though they fail more often."""
    names = []
    for column, band in enumerate(glm.features):
        if isinstance(band, Band) and (effect := band_effects(glm, column)) is not None:
            share, rate = (
                np.array([profile.card[name][band.name].get(level, 0) for level in band.levels])
                for name in ("share", "failure_rate")
            )
            if _is_reversed(effect, rate[: len(effect)], cases * share[: len(effect)]):
                names.append(band.name)
    if names:
        yield Note(
            "points_reversed",
            f"The points of {listing(names, most=30)} run against the bands' own failure rates: "
            "beside the other features, a band that fails more often scores higher. That may give "
            "a case a reason that seems false. Check it, or leave out a feature that is like it.",
        )


def _is_reversed(effect: np.ndarray, rate: np.ndarray, cases: np.ndarray) -> bool:
    """On the whole, or between two bands whose rates differ beyond chance."""
    effect, rate, cases = (values[cases > 0] for values in (effect, rate, cases))
    if len(cases) < 2 or np.ptp(effect) < ONE_POINT:
        return False
    mean = np.average(rate, weights=cases)
    error = np.sqrt(mean * (1 - mean) * np.add.outer(1 / cases, 1 / cases))
    fails_more = np.subtract.outer(rate, rate) > BEYOND_CHANCE * error
    scores_higher = np.subtract.outer(effect, effect) < -ONE_POINT
    return bool((fails_more & scores_higher).any() or cases @ (effect * (rate - mean)) < 0)
