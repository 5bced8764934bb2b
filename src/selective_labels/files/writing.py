"""Write tables whole or not at all."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from selective_labels.core.errors import InputError
from selective_labels.files.folders import staged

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
) -> None:
    """`digits`, and the `dialect` options of `DataFrame.to_csv`, apply to text files."""
    path, kind = Path(path), kind_of(path)
    if kind in ARROW_KINDS:
        write_arrow(pa.Table.from_pandas(table, preserve_index=False), path)
        return
    with staged(path.parent) as scratch:
        if kind == ".xlsx":
            from selective_labels.files.workbooks import write_sheet  # slow to load

            write_sheet(table, scratch / path.name)
        else:
            _without_formulas(table).to_csv(
                scratch / path.name,
                index=False,
                float_format=f"%.{digits}g" if digits else None,
                **{"sep": "\t" if kind == ".tsv" else ","} | dialect,
            )


def write_arrow(table: pa.Table, path: Path, int96: bool = False) -> None:
    """`int96` stores Parquet's times in that older type."""
    with staged(path.parent) as scratch:
        if kind_of(path) == ".parquet":
            pyarrow.parquet.write_table(
                table, scratch / path.name, use_deprecated_int96_timestamps=int96
            )
        else:
            with pa.ipc.new_file(scratch / path.name, table.schema) as file:
                file.write_table(table.unify_dictionaries())


def like_formula(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return pd.Series(False, column.index)
    text = _text(column)
    return text.str.contains(_FORMULA, na=False) & ~text.str.fullmatch(_HARMLESS, na=False)


def _without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    safe = table.copy(deep=False)
    for position, (_, column) in enumerate(table.items()):
        safe.isetitem(position, _as_text(column))
    return safe.set_axis(_as_text(table.columns.to_series()), axis="columns")


def _as_text(column: pd.Series) -> pd.Series:
    risky = like_formula(column)
    return column.astype(object).mask(risky, "'" + _text(column)) if risky.any() else column


def _text(column: pd.Series) -> pd.Series:
    """Cells as they will be written. `astype` alone would try to decode bytes."""
    if column.dtype == object:
        column = column.map(str, na_action="ignore")
    return column.astype("string")
