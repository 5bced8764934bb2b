"""A user's own method, run on a copy of the cases, with its answer checked."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from selective_labels.core.errors import InputError
from selective_labels.core.own_code import blamed
from selective_labels.decision_log.cases import Cases
from selective_labels.methods.curve import Curve, Interval
from selective_labels.methods.method import Fit, Method, takes_keyword

OVERSHOOT = 0.05  # an estimate that is not clipped may stray this far outside 0 to 1


def own_method(given: Any, name: str) -> Method:
    """From a function of `cases` and `rates`, or what has `fit(cases)` and then `curve(rates)`."""
    if not (callable(given) or hasattr(given, "fit")):
        raise InputError(
            f"A method must be a name, a function or an object with fit, not {given!r}."
        )
    if isinstance(given, type):
        takes = partial(takes_keyword, given, 0)
    elif hasattr(given, "fit"):
        takes = partial(takes_keyword, given.fit, 1)
    else:
        takes = partial(takes_keyword, given, 2)
    return Method(name, name, partial(_OwnFit, given, f"The method {name!r}"), takes=takes)


class _OwnFit(Fit):
    def __init__(self, given: Any, title: str, cases: Cases, /, **parameters: Any) -> None:
        self._title = title
        cases = cases.take(np.arange(len(cases)))
        with blamed(title):
            if not hasattr(given, "fit"):
                self._curve = partial(given, cases, **parameters)
                return
            if isinstance(given, type):
                fresh, parameters = given(**parameters), {}
            else:
                fresh = deepcopy(given)
            result = fresh.fit(cases, **parameters)
            fitted = fresh if result is None else result
            self._curve, self.warnings = fitted.curve, tuple(getattr(fitted, "warnings", ()))

    def curve(self, rates: np.ndarray) -> Curve:
        with blamed(self._title):
            answer = self._curve(rates.copy())
        curve = answer if isinstance(answer, Curve) else Curve(rates, answer)
        rates = self._numbers(curve.acceptance_rate, np.size(curve.acceptance_rate))
        failure_rate = self._numbers(curve.failure_rate, len(rates))
        self._require_shares(rates, "an acceptance rate")
        self._require_shares(failure_rate, "a failure rate")
        defined = ~np.isnan(failure_rate)
        silence = [] if defined.any() else [f"{self._title} gave no answer at any rate."]
        self.warnings = tuple(dict.fromkeys([*self.warnings, *curve.warnings, *silence]))
        interval = curve.interval and partial(self._interval, curve.interval, defined)
        return replace(
            curve,
            acceptance_rate=rates[defined],
            failure_rate=failure_rate[defined],
            interval=interval,
        )

    def _require_shares(self, values: np.ndarray, what: str) -> None:
        if len(wrong := values[(values < -OVERSHOOT) | (values > 1 + OVERSHOOT)]):
            raise InputError(
                f"{self._title} returned {what} of {float(wrong[0]):.6}. It must be a share of all "
                "cases, from 0 to 1."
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
