"""Write tables whole or not at all."""

import gzip
import os
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from selective_labels.core.errors import InputError
from selective_labels.files.csv_text import CsvText
from selective_labels.files.staging import staged

TEXT_KINDS = (".csv", ".tsv", ".txt")
ARROW_KINDS = (".parquet", ".feather")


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
    table: pd.DataFrame,
    path: str | Path,
    digits: int | None = 10,
    *,
    sep: str | None = None,
    decimal: str = ".",
    encoding: str = "utf-8",
    lineterminator: str = os.linesep,
) -> int:
    """The options apply to text files, as in `DataFrame.to_csv`.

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
        text = CsvText(table, digits, decimal)
        opened = gzip.open if os.fspath(path).lower().endswith(".gz") else open
        with staged(path) as draft, opened(draft, "wt", encoding=encoding, newline="") as file:
            file.writelines(text.blocks(sep or ("\t" if kind == ".tsv" else ","), lineterminator))
        guarded = text.guarded
    return guarded


def write_arrow(table: pa.Table, path: str | Path, int96: bool = False) -> None:
    """`int96` stores Parquet's times in that older type."""
    with staged(path) as draft:
        if kind_of(path) == ".parquet":
            pyarrow.parquet.write_table(table, draft, use_deprecated_int96_timestamps=int96)
        else:
            with pa.ipc.new_file(draft, table.schema) as file:
                file.write_table(table.unify_dictionaries())
