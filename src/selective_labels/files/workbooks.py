"""Cells of xlsx files, each with the type that the spreadsheet gave it."""

import math
from contextlib import closing
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

from selective_labels.core.errors import InputError
from selective_labels.core.text import FailedFormula


class Sheet(NamedTuple):
    rows: list[list]
    hidden: bool


def read_sheets(path: Path, rows: int | None, only: str | None = None) -> dict[str, Sheet]:
    """The first `rows` of each sheet, or `only` of one. A formula gives its stored value."""
    sheets = _cells(path, rows, only, stored=False)
    has_formulas = any(c.data_type == "f" for s in sheets.values() for row in s.rows for c in row)
    stored = _cells(path, rows, only, stored=True) if has_formulas else sheets
    return {
        name: Sheet(
            [list(map(_value, *pair)) for pair in zip(written, stored[name].rows, strict=True)],
            hidden,
        )
        for name, (written, hidden) in sheets.items()
    }


def _cells(path: Path, rows: int | None, only: str | None, stored: bool) -> dict[str, Sheet]:
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=stored)) as book:
        sheets = [sheet for sheet in book.worksheets if only in (None, sheet.title)]
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs record a wrong size
        return {
            sheet.title: Sheet(list(sheet.iter_rows(max_row=rows)), sheet.sheet_state != "visible")
            for sheet in sheets
        }


def _value(written: Any, stored: Any) -> Any:
    if written.data_type == "f" and stored.value is None and stored.data_type != "str":
        return FailedFormula(getattr(written.value, "text", written.value))
    return FailedFormula(stored.value) if stored.data_type == "e" else stored.value


def write_sheet(table: pd.DataFrame, path: Path) -> None:
    if len(table) >= 2**20 or table.shape[1] > 2**14:
        raise InputError(f"The table is too large for {path.name}. Write CSV or Parquet.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    for row in [table.columns, *table.astype(object).where(table.notna(), None).to_numpy()]:
        sheet.append([_cell(sheet, value) for value in row])
    book.save(path)


def _cell(sheet: Any, value: Any) -> Any:
    """Whatever a spreadsheet would run, round or reject is stored as text."""
    if value is None or _keeps_its_value(value):
        return value
    text = f"{value:f}" if isinstance(value, Decimal) else str(value)
    text = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(text) >= 2**15:
        raise InputError(f"{text[:20]!r}... is too long for an xlsx cell. Write CSV or Parquet.")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "e" if isinstance(value, FailedFormula) and text.startswith("#") else "s"
    return cell


def _keeps_its_value(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return math.isfinite(value)
    if isinstance(value, int | np.integer | np.bool_):
        return abs(int(value)) < 10**15
    if isinstance(value, Decimal):
        return abs(value) < 10**15 and Decimal(f"{value:.15g}") == value
    if isinstance(value, date | time):
        return not getattr(value, "tzinfo", None) and getattr(value, "year", 1900) >= 1900
    return isinstance(value, timedelta)
