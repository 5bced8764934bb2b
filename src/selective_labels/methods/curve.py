"""What every method returns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Interval = tuple[np.ndarray, np.ndarray]
# Where a whole curve is needed, whichever rates were asked for.
FINE_RATES = np.arange(201) / 200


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
