"""What a method is. It is fitted once to a model's ranked cases, and then asked for curves."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.methods.curve import Curve

# What a curve stands for. Callers go by this, never by a method's name.
Role = Literal["estimate", "lower", "upper", "people", "truth"]
CurveFunction = Callable[..., Curve]  # of cases, rates and any parameters


class Fit(ABC):
    """A method, fitted to one model's cases."""

    warnings: tuple[str, ...] = ()  # sentences for the reader of the result

    @abstractmethod
    def curve(self, rates: np.ndarray) -> Curve:
        """Failure rates at those of `rates` where the method is defined."""


@dataclass(frozen=True)
class Method:
    name: str
    label: str
    fit: Callable[..., Fit]  # of cases and any parameters
    role: Role = "estimate"
    default: bool = False  # run by `evaluate` unless told otherwise; must be quick on large logs
    own_rates: bool = False  # reports at the people's rates, not at those asked for
    needs_people: bool = False  # can't be had from a log that names no decision-makers
    reads_rule: bool = False  # unless a rule decided it, by a known score
    precedence: int = 0  # the best estimate is the highest above 0 that gives a curve
    passed_check: str = ""  # if it checks its own fit: what to say when nothing is wrong
    takes: Callable[[str], bool] = lambda parameter: False
    yields_name: bool = False  # it came after a release, so a user's method may have its name

    @classmethod
    def of(cls, function: CurveFunction, label: str, **traits: Any) -> "Method":
        """The method of a plain function, under that function's name."""
        takes = partial(takes_keyword, function, 2)
        return cls(function.__name__, label, partial(_Calls, function), takes=takes, **traits)

    def suits(self, log: DecisionLog) -> bool:
        return log.has_people or not self.needs_people or (self.reads_rule and log.has_rule)

    def given(self, parameters: Mapping[str, Any]) -> "Method":
        """With those of `parameters` that it takes."""
        taken = {name: value for name, value in parameters.items() if self.takes(name)}
        return replace(self, fit=partial(self.fit, **taken))


def takes_keyword(function: Callable[..., Any], after: int, name: str) -> bool:
    """Whether `name` may be passed beside the first `after` arguments."""
    try:
        inspect.signature(function).bind_partial(*range(after), **{name: None})
    except (TypeError, ValueError):
        return False
    return True


class NoAnswer(Fit):
    def __init__(self, *warnings: str) -> None:
        self.warnings = warnings

    def curve(self, rates: np.ndarray) -> Curve:
        return Curve.undefined()


def estimators(methods: list[Method]) -> list[Method]:
    """Those that may give the best estimate."""
    return [method for method in methods if method.precedence]


def fit_all(methods: list[Method], cases: Cases) -> dict[Method, Fit]:
    """Those of the methods that this log allows."""
    return {method: method.fit(cases) for method in methods if method.suits(cases.log)}


class _Calls(Fit):
    """A function has nothing to fit. Its warnings are those of the curves that it has given."""

    def __init__(self, function: CurveFunction, cases: Cases, /, **parameters: Any) -> None:
        self._function, self._cases = partial(function, **parameters), cases

    def curve(self, rates: np.ndarray) -> Curve:
        curve = self._function(self._cases, rates)
        self.warnings = tuple(dict.fromkeys([*self.warnings, *curve.warnings]))
        return curve
