"""Rows of CSV and TSV files, as text.

A stray quote draws the rows after it into one cell, so those are looked for.
"""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pyarrow.dataset import Scanner

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Note, Notes
from selective_labels.files.table import Sampler

_LINES_OF_A_LONG_CELL = 20
_REMEDY = 'Remove any stray quote there, or write it as """".'


def open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None)


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    try:
        return io.TextIOWrapper(open_bytes(path), encoding=encoding, newline="")
    except LookupError:
        raise InputError(f"`encoding` must be a known encoding, not {encoding!r}.") from None


def full_header(header: list[str], lines: list[str], delimiter: str) -> list[str]:
    """Allow for rows that all end in a delimiter, or start with a name as R writes them."""
    rows = [row for row in csv.reader(lines, delimiter=delimiter) if row]
    if {len(row) for row in rows} != {len(header) + 1}:
        return header
    if not any(row[-1] for row in rows):
        return [*header, ""]
    stray_commas = delimiter == "," and not lines[0].startswith('"')  # as likely as row names
    named = len({row[0] for row in rows}) == len(rows) and not stray_commas
    return ["", *header] if named else header


def read_rows(
    path: Path, encoding: str, delimiter: str, skip: int, width: int, positions: list[int]
) -> tuple[pd.DataFrame, Notes, Sampler]:
    """The rows below the header, indexed by their row number in a spreadsheet, and any notes.

    The sampler streams the file again.
    """
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    names = [str(i) for i in range(width)]

    def options(columns: list[int], kind: pa.DataType, use_threads: bool) -> tuple[Any, ...]:
        return (
            pyarrow.csv.ReadOptions(
                use_threads=use_threads, skip_rows=skip, column_names=names, encoding=encoding
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=None if use_threads else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, kind), include_columns=[names[i] for i in columns]
            ),
        )

    def read(use_threads: bool) -> pd.DataFrame:
        how = options(sorted({*positions, width - 1}), pa.large_string(), use_threads)
        with open_bytes(path) as stream:
            return pyarrow.csv.read_csv(stream, *how).to_pandas()

    def sample(columns: list[int], rows: pd.Index) -> pd.DataFrame:
        """As bytes, since a column that nobody asked for may hold anything."""
        whole = rows[~rows.isin(padded.index)]
        with open_bytes(path) as stream:
            batches = pyarrow.csv.open_csv(stream, *options(columns, pa.large_binary(), False))
            cells = Scanner.from_batches(batches).take(numbers.get_indexer(whole))
        found = pd.DataFrame({n: _text(cells[n]) for n in cells.column_names}).set_axis(whole)
        return pd.concat([found, padded[found.columns]]).loc[rows] if len(padded) else found

    def long_cells() -> list[str]:
        with open_text(path, encoding) as lines:
            return check_long_cells(islice(lines, skip, None), path.name, delimiter, skip, width)

    with ThreadPoolExecutor(1) as pool:
        line_count = pool.submit(count_lines, open_bytes(path))
        try:
            frame = read(use_threads=True)
        except pa.ArrowInvalid as error:  # only a single thread can number the rows at fault
            if "straddl" in str(error) and (found := long_cells()):  # a cell of megabytes
                raise InputError(f"{path.name} can't be read. {found[0]}") from None
            frame = read(use_threads=False)
    last = skip + len(frame) + len(uneven)
    numbers = pd.RangeIndex(skip + 1, last + 1)
    frame.index = numbers = numbers.drop(list(uneven)) if uneven else numbers
    if len(frame) and frame.iloc[-1, -1].endswith("\n"):
        raise InputError(f"{path.name}, row {frame.index[-1]} has a quote that is never closed.")
    short = {}
    last_full = max(frame.index[frame.iloc[:, 0] != ""][-1:], default=0) if uneven else last
    for number, text in uneven.items():
        cells = next(csv.reader([text], delimiter=delimiter))
        if not "".join(cells).strip():
            continue
        open_quote = "\n" in text and text.count('"') % 2
        footnote = len(cells) == 1 and width > 2 and number > last_full
        cut_off = number == last and _is_cut_off(path, encoding)
        if len(cells) > width or open_quote or footnote or cut_off:
            raise InputError(
                f"{path.name}, row {number} has {count(len(cells), 'cell')} where the header has "
                f"{width}: {text[:80]!r}. Check that the file is not cut off, quote any value "
                f"that holds {delimiter!r}, and remove lines that are not data."
            )
        short[number] = cells + [""] * (width - len(cells))
    doubts = long_cells() if line_count.result() > last else []
    notes = Notes(Note("long_cells", text) for text in doubts)
    padded = pd.DataFrame.from_dict(short, orient="index", columns=names)
    if short:
        frame = pd.concat([frame, padded[frame.columns]]).sort_index()
        notes.add(
            "short_rows",
            f"Read the last cells as empty in {count(len(short), 'row')} shorter than the header "
            f"(the first is row {min(short)}).",
        )
    return frame.iloc[:, : len(positions)], notes, sample


def _text(cells: pa.ChunkedArray) -> pd.Series:
    try:
        return cells.cast(pa.large_string()).to_pandas()
    except pa.ArrowInvalid:
        return cells.to_pandas().str.decode("utf-8", "replace")


def _is_cut_off(path: Path, encoding: str) -> bool:
    with open_text(path, encoding) as lines:
        return not deque(lines, maxlen=1)[0].endswith(("\n", "\r"))


def count_lines(stream: pa.NativeFile) -> int:
    """Quickly, and never too few. Only if they outnumber the rows need the cells be searched."""
    lines, last = 0, b"\n"
    with stream:
        while block := stream.read(2**20):
            ends = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            lines, last = lines + int(ends or block.count(b"\r")), block[-1:]
    return lines + (last not in b"\r\n")


def check_long_cells(
    lines: Iterable[str], file: str, delimiter: str, skip: int, width: int
) -> list[str]:
    """Refuse a cell that plainly holds rows of the table. Returns a note on any that may."""
    doubtful = []
    for row, cell in _cells_with_line_ends(lines, delimiter, skip):
        marks = [line.count(delimiter) for line in cell.replace("\r\n", "\n").splitlines()]
        in_full_rows = (len(marks) - 1) * (width - 1)
        inner = marks[1:-1]
        if len(inner) > 1 and width > 2 and {*inner} == {width - 1} and sum(marks) == in_full_rows:
            raise InputError(
                f"{file}, row {row} has a cell that spans {len(marks):,} lines, which look like "
                f"rows: {cell[:60]!r}... {_REMEDY}"
            )
        if 2 * sum(marks) >= in_full_rows > 0 or len(marks) >= _LINES_OF_A_LONG_CELL:
            doubtful.append((len(marks), row))
    if not doubtful:
        return []
    size, row = max(doubtful)
    return [f"A cell in row {row} spans {size:,} lines, which were not read as rows. {_REMEDY}"]


def _cells_with_line_ends(
    lines: Iterable[str], delimiter: str, skip: int
) -> Iterator[tuple[int, str]]:
    limit = csv.field_size_limit(2**31 - 1)
    try:
        reader, read = csv.reader(lines, delimiter=delimiter), 0
        for row, cells in enumerate(reader, skip + 1):
            if reader.line_num > read + 1:
                yield from ((row, cell) for cell in cells if "\n" in cell or "\r" in cell)
            read = reader.line_num
    finally:
        csv.field_size_limit(limit)
