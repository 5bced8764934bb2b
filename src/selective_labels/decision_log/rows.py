"""Which of a table's rows are cases, and what was decided in each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, count, listing, prefixed
from selective_labels.core.settings import Column
from selective_labels.core.text import MISSING, answer, folded, spelled
from selective_labels.decision_log.options import LogOptions
from selective_labels.files.dates import is_placeholder, read_date, read_dates
from selective_labels.files.table import Table

# Days between the last few dates and all the others: enough for a note, and for a refusal.
ODD_GAP, UNLIKELY_GAP = 60, 366


@dataclass(frozen=True)
class Rows:
    """The rows to use. The three masks mark the others, in the user's whole table."""

    table: Table
    accepted: np.ndarray
    day: np.ndarray | None  # counted from 1 January 1970
    ignored: np.ndarray
    too_young: np.ndarray
    in_training: np.ndarray
    young: tuple[Table, np.ndarray] | None = None  # those rows, and their days
    every: "Rows | None" = None  # all but the ignored, if the others have anything to show

    @classmethod
    def of(cls, table: Table, options: LogOptions) -> "Rows":
        ignored = _holds(table, options, "ignore_decisions")
        date = _dates(table, options, ignored)
        too_young = _too_young(table, options, date, ignored)
        if ignored.all():
            raise InputError("`ignore_decisions` leaves out every row.")
        if ignored.any():
            table.notes.add(
                "ignored_decisions",
                f"Left out {count(int(ignored.sum()), 'row')} whose decision is "
                f"{listing(options.ignore_decisions)}.",
                options.decision,
            )
        in_training = _in_training(table, options, date, ignored | too_young)

        def only(used: np.ndarray) -> "Rows":
            part, day = _only(table, used), None if date is None else date[used].astype(np.int32)
            return cls(part, _accepted(part, options), day, ignored, too_young, in_training)

        rows = only(~ignored & ~too_young & ~in_training)
        if date is not None and too_young.any():
            rows = replace(rows, young=(_only(table, too_young), date[too_young].astype(np.int32)))
        show_rule = options.incumbent is not None and (too_young | in_training).any()
        show_arrivals = options.keeps_young and in_training.any()
        return replace(rows, every=only(~ignored)) if show_rule or show_arrivals else rows

    @property
    def used(self) -> np.ndarray:
        return ~(self.ignored | self.too_young | self.in_training)


def given_day(options: LogOptions, option: str, last: bool = False) -> np.datetime64:
    """The day that this option names. A month stands for its first day, or its `last`."""
    with prefixed(f"{option}:"):
        return read_date(getattr(options, option), options.date_order, last)


def _only(table: Table, rows: np.ndarray) -> Table:
    return table if rows.all() else replace(table, frame=table.frame[rows])


def _holds(table: Table, options: LogOptions, option: str) -> np.ndarray:
    """The rows whose decision is one of those that `option` names."""
    if not (named := getattr(options, option)):
        return np.zeros(len(table), dtype=bool)
    codes, values = pd.factorize(table.column(options.decision))
    cells, found = [*values, ""], np.zeros(len(values) + 1, dtype=bool)  # code −1 is an empty cell
    claimed = set(map(folded, [*options.accepted, *options.rejected, *options.ignore_decisions]))
    unclaimed = [folded(cell) not in claimed for cell in cells]
    yes_or_no = option != "ignore_decisions" and {*map(answer, cells)} <= MISSING | {"0", "1"}
    for value in named:
        same = [folded(cell) == folded(value) for cell in cells]
        if not any(same):
            any_spelling = yes_or_no or (option != "ignore_decisions" and not _is_letter(value))
            same = [
                free and _respells(cell, value, any_spelling)
                for cell, free in zip(cells, unclaimed, strict=True)
            ]
        if not any(same):
            table.notes.add(
                "absent_value",
                f"`{option}` names {spelled(value)!r}, which no case has in {options.decision!r}.",
                options.decision,
            )
        found |= same
    return found[codes]


def _is_letter(value: Any) -> bool:
    return len(text := folded(value)) == 1 and text.isalpha()


def _respells(cell: Any, value: Any, any_spelling: bool) -> bool:
    """N is always a way to write no, and 1.0 to write 1. But F and N may be two codes."""
    return answer(cell) == answer(value) and (any_spelling or folded(cell)[:1] == folded(value)[:1])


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
            table.notes.add(
                "presumed_rejected",
                f"Took {other!r}, the one decision not named, to mean rejected.",
                options.decision,
            )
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
    sets_as_of = options.matures_after is not None and options.as_of is None
    return dates_or_gaps(table, options.date, options, ignored, ~ignored, not sets_as_of)


def dates_or_gaps(
    table: Table,
    column: Column | None,
    options: LogOptions,
    optional: np.ndarray,
    needed: np.ndarray | None = None,
    placeholders: bool = True,
) -> np.ndarray:
    """NaT in other rows, and in `optional` ones that are blank or hold allowed `placeholders`."""
    codes, values = pd.factorize(table.column(column)[optional])
    dated = np.zeros(len(table), dtype=bool) if needed is None else needed.copy()
    real = [folded(v) not in MISSING and not (placeholders and is_placeholder(v)) for v in values]
    dated[optional] = np.array([*real, False])[codes]
    date = np.full(len(table), np.datetime64("NaT", "D"))
    if dated.any():
        alone = replace(table, frame=table.column(column).to_frame())
        date[dated] = read_dates(_only(alone, dated), column, options.date_order)
    return date


