"""What a learner is asked to fit: the same loss, restated on a standard scale.

Under a log link, an offset o is exactly a target y / e^o with a weight times e^(o·(2 − power)).
Under the identity link it is a target y − o. So a learner handles an offset only for a chance.
Weights are scaled to measure information, so one set of defaults suits targets of any size.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.core.folds import Content, by_name
from selective_labels.core.keys import key_type
from selective_labels.offsets.families import Family
from selective_labels.terms.features import Feature

SMALL_TABLE = 1000  # pandas would size its hash table for every row, too large for the cache


@dataclass(frozen=True)
class Problem:
    """A learner's margin m stands for `intercept` + `scale`·m on the link's scale."""

    family: Family
    features: list[Feature]
    x: np.ndarray
    y: np.ndarray
    offset: np.ndarray
    weight: np.ndarray
    weight_unit: float  # the weight given here to one unit of the user's
    copies: np.ndarray  # how many independent cases each row stands for
    case_weight: np.ndarray  # the user's weight on each of those cases
    intercept: float
    scale: float
    groups: np.ndarray | None = None  # rows of one group are held out together
    trials: np.ndarray | None = None  # of each row, under binomial
    credible: list[str] | None = None  # features that a GLM shrinks whole. None: a plain GLM

    @classmethod
    def of(
        cls,
        family: Family,
        features: list[Feature],
        x: np.ndarray,
        y: np.ndarray,
        offset: np.ndarray,
        weight: np.ndarray,
        copies: np.ndarray | None = None,
        precision: np.ndarray | None = None,
        trials: np.ndarray | None = None,
    ) -> Self:
        """`copies`, `precision` and `trials` are as in `Observations`."""
        x = np.asfortranarray(x)
        copies = np.ones(len(y)) if copies is None else copies
        case_weight = case_weights(family, y, weight, copies if trials is None else copies * trials)
        weight = weight if precision is None else weight * precision
        intercept = family.best_intercept(y, offset, weight)
        offset = offset + intercept
        unit = 1 / weight.mean()
        scale = 1.0
        if family.name == "binary":
            unit *= copies.mean()
        elif family.name == "binomial":
            mean = family.mean(offset)
            unit = 1 / max(weight @ (y - mean) ** 2 / family.variance(mean).sum(), 1e-30)
        else:
            mean = family.mean(offset)
            offset = np.zeros(len(y))
            dispersion = max(weight @ (y - mean) ** 2 / family.variance(mean).sum(), 1e-30)
            if family.link == "log":
                y = y / mean
                weight = weight * mean ** (2 - family.power)
                unit = 1 / dispersion
            else:
                scale = np.sqrt(dispersion * unit)
                y = (y - mean) / scale
        weights = weight * unit, unit, copies, case_weight
        return cls(family, features, x, y, offset, *weights, intercept, scale, trials=trials)

    def in_users_units(self) -> tuple[np.ndarray, np.ndarray]:
        """The target and weights with the offset moved into them, but not rescaled. Not binary."""
        weight = self.weight / self.weight_unit
        if self.family.is_chance:
            return self.y, weight
        if self.family.link == "identity":
            return self.intercept + self.scale * self.y, weight
        mean = np.exp(self.intercept)
        return mean * self.y, weight / mean ** (2 - self.family.power)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, **rows_of(self, rows))

    def content(self) -> Content:
        """What its rows are split by. Single precision hides the rounding that their order left."""
        rescaled = [values.astype(np.float32) for values in (self.y, self.weight, self.offset)]
        columns = {
            feature.name: pd.Categorical(values) if feature.levels else values
            for feature, values in zip(self.features, self.x.T, strict=True)
        }
        return [*rescaled, *by_name(columns)]

    def content_order(self) -> np.ndarray:
        """Rows drawn from this order don't depend on the table's own."""
        return np.lexsort(self.x.T)

    def pearson(self, margin: np.ndarray) -> np.ndarray:
        """Each row's term of Pearson's statistic."""
        mean = self.family.mean(margin + self.offset)
        return self.weight * (self.y - mean) ** 2 / self.family.variance(mean)

    def merged(self) -> tuple[Self, np.ndarray]:
        """Rows with equal features and offsets as one row each, and where each row went.

        The loss changes only by a constant.
        """
        key, keys = np.zeros(len(self.y)), 1  # floats, as the levels are; exact up to 2⁵³
        levels = [len(feature.levels) for feature in self.features]
        for values, size in zip([*self.x.T, self.offset], [*levels, 0], strict=True):
            if size:
                codes = values
            elif not values.any():
                continue
            else:
                codes, distinct = pd.factorize(values, use_na_sentinel=False, size_hint=SMALL_TABLE)
                if (size := len(distinct)) > len(key) / 2:
                    return self, np.arange(len(key))
            if keys * size > 2**53:
                ranks, distinct = pd.factorize(key)
                key = ranks.astype(float)
                keys = len(distinct)
            key *= size
            key += codes
            keys *= size
        row, distinct = pd.factorize(key.astype(key_type(keys)), size_hint=SMALL_TABLE)
        if len(distinct) == len(row):
            return self, row
        example = np.empty(len(distinct), dtype=int)
        example[row] = np.arange(len(row))
        weight = np.bincount(row, self.weight)
        y = np.bincount(row, self.weight * self.y) / weight
        x = self.x.T.take(example, axis=1).T  # column by column, as `x` is stored
        offset = self.offset[example]
        copies = np.bincount(row, self.copies)
        merged = replace(self, x=x, y=y, offset=offset, weight=weight, copies=copies)
        return replace(merged, case_weight=self.case_weight[example]), row


def rows_of(record: object, rows: np.ndarray) -> dict[str, Any]:
    """Of each of its arrays. A matrix is still stored column by column, as it is read."""
    places = np.flatnonzero(rows) if rows.dtype == bool else rows
    arrays = {name: v for name, v in vars(record).items() if isinstance(v, np.ndarray)}
    return {name: values.T.take(places, axis=-1).T for name, values in arrays.items()}


def case_weights(
    family: Family, y: np.ndarray, weight: np.ndarray, copies: np.ndarray
) -> np.ndarray:
    """A rate that is weighted by its exposure is a count in another form, and has no weight."""
    each = weight / copies
    may_be_rate = family.name == "poisson" and (each != 1).any()
    return np.ones(len(y)) if may_be_rate and not is_whole(y) and is_whole(y * weight) else each


def is_whole(values: np.ndarray) -> bool:
    nearest = np.rint(values)
    return bool((values == nearest).all() or np.abs(values - nearest).max() < 1e-9)
