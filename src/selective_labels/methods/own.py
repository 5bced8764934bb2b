"""A user's own method, run on a copy of the cases, with its answer checked."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from selective_labels.errors import InputError
from selective_labels.log.cases import Cases
from selective_labels.methods.curve import Curve, Interval
from selective_labels.methods.method import Fit, Method
from selective_labels.own_code import blamed


def own_method(given: Any, name: str) -> Method:
    """From a function of `cases` and `rates`, or what has `fit(cases)` and then `curve(rates)`."""
    if not (callable(given) or hasattr(given, "fit")):
        raise InputError(
            f"A method must be a name, a function or an object with fit, not {given!r}."
        )
    return Method(name, name, partial(_OwnFit, given, f"The method {name!r}"))


class _OwnFit(Fit):
    def __init__(self, given: Any, title: str, cases: Cases) -> None:
        self._title, cases = title, cases.take(np.arange(len(cases)))
        with blamed(title):
            if hasattr(given, "fit"):
                fresh = given() if isinstance(given, type) else deepcopy(given)
                fitted = fresh if (result := fresh.fit(cases)) is None else result
                self._curve, self.warnings = fitted.curve, tuple(getattr(fitted, "warnings", ()))
            else:
                self._curve = partial(given, cases)

    def curve(self, rates: np.ndarray) -> Curve:
        with blamed(self._title):
            answer = self._curve(rates.copy())
        curve = answer if isinstance(answer, Curve) else Curve(rates, answer)
        rates = self._numbers(curve.acceptance_rate, np.size(curve.acceptance_rate))
        failure_rate = self._numbers(curve.failure_rate, len(rates))
        defined = ~np.isnan(failure_rate)
        self.warnings = tuple(dict.fromkeys([*self.warnings, *curve.warnings]))
        interval = curve.interval and partial(self._interval, curve.interval, defined)
        return replace(
            curve,
            acceptance_rate=rates[defined],
            failure_rate=failure_rate[defined],
            interval=interval,
        )

    def _interval(
        self, interval: Callable[[float], Interval], defined: np.ndarray, confidence: float
    ) -> Interval:
        with blamed(self._title):
            low, high = interval(confidence)
        return self._numbers(low, len(defined))[defined], self._numbers(high, len(defined))[defined]

    def _numbers(self, given: Any, size: int) -> np.ndarray:
        try:
            values = np.asarray(given, dtype=float)
        except (TypeError, ValueError):
            found = f"a {type(given).__name__} that is not numbers"
        else:
            if values.shape == (size,) and not np.isinf(values).any():
                return values
            found = "an infinity" if values.shape == (size,) else f"the shape {values.shape}"
        raise InputError(
            f"{self._title} must return a failure rate, or NaN, for each of {size} rates: the "
            f"shape ({size},). It returned {'None' if given is None else found}."
        )
