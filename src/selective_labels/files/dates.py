"""Days, as people and their programs save them."""

import re
from collections.abc import Callable, Hashable
from datetime import date
from itertools import chain
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selective_labels.core.errors import InputError
from selective_labels.core.text import spelled
from selective_labels.files.table import Table

DateOrder = Literal["dmy", "mdy", "ymd"]
Refusal = Callable[[np.ndarray, str], NoReturn]

_TIME = r"(\d)(?:t\d|[\s\pZ,:]+(?:at )?\d\d?:\d\d|\s\d\d?\.\d\d|\s\d\d?\s?[ap]m).*"
_ORNAMENT = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(?:st|nd|rd|th)\b"
_YEAR_AND_MONTH = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])(?:\.0)?$"
_CLEAR = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %d %y")
_MONTHS = ("%Y %m", "%m %Y", "%b %Y")
_ORDERED = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d", "%y %b %d"),
}
_NO_DATE = "stands for no date. Give the real one or, on an ignored row, none."
_STATE_ORDER = '`date_order="dmy"` or `date_order="mdy"`'


def read_dates(table: Table, name: Hashable, order: DateOrder | None = None) -> np.ndarray:
    """Each row's local day. `order` says how to read 01/03/2024, where the column doesn't show."""
    return _days(table.column(name), order, lambda rows, why: table.refuse(name, rows, why))


def read_date(value: Any, order: DateOrder | None = None, last: bool = False) -> np.datetime64:
    """The day that an option names: a month's first, or its `last`."""

    def refuse(_: np.ndarray, problem: str) -> NoReturn:
        raise InputError(f"{spelled(value)!r} {problem}")

    days = _days(pd.Series([value]), order, refuse)
    if not last or np.isnat(_parse(_parts(_spellings(pd.Index([value]))[1]), *_MONTHS)[0]):
        return days[0]
    return days[0].astype("datetime64[M]") + np.timedelta64(1, "M") - np.timedelta64(1, "D")


def holds_dates(values: pd.Index) -> bool:
    """Whether nearly all of some distinct values are dates, in any order, and not of one day."""
    parts = _parts(_spellings(values)[1])
    needed = max(2, 0.9 * len(parts) - 1)
    if np.sum(parts != "") < needed:
        return False
    vague = "%d %b %y", "%b %y", "%Y q %m", "q %m %Y"
    days = _parse(parts, *_CLEAR, *_MONTHS, *vague, *chain(*_ORDERED.values()))
    return int(np.sum(~np.isnat(days))) >= needed


def is_placeholder(value: Any) -> bool:
    """Whether a cell names the year 9999, as databases do for no date."""
    return re.search(r"(?<![\d.])9999|\.\d\d?\.9999", str(value)) is not None


def _days(column: pd.Series, order: DateOrder | None, refuse: Refusal) -> np.ndarray:
    codes, cells = pd.factorize(column)
    if (codes < 0).any():
        refuse(codes < 0, "is missing, and a date is needed here.")
    if isinstance(cells, pd.DatetimeIndex):
        if (unreal := cells.year == 9999).any():
            refuse(unreal[codes], _NO_DATE)
        return cells.tz_localize(None).to_numpy("datetime64[D]")[codes]
    day_codes, spellings = _spellings(cells)
    parts, of_row = _parts(spellings), day_codes[codes]
    days = _read_parts(parts, order, lambda bad, why: refuse(bad[of_row], why))
    if cells.dtype == object and (swapped := _swapped(cells, parts, day_codes)).any():
        refuse(
            swapped[codes],
            "is stored as a date, while other rows are text, and no stored date has a day over "
            "12. A spreadsheet has probably swapped their days and months. Use the file from "
            "which it was made, or import that again with this column as text.",
        )
    return days[of_row]


