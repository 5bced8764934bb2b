"""Sampling error from each case's influence on an estimate.

Cases that influence an estimate alike are merged into cells, so the cost hardly grows with the
number of cases. Nothing is drawn at random: the same log always gives the same interval.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import stdtr, stdtrit

from selective_labels.log.keys import renumber
from selective_labels.methods.curve import Interval

Numbers = float | np.ndarray


@dataclass(frozen=True)
class Sample:
    """The cases behind an estimate: each one's cell, weight and cluster."""

    cell: np.ndarray
    weight: np.ndarray
    cluster: np.ndarray | None

    def variance(self, influence: np.ndarray) -> np.ndarray:
        """Variance of Σ weight · influence[cell], for each column of `influence`."""
        cells = len(influence)
        if self.cluster is None:
            return np.bincount(self.cell, self.weight**2, minlength=cells) @ influence**2
        clusters, cluster = renumber(self.cluster)
        totals = sparse.csr_array((self.weight, (cluster, self.cell)), (len(clusters), cells))
        sums_of_squares = np.sum(influence * ((totals.T @ totals) @ influence), axis=0)
        return np.maximum(sums_of_squares, 0)

    def effective_size(self) -> float:
        """The number of equally weighted independent units that would be as informative."""
        unit_weight = (
            self.weight if self.cluster is None else np.bincount(self.cluster, self.weight)
        )
        return float(unit_weight.sum() ** 2 / np.sum(unit_weight**2))

    def effective_cases(self) -> float:
        return float(self.weight.sum() ** 2 / np.sum(self.weight**2))


def critical_value(confidence: float, units: float | np.ndarray) -> np.ndarray:
    """Student's quantile, widened for the downward bias of a variance from few units."""
    freedom = np.maximum(units - 1, 0.5)
    return stdtrit(freedom, (1 + confidence) / 2) * np.sqrt((freedom + 1) / freedom)


def lower_tail(statistic: np.ndarray, units: float) -> np.ndarray:
    """The chance of a statistic this low or lower, on `critical_value`'s scale."""
    freedom = max(units - 1, 0.5)
    return stdtr(freedom, statistic * np.sqrt(freedom / (freedom + 1)))


def share_interval(
    failure_rate: Numbers,
    acceptance_rate: Numbers,
    variance: Numbers,
    critical: Numbers,
    cases: Numbers,
) -> Interval:
    """Wilson's interval for a failure rate, which lies between 0 and the acceptance rate.

    Unlike estimate ± z·se, it keeps a width when few or no failures were seen.
    """
    share = np.clip(failure_rate / np.maximum(acceptance_rate, 1e-12), 0, 1)
    binomial = acceptance_rate**2 * share * (1 - share)
    informative = (variance > 1e-20) & (binomial > 1e-14)
    size = np.where(informative, binomial / np.maximum(variance, 1e-20), cases * acceptance_rate)
    pull = critical**2 / np.maximum(size, 1e-12)
    centre = (share + pull / 2) / (1 + pull)
    half_width = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = acceptance_rate * (centre - half_width), acceptance_rate * (centre + half_width)
    return np.clip(low, 0, failure_rate), np.maximum(high, failure_rate)
