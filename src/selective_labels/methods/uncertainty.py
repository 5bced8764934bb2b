"""From a variance to an interval."""

import numpy as np
from scipy.special import stdtr, stdtrit

from selective_labels.methods.curve import Interval

Numbers = float | np.ndarray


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
    shrinkage = critical**2 / np.maximum(size, 1e-12)
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    half_width = np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4) / (1 + shrinkage)
    low, high = acceptance_rate * (centre - half_width), acceptance_rate * (centre + half_width)
    return np.clip(low, 0, failure_rate), np.maximum(high, failure_rate)
