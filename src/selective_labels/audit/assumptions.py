"""What no log can show, and so must be asked before a policy is advised."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from selective_labels.audit.checks.repeats import (
    LARGEST_FAMILY,
    MOST_REPEATS_PER_ROW,
    shared_outcomes,
)
from selective_labels.audit.options import AuditOptions
from selective_labels.core.errors import listing
from selective_labels.core.text import BLANKS, spelled
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.options import LogOptions
from selective_labels.files.dates import holds_dates
from selective_labels.files.numbers import number_text, parse_numbers
from selective_labels.files.table import Table

MOST_ROWS = 200_000  # of the columns that no option names
FEWEST_GROUPS, FEWEST_IN_A_BAND, MOST_BANDS = 50, 50, 200
MOST_NAMED = 3
FIRST_VALUES = 100  # of a column, which show whether it holds dates or fractions


class Question(NamedTuple):
    name: str  # under which `assume` answers it
    text: str
    is_prompted: bool = True  # by something in the log, and not asked of every score


def of_log(table: Table, log: DecisionLog, options: AuditOptions) -> list[Question]:
    """Those still open that bear on every model."""
    found = list(_of_unnamed_columns(table, log, options))
    if log.money and options.weight is None and "unsampled" not in options.assume:
        text = (
            "Is this the whole book, or a sample drawn without regard to outcomes? One that kept "
            "more failures than successes shows a profit that is not there. For such a file, give "
            "`weight`."
        )
        found.insert(0, Question("unsampled", text, is_prompted=False))
    priced = options.rank_by == "profit" and str in map(type, (options.earns, options.costs))
    if priced and "priced_at_decision" not in options.assume:
        text = (
            "Were `earns` and `costs` known when each case was decided? Sums that reflect what "
            "happened later would give away the outcome."
        )
        found.append(Question("priced_at_decision", text))
    if log.shortfall:
        text = (
            f"Is every outcome final? {log.shortfall} If they are still open, give `matures_after`."
        )
        found.append(Question("settled", text))
    return found


def of_score(model: str, options: LogOptions) -> list[Question]:
    """For a score that came with the log."""
    if "out_of_sample" in options.assume or options.trained_until is not None:
        return []
    text = (
        f"Was {model!r} fitted without these cases? If it saw those up to some date, give "
        "`trained_until`."
    )
    return [Question("out_of_sample", text, is_prompted=False)]


def _of_unnamed_columns(table: Table, log: DecisionLog, options: LogOptions) -> Iterator[Question]:
    undated = options.date is None and "timeless" not in options.assume
    cluster = log.decisions.cluster
    unclustered = cluster is None or np.bincount(cluster).max() == 1  # as of an application's id
    unclustered &= "independent" not in options.assume
    if not (undated or unclustered):
        return
    share = min(MOST_ROWS / len(log), 1)
    cases = np.sort(np.random.default_rng(0).choice(len(log), round(share * len(log)), False))
    positions = cases if isinstance(log.row, slice) else log.row[cases]
    decisions = log.decisions.take(cases)
    dates, groups = [], []
    for name, column in table.other_columns(options.columns, positions).items():
        # Cells of mixed types may be lists, which can't be told apart as they are.
        cells = column.map(str, na_action="ignore") if column.dtype == object else column
        codes, values = pd.factorize(cells)
        if holds_dates(values[:FIRST_VALUES]):
            dates.append(spelled(name))
        elif unclustered and (group := _groups(codes, values, decisions.accepted)) is not None:
            seen = decisions.observed & (group >= 0)
            if _shared_outcomes(decisions.failed[seen], group[seen]) > share * MOST_REPEATS_PER_ROW:
                groups.append(spelled(name))
    if undated and dates:
        text = (
            "Did the cases, and those who decided them, stay the same over time? There are dates "
            f"in {listing(dates, MOST_NAMED)}. Give the day of the decision as `date`."
        )
        yield Question("timeless", text)
    if groups:
        text = (
            f"Is each row a separate case? Rows that agree in {listing(groups, MOST_NAMED)} tend "
            "to share an outcome, so the ranges may be too narrow. Give that column as `cluster`."
        )
        yield Question("independent", text)


def _groups(codes: np.ndarray, values: pd.Index, accepted: np.ndarray) -> np.ndarray | None:
    """Each row's place among a column's sorted values, or −1. None if it can't name customers."""
    if not FEWEST_GROUPS <= len(values) < np.count_nonzero(codes >= 0):
        return None
    if np.mean(_numbers(values[:FIRST_VALUES]) % 1 > 0) > 0.5:
        return None
    text, numbers = values.astype("string").str.strip(), _numbers(values)
    is_blank = text.str.lower().isin(BLANKS)
    if is_number := np.isfinite(numbers[~is_blank]).all():
        is_blank = is_blank | (numbers == 0)
    order = np.argsort(numbers) if is_number else text.argsort()
    group = np.append(np.where(is_blank, -1, np.argsort(order)), -1)[codes]
    only_accepted = not accepted.all() and np.all(group[~accepted] < 0)
    return None if only_accepted else group


def _numbers(values: pd.Index) -> np.ndarray:
    """Under either decimal mark. NaN for a value that is no finite number."""
    text = number_text(values.astype("string").to_series())
    numbers = np.fmin(*(parse_numbers(text, mark) for mark in ".,"))
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _shared_outcomes(failed: np.ndarray, group: np.ndarray) -> float:
    """Beyond what neighbouring values share, as those of an amount or of a running number do."""
    if not len(group):
        return 0
    before = np.cumsum(size := np.bincount(group)) - size
    usual = np.median(size[size > 0])
    band = (before // max(len(group) / MOST_BANDS, FEWEST_IN_A_BAND, 20 * usual)).astype(int)
    # A far larger group is a placeholder, such as UNKNOWN.
    return shared_outcomes(failed, group, band[group], max(LARGEST_FAMILY, 10 * usual))
