"""Cells of xlsx files, each with the type that the spreadsheet gave it."""

from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

from selective_labels.errors import InputError
from selective_labels.tables.text import FailedFormula


def read_sheets(path: Path, rows: int | None, only: str | None = None) -> dict[str, list[list]]:
    """The first `rows` of each sheet, or `only` of one. A formula gives its stored value."""
    sheets = _cells(path, rows, only, stored=False)
    has_formulas = any(c.data_type == "f" for s in sheets.values() for row in s for c in row)
    stored = _cells(path, rows, only, stored=True) if has_formulas else sheets
    return {
        name: [list(map(_value, *pair)) for pair in zip(sheets[name], stored[name], strict=True)]
        for name in sheets
    }


def _cells(path: Path, rows: int | None, only: str | None, stored: bool) -> dict[str, list]:
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=stored)) as book:
        sheets = [sheet for sheet in book.worksheets if only in (None, sheet.title)]
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs record a wrong size
        return {sheet.title: list(sheet.iter_rows(max_row=rows)) for sheet in sheets}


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
    rounded = isinstance(value, int) and abs(value) >= 10**15
    rejected = getattr(value, "tzinfo", None) or pd.api.types.is_list_like(value)
    if not (rounded or rejected or isinstance(value, str | bytes) or str(value).endswith("inf")):
        return value
    text = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    if len(text) >= 2**15:
        raise InputError(f"{text[:20]!r}... is too long for an xlsx cell. Write CSV or Parquet.")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "e" if isinstance(value, FailedFormula) and text.startswith("#") else "s"
    return cell
