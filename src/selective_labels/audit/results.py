"""The tables of an audit. docs/tasks/evaluate.md describes their columns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from selective_labels.audit.policies.rule import Rule
from selective_labels.audit.recommendation import Recommendation
from selective_labels.core.notes import Notes


class _OnRequest:
    """A field that may be given a function, which is called when the field is first read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __set__(self, audit: Any, table: pd.DataFrame | Callable[[], pd.DataFrame]) -> None:
        vars(audit)[self._name] = table

    def __get__(self, audit: Any, owner: type) -> pd.DataFrame:
        if audit is None:
            raise AttributeError(self._name)
        if callable(table := vars(audit)[self._name]):
            vars(audit)[self._name] = table = table()
        return table


@dataclass(frozen=True, repr=False)
class Audit:
    curves: pd.DataFrame
    verdicts: pd.DataFrame
    checks: pd.DataFrame
    differences: pd.DataFrame
    groups: pd.DataFrame
    decision_makers: pd.DataFrame
    notes: Notes
    confidence: float
    columns: dict[str, str] = field(default_factory=dict)  # the column given for each role
    amount: str | None = None  # the column of which rates are shares, if not of cases
    safety_scores: list[str] = field(default_factory=list)  # the models whose higher is safer
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    policies: pd.DataFrame = field(default_factory=pd.DataFrame)
    swaps: pd.DataFrame = field(default_factory=pd.DataFrame)
    sensitivity: pd.DataFrame = field(default_factory=pd.DataFrame)
    trial: pd.DataFrame = field(default_factory=pd.DataFrame)
    gains: pd.DataFrame = field(default_factory=pd.DataFrame)
    metrics: pd.DataFrame = field(default_factory=pd.DataFrame)
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)
    recommendation: pd.DataFrame = field(default_factory=pd.DataFrame)
    overlay: pd.DataFrame = field(default_factory=pd.DataFrame)
    profit: pd.DataFrame = field(default_factory=pd.DataFrame)
    periods: pd.DataFrame = field(default_factory=pd.DataFrame)
    _case_columns: Callable[[], pd.DataFrame] = pd.DataFrame
    _rules: dict[str, Callable[..., Rule]] = field(default_factory=dict)  # from a cut-off and share
    _advice: list[Recommendation] = field(default_factory=list)  # the rows of `recommendation`
    _own_methods: list[str] = field(default_factory=list)
    _lenient_people: list[str] = field(default_factory=list)
    _unknown_outcomes: bool = False
    _is_ruled: bool = False
    _judged_cases: int | None = None  # if an earlier rule keeps some out of the verdicts
    _options: dict[str, Any] = field(default_factory=dict)  # those that were given
    _origin: Callable[[], str] = str  # names the input


# Its cost grows with the square of the number of models.
Audit.differences = _OnRequest("differences")
