"""Write tables whole or not at all."""

import os
from pathlib import Path

import pandas as pd

from selective_labels.errors import InputError
from selective_labels.folders import staged

# Spreadsheets run text that starts like a formula. A signed number is harmless.
_FORMULA = r"^\s*[=+\-@]"
_SIGNED_NUMBER = r"\s*[+-](?:[\d.,]*\d[\d.,]*(?:[eE][+-]?\d+)?%?)?\s*"


def write_table(table: pd.DataFrame, path: str | Path, digits: int | None = 10) -> None:
    """Write CSV or TSV (either may end in .gz), Parquet or xlsx, by the file's extension."""
    name = Path(path).name
    kind = Path(name.lower().removesuffix(".gz")).suffix
    if kind not in (".csv", ".tsv", ".txt", ".parquet", ".xlsx"):
        raise InputError(
            f"Can't write {os.fspath(path)!r}: end it in .csv, .tsv, .parquet or .xlsx."
        )
    with staged(Path(path).parent) as scratch:
        if kind == ".parquet":
            table.to_parquet(scratch / name, index=False)
        elif kind == ".xlsx":
            _without_formulas(table).to_excel(scratch / name, index=False)
        else:
            _without_formulas(table).to_csv(
                scratch / name,
                index=False,
                sep="\t" if kind == ".tsv" else ",",
                float_format=f"%.{digits}g" if digits else None,
            )


def _without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    safe = table.copy()
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, _as_text(table.iloc[:, position]))
    return safe.set_axis(_as_text(table.columns.to_series()), axis="columns")


def _as_text(column: pd.Series) -> pd.Series:
    text = column.astype("string")
    risky = text.str.contains(_FORMULA, na=False) & ~text.str.fullmatch(_SIGNED_NUMBER, na=False)
    return column.astype(object).mask(risky, "'" + text) if risky.any() else column
