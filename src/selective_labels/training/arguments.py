"""scikit-learn's X and y, as a log."""

from typing import Any

import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.core.text import MISSING, answer, folded
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.options import LogOptions
from selective_labels.files.table import Table
from selective_labels.offsets.arguments import target_beside


def outcome_column(X: pd.DataFrame, y: Any) -> pd.Series:
    """`y`, matched with X's rows by position, as in all of scikit-learn."""
    column = target_beside(Table(X), y).frame.iloc[:, 0]
    return column if isinstance(column.name, str) else column.rename("y")


def as_log(X: pd.DataFrame, y: Any, given: dict[str, Any]) -> tuple[Table, LogOptions]:
    """One table of both, and the options to read it with."""
    outcome = outcome_column(X, y)
    name = str(outcome.name)
    taken = set(map(folded, X.columns))
    while folded(name) in taken:
        name += " (y)"
    table = Table(X.assign(**{name: outcome}))
    if "failure" not in given:
        given = given | {"failure": _presumed_failure(outcome, table.notes)}
    options = LogOptions.checked(given | {"outcome": name})
    features = options.features or _other_columns(X, options)
    for feature in features:
        if table.column(feature).equals(outcome):
            raise InputError(f"Column {feature!r} is y itself, so it can't be a feature. Drop it.")
    return table, options.model_copy(update={"features": features})


def read_log(table: Table, options: LogOptions) -> DecisionLog:
    """A third value of y is a fault only among accepted cases, so it is for the log to refuse."""
    try:
        return DecisionLog.read(table, options)
    except InputError as error:
        kinds = set(map(answer, table.column(options.outcome).dropna().unique())) - MISSING
        if len(kinds) <= max(len(options.failure), 1) + 1:
            raise
        raise InputError(
            f"{error} Only binary classification is supported. So y can't be continuous, or have "
            "a third class among accepted cases."
        ) from None


def class_names(outcome: pd.Series, log: DecisionLog) -> list[Any]:
    """The commonest value of y among successes, and that among failures."""
    values = outcome.iloc[log.row]
    decisions = log.decisions
    succeeded = decisions.observed & ~decisions.failed
    if live := log.live:
        succeeded &= ~live.lives.is_open & ~live.lives.failed_late
    kinds = succeeded, decisions.failed
    counts = (values[kind].value_counts(sort=False) for kind in kinds)
    return [
        min(uses.index[uses == uses.max()].tolist(), key=str, default=failed)
        for failed, uses in enumerate(counts)
    ]


def _other_columns(X: pd.DataFrame, options: LogOptions) -> list[Any]:
    named = set(map(folded, options.columns))
    if not (others := [name for name in X.columns if folded(name) not in named]):
        raise InputError("X has no features: each of its columns has another part in the log.")
    return others


def _presumed_failure(outcome: pd.Series, notes: Notes) -> Any:
    """Of two values that are not yes and no, the later: scikit-learn's positive class."""
    values = [value for value in outcome.dropna().unique().tolist() if answer(value) not in MISSING]
    kinds = set(map(answer, values))
    if len(kinds) != 2 or kinds == {"0", "1"}:
        return None
    failure = max(values, key=lambda value: (isinstance(value, str), value))
    notes.add(
        "presumed_failure", f"Took {failure!r} to mean failed. If it does not, give `failure`."
    )
    return failure
