"""What a spreadsheet changes: it opens 01 as 1 and 1-2 as a date, and stores +10% as 0.1."""

import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pandas as pd

from selective_labels.core.text import folded
from selective_labels.files.table import Table

NAMES = ["feature", "level", "other_feature", "other_level"]

_WHOLE = r"0|-?[1-9]\d{0,10}"  # longer ones are shown, and saved, as 1.23E+11
_IN_NUMBERS = r"e|t|[ap]m?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"


def spare_of(column: str) -> str:
    return f"{column}_as_text"


def with_spares(table: pd.DataFrame) -> pd.DataFrame:
    """Beside each column with such names, a copy of them in brackets, which stays text."""
    table = table.copy()
    for column in table.columns.intersection(NAMES):
        if (fragile := table[column].map(_is_fragile).astype(bool)).any():
            spare = "[" + table[column].where(fragile) + "]"
            table.insert(table.columns.get_loc(column) + 1, spare_of(column), spare)
    return table


def with_percentages(table: Table, workbook: Path, column: str) -> Table:
    """A workbook's table, in which the cells of `column` that show a percentage are that text."""
    if column not in map(folded, table.frame.columns):
        return table
    shown = _percentages(workbook, column)
    cells = table.column(column).astype(object)
    for row, value in cells.dropna().items():
        if (row, value) in shown:
            cells[row] = f"{100 * value:.15g}%".replace(".", table.decimal or ".")
    return replace(table, frame=table.frame.assign(**{str(cells.name): cells}))


def _percentages(workbook: Path, column: str) -> set[tuple[int, float]]:
    """The row and value of each."""
    import openpyxl  # slow to load

    found = set()
    with closing(openpyxl.load_workbook(workbook, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            places = set()
            for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value):
                if cell.data_type == "s" and folded(cell.value) == column:
                    places.add(cell.column)
                elif cell.data_type == "n" and cell.column in places and "%" in cell.number_format:
                    found.add((cell.row, cell.value))
    return found


def _is_fragile(name: object) -> bool:
    if not isinstance(name, str) or re.fullmatch(_WHOLE, name):
        return False
    if re.fullmatch(r"-\S+ (to <\S+|and over)", name):  # a band's label, which sets no price
        return False
    if name.startswith(tuple("=+-@'#")):
        return True
    words = re.findall(r"[^\W\d_]+", name.lower())
    return bool(re.search(r"\d", name)) and all(re.fullmatch(_IN_NUMBERS, word) for word in words)
