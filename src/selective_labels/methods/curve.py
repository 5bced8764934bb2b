"""What every method returns, and how a variance becomes its interval."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

Numbers = float | np.ndarray
Interval = tuple[np.ndarray, np.ndarray]
# Where a whole curve is needed, whichever rates were asked for.
FINE_RATES = np.arange(201) / 200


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


@dataclass(frozen=True)
class Curve:
    """Failure rates at the acceptance rates where a method is defined.

    `interval` maps a confidence level to limits. It is a function so that it costs nothing
    unless asked for. `warnings` are sentences for the reader of the result.
    """

    acceptance_rate: np.ndarray
    failure_rate: np.ndarray
    interval: Callable[[float], Interval] | None = None
    warnings: tuple[str, ...] = ()

    @classmethod
    def undefined(cls, *warnings: str) -> "Curve":
        return cls(np.empty(0), np.empty(0), warnings=warnings)

    def at(self, rates: np.ndarray) -> np.ndarray:
        """Interpolated failure rates; missing beyond the curve's ends."""
        if len(self.acceptance_rate) == 0:
            return np.full(len(rates), np.nan)
        return np.interp(rates, self.acceptance_rate, self.failure_rate, np.nan, np.nan)

    def rate_at(self, failure_rates: np.ndarray) -> np.ndarray:
        """The highest acceptance rate within each failure rate; missing if the curve ends first."""
        if len(self.acceptance_rate) == 0:
            return np.full(len(failure_rates), np.nan)
        beyond = 1.0 if self.acceptance_rate[-1] == 1 else np.nan
        rising = np.maximum.accumulate(self.failure_rate)
        return np.interp(failure_rates, rising, self.acceptance_rate, right=beyond)

    def times(self, factor: float) -> "Curve":
        def interval(confidence: float) -> Interval:
            low, high = self.limits(confidence)
            return factor * low, factor * high

        return Curve(self.acceptance_rate, factor * self.failure_rate, interval, self.warnings)

    def limits(self, confidence: float | None) -> Interval:
        """The interval, or missing values when there is none or none is wanted."""
        if confidence is None or self.interval is None:
            missing = np.full(len(self.acceptance_rate), np.nan)
            return missing, missing
        return self.interval(confidence)
