"""Find the rows of a text file that a stray quote has drawn into one cell."""

import csv
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from selective_labels.core.errors import InputError

_LINES_OF_A_LONG_CELL = 20
_REMEDY = 'Remove any stray quote there, or write it as """".'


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
