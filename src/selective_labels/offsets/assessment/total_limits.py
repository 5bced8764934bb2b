"""95% limits for the true total of a group of rows, given its actual total.

They hold every mean m whose deviance from the group's own mean, on the scale of the total's
variance, is under a critical value. So they lean as the family does, and exist for no claims.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtri, stdtr, stdtrit

from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.problem import is_whole
from selective_labels.offsets.observations import Observations

KNOWN = 1e9  # the degrees of freedom of a dispersion that was not estimated
NEAR_EDGE = 1e-12
FARTHEST, HALVINGS = 80, 42  # of the search for a limit, on the link's scale


class Spread(NamedTuple):
    variance: np.ndarray  # of each group's total, if the model is right
    dispersion: float
    freedom: float


class Variation:
    """How much each row's weighted outcome varies, for any grouping of the rows."""

    def __init__(self, family: Family, data: Observations, mean: np.ndarray) -> None:
        self.family = family
        self.data = data
        self.mean = mean
        y, weight = data.y, data.weight
        self.copies = data.copies
        whole = family.fixed_dispersion and is_whole(y)
        self.are_counts = whole or (family.fixed_dispersion and is_whole(y * weight))
        # Any other target is taken as the average of as many cases as its weight.
        self.scale = weight**2 / self.copies if whole else weight
        if family.name == "tweedie" or data.precision is not None:
            # A sum of claims varies in proportion to its exposure, however the model was fitted.
            self.scale = self.scale / data.exposure ** (family.power - 1)

    def limits(self, cell: np.ndarray) -> pd.DataFrame:
        """`cell` numbers the groups from 0. The p-value is for the expected total being true."""
        family, data = self.family, self.data
        size = np.bincount(cell, data.weight)
        actual, expected = (np.bincount(cell, data.weight * v) / size for v in (data.y, self.mean))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            variance, dispersion, freedom = self._spread(cell, actual, expected)
            information = family.variance(expected) * size**2 / variance
            # With no events, or only events, exp(−deviance / 2) is the exact chance of that.
            edge = (actual == 0) & (family.link != "identity")
            edge |= (actual == 1) & (family.name == "binary")
            t = stdtrit(freedom, 0.975)
            reach = np.where(edge, -2 * log_ndtr(-t), t**2) / information
            low, high = _means_at(family, actual, reach)
            miss = np.maximum(information * family.deviance(actual, expected), 0)
            distance = np.where(edge, np.maximum(-ndtri(np.exp(-miss / 2)), 0), np.sqrt(miss))
        columns = {
            "actual_low": size * low,
            "actual_high": size * high,
            "p_value": 2 * stdtr(freedom, -distance),
            "dispersion": dispersion,
        }
        return pd.DataFrame(columns)

    def _variances(self, mean: np.ndarray) -> np.ndarray:
        return self.scale * self.family.variance(mean)

    def _spread(self, cell: np.ndarray, actual: np.ndarray, expected: np.ndarray) -> Spread:
        """Each group gets the larger of its own dispersion and that of all groups together.

        Residuals are taken about the group's own level, so that a miss can't excuse itself.
        """
        data, mean = self.data, self.mean
        nominal = self._variances(mean)
        total = np.bincount(cell, nominal)
        freedom = self.copies.sum() - len(total)
        if self.family.name == "binary" or (self.are_counts and freedom < 1):
            return Spread(total, 1, KNOWN)
        if freedom < 1:
            return Spread(total * np.nan, np.nan, np.nan)
        if self.family.link == "identity":
            own_level = mean + (actual - expected)[cell]
            overall_level = mean
        else:
            own_level = mean * (actual / expected)[cell]
            overall_level = mean * (data.weight @ data.y) / (data.weight @ mean)
        squares = (data.weight * (data.y - own_level)) ** 2 / self.copies
        unfitted = 1 - nominal / self.copies / total[cell]  # 1 − leverage
        due = self._variances(overall_level) * unfitted
        pooled = squares.sum() / due.sum()
        own_due = np.bincount(cell, self._variances(own_level) * unfitted)
        own = np.where(own_due > 0, np.bincount(cell, squares) / own_due, 0)
        if self.are_counts:
            pooled = np.fmax(pooled, 1)
        elif unevenness := np.sum((squares - pooled * due) ** 2):
            # Satterthwaite's: 2 if one claim is all the spread.
            freedom = min(2 * squares.sum() ** 2 / unevenness, freedom)
        return Spread(total * np.maximum(own, pooled), pooled, freedom)


def _means_at(family: Family, actual: np.ndarray, deviance: np.ndarray) -> np.ndarray:
    """The means, below `actual` and above it, from which it has this deviance."""
    side = np.array([[-1], [1]])
    if family.link == "identity":
        return actual + side * np.sqrt(deviance)
    top = 1 - NEAR_EDGE if family.name == "binary" else np.inf
    near = family.link_function(np.where(actual > 0, np.minimum(actual, top), NEAR_EDGE))
    for step in FARTHEST / 2.0 ** np.arange(1, HALVINGS):
        further = near + side * step
        near = np.where(family.deviance(actual, family.mean(further)) < deviance, further, near)
    low, high = np.where(np.isnan(deviance), np.nan, family.mean(near))
    return np.array([np.minimum(low, actual), np.maximum(high, actual)])
