"""The tables of an audit. docs/tasks/evaluate.md describes their columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from selective_labels.audit.policies.cutoffs import Rule
from selective_labels.audit.policies.totals import SideBySide
from selective_labels.audit.recommendation import Recommendation
from selective_labels.audit.vintages import OpenBook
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


@dataclass(frozen=True)
class Context:
    """What the report and `cases` need to know, beside the tables."""

    advice: list[Recommendation]  # the rows of `recommendation`
    options: dict[str, Any]  # those that were given
    own_methods: list[str]
    lenient_people: list[str]
    judged_cases: int | None  # if an earlier rule keeps some out of the verdicts
    is_ruled: bool
    unknown_outcomes: bool
    open_book: OpenBook | None
    months: tuple[str, str] | None  # the first and last of the cases in the verdicts
    totals: dict[str, SideBySide]  # by model
    rules: dict[str, Callable[..., Rule]]  # each model's, from a cut-off and a share
    case_columns: Callable[[], pd.DataFrame]
    origin: Callable[[], str]  # names the input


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
    columns: dict[str, str]  # the column given for each role
    amount: str | None  # the column of which rates are shares, if not of cases
    safety_scores: list[str]  # the models whose higher is safer
    rows: pd.DataFrame
    policies: pd.DataFrame
    swaps: pd.DataFrame
    sensitivity: pd.DataFrame
    trial: pd.DataFrame
    gains: pd.DataFrame
    metrics: pd.DataFrame
    calibration: pd.DataFrame
    recommendation: pd.DataFrame
    overlay: pd.DataFrame
    profit: pd.DataFrame
    periods: pd.DataFrame
    vintages: pd.DataFrame
    context: Context


# Its cost grows with the square of the number of models.
Audit.differences = _OnRequest("differences")
