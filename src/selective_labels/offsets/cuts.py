"""Where to cut a column: round numbers along it, and those among them that part its risks best."""

from math import ceil, log10
from typing import NamedTuple, Self

import numpy as np

from selective_labels.offsets.shapes import shaped_steps

MOST_BANDS = 10
NO_GAIN = 1e-15  # of a cut, where the largest step is 1. Rounding leaves less between equal steps

Direction = int | np.ndarray  # 1, −1 or 0 for every edge, or a shape


class Cutting(NamedTuple):
    """A column's cuts, each the first cell of a band, as many as do best on held-out rows."""

    cuts: list[int]
    steps: np.ndarray  # folds × cells, in as many bands, as the other folds chose them

    @classmethod
    def of(
        cls, excess: np.ndarray, information: np.ndarray, direction: Direction, least: float
    ) -> Self:
        """The arrays are folds × cells.

        A cell's `excess` and `information` are its sums of the log-likelihood's slope and
        curvature. For counts they are actual less expected, and expected. Their ratio is the step
        that the cell asks for. A band holds at least the share `least` of the information, and
        steps follow any `direction`.
        """
        # All but each fold, and then all.
        sums = [each.sum(0) - np.vstack([each, 0 * each[0]]) for each in (excess, information)]
        seen_excess, seen_information = sums[0], np.maximum(sums[1], 0)
        cuts = cuts_in_order(seen_excess, seen_information, direction, least)
        passed = cuts[:-1].T[..., None] <= np.arange(excess.shape[1])
        bands = np.concatenate([np.zeros_like(passed[:1]), passed]).cumsum(axis=0)
        steps = band_steps(seen_excess[:-1], seen_information[:-1], bands)
        number = np.argmin((steps * (information * steps - 2 * excess)).sum(axis=(1, 2)))
        made = cuts[-1, cuts[-1] < excess.shape[1]][:number]
        return cls(sorted(made.tolist()), steps[len(made)])


def cuts_in_order(
    excess: np.ndarray, information: np.ndarray, direction: Direction, least: float
) -> np.ndarray:
    """For each row of cells, a regression tree's cuts, the most useful first.

    Where a row has no more to make, its cuts lie past the last cell.
    """
    rows, cells = excess.shape
    known = information > 1e-9 * information.sum(axis=1, keepdims=True)
    step = excess / np.where(known, information, np.inf)
    if isinstance(direction, np.ndarray):  # any bands of such steps have their shape
        shaped = [shaped_steps(*each, direction) for each in zip(excess, information, strict=True)]
        step, direction = known * shaped, 0
    # In any unit, and without the rounding that the rows' order left, which would break ties.
    step = np.round(step / np.abs(step).max(axis=1, keepdims=True, initial=1e-9), 7)
    weight = np.round(known * information / information.sum(1, keepdims=True).clip(1e-300), 10)
    places = _best_first(step, weight, direction, max(least, 1e-11))
    # A cut goes halfway across any empty cells.
    last_known = np.maximum.accumulate(np.where(weight > 0, np.arange(cells), 0), axis=1)
    before = last_known[np.arange(rows)[:, None], places - 1]
    return np.where(places < cells, (before + places) // 2 + 1, cells)


def _best_first(step: np.ndarray, weight: np.ndarray, direction: int, least: float) -> np.ndarray:
    """Each row's trees grow together. Every cell is tried as the first above a cut of its band."""
    rows, cells = step.shape
    row, cell = np.arange(rows)[:, None], np.arange(cells)
    below = np.zeros((2, rows, cells + 1))
    np.cumsum([weight, weight * step], axis=2, out=below[:, :, 1:])
    here = below[:, :, :-1]
    left, right = here.copy(), below[:, :, -1:] - here  # the weight and sum, within the band
    limits = np.full((2, rows, cells), np.inf) * [[[-1]], [[1]]]  # which keep the bands in order
    start, end = np.zeros((rows, cells), int), np.full((rows, cells), cells)
    lightest, is_known = least * below[0, :, -1:], weight > 0
    cuts = np.full((rows, MOST_BANDS - 1), cells)
    for number in range(MOST_BANDS - 1):
        allowed = is_known & (np.minimum(left[0], right[0]) >= lightest)
        with np.errstate(invalid="ignore", divide="ignore"):
            lower, upper = left[1] / left[0], right[1] / right[0]
            gain = (upper - lower) ** 2 * left[0] * right[0] / (left[0] + right[0])
            if direction:
                lower, upper = direction * lower, direction * upper
                allowed &= (limits[0] <= lower) & (lower <= upper) & (upper <= limits[1])
        gain[~allowed] = 0
        cut = gain.argmax(axis=1, keepdims=True)
        if not (splits := gain[row, cut] > NO_GAIN).any():
            break
        cuts[:, [number]] = np.where(splits, cut, cells)
        band = splits & (start <= cut) & (cut < end)
        above, under = band & (cell >= cut), band & (cell < cut)
        beyond = here - here[:, row, cut]
        left, right = np.where(above, beyond, left), np.where(under, -beyond, right)
        start, end = np.where(above, cut, start), np.where(under, cut, end)
        if direction:
            middle = (np.where(splits, lower[row, cut], 0) + upper[row, cut]) / 2
            limits = np.where([above, under], middle, limits)
    return cuts


def band_steps(excess: np.ndarray, information: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """For each cell, its band's. The last axis is of cells, and `bands` numbers them from 0."""
    cells = bands.shape[-1]
    keys = bands + np.arange(0, bands.size, cells).reshape(*bands.shape[:-1], 1)
    total, known = (
        np.bincount(keys.ravel(), np.broadcast_to(each, bands.shape).ravel())
        for each in (excess, information)
    )
    return (total / np.where(known > 0, known, np.inf))[keys]


def round_edges(values: np.ndarray, volume: np.ndarray, share: float) -> list[float]:
    """Round numbers, with at least `share` of the volume between neighbours and at both ends.

    The roundest are placed first, so 24.5 never crowds out 25. No outcome has a say in it.
    """
    distinct, place = np.unique(values, return_inverse=True)
    below = np.append(0, np.bincount(place, volume).cumsum())  # each distinct value, and then all
    least = share * below[-1] * (1 - 1e-9)  # so that rounding breaks no tie
    edges, stretches = [], [(0, len(distinct))]
    while stretches:
        start, end = stretches.pop()
        # The values that could be the first above an edge.
        first = below.searchsorted(below[start] + least)
        last = below.searchsorted(below[end] - least, "right") - 1
        if first <= last:
            edges.append(roundest(float(distinct[first - 1]), float(distinct[last])))
            cut = int(distinct.searchsorted(edges[-1]))
            stretches += [(start, cut), (cut, end)]
    return sorted(edges)


def roundest(low: float, high: float) -> float:
    """The number above `low`, and at most `high`, that is a multiple of the largest 1 or 5."""
    top = ceil(log10(max(abs(low), abs(high))))
    numerator, denominator = float(low).as_integer_ratio()
    for exponent in range(min(top, 307), top - 15, -1):
        up, down = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)  # whole numbers divide exactly
        for step in (5 * up, up):
            multiple = numerator * down // (denominator * step) + 1
            if (edge := multiple * step / down) == low:  # as 0.3 is, though stored a little under
                edge = (multiple + 1) * step / down
            if low < edge <= high:
                return edge
    return float(high)
