"""Edits to a tariff that would not do what they seem to.

A person may change a band's label alone, or its edges in only one place. A spreadsheet opens 01 as
1 and 1-2 as a date, and stores +10% as 0.1.
"""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from selective_labels.core.errors import count
from selective_labels.core.notes import Notes
from selective_labels.core.text import folded, spelled
from selective_labels.files.table import Table
from selective_labels.offsets.tariffs.terms import Side, TariffTerm, refuse_row

AS_WRITTEN = "range_as_written"
MOST_SHOWN = 3
_NUMBER = r"(?:(?<![\d.])-)?\d+(?:\.\d+)?(?:e[+-]?\d+)?"
NAMES = ["feature", "level", "other_feature", "other_level"]

_WHOLE = r"0|-?[1-9]\d{0,10}"  # longer ones are shown, and saved, as 1.23E+11
_IN_NUMBERS = r"e|t|[ap]m?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"


def with_ranges(rows: pd.DataFrame) -> pd.DataFrame:
    """With a record of each band's ends, which tells a new label from an edge that was moved."""
    ranges = _ranges(rows)
    return rows.assign(**{AS_WRITTEN: ranges}) if ranges.any() else rows


def check_labels(rows: pd.DataFrame, notes: Notes) -> None:
    """Refuse a label that was changed without its band. Name those that a band has left behind."""
    unmoved = rows[AS_WRITTEN] == _ranges(rows)
    stale = {}
    for row, label, start, end in _bands(rows):
        if _agrees(label, start, end):
            continue
        covers = _range(start, end)
        if unmoved[row]:
            refuse_row(
                row,
                f"its band is labelled {label!r}, but covers {covers}. A label moves no price. "
                "Change 'start' and 'end' too, or restore the label.",
            )
        stale[row] = f"row {row}, {label!r}, covers {covers}"
    if stale:
        notes.add(
            "stale_labels",
            f"In {count(len(stale), 'row')} of the tariff, a band's label differs from its 'start' "
            f"and 'end', which set the price: {'; '.join(list(stale.values())[:MOST_SHOWN])}.",
        )


def check_interactions(terms: list[TariffTerm], notes: Notes) -> None:
    """Refuse an edge that was moved in one term alone. Bands may be split or joined in one."""
    mains, crossed = ([t for t in terms if t.role == role] for role in ("fitted", "interaction"))
    for main, term in product(mains, crossed):
        own = main.sides[0]
        side = next((side for side in term.sides if side.column == own.column), None)
        parts = {main.rows["part"].iloc[0], term.rows["part"].iloc[0]} - {""}
        if side is None or len(parts) > 1 or side.shape.kind != own.shape.kind:
            continue
        edges, others = set(own.shape.edges), set(side.shape.edges)
        if own.shape.kind == "band" and not (edges <= others or others <= edges):
            refuse_row(
                term.rows.index[0],
                f"{own.column!r} is cut at {_edges(side)} in the interaction that starts here, but "
                f"at {_edges(own)} from row {main.rows.index[0]}. Move an edge in both.",
            )
        if lacking := set(own.shape.codes) ^ set(side.shape.codes):
            refuse_row(
                term.rows.index[0],
                f"{own.column!r} has the code {spelled(min(lacking))} in only one of the "
                f"interaction that starts here and the term at row {main.rows.index[0]}. The other "
                "would take it as an amount. Give it rows in both.",
            )
        if side.shape.cap != own.shape.cap:
            notes.add(
                "caps_differ",
                f"{own.column!r} has another floor or cap in its interaction, from row "
                f"{term.rows.index[0]}, than in row {main.rows.index[0]}. Each term obeys its own.",
                own.column,
            )


def _bands(rows: pd.DataFrame) -> Iterator[tuple[int, str, float, float]]:
    for prefix in ("", "other_"):
        if f"{prefix}kind" in rows:
            bands = rows[rows[f"{prefix}kind"] == "band"]
            yield from bands[[prefix + name for name in ("level", "start", "end")]].itertuples()


def _ranges(rows: pd.DataFrame) -> pd.Series:
    found: dict[int, list[str]] = {}
    for row, _, start, end in _bands(rows):
        found.setdefault(row, []).append(_range(start, end))
    return pd.Series({row: " by ".join(own) for row, own in found.items()}, rows.index, object)


def _range(start: float, end: float) -> str:
    """With no more digits than a spreadsheet keeps."""
    return f"[{np.fmax(start, -np.inf):.12g} to {np.fmin(end, np.inf):.12g})"


def _agrees(label: str, start: float, end: float) -> bool:
    """A label with no number, such as 'young', suits any band. No band is a single code."""
    named = [float(number) for number in re.findall(_NUMBER, label)]
    ends = [value for value in (start, end) if not np.isnan(value)]
    same = len(named) == len(ends) and np.allclose(named, ends, rtol=1e-12, atol=0)
    return not named or (same and not label.startswith("code "))


def _edges(side: Side) -> str:
    return ", ".join(map(spelled, side.shape.edges))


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
