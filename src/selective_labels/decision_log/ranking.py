"""The curve primitive: sort by score once, then take cumulative sums."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from selective_labels.core.keys import rows_of_each


class Cutoff(NamedTuple):
    """Accept every lower score, and this fraction of the cases that have just this one."""

    score: Any  # numbers, or arrays for several cut-offs
    fraction: Any

    def kept(self, score: np.ndarray) -> np.ndarray:
        return np.where(score == self.score, self.fraction, score < self.score)


class Ranking:
    """Weighted cases in order of risk, from which the lowest-risk share is accepted.

    Cases with equal scores are accepted in equal fractions, as is the last case when the amount
    is not whole. Both follow from interpolating cumulative sums between distinct scores.
    """

    def __init__(self, sorted_score: np.ndarray, weight: np.ndarray | None = None) -> None:
        self._score, self._weight = sorted_score, weight
        rises = np.ones(len(sorted_score) + 1, dtype=bool)
        np.not_equal(sorted_score[1:], sorted_score[:-1], out=rises[1:-1])
        # Where each score starts, and the last one ends. None if every case has its own.
        self._edges = None if rises.all() else np.flatnonzero(rises)
        if weight is not None:
            self._amount = self._running_total(weight)
        elif self._edges is None:
            self._amount = np.arange(len(rises), dtype=float)
        else:
            self._amount = self._edges.astype(float)
        self.size = float(self._amount[-1])

    def total(self, values: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Weighted sum of `values` over the lowest-risk cases that weigh each of `amounts`."""
        above = np.searchsorted(self._amount, amounts)
        levels = np.unique(np.clip(np.append(0, [above - 1, above]), 0, len(self._amount) - 1))
        *starts, end = self._start(levels)
        sums = np.add.reduceat(self._weighted(values)[:end], starts, dtype=float)
        return np.interp(amounts, self._amount[levels], np.append(0, np.cumsum(sums)))

    def failure_rate(self, failed: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Failures among the lowest-risk share `rates`, over all cases."""
        return self.total(failed, rates * self.size) / self.size

    def failure_curve(self, failed: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """`failure_rate` as a function of the rates, for when it is asked more than once."""
        amount, total, size = self._amount, self._running_total(self._weighted(failed)), self.size
        return lambda rates: np.interp(rates * size, amount, total) / size

    def cutoff(self, amount: Any) -> Cutoff:
        """Where the lowest-risk cases weigh `amount`, or each of several."""
        slack = 1e-13 * self.size  # so that rounding lets in no sliver of the next score
        level = np.clip(np.searchsorted(self._amount, amount - slack), 1, len(self._amount) - 1)
        below, above = self._amount[level - 1], self._amount[level]
        fraction = np.where(above - amount <= slack, 1, (amount - below) / (above - below))
        return Cutoff(self._score[self._start(level - 1)], fraction[()])

    def whole_ties(self, amounts: np.ndarray) -> np.ndarray:
        """The nearest amounts that split no tie. Short of the whole, they leave something out."""
        ends = self._amount[1:]
        last = np.where(amounts < self.size, max(len(ends) - 2, 0), len(ends) - 1)
        above = np.minimum(np.searchsorted(ends, amounts), last)
        below = np.maximum(above - 1, 0)
        return np.where(amounts - ends[below] < ends[above] - amounts, ends[below], ends[above])

    def marginal(self, values: np.ndarray, amounts: Any, cases: int = 0) -> np.ndarray:
        """The mean of `values` near each cut-off, in a window that narrows with more `cases`."""
        window = self.size * min(0.5, (cases or len(values)) ** (-1 / 3))
        ends = np.clip(np.add.outer([-window, window], amounts), 0, self.size)
        below, above = self.total(values, ends)
        return (above - below) / (ends[1] - ends[0])

    def percentiles(self) -> np.ndarray:
        """Each case's mid-rank, from 0 to 1. Equal scores get equal values."""
        middle = self._amount[:-1] + self._amount[1:]
        middle /= 2 * self.size
        return self._of_each_case(middle)

    def levels(self) -> np.ndarray:
        """Each case's place among the distinct scores, from 0."""
        return self._of_each_case(np.arange(len(self._amount) - 1, dtype=np.int32))

    def _of_each_case(self, by_level: np.ndarray) -> np.ndarray:
        return by_level if self._edges is None else by_level.repeat(np.diff(self._edges))

    def _start(self, level: Any) -> Any:
        return level if self._edges is None else self._edges[level]

    def _weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self._weight is None else values * self._weight

    def _running_total(self, values: np.ndarray) -> np.ndarray:
        if self._edges is not None:
            values = np.add.reduceat(values, self._edges[:-1], dtype=float)
        total = np.zeros(len(values) + 1)
        total[1:] = values
        return np.cumsum(total, out=total)


def percentiles_within(
    sorted_score: np.ndarray, group: np.ndarray, weight: np.ndarray | None = None
) -> np.ndarray:
    """Each case's mid-rank in its own group, from 0 to 1."""
    percentiles = np.empty(len(group))
    for rows in rows_of_each(group):
        own = None if weight is None else weight[rows]
        percentiles[rows] = Ranking(sorted_score[rows], own).percentiles()
    return percentiles


def equal_bands(
    sorted_score: np.ndarray, bands: int, weight: np.ndarray | None = None
) -> np.ndarray:
    """The edges of bands of nearly equal size that keep equal scores together."""
    cuts = len(sorted_score) * np.arange(1, bands) // bands
    if weight is not None:
        cuts = np.cumsum(weight).searchsorted(weight.sum() * np.arange(1, bands) / bands)
    before, after = (
        np.searchsorted(sorted_score, sorted_score[cuts], side) for side in ("left", "right")
    )
    nearest = np.where(cuts - before <= after - cuts, before, after)
    return np.unique([0, *nearest, len(sorted_score)])
