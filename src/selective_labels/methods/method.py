"""What a method is. It is fitted once to a model's ranked cases, and then asked for curves."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from selective_labels.log.cases import Cases
from selective_labels.methods.curve import Curve

# What a curve stands for. Callers go by this, never by a method's name.
Role = Literal["estimate", "lower", "upper", "people", "truth"]
CurveFunction = Callable[[Cases, np.ndarray], Curve]


class Fit(ABC):
    """A method, fitted to one model's cases."""

    warnings: tuple[str, ...] = ()  # sentences for the reader of the result
    has_risk = False

    @abstractmethod
    def curve(self, rates: np.ndarray) -> Curve:
        """Failure rates at those of `rates` where the method is defined."""

    def risk(self) -> np.ndarray:
        """Each case's chance of failure, given all that is known of it. Only if `has_risk`."""
        raise NotImplementedError

    def risk_if_rejected(self, positions: np.ndarray, confidence: float) -> np.ndarray:
        """Three rows: at the fit, and at each end of its interval for all rejects' failures."""
        raise NotImplementedError


@dataclass(frozen=True)
class Method:
    name: str
    label: str
    fit: Callable[[Cases], Fit]
    role: Role = "estimate"
    default: bool = False  # run by `evaluate` unless told otherwise; must be quick on large logs
    own_rates: bool = False  # reports at the people's rates, not at those asked for
    needs_people: bool = False  # can't be had from a log that names no decision-makers
    precedence: int = 0  # the best estimate is the highest above 0 that gives a curve
    passed_check: str = ""  # if it checks its own fit: what to say when nothing is wrong

    @classmethod
    def of(cls, function: CurveFunction, label: str, **traits: Any) -> "Method":
        """The method of a plain function, under that function's name."""
        return cls(function.__name__, label, partial(_Calls, function), **traits)


def fit_all(methods: list[Method], cases: Cases) -> dict[Method, Fit]:
    """Those of the methods that this log allows."""
    usable = [method for method in methods if cases.log.has_people or not method.needs_people]
    return {method: method.fit(cases) for method in usable}


class _Calls(Fit):
    """A function has nothing to fit. Its warnings are those of the curves that it has given."""

    def __init__(self, function: CurveFunction, cases: Cases) -> None:
        self._function, self._cases = function, cases

    def curve(self, rates: np.ndarray) -> Curve:
        curve = self._function(self._cases, rates)
        self.warnings = tuple(dict.fromkeys([*self.warnings, *curve.warnings]))
        return curve
