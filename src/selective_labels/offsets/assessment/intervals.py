"""95% intervals for D² and Gini, from leaving out each row, or each group of rows, in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtrit

from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.problem import is_whole
from selective_labels.offsets.observations import Observations

LIMITS = {"d2": (-np.inf, 1), "gini": (-1, 1)}
FEWEST_CLAIMS = 2


class Prices(NamedTuple):
    mean: np.ndarray
    rate: np.ndarray  # on which rows are ranked


@dataclass(frozen=True)
class Jackknife:
    """A measure, and its value without each independent unit."""

    estimate: float
    without: np.ndarray
    copies: np.ndarray  # how many alike units each of those values stands for
    # A row for each fold's fit, if there are several: how it scores every row, about its mean.
    scores: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    def __sub__(self, other: "Jackknife") -> "Jackknife":
        estimate = self.estimate - other.estimate
        without = self.without - other.without
        return Jackknife(estimate, without, self.copies, self.scores - other.scores)

    @np.errstate(over="ignore", invalid="ignore")  # a runaway fit's measures have no limits
    def interval(self) -> tuple[float, float]:
        """Student's, with Satterthwaite's degrees of freedom: 2 if one claim is all the spread."""
        units = self.copies.sum()
        reach = np.nan
        if units > 1 and np.isfinite(self.without).all():
            squares = self._squares()
            total = self.copies @ squares
            unevenness = self.copies @ (squares - total / units) ** 2
            freedom = min(2 * total**2 / unevenness, units - 1) if unevenness else units - 1
            reach = stdtrit(freedom, 0.975) * np.sqrt(
                total * (units - 1) / units * (1 + self._share_of_noise())
            )
        return self.estimate - reach, self.estimate + reach

    def dominant(self) -> int | None:
        """The unit that makes up most of the variance, if one does."""
        squares = self._squares()  # NaN compares as false
        return int(squares.argmax()) if squares.max() > self.copies @ squares / 2 else None

    def _share_of_noise(self) -> float:
        """How much of the scores' variance may be luck in the fit, by a jackknife over the folds.

        Each row helps to predict the rows that help to predict it, so that luck counts twice. A
        lucky fit looks like signal, so this is the upper 95% limit that so few folds allow.
        """
        if not self.scores.any():
            return 0
        freedom = len(self.scores) - 1
        noise = freedom * self.scores.var(axis=0, ddof=1).mean() * freedom / chdtri(freedom, 0.95)
        return np.fmin(noise / np.mean(self.scores**2), 1)

    def _squares(self) -> np.ndarray:
        return (self.without - np.average(self.without, weights=self.copies)) ** 2


@dataclass(frozen=True)
class Units:
    """Rows, and which of them rise and fall together."""

    family: Family
    data: Observations
    unit: np.ndarray  # of each row, numbered from 0
    copies: np.ndarray  # of each unit
    fold: np.ndarray  # of each row, numbered from 0. A unit lies within one fold

    @classmethod
    def of(
        cls,
        family: Family,
        data: Observations,
        groups: np.ndarray | None = None,
        fold: np.ndarray | None = None,
    ) -> Self:
        """`groups` has a code for each row of the user's table, and `fold` for each of `data`."""
        fold = np.zeros(len(data), int) if fold is None else fold
        if groups is None:
            return cls(family, data, np.arange(len(data)), data.copies, fold)
        found, unit = np.unique(groups[data.row], return_inverse=True)
        return cls(family, data, unit, np.ones(len(found)), fold)

    def measures(
        self, mean: np.ndarray, rate: np.ndarray, fits: Sequence[Prices] = ()
    ) -> dict[str, Jackknife]:
        """Of predictions `mean`, ranked on `rate`. `fits` has each fold's prices for every row."""
        if has_too_few_claims(self.family, self.data):
            return {"d2": self._unknown(), "gini": self._unknown()}
        with np.errstate(divide="ignore", invalid="ignore"):
            d2 = self._d2(mean)
            gini = self._gini(rate)
            if fits:
                margins = [self.family.link_function(fit.mean) - self.data.offset for fit in fits]
                d2 = replace(d2, scores=self._about_mean(margins))
                gini = replace(
                    gini, scores=self._about_mean([pd.Series(fit.rate).rank() for fit in fits])
                )
        return {"d2": d2, "gini": gini}

    def _about_mean(self, scores: list[np.ndarray]) -> np.ndarray:
        volume = self.data.exposure * self.data.weight
        return (scores - np.average(scores, 1, volume, keepdims=True)) * np.sqrt(volume)

    def _each(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.unit, self.data.weight * values) / self.copies

    def _rest(self, values: np.ndarray) -> np.ndarray:
        """A sum that is weighted as the deviance is, without each unit."""
        weighted = self.data.deviance_weight * values
        return weighted.sum() - np.bincount(self.unit, weighted) / self.copies

    def _d2(self, mean: np.ndarray) -> Jackknife:
        family, data = self.family, self.data
        if (margin := null_margin(family, data)) is None:
            return self._unknown()
        fitted, null = (family.deviance(data.y, m) for m in (mean, family.mean(margin)))
        # Without a large claim the null model's intercept moves. One Newton step allows for that.
        slope, curvature = map(self._rest, family.derivatives(data.y, margin))
        without = 1 - self._rest(fitted) / (self._rest(null) - slope**2 / curvature)
        weight = data.deviance_weight
        return Jackknife(1 - (weight @ fitted) / (weight @ null), without, self.copies)

    @property
    def _base(self) -> np.ndarray:
        """What events are ranked against: exposure, or the non-events, which gives 2·AUC − 1."""
        return 1 - self.data.y if self.family.is_chance else self.data.exposure

    @cached_property
    def _unit_totals(self) -> tuple[np.ndarray, np.ndarray]:
        return self._each(self._base), self._each(self.data.y)

    def _gini(self, rate: np.ndarray) -> Jackknife:
        """The mean of sign(rate_j − rate_i) over pairs of rows, weighted by base_i · y_j.

        A fold that holds more claims leaves its model fewer, and so gets lower rates. Only pairs
        within a fold are therefore ranked, and they stand for those that span two folds.
        """
        y = self.data.y
        if y.min() < 0 or y.max() == 0:
            return self._unknown()
        rank = np.unique(rate, return_inverse=True)[1]
        every = self._pair_weights(np.zeros(len(y), int))
        in_folds = self._pair_weights(self.fold)
        in_units = self._pair_weights(self.unit)
        lead, own_lead = self._lead(rank, self.fold), self._lead(rank, self.unit)
        spanning, standing_in = every - in_folds, in_folds - in_units
        gini = np.where(
            standing_in > 1e-9 * every,
            (lead + spanning * (lead - own_lead) / standing_in) / every,
            lead / in_folds,
        )
        gini[every <= 1e-9 * every[0]] = np.nan
        return Jackknife(gini[0].clip(*LIMITS["gini"]), gini[1:], self.copies)

    def _pair_weights(self, block: np.ndarray) -> np.ndarray:
        """Of the pairs that share a `block`: in all, and then without each unit."""
        data = self.data
        block_of = np.empty(len(self.copies), int)
        block_of[self.unit] = block
        base, y = (np.bincount(block, data.weight * v) for v in (self._base, data.y))
        own_base, own_y = self._unit_totals
        left = (base[block_of] - own_base) * (y[block_of] - own_y)
        return base @ y - np.append(0, (base * y)[block_of] - left)

    def _lead(self, rank: np.ndarray, block: np.ndarray) -> np.ndarray:
        """Like `_pair_weights`, but of the pairs in the right order less those in the wrong one."""
        data, base = self.data, self._base
        if block.max() + 1 == len(data):  # no two rows share one
            return np.zeros(len(self.copies) + 1)
        as_claim = data.y * _below_less_above(rank, block, data.weight * base)
        as_base = -base * _below_less_above(rank, block, data.weight * data.y)
        lost = self._each(as_claim + as_base)
        if len(self.copies) < len(data):  # pairs within a group were counted twice
            own = _below_less_above(rank, self.unit, data.weight * base)
            lost -= self._each(data.y * own)
        return data.weight @ as_claim - np.append(0, lost)

    def _unknown(self) -> Jackknife:
        return Jackknife(np.nan, np.full(len(self.copies), np.nan), self.copies)


