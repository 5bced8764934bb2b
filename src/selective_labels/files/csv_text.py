"""A table as the text of a CSV file.

The text is what pandas writes, but Arrow builds it a column at a time, which is many times faster.
Arrow's own writer won't do: it quotes all text or none, and knows no decimal comma.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_float_dtype, is_numeric_dtype

ROWS_AT_ONCE = 50_000

# Spreadsheets run text that starts like a formula. A signed amount or a dash is harmless.
_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^\s*[+-][\d\s.,$€£¥%-]*(?:[eE][+-]?\d+)?\s*$"


class CsvText:
    """`guarded` cells got an apostrophe, since a spreadsheet would have run them as formulas."""

    def __init__(self, table: pd.DataFrame, digits: int | None = None, decimal: str = ".") -> None:
        self.guarded = 0
        self._header = self._cells(pd.Series(table.columns, dtype=object), digits, decimal)
        self._columns = [self._cells(column, digits, decimal) for _, column in table.items()]

    def blocks(self, sep: str, line_end: str) -> Iterator[str]:
        """The header, and then the rows."""
        alone = len(self._columns) == 1
        yield sep.join(_quoted(self._header, sep, alone).to_pylist()) + line_end
        columns = [_quoted(cells, sep, alone) for cells in self._columns]
        for start in range(0, max(map(len, columns), default=0), ROWS_AT_ONCE):
            lines = _joined(*(cells.slice(start, ROWS_AT_ONCE) for cells in columns), sep=sep)
            block = pa.ListArray.from_arrays([0, len(lines)], lines.combine_chunks())
            yield pc.binary_join(block, _large(line_end))[0].as_py() + line_end

    def _cells(self, column: pd.Series, digits: int | None, decimal: str) -> pa.ChunkedArray:
        text = _floats(column, digits, decimal) if is_float_dtype(column) else _others(column)
        cells = pa.table({"text": text})[0].cast(pa.large_string()).fill_null("")
        if is_numeric_dtype(column) or not _holds_any(cells, "=+-@"):
            return cells
        risky = np.array(pc.match_substring_regex(cells, _FORMULA))
        risky[risky] = ~np.array(pc.match_substring_regex(cells.filter(risky), _HARMLESS), bool)
        self.guarded += int(risky.sum())
        return pc.if_else(risky, _joined("'", cells), cells) if risky.any() else cells


def _floats(column: pd.Series, digits: int | None, decimal: str) -> pa.ChunkedArray:
    values = column.to_numpy(getattr(column.dtype, "numpy_dtype", None), na_value=np.nan)
    blocks = np.array_split(values, len(values) // ROWS_AT_ONCE + 1)
    text = pa.chunked_array([_rounded(b, digits) if digits else _in_full(b) for b in blocks])
    return text if decimal == "." else pc.replace_substring(text, ".", decimal)


def _rounded(values: np.ndarray, digits: int) -> pa.Array:
    form = f"%.{digits}g"
    return pa.array([form % value for value in values.tolist()], pa.string(), mask=np.isnan(values))


def _in_full(values: np.ndarray) -> pa.Array:
    if values.dtype == np.float16:  # Arrow would write it in the digits of a longer type
        return pa.array(values.astype(str), pa.string(), mask=np.isnan(values))
    text = pa.array(values, from_pandas=True).cast(pa.string())
    # Arrow would write 1.0 as 1, and has exponents of its own.
    unlike = (values == np.trunc(values)) | (np.abs(values) <= 1e-4) | (np.abs(values) >= 1e6)
    return pc.replace_with_mask(text, unlike, pa.array(values[unlike].astype(str), pa.string()))


def _others(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("string[pyarrow]").array
    if column.dtype == object:  # `astype` alone would try to decode bytes
        return column.map(str, na_action="ignore").astype("string[pyarrow]").array
    codes, values = pd.factorize(column)
    return values.astype("string[pyarrow]").array.take(codes, allow_fill=True)


def _quoted(cells: pa.ChunkedArray, sep: str, alone: bool) -> pa.ChunkedArray:
    """An empty cell that is `alone` in its row needs quotes too, or the row would be lost."""
    marks = f'{sep}"\r\n'
    if not (alone or _holds_any(cells, marks)):
        return cells
    needs = pc.match_substring_regex(cells, f"[{re.escape(marks)}]" + ("|^$" if alone else ""))
    return pc.if_else(needs, _joined('"', pc.replace_substring(cells, '"', '""'), '"'), cells)


def _holds_any(cells: pa.ChunkedArray, marks: str) -> bool:
    """One search of a column's bytes spares most columns a pattern for each cell."""
    content = bytes(cells.combine_chunks().buffers()[2] or b"")
    return any(mark.encode() in content for mark in marks)


def _joined(*parts: str | pa.ChunkedArray, sep: str = "") -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*(_large(p) if type(p) is str else p for p in (*parts, sep)))


def _large(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())
