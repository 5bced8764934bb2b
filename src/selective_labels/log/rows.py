"""Which of a table's rows are cases, and what was decided in each."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.errors import InputError, count, listing
from selective_labels.log.options import LogOptions
from selective_labels.tables.dates import read_date, read_dates
from selective_labels.tables.table import Table
from selective_labels.tables.text import MISSING, answer, folded, spelled


@dataclass(frozen=True)
class Rows:
    """The rows to use. `ignored` and `too_young` mark the others, in the user's whole table."""

    table: Table
    accepted: np.ndarray
    date: np.ndarray | None
    ignored: np.ndarray
    too_young: np.ndarray

    @classmethod
    def of(cls, table: Table, options: LogOptions) -> Self:
        ignored = _holds(table, options, "ignore_decisions")
        date = _dates(table, options, ignored)
        too_young = _too_young(table, options, date, ignored)
        if ignored.all():
            raise InputError("`ignore_decisions` leaves out every row.")
        if ignored.any():
            table.notes.append(
                f"Left out {count(int(ignored.sum()), 'row')} whose decision is "
                f"{listing(options.ignore_decisions)}."
            )
        used = ~ignored & ~too_young
        table = _only(table, used)
        date = None if date is None else date[used]
        return cls(table, _accepted(table, options), date, ignored, too_young)


def _only(table: Table, rows: np.ndarray) -> Table:
    return table if rows.all() else replace(table, frame=table.frame[rows])


def _holds(table: Table, options: LogOptions, option: str) -> np.ndarray:
    """The rows whose decision is one of those that `option` names."""
    if not (named := getattr(options, option)):
        return np.zeros(len(table), dtype=bool)
    codes, values = pd.factorize(table.column(options.decision))
    cells, found = [*values, ""], np.zeros(len(values) + 1, dtype=bool)  # code −1 is an empty cell
    for value in named:
        # As typed if possible, since F and N may be two codes and not two ways to say no.
        same = [folded(cell) == folded(value) for cell in cells]
        same = same if any(same) else [answer(cell) == answer(value) for cell in cells]
        if not any(same):
            table.notes.append(
                f"`{option}` names {spelled(value)!r}, which no case has in {options.decision!r}."
            )
        found |= same
    return found[codes]


def _accepted(table: Table, options: LogOptions) -> np.ndarray:
    column = options.decision
    if options.rejected:
        accepted = _named_in_full(table, options)
    else:
        accepted, undecided = table.answers(
            column,
            options.accepted,
            "accepted",
            if_more="Name each value under `accepted`, `rejected` or `ignore_decisions`.",
        )
        if undecided.any():
            table.refuse(column, undecided, "is missing, and every case needs a decision.")
        if len(options.accepted) + len(options.ignore_decisions) > 1 and not accepted.all():
            other = spelled(table.column(column).iloc[np.argmin(accepted)])
            table.notes.append(f"Took {other!r}, the one decision not named, to mean rejected.")
    if not accepted.any():
        raise InputError(f"Column {column!r} shows no accepted case. Check `accepted`.")
    return accepted


def _named_in_full(table: Table, options: LogOptions) -> np.ndarray:
    """With `rejected` named, the only value that goes without saying is yes, or a sole other."""
    rejected, cells = _holds(table, options, "rejected"), table.column(options.decision)
    if not options.accepted:
        others: list[Any] = [
            v for v in cells[~rejected].dropna().unique() if folded(v) not in MISSING
        ]
        sole = len(set(map(folded, others))) == 1
        named = [value for value in others if sole or answer(value) == "1"]
        options = options.model_copy(update={"accepted": named})
    accepted = _holds(table, options, "accepted")
    if (both := accepted & rejected).any():
        table.refuse(options.decision, both, "is named both as `accepted` and as `rejected`.")
    if (unnamed := ~accepted & ~rejected).any():
        remedy = "Name it under `accepted`, `rejected` or `ignore_decisions`."
        table.refuse(options.decision, unnamed, f"is a decision with no meaning given. {remedy}")
    return accepted


def _dates(table: Table, options: LogOptions, ignored: np.ndarray) -> np.ndarray | None:
    """An ignored row needs no date. If it has one, that still shows how recent the extract is."""
    if options.date is None:
        return None
    codes, values = pd.factorize(table.column(options.date)[ignored])
    dated = np.ones(len(table), dtype=bool)
    dated[ignored] = np.array([*(folded(value) not in MISSING for value in values), False])[codes]
    date = np.full(len(table), np.datetime64("NaT", "D"))
    date[dated] = read_dates(_only(table, dated), options.date, options.date_order)
    return date


def _too_young(
    table: Table, options: LogOptions, date: np.ndarray | None, ignored: np.ndarray
) -> np.ndarray:
    """Whatever their decision or outcome: keeping early failures alone would overstate the rate."""
    if date is None or options.matures_after is None or ignored.all():
        return np.zeros(len(table), dtype=bool)
    try:
        given = options.as_of
        as_of = np.nanmax(date) if given is None else read_date(given, options.date_order)
    except InputError as error:
        raise InputError(f"as_of: {error}") from None
    last_day = as_of - np.timedelta64(options.matures_after, "D")
    young = (date > last_day) & ~ignored
    if (young | ignored).all():
        raise InputError(
            f"No case was decided by {last_day}, which is {options.matures_after:,} days before "
            f"{as_of}. Check `matures_after` and `as_of`."
        )
    if young.any():
        table.notes.append(
            f"Left out {count(int(young.sum()), 'case')} decided after {last_day}: on {as_of} "
            f"they were under {options.matures_after:,} days old, and their outcomes still open."
        )
    if late := int(np.sum(date > as_of)):
        table.notes.append(f"`as_of` is earlier than the date of {count(late, 'row')}. Check it.")
    return young
