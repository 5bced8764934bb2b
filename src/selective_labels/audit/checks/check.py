"""The result of one check."""

from typing import NamedTuple

import numpy as np

from selective_labels.decision_log.decision_log import DecisionLog

NO_PEOPLE = "This needs `decision_maker`, the column of who decided."


class Check(NamedTuple):
    check: str
    status: str
    message: str
    model: str | None = None  # None: it concerns the log, whatever the model
    statistic: float = np.nan


def judged(name: str, passed: bool, found: str, ok: str, warning: str, statistic: float) -> Check:
    status, meaning = ("ok", ok) if passed else ("warning", warning)
    return Check(name, status, f"{found} {meaning}", statistic=statistic)


def without_people(name: str, log: DecisionLog) -> Check:
    if log.has_people:
        return Check(name, "not_run", "Today's rule leaves no case to people.")
    return Check(name, "not_run", NO_PEOPLE)


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


# The checks that bear on a policy, by what its gain is based on. The bounds answer to them all,
# but for those that only monitor the score.
_MONITORING = {"calibration", "stability"}
_OF_ANY_GAIN = {
    *("score_leakage", "repeated_cases", "special_codes", "score_direction", "drift", "latest_rule")
}
_BEARING_ON = {
    "known outcomes": {"random_assignment", *_OF_ANY_GAIN},
    "trial": _OF_ANY_GAIN,
    "accepted cases": _OF_ANY_GAIN,
    "best estimate": {"random_assignment", "rule_explains", "selection_model_fit", "score_leakage"},
}


def failed(checks: list[Check], model: str, basis: str = "bounds") -> list[str]:
    """The names of the warnings that concern a model's result."""
    names = [c.check for c in checks if c.status == "warning" and c.model in (None, model)]
    bearing = {*names} - _MONITORING if basis == "bounds" else _BEARING_ON.get(basis, set())
    return [name for name in names if name in bearing]
