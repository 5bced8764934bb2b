"""What every method returns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Interval = tuple[np.ndarray, np.ndarray]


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

    def limits(self, confidence: float | None) -> Interval:
        """The interval, or missing values when there is none or none is wanted."""
        if confidence is None or self.interval is None:
            missing = np.full(len(self.acceptance_rate), np.nan)
            return missing, missing
        return self.interval(confidence)
