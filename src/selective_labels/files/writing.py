"""Write tables whole or not at all."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from selective_labels.core.errors import InputError
from selective_labels.files.staging import staged

TEXT_KINDS = (".csv", ".tsv", ".txt")
ARROW_KINDS = (".parquet", ".feather")

# Spreadsheets run text that starts like a formula. A signed amount or a dash is harmless.
_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"\s*[+-][\d\s.,$€£¥%-]*(?:[eE][+-]?\d+)?\s*"


def kind_of(path: str | Path) -> str:
    """The extension that says how to write a file. Text may also end in .gz."""
    name = Path(path).name.lower()
    kind = Path(name.removesuffix(".gz")).suffix
    if kind not in TEXT_KINDS and not name.endswith((*ARROW_KINDS, ".xlsx")):
        raise InputError(
            f"Can't write {os.fspath(path)!r}: end it in .csv, .tsv, .parquet, .feather or .xlsx."
        )
    return kind


def write_table(
    table: pd.DataFrame, path: str | Path, digits: int | None = 10, **dialect: Any
) -> int:
    """`digits`, and the `dialect` options of `DataFrame.to_csv`, apply to text files.

    Returns the number of cells that were kept from running as formulas.
    """
    kind, guarded = kind_of(path), 0
    if kind in ARROW_KINDS:
        write_arrow(pa.Table.from_pandas(table, preserve_index=False), path)
    elif kind == ".xlsx":
        from selective_labels.files.workbooks import write_sheet  # slow to load

        with staged(path) as draft:
            write_sheet(table, draft)
    else:
        table, guarded = without_formulas(table)
        dialect = {"sep": "\t" if kind == ".tsv" else ","} | dialect
        with staged(path) as draft:
            table.to_csv(draft, index=False, float_format=digits and f"%.{digits}g", **dialect)
    return guarded


def write_arrow(table: pa.Table, path: str | Path, int96: bool = False) -> None:
    """`int96` stores Parquet's times in that older type."""
    with staged(path) as draft:
        if kind_of(path) == ".parquet":
            pyarrow.parquet.write_table(table, draft, use_deprecated_int96_timestamps=int96)
        else:
            with pa.ipc.new_file(draft, table.schema) as file:
                file.write_table(table.unify_dictionaries())


def without_formulas(table: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """With an apostrophe before each cell that a spreadsheet would run, and their number."""
    header, guarded = _as_text(table.columns.to_series())
    safe = table.set_axis(header, axis="columns")
    for position, (_, column) in enumerate(table.items()):
        cells, changed = _as_text(column)
        if changed:
            safe.isetitem(position, cells)
            guarded += changed
    return safe, guarded


def _as_text(column: pd.Series) -> tuple[pd.Series, int]:
    if pd.api.types.is_numeric_dtype(column):
        return column, 0
    # `astype` alone would try to decode bytes.
    text = column.map(str, na_action="ignore") if column.dtype == object else column
    text = text.astype("string[pyarrow]")
    risky = text.str.contains(_FORMULA, na=False).to_numpy(bool, copy=True)
    risky[risky] = ~text[risky].str.fullmatch(_HARMLESS)
    if not risky.any():
        return column, 0
    return column.astype(object).mask(risky, "'" + text), int(risky.sum())