def with_limits(measures: dict[str, Jackknife]) -> dict[str, float]:
    """d2, d2_low, d2_high, and the same for gini."""
    found: dict[str, float] = {}
    for name, measure in measures.items():
        low, high = np.clip(measure.interval(), *LIMITS[name])
        found |= {name: measure.estimate, f"{name}_low": low, f"{name}_high": high}
    return found


def has_too_few_claims(family: Family, data: Observations) -> bool:
    """For a binary target, too few of either class."""
    y, copies = data.y, data.copies
    if family.link == "identity":
        return False
    if family.is_chance:
        return bool(min(data.cases @ y, data.cases @ (1 - y)) < FEWEST_CLAIMS)
    return bool(copies @ (y if family.name == "poisson" and is_whole(y) else y > 0) < FEWEST_CLAIMS)


def null_margin(family: Family, data: Observations) -> np.ndarray | None:
    """The offset and the best intercept, or None if they leave nothing but rounding to explain."""
    y = data.y
    if (family.link != "identity" and not y.any()) or (family.is_chance and y.min() == 1):
        return None
    margin = data.offset + family.best_intercept(y, data.offset, data.deviance_weight)
    return None if np.allclose(family.mean(margin), y, rtol=1e-12, atol=0) else margin


def _below_less_above(rank: np.ndarray, block: np.ndarray, amount: np.ndarray) -> np.ndarray:
    """For each row, the amount on lower ranks of its block less that on higher ones."""
    place = np.unique(block * len(rank) + rank, return_inverse=True)[1] if block.any() else rank
    at, in_block = np.bincount(place, amount), np.bincount(block, amount)
    return (2 * np.cumsum(at) - at)[place] - (2 * np.cumsum(in_block) - in_block)[block]
