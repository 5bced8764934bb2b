"""Every built-in method, and the one place where a name, function or object becomes a `Method`."""

from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from selective_labels.core.errors import InputError, require_choice
from selective_labels.core.notes import Note
from selective_labels.core.own_code import Reference
from selective_labels.decision_log.cases import Cases
from selective_labels.methods import baselines, contraction, human
from selective_labels.methods.curve import Curve
from selective_labels.methods.extrapolation import extrapolation
from selective_labels.methods.latent_logit import latent_logit
from selective_labels.methods.method import Fit, Method
from selective_labels.methods.own import own_method
from selective_labels.methods.selection.method import SELECTION_MODEL

# One line here puts a method in the pipeline, the command and the report.
METHODS = [
    Method.of(human.human, "Decision-makers", role="people", default=True, own_rates=True),
    contraction.CONTRACTION,
    SELECTION_MODEL,
    Method.of(contraction.lower_bound, "Lower bound", role="lower", default=True),
    Method.of(contraction.upper_bound, "Upper bound", role="upper", default=True),
    Method.of(baselines.labeled_only, "Labeled only", default=True),
    Method.of(baselines.labeled_only_by_rate, "Labeled only, by rate", own_rates=True),
    Method.of(baselines.propensity_weighting, "Propensity weighting"),
    Method.of(baselines.propensity_matching, "Propensity matching"),
    Method.of(baselines.imputation_logistic, "Imputation, logistic"),
    Method.of(baselines.imputation_boosted, "Imputation, boosted"),
    Method.of(baselines.imputation_nearest, "Imputation, nearest"),
    Method.of(baselines.doubly_robust, "Doubly robust"),
    Method.of(extrapolation, "Extrapolation", needs_people=True, yields_name=True),
    Method.of(latent_logit, "Latent logit", needs_people=True, yields_name=True),
]


def true_method(would_fail: np.ndarray | None) -> Method:
    """The truth needs what no log holds: every case's outcome, given here in the log's order."""

    def truth(cases: Cases, rates: np.ndarray) -> Curve:
        assert would_fail is not None
        return Curve(rates, cases.failure_rate(would_fail[cases.row], rates))

    return Method.of(truth, "Truth", role="truth")


def built_in(would_fail: np.ndarray | None = None) -> dict[str, Method]:
    return {method.name: method for method in (true_method(would_fail), *METHODS)}


def resolve(given: Any, would_fail: np.ndarray | None = None) -> Method:
    """`would_fail` reaches the method "truth", and no other."""
    if isinstance(given, Method):
        return given
    known = built_in(would_fail)
    if reference := Reference.parse(given):
        given, name = reference.load(), reference.name
    elif isinstance(given, str):
        require_choice("method", given, known)
        return known[given]
    else:
        name = getattr(given, "__name__", type(given).__name__)
    if name in known and not known[name].yields_name:
        raise InputError(f"A built-in method is called {name!r}. Give yours another name.")
    return own_method(given, name)


def own_names(methods: Iterable[Any]) -> list[str]:
    """What results call those of the methods that are a user's own."""
    resolved = map(resolve, methods)
    return [m.name for m in resolved if m not in METHODS and m.role != "truth"]


def displaced(methods: Iterable[Any]) -> list[Note]:
    """A note for each built-in method whose name one of these has taken."""
    return [
        Note(
            "method_displaced",
            f"Your method {name!r} takes the place of the built-in method of that name.",
        )
        for name in own_names(methods)
        if name in built_in()
    ]


def described(name: str, own: Container[str] = ()) -> Method:
    """The method behind a name in a table of results. A user's own is known by that name alone."""
    return (name not in own and built_in().get(name)) or Method(name, name, _unavailable)


def _unavailable(cases: Cases) -> Fit:
    raise InputError("Only this method's name is known.")


def default_methods() -> list[str]:
    return [method.name for method in METHODS if method.default]


def needs_truth(methods: Iterable[Any]) -> bool:
    return any(resolve(method).role == "truth" for method in methods)


def role_of(name: str) -> str:
    return described(name).role