def _spellings(cells: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Millions of distinct times fall on a few thousand days. Arrow finds them fastest."""
    text = pa.array(cells.astype(object).astype("string").str.lower(), pa.large_string())
    return pd.factorize(pc.replace_substring_regex(text, _TIME, r"\1").to_pandas())


def _swapped(cells: pd.Index, parts: pd.Index, part_of_cell: np.ndarray) -> np.ndarray:
    """A spreadsheet that expects the other order turns 01/03 round, and leaves 13/03 as text."""
    typed = np.array([isinstance(cell, date) for cell in cells])
    swapped = np.zeros(len(cells), dtype=bool)
    if typed.any() and all(cell.day <= 12 for cell in cells[typed]):
        has_order = ~np.isnat(_parse(parts, *_ORDERED["dmy"], *_ORDERED["mdy"]))
        if has_order[part_of_cell[~typed]].any():
            swapped[typed] = [cell.day != cell.month for cell in cells[typed]]
    return swapped


def _parts(days: pd.Index) -> pd.Index:
    """Numbers and short month names between single spaces: 'March 1st, 2024' is 'mar 1 2024'."""
    text = days.str.normalize("NFKC").str.strip().str.replace(r"日.*", "", regex=True)
    if text.str.match(_YEAR_AND_MONTH).sum() > max(len(text) / 2, 1):  # a lone one may be a slip
        text = text.str.replace(_YEAR_AND_MONTH, r"\1 \2", regex=True)
    for pattern, replacement in (
        (r"^([0-3]?\d)([0-3]\d)((?:19|20)\d\d)(?:\.0)?$", r"\1 \2 \3"),
        (r"^(\d{4})(\d\d)(\d\d)(?:\.0)?$", r"\1 \2 \3"),
        (r"^[-+]?\d*\.?\d*$|^\D*$", ""),  # other numbers count from an unknown start
        (r"([a-z]{1,3})[a-z]*", r" \1 "),
        (_ORNAMENT, ""),
        (r"[^0-9a-z]+", " "),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    return text.str.strip()


def _read_parts(parts: pd.Index, order: DateOrder | None, refuse: Refusal) -> np.ndarray:
    clear = _parse(parts, *_CLEAR, *_MONTHS, *([] if order == "ymd" else ["%d %b %y"]))
    readings = {key: np.fmin(clear, _parse(parts, *forms)) for key, forms in _ORDERED.items()}
    not_dmy, not_mdy, not_ymd = map(np.isnat, readings.values())
    if (unread := not_dmy & not_mdy & not_ymd).any():
        if (unreal := unread & parts.map(is_placeholder).to_numpy(bool)).any():
            refuse(unreal, _NO_DATE)
        refuse(unread, "can't be read as a date. Write it as year-month-day, such as 2024-03-01.")
    if order:
        if (against := np.isnat(readings[order])).any():
            refuse(against, f'is not a date under `date_order="{order}"`.')
        return readings[order]

    if (unread := not_dmy & not_mdy).any():
        refuse(unread, 'fits only with its year first. Correct it, or give `date_order="ymd"`.')
    day_first, year_first = _parse(parts, "%d %b %y"), _parse(parts, "%y %b %d")
    differ = ~np.isnat(day_first) & (day_first != year_first)
    if differ.any() and not np.isnat(year_first[differ]).any():
        remedy = 'Give `date_order="dmy"` or `date_order="ymd"`.'
        refuse(differ, f"could have its day or its year first. {remedy}")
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
        remedy = f'If so, give `date_order="ymd"`. If not, give {_STATE_ORDER}.'
        refuse(np.isnat(clear), f"could have its year first. {remedy}")
    return days


def _parse(parts: pd.Index, *forms: str) -> np.ndarray:
    """NaT where no form fits, and for placeholders such as 9999-12-31."""
    read = [pd.to_datetime(parts, format=form, errors="coerce") for form in forms]
    days = np.fmin.reduce([dates.to_numpy("datetime64[D]") for dates in read])
    likely = (days >= np.datetime64("1700-01-01")) & (days < np.datetime64("2200-01-01"))
    return np.where(likely, days, np.datetime64("NaT", "D"))
