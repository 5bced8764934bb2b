"""Numbers written with a decimal point or a decimal comma."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selective_labels.core.text import MISSING

OTHER_MARK = {".": ",", ",": "."}


def number_pattern(decimal: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{OTHER_MARK[decimal]} '’]\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?"


def number_text(cells: pd.Series) -> pd.Series:
    """Cells ready to parse, with every spelling of a missing number made missing."""
    text = cells.astype("string[pyarrow]").str.strip().str.lower()
    return text.mask(text.isin(MISSING | {"none"}))


def parse_numbers(text: pd.Series, decimal: str) -> np.ndarray:
    """NaN where a cell is not a number under this decimal mark."""
    if not text.str.contains(OTHER_MARK[decimal], regex=False).any():
        with suppress(pa.ArrowInvalid):  # the common case, many times faster
            return _floats(text if decimal == "." else text.str.replace(",", "."))
    codes, spellings = pd.factorize(text, use_na_sentinel=False)
    text = pd.Series(spellings).str.normalize("NFKC").str.replace("−", "-")
    scale = np.where(text.str.endswith("%", na=False), 100, 1)
    text = text.str.replace(r"\s*[%$€£¥]\s*", "", regex=True)
    text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # accountants' negatives
    digits = text.where(text.str.fullmatch(number_pattern(decimal), na=False))
    digits = digits.str.replace(rf"[^\de+\-{decimal}]", "", regex=True).str.replace(",", ".")
    return (_floats(digits) / scale)[codes]


def plain_numbers(cells: pd.Series) -> np.ndarray | None:
    """For speed: text as a program writes numbers, if its first rows rule out a thousands mark."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    head = number_text(cells.head(1000))
    whole = head.dropna().str.fullmatch(r"-?\d+").all()
    if not (whole or evident_decimals(head) == ["."]):
        return None

    def cast(text: pa.Array) -> np.ndarray:
        if pc.any(empty := pc.equal(text, "")).as_py():
            text = pc.if_else(empty, None, text)
        values = np.asarray(text.cast(pa.int64() if whole else pa.float64()), dtype=float)
        if np.isfinite(values).sum() + text.null_count < len(values):
            raise pa.ArrowInvalid("nan and inf are for the general parser")
        return values

    with suppress(pa.ArrowInvalid), ThreadPoolExecutor(pa.cpu_count()) as pool:
        blocks = pa.table({"text": cells.astype("string[pyarrow]").array})[0].chunks
        return np.concatenate([np.empty(0), *pool.map(cast, blocks)])
    return None


def evident_decimals(text: pd.Series) -> list[str]:
    """The marks that some cell can't be read without, the commoner first."""
    point, comma = (np.isfinite(parse_numbers(text, mark)) for mark in ".,")
    return list(pd.Series(np.where(point, ".", ",")[point != comma]).value_counts().index)


def is_code(cells: pd.Series) -> bool:
    """Whether leading zeros show that digits, as in 007, are names."""
    text = pc.utf8_trim_whitespace(pa.array(cells.astype("string[pyarrow]").array))
    padded = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))
    return bool(pc.any(pc.and_(padded, pc.ascii_is_decimal(text))).as_py())


def is_single(values: pd.Series | pd.Index) -> bool:
    return str(values.dtype).lower() in ("float32", "float[pyarrow]")


def ends_in_total(values: np.ndarray) -> bool:
    """Whether the last value is the sum of the others, and they are too many for chance."""
    if np.any(values[:-1][:1000] > values[-1]):  # the common case, many times faster
        return False
    parts = values[:-1][values[:-1] > 0]
    return len(parts) >= 10 and bool(np.isclose(values[-1], parts.sum(), rtol=1e-6, atol=0))


def _floats(text: pd.Series) -> np.ndarray:
    return np.array(pa.array(text).cast(pa.float64()))
