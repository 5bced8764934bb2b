"""Numbers written with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from selective_labels.tables.text import MISSING


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def evident_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark, if some cells can be read only with it and none only with the other."""
    readings = {
        tuple(mark for mark, pattern in PATTERNS.items() if re.fullmatch(pattern, cell.strip()))
        for cell in cells
    }
    marks = [reading[0] for reading in readings if len(reading) == 1]
    return marks[0] if len(marks) == 1 else None


def read_both_ways(column: pd.Series) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Which cells are missing, and their values under each decimal mark (NaN where unreadable)."""
    text = column.astype("string[pyarrow]").fillna("").str.strip()
    with suppress(pa.ArrowInvalid):  # the common case, many times faster
        plain = pa.array(text.mask(text == "")).cast(pa.float64()).to_numpy(zero_copy_only=False)
        if (np.abs(plain) < 1).any() or not text.str.contains(".", regex=False).any():
            return np.isnan(plain), {".": plain}

    text = text.str.normalize("NFKC").str.lower().str.replace("−", "-").str.strip()
    missing = text.isin(MISSING | {"none"}).to_numpy(dtype=bool)
    scale = np.where(text.str.endswith("%"), 100, 1)
    text = text.str.replace(r"\s*[%$€£¥]\s*", "", regex=True)
    text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # accountants' negatives
    values = {}
    for mark, pattern in PATTERNS.items():
        digits = text.where(text.str.fullmatch(pattern))
        digits = digits.str.replace(rf"[^\de+\-{mark}]", "", regex=True).str.replace(mark, ".")
        values[mark] = pa.array(digits).cast(pa.float64()).to_numpy(zero_copy_only=False) / scale
    return missing, values
