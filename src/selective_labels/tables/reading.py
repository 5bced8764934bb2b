"""Read CSV, TSV, gzip, Parquet and xlsx files as people save them."""

import codecs
import csv
import io
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from selective_labels.errors import InputError, count
from selective_labels.tables.numbers import evident_decimal
from selective_labels.tables.table import Table, position_of
from selective_labels.tables.text import folded, spelled

DELIMITERS = ",;\t|"
HEAD_ROWS = 200  # searched for the header and for the decimal mark
MAX_ROWS = 100_000_000


def read_table(
    path: str | Path,
    needed: Sequence[str],
    *,
    every_column: bool = False,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Table:
    """Read the `needed` columns, which also show where the header is. Text stays text."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".zip"):
        raise InputError(f"{path.name}: {path.suffix} files can't be read. Save it as xlsx or CSV.")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {decimal!r}.")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            table = _read_parquet(path, needed, every_column)
        elif path.suffix.lower() in (".xlsx", ".xlsm"):
            table = _read_workbook(path, needed, every_column)
        else:
            table = _read_delimited(path, needed, every_column, encoding)
    except (UnicodeError, OSError, BadZipFile, csv.Error, pa.ArrowException) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise InputError(
                f"{path.name} is not {encoding} text. Name its encoding with --encoding, "
                "for example cp1252, shift_jis or utf-16."
            ) from None
        raise InputError(f"{path.name} can't be read: {error}") from None
    if len(table) == 0:
        raise InputError(f"{path.name} is empty: it has a header but no rows.")
    _check_size(len(table))
    table.decimal = decimal or table.decimal
    return table


def _read_parquet(path: Path, needed: Sequence[str], every_column: bool) -> Table:
    file = pyarrow.parquet.ParquetFile(path)
    _check_size(file.metadata.num_rows)
    header = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    columns = [header[i] for i in _positions(header, needed, every_column)]
    frame = file.read(columns).to_pandas(ignore_metadata=True)
    return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))


def _read_workbook(path: Path, needed: Sequence[str], every_column: bool) -> Table:
    sheets = pd.read_excel(
        path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    heads = {name: sheet.head(HEAD_ROWS).to_numpy().tolist() for name, sheet in sheets.items()}
    name, above = _find_header(heads, needed, path)
    header = heads[name][above]
    positions = _positions(header, needed, every_column)
    frame = sheets[name].iloc[above + 1 :, positions].astype("string")
    frame.index += 1
    table = _tidy(frame, [header[i] for i in positions], above)
    if len(sheets) > 1:
        table.notes.append(f"Only the sheet {name!r} was read, of {len(sheets)} in the workbook.")
    return table


def _read_delimited(path: Path, needed: Sequence[str], every_column: bool, encoding: str) -> Table:
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not a known encoding.") from None
    with io.TextIOWrapper(_open(path), encoding=encoding, newline="") as text:
        lines = [line.removeprefix("\ufeff") for line in islice(text, HEAD_ROWS)]
    if any("\0" in line for line in lines):
        raise UnicodeError
    heads = {mark: list(csv.reader(lines, delimiter=mark)) for mark in DELIMITERS}
    delimiter, above = _find_header(heads, needed, path)
    header = heads[delimiter][above]
    if not any(line.strip() for line in lines[above + 1 :]) and len(lines) < HEAD_ROWS:
        raise InputError(f"{path.name} is empty: it has a header but no rows.")
    reader = csv.reader(lines, delimiter=delimiter)
    next(islice(reader, above, None))
    positions = _positions(header, needed, every_column)
    frame = _read_rows(path, encoding, delimiter, reader.line_num, len(header), positions)
    table = _tidy(frame, [header[i] for i in positions], above)
    table.decimal = evident_decimal(chain.from_iterable(heads[delimiter][above + 1 :]))
    table.usual_decimal = None if delimiter == ";" else "."
    return table


def _read_rows(
    path: Path, encoding: str, delimiter: str, skip: int, width: int, positions: list[int]
) -> pd.DataFrame:
    """The rows below the header as text, indexed by their row number in a spreadsheet."""
    uneven = []

    def note_uneven(row: pyarrow.csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    names = [str(i) for i in range(width)]
    with _open(path) as stream:
        frame = pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False, skip_rows=skip, column_names=names, encoding=encoding
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=note_uneven,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[i] for i in positions],
            ),
        ).to_pandas()
    for row in uneven:
        if row.text.replace(delimiter, "").strip():
            raise InputError(
                f"{path.name}, row {row.number} has {count(row.actual_columns, 'cell')} where the "
                f"header has {width}: {row.text[:80]!r}. Quote any value that holds {delimiter!r}, "
                "and remove lines that are not data."
            )
    numbers = np.arange(len(frame) + len(uneven)) + skip + 1
    return frame.set_axis(np.delete(numbers, [row.number - skip - 1 for row in uneven]))


def _open(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None)


def _find_header(
    heads: dict[str, list[list[str]]], needed: Sequence[str], path: Path
) -> tuple[str, int]:
    """Of several readings of a file, the reading and row that name the most needed columns."""
    wanted = set(map(folded, needed))
    fit = {
        (reading, number): (len(wanted.intersection(cells)), len(cells))
        for reading, rows in heads.items()
        for number, row in enumerate(rows)
        if (cells := [name for cell in row if (name := folded(cell))])
    }
    if not fit:
        raise InputError(f"{path.name} is empty.")
    return max(fit, key=fit.__getitem__)


def _positions(header: Sequence[str], needed: Sequence[str], every_column: bool) -> list[int]:
    positions = sorted({position_of(name, header) for name in needed})
    return list(range(len(header))) if every_column else positions


def _tidy(frame: pd.DataFrame, header: list[str], rows_above: int) -> Table:
    """Name the columns, and leave out rows and unnamed columns that hold nothing."""
    filled = np.column_stack([frame[c].fillna("").str.strip() != "" for c in frame]).astype(bool)
    names = np.array([spelled(cell) for cell in header], dtype=object)
    rows, columns = filled.any(axis=1), filled.any(axis=0) | (names != "")
    table = Table(frame.set_axis(list(names), axis="columns").loc[rows, columns])
    if rows_above:
        table.notes.append(f"Skipped {count(rows_above, 'row')} above the header.")
    if not rows.all():
        table.notes.append(
            f"Skipped {count(int((~rows).sum()), 'row')} with nothing in the columns used "
            f"(the first is row {frame.index[np.argmin(rows)]})."
        )
    return table


def _check_size(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"The table has {rows:,} rows; the limit is {MAX_ROWS:,}.")
