"""95% intervals for D² and Gini, from leaving out each row, or each group of rows, in turn."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.problem import copies_of
from selective_labels.offsets.observations import Observations

LIMITS = {"d2": (-np.inf, 1), "gini": (-1, 1)}


@dataclass(frozen=True)
class Jackknife:
    """A measure, and its value without each independent unit."""

    estimate: float
    without: np.ndarray
    copies: np.ndarray  # how many alike units each of those values stands for

    def __sub__(self, other: "Jackknife") -> "Jackknife":
        return Jackknife(self.estimate - other.estimate, self.without - other.without, self.copies)

    def interval(self) -> tuple[float, float]:
        """Student's, with Satterthwaite's degrees of freedom: 2 if one claim is all the spread."""
        units, reach = self.copies.sum(), np.nan
        if units > 1 and np.isfinite(self.without).all():
            squares = self._squares()
            total = self.copies @ squares
            unevenness = self.copies @ (squares - total / units) ** 2
            freedom = min(2 * total**2 / unevenness, units - 1) if unevenness else units - 1
            reach = stdtrit(freedom, 0.975) * np.sqrt(total * (units - 1) / units)
        return self.estimate - reach, self.estimate + reach

    def dominant(self) -> int | None:
        """The unit that makes up most of the variance, if one does."""
        squares = self._squares()  # NaN compares as false
        return int(squares.argmax()) if squares.max() > self.copies @ squares / 2 else None

    def _squares(self) -> np.ndarray:
        return (self.without - np.average(self.without, weights=self.copies)) ** 2


@dataclass(frozen=True)
class Units:
    """Rows, and which of them rise and fall together."""

    family: Family
    data: Observations
    unit: np.ndarray  # of each row, numbered from 0
    copies: np.ndarray  # of each unit

    @classmethod
    def of(cls, family: Family, data: Observations, groups: np.ndarray | None = None) -> Self:
        """`groups` has a code for each row of the user's table."""
        if groups is None:
            return cls(family, data, np.arange(len(data)), copies_of(family, data.y, data.weight))
        found, unit = np.unique(groups[data.row], return_inverse=True)
        return cls(family, data, unit, np.ones(len(found)))

    def measures(self, mean: np.ndarray, rate: np.ndarray) -> dict[str, Jackknife]:
        """Of predictions `mean`, which are ranked on `rate`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return {"d2": self._d2(mean), "gini": self._gini(rate)}

    def _each(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.unit, self.data.weight * values) / self.copies

    def _rest(self, values: np.ndarray) -> np.ndarray:
        return self.data.weight @ values - self._each(values)

    def _d2(self, mean: np.ndarray) -> Jackknife:
        family, data = self.family, self.data
        margin = data.offset + family.best_intercept(data.y, data.offset, data.weight)
        fitted, null = (family.deviance(data.y, m) for m in (mean, family.mean(margin)))
        if not data.weight @ null > 1e-50:
            return self._unknown()
        # Without a large claim the null model's intercept moves. One Newton step allows for that.
        slope, curvature = map(self._rest, family.derivatives(data.y, margin))
        without = 1 - self._rest(fitted) / (self._rest(null) - slope**2 / curvature)
        return Jackknife(1 - (data.weight @ fitted) / (data.weight @ null), without, self.copies)

    def _gini(self, rate: np.ndarray) -> Jackknife:
        """The sum over pairs of exposure_i · y_j · sign(rate_j − rate_i), over both totals."""
        exposure, y, weight = self.data.exposure, self.data.y, self.data.weight
        if y.min() < 0 or y.max() == 0:
            return self._unknown()
        rank = np.unique(rate, return_inverse=True)[1]
        as_claim = y * _below_less_above(rank, weight * exposure)
        as_exposure = -exposure * _below_less_above(rank, weight * y)
        pairs = weight @ as_claim
        without = pairs - self._each(as_claim + as_exposure)
        if len(self.copies) < len(y):  # pairs within a group were taken off twice
            place = np.unique(self.unit * len(y) + rank, return_inverse=True)[1]
            own = self._each(exposure)
            other_groups = 2 * np.cumsum(own) - own - own.sum()
            within = _below_less_above(place, weight * exposure) - other_groups[self.unit]
            without += self._each(y * within)
        rest = np.where(self._rest(y) > 1e-9 * (weight @ y), self._rest(y), np.nan)
        estimate = pairs / (weight @ exposure) / (weight @ y)
        return Jackknife(estimate, without / self._rest(exposure) / rest, self.copies)

    def _unknown(self) -> Jackknife:
        return Jackknife(np.nan, np.full(len(self.copies), np.nan), self.copies)


def with_limits(measures: dict[str, Jackknife]) -> dict[str, float]:
    """d2, d2_low, d2_high, and the same for gini."""
    found: dict[str, float] = {}
    for name, measure in measures.items():
        low, high = np.clip(measure.interval(), *LIMITS[name])
        found |= {name: measure.estimate, f"{name}_low": low, f"{name}_high": high}
    return found


def _below_less_above(rank: np.ndarray, amount: np.ndarray) -> np.ndarray:
    """For each row, the amount on lower ranks less that on higher ones."""
    at = np.bincount(rank, amount)
    return (2 * np.cumsum(at) - at - at.sum())[rank]
