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
    edges = np.arange(len(excess) - 1)

    def gain(shape: np.ndarray) -> float:
        turns = shape[0] != shape[-1]
        return round(excess @ shaped_steps(excess, information, shape), 6) - CLEAR_TURN * turns

    return max((np.where(edges < turn, -way, way) for turn in edges for way in (1, -1)), key=gain)


def shaped_steps(excess: np.ndarray, information: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """For each cell, the step nearest to its own that keeps the shape on both sides of any turn."""
    from scipy.optimize import isotonic_regression

    weight = np.maximum(information, 1e-12 * (information.sum() or 1))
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
