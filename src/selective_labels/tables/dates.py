"""Days, as people and their programs save them."""

from collections.abc import Callable, Hashable
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selective_labels.errors import InputError
from selective_labels.tables.table import Table
from selective_labels.tables.text import spelled

DateOrder = Literal["dmy", "mdy"]
Refusal = Callable[[np.ndarray, str], NoReturn]

_TIME = r"(\d)(?:t\d|[\s\pZ,:]+(?:at )?\d\d?:\d\d|\s\d\d?\.\d\d|\s\d\d?\s?[ap]m).*"
_ORNAMENT = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(?:st|nd|rd|th)\b"
_CLEAR = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_MONTHS = ("%Y %m", "%m %Y", "%b %Y")
_ORDERED = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}
_STATE_ORDER = '`date_order="dmy"` or `date_order="mdy"`'


def read_dates(table: Table, name: Hashable, order: DateOrder | None = None) -> np.ndarray:
    """Each row's local day. `order` says how to read 01/03/2024, where the column doesn't show."""
    return _days(table.column(name), order, lambda rows, why: table.refuse(name, rows, why))


def read_date(value: Any, order: DateOrder | None = None) -> np.datetime64:
    """The day that an option names."""

    def refuse(_: np.ndarray, problem: str) -> NoReturn:
        raise InputError(f"{spelled(value)!r} {problem}")

    return _days(pd.Series([value]), order, refuse)[0]


def _days(column: pd.Series, order: DateOrder | None, refuse: Refusal) -> np.ndarray:
    codes, cells = pd.factorize(column)
    if (codes < 0).any():
        refuse(codes < 0, "is missing, and a date is needed here.")
    if isinstance(cells, pd.DatetimeIndex):
        return cells.tz_localize(None).to_numpy("datetime64[D]")[codes]
    # Millions of distinct times fall on a few thousand days. Arrow finds them fastest.
    text = pa.array(cells.astype(object).astype("string").str.lower(), pa.large_string())
    day_codes, days = pd.factorize(pc.replace_substring_regex(text, _TIME, r"\1").to_pandas())
    codes = day_codes[codes]
    return _read_parts(_parts(days), order, lambda bad, why: refuse(bad[codes], why))[codes]


def _parts(days: pd.Index) -> pd.Index:
    """Numbers and short month names between single spaces: 'March 1st, 2024' is 'mar 1 2024'."""
    text = days.str.normalize("NFKC").str.strip().str.replace(r"日.*", "", regex=True)
    for pattern, replacement in (
        (r"^(\d{4})(\d\d)(\d\d)(?:\.0)?$", r"\1 \2 \3"),
        (r"^[-+]?\d*\.?\d*$|^\D*$", ""),  # other numbers count from an unknown start
        (r"([a-z]{1,3})[a-z]*", r" \1 "),
        (_ORNAMENT, ""),
        (r"[^0-9a-z]+", " "),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    return text.str.strip()


def _read_parts(parts: pd.Index, order: DateOrder | None, refuse: Refusal) -> np.ndarray:
    clear = _parse(parts, *_CLEAR, *_MONTHS)
    readings = {key: np.fmin(clear, _parse(parts, *forms)) for key, forms in _ORDERED.items()}
    not_dmy, not_mdy = np.isnat(readings["dmy"]), np.isnat(readings["mdy"])
    if (unread := not_dmy & not_mdy).any():
        refuse(unread, "can't be read as a date. Write it as year-month-day, such as 2024-03-01.")
    if order:
        if (against := np.isnat(readings[order])).any():
            refuse(against, f'is not a date under `date_order="{order}"`.')
        return readings[order]

    if not_dmy.any() and not_mdy.any():
        mixed = "has its month first, but other rows have their day first."
        refuse(not_dmy, f"{mixed} Correct the rows that don't follow {_STATE_ORDER}.")
    differ = readings["dmy"] != readings["mdy"]
    if differ.any() and not (not_dmy | not_mdy).any():
        refuse(differ, f"could have its day or its month first. Give {_STATE_ORDER}.")
    days = readings["mdy" if not_dmy.any() else "dmy"]
    # Read with the day first, 24-03-01 to 24-03-31 would pass for thirty years.
    year_first = np.fmin(clear, _parse(parts, "%y %m %d"))
    if np.isnat(clear).any() and np.ptp(year_first) <= np.ptp(days):
        remedy = f"Write years with four digits or, if the year is last, give {_STATE_ORDER}."
        refuse(np.isnat(clear), f"could have its year first. {remedy}")
    return days


def _parse(parts: pd.Index, *forms: str) -> np.ndarray:
    """NaT where no form fits, and for placeholders such as 9999-12-31."""
    read = [pd.to_datetime(parts, format=form, errors="coerce") for form in forms]
    days = np.fmin.reduce([dates.to_numpy("datetime64[D]") for dates in read])
    likely = (days >= np.datetime64("1700-01-01")) & (days < np.datetime64("2200-01-01"))
    return np.where(likely, days, np.datetime64("NaT", "D"))
