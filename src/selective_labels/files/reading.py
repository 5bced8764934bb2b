"""Find a file's header and columns, whatever its format."""

import csv
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from struct import error as StructError
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Note, Notes
from selective_labels.core.text import FailedFormula, folded, spelled
from selective_labels.files.arrow import is_arrow, open_dataset, read_columns, sample_rows
from selective_labels.files.delimited import full_header, open_text, read_rows
from selective_labels.files.numbers import evident_decimals, number_text
from selective_labels.files.stata import read_stata
from selective_labels.files.table import Sampler, Table, position_of

DELIMITERS = ",;\t| "
HEAD_ROWS = 200  # searched for the header and for the decimal mark
MAX_ROWS = 100_000_000
_DAMAGE = (OSError, ValueError, KeyError, BadZipFile, StructError, csv.Error, pa.ArrowException)


class Wanted(NamedTuple):
    """The names of a file's columns also show which row is its header."""

    needed: Sequence[str]
    every_column: bool
    likely: Sequence[str] = ()

    def positions(self, header: Sequence[str]) -> list[int]:
        found = sorted({position_of(name, header) for name in self.needed})
        return list(range(len(header))) if self.every_column else found


def read_table(
    path: str | Path,
    needed: Sequence[str],
    *,
    every_column: bool = False,
    likely: Sequence[str] = (),
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Table:
    """Read the `needed` columns, or every named column. The header may hold `likely` names too."""
    table = read_verbatim(Path(path), Wanted(needed, every_column, likely), encoding, decimal)
    table.header = list(map(str, table.frame.columns))
    frame = table.frame.rename(columns=spelled)
    unnamed = (frame.columns == "") & ("" not in needed)
    if unnamed.any() and len(_blank_rows(frame.loc[:, unnamed])) < len(frame):
        table.notes.add(
            "unnamed_columns", f"Left out {count(int(unnamed.sum()), 'column')} with no name."
        )
    table.frame = frame.loc[:, ~unnamed]
    return table


def read_verbatim(path: Path, wanted: Wanted, encoding: str, decimal: str | None) -> Table:
    """Like `read_table`, but with the header just as the file has it."""
    if not path.exists():
        raise InputError(f"There is no file {str(path)!r}.")
    try:
        if is_arrow(path):
            table = _read_arrow(path, wanted)
        elif path.suffix.lower() == ".dta":
            table = _read_stata(path, wanted)
        elif path.suffix.lower() in (".xlsx", ".xlsm"):
            table = _read_workbook(path, wanted)
        else:
            table = _read_delimited(path, wanted, encoding)
    except (InputError, MemoryError):
        raise
    except _DAMAGE as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise InputError(
                f"{path.name} is not {encoding} text. If it is text, name its encoding with "
                "`encoding`, for example cp1252 (Western Windows), cp932 (Japanese Windows) or "
                "utf-16. If not, save it as .csv, .xlsx, .parquet, .feather or .dta."
            ) from None
        raise InputError(f"{path.name} can't be read: {error}") from None
    if len(table) == 0:
        raise InputError(f"{path.name} is empty: it has a header but no rows.")
    _check_size(len(table))
    if decimal not in (None, ".", ","):
        raise InputError(f"`decimal` must be '.' or ',', not {decimal!r}.")
    table.decimal = decimal
    return table


def _read_arrow(path: Path, wanted: Wanted) -> Table:
    dataset, notes = open_dataset(path)
    _check_size(dataset.count_rows())
    header = [name for name in dataset.schema.names if not name.startswith("__index_level_")]
    positions = wanted.positions(header)
    columns = [header[i] for i in positions]
    table = read_columns(path, dataset, columns)
    # A null would otherwise turn integers into floats, which round the large ones.
    with_nulls = {c.type for c in table.columns if pa.types.is_integer(c.type) and c.null_count}
    frame = table.to_pandas(
        ignore_metadata=True,
        date_as_object=False,
        types_mapper={kind: pd.ArrowDtype(kind) for kind in with_nulls}.get,
    )
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    unread = _unread(header, positions, partial(sample_rows, dataset, header))
    return Table(frame, notes=_on(columns, notes), unread=unread)


def _on(columns: Iterable[str], found: dict[str, str]) -> Notes:
    return Notes(Note("column_type", found[name], name) for name in columns if name in found)


def _read_stata(path: Path, wanted: Wanted) -> Table:
    cells, notes = read_stata(path)
    positions = wanted.positions(list(cells))
    frame, unread = cells.iloc[:, positions], _unread(list(cells), positions, _sampler(cells))
    return Table(frame, notes=_on(frame, notes), unread=unread)


def _read_workbook(path: Path, wanted: Wanted) -> Table:
    from selective_labels.files.workbooks import read_sheets  # slow to load

    sheets = read_sheets(path, HEAD_ROWS)
    heads = {name: sheet.rows for name, sheet in sheets.items()}
    hidden = [name for name, sheet in sheets.items() if sheet.hidden]
    name, above = _find_header(heads, wanted, path, last_resorts=hidden)
    rows = read_sheets(path, None, only=name)[name].rows
    cells = pd.DataFrame(dict(enumerate(zip_longest(*rows))), dtype=object)
    cells.index += 1
    header = list(cells.iloc[above].where(cells.iloc[above].notna(), ""))
    positions = wanted.positions(header)
    frame = cells.iloc[above + 1 :, positions].apply(
        lambda column: column if FailedFormula in map(type, column) else column.convert_dtypes()
    )
    table = _tidy(frame, [header[i] for i in positions], above)
    table.unread = _unread(header, positions, _sampler(cells))
    if len(heads) > 1:
        table.notes.add(
            "one_sheet", f"Only the sheet {name!r} was read, of {len(heads)} in the workbook."
        )
    if name in hidden:
        table.notes.add(
            "hidden_sheet", f"The sheet {name!r} is hidden, but no visible one has the columns."
        )
    return table


def _read_delimited(path: Path, wanted: Wanted, encoding: str) -> Table:
    with open_text(path, encoding) as text:
        lines = [line.removeprefix("\ufeff") for line in islice(text, HEAD_ROWS)]
    if any("\0" in line for line in lines):
        raise UnicodeError
    heads = {mark: list(csv.reader(lines, delimiter=mark)) for mark in DELIMITERS}
    delimiter, above = _find_header(heads, wanted, path, last_resorts=" ")  # it also parts words
    reader = csv.reader(lines, delimiter=delimiter)
    header, skip = next(islice(reader, above, None)), reader.line_num
    if not any(line.strip() for line in lines[skip:]) and len(lines) < HEAD_ROWS:
        raise InputError(f"{path.name} is empty: it has a header but no rows.")
    named, header = header, full_header(header, lines[skip:], delimiter)
    positions = wanted.positions(header)
    frame, notes, sample = read_rows(path, encoding, delimiter, skip, len(header), positions)
    if header[0] != named[0]:
        notes.add(
            "row_names",
            "The header is one cell short, so each row's first cell was read as its name.",
        )
    table = _tidy(frame, [header[i] for i in positions], above)
    table.notes += notes
    table.unread = _unread(header, positions, sample)
    marks = evident_decimals(number_text(pd.Series(chain(*heads[delimiter][above + 1 :]))))
    table.delimiter, table.file_decimal = delimiter, marks[0] if len(marks) == 1 else None
    return table


def _find_header(
    heads: dict[str, list[list]], wanted: Wanted, path: Path, last_resorts: Collection[str]
) -> tuple[str, int]:
    """Of several readings of a file, the reading and row that name the most wanted columns."""
    names = set(map(folded, [*wanted.needed, *wanted.likely]))
    fit = {
        (reading, number): (
            len(names.intersection(cells)),
            reading not in last_resorts,
            len(cells),
        )
        for reading, rows in heads.items()
        for number, row in enumerate(rows)
        if (cells := [name for cell in row if cell is not None and (name := folded(cell))])
    }
    if not fit:
        raise InputError(f"{path.name} is empty.")
    return max(fit, key=fit.__getitem__)


def _unread(
    header: Sequence[str], positions: list[int], sample: Sampler
) -> Callable[[pd.Index], pd.DataFrame] | None:
    if not (others := [i for i, name in enumerate(header) if i not in positions and spelled(name)]):
        return None
    return lambda rows: sample(others, rows).set_axis([header[i] for i in others], axis="columns")


def _sampler(cells: pd.DataFrame) -> Sampler:
    return lambda columns, rows: cells.iloc[:, columns].loc[rows]


def _tidy(frame: pd.DataFrame, header: list[str], rows_above: int) -> Table:
    """Name the columns, and leave out rows that hold nothing."""
    blank = _blank_rows(frame)
    table = Table(frame.drop(blank) if len(blank) else frame, typed=False)
    table.frame.columns = header
    if rows_above:
        table.notes.add(
            "rows_above_header", f"Skipped {count(rows_above, 'row')} above the header."
        )
    if len(blank):
        table.notes.add(
            "blank_rows",
            f"Skipped {count(len(blank), 'row')} with nothing in the columns used "
            f"(the first is row {blank[0]}).",
        )
    return table


def _blank_rows(frame: pd.DataFrame) -> pd.Index:
    blank = np.arange(len(frame))
    for _, column in frame.items():
        if len(blank):
            rest = column if len(blank) == len(frame) else column.iloc[blank]
            cells = pa.array(rest.astype("string[pyarrow]").array)
            filled = pc.and_not(pc.not_equal(cells, ""), pc.utf8_is_space(cells)).fill_null(False)
            blank = blank[np.flatnonzero(pc.invert(filled))]
    return frame.index[blank]


def _check_size(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"The table has {rows:,} rows; the limit is {MAX_ROWS:,}.")