def read_failures(
    table: Table, options: LogOptions, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `Table.answers`. Where days of failure confirm them, statuses such as Current may vary."""
    is_status = options.failed_on is not None and bool(options.failure)
    return table.answers(options.outcome, options.failure, "failure", rows, any_other=is_status)


def read_counts(table: Table, options: LogOptions) -> np.ndarray | None:
    """How many cases each row stands for. None if each stands for itself."""
    if options.weight is None:
        return None
    counts = table.numbers(options.weight, allow_missing=True)
    if (wrong := ~(counts > 0)).any():
        remedy = "Every row needs one, a rejected one too: 1 if all such cases were kept."
        table.refuse(options.weight, wrong, f"is not a positive weight. {remedy}")
    if np.all(counts == 1):
        return None
    if counts.max() <= 1:
        problem = "is under 1, and no weight is above it. Give how many cases a row stands for"
        table.refuse(options.weight, counts < 1, f"{problem}: 5, say, where one in five was kept.")
    if counts.min() < 1:
        table.notes.add(
            "small_weights",
            f"Some weights in {options.weight!r} are under 1. If they were rescaled, so is every "
            "count and sum of money here.",
            options.weight,
        )
    return counts


def _too_young(
    table: Table, options: LogOptions, date: np.ndarray | None, ignored: np.ndarray
) -> np.ndarray:
    """Whatever their decision or outcome: keeping early failures alone would overstate the rate."""
    if options.as_of is not None and options.matures_after is None:
        table.notes.add(
            "as_of_unused", "`as_of` has no effect without `matures_after`: no case is too young."
        )
    if date is None or options.matures_after is None or ignored.all():
        return np.zeros(len(table), dtype=bool)
    is_given = options.as_of is not None
    as_of = given_day(options, "as_of") if is_given else _latest(table, options, date)
    last_day = as_of - np.timedelta64(options.matures_after, "D")
    young = (date > last_day) & ~ignored & (options.failed_on is None)
    if (young | ignored).all():
        raise InputError(
            f"No case was decided by {last_day}, which is {options.matures_after:,} days before "
            f"{as_of}. Check `matures_after` and `as_of`."
        )
    if young.any():
        table.notes.add(
            "too_young",
            f"Left out {count(int(young.sum()), 'case')} decided after {last_day}: on {as_of} "
            f"they were under {options.matures_after:,} days old, and their outcomes still open.",
            options.date,
        )
    if late := int(np.sum(date > as_of)):
        table.notes.add(
            "as_of_early",
            f"`as_of` is earlier than the date of {count(late, 'row')}. Check it.",
            options.date,
        )
    return young


def _in_training(
    table: Table, options: LogOptions, date: np.ndarray | None, left_out: np.ndarray
) -> np.ndarray:
    """The rows that the score may have been fitted on."""
    if date is None or options.trained_until is None:
        return np.zeros(len(table), dtype=bool)
    last_day = given_day(options, "trained_until", last=True)
    early = (date <= last_day) & ~left_out
    if (early | left_out).all():
        aged = "" if options.keeps_young else " and is old enough for `matures_after`"
        instead = "" if options.features else ", or give `features` to have a model fitted here"
        raise InputError(
            f"No case was decided after {last_day}{aged}, so none can judge the score. Check "
            f"`trained_until`{instead}."
        )
    if early.any():
        table.notes.add(
            "in_training",
            f"Left out {count(int(early.sum()), 'case')} decided by {last_day}, which the score "
            "may have been fitted on.",
            options.date,
        )
    return early


def _latest(table: Table, options: LogOptions, date: np.ndarray) -> np.datetime64:
    """The default `as_of`. A placeholder or a mistyped year would make every case look old."""
    days, rows = np.unique(date[~np.isnat(date)], return_counts=True)
    if len(days) < 2:
        return days[-1]
    gaps = np.diff(days).astype(int)
    days_before, days_after = np.arange(1, len(days)), np.arange(len(days) - 1, 0, -1)
    few_rows = rows.cumsum()[:-1] >= 0.99 * rows.sum()
    few_days = (days_after <= 2) & (days_after < days_before)
    usual = np.quantile(gaps, 0.5, method="lower") if len(gaps) > 1 else 0
    gaps = np.where((few_rows | few_days) & (gaps > 3 * usual), gaps, 0)
    if (far := gaps > UNLIKELY_GAP).any():
        last = days[np.argmax(far)]
        table.refuse(
            options.date,
            date > last,
            f"is long after the other dates, which end on {last}, so it can't be taken for the "
            "day of the extract. Correct it, or give `as_of`.",
        )
    if (odd := gaps > ODD_GAP).any():
        table.notes.add(
            "stray_dates",
            f"The latest date, {days[-1]}, was taken for the day of the extract, but nearly all "
            f"end by {days[np.argmax(odd)]}. If it is wrong, give `as_of`.",
            options.date,
        )
    return days[-1]
