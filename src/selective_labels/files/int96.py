"""Parquet's INT96 times, which Spark, Hive and Impala write.

They hold any year to the nanosecond, and no type of Arrow's does. Read in microseconds they lose
their last digits, and read in nanoseconds they wrap round outside the years 1677 to 2262.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

WRAP = 2**64 // 1000  # the span of 64-bit nanoseconds, in microseconds


class Extremes(NamedTuple):
    """Names of columns."""

    fine: set[str]  # with digits beyond the microsecond
    far: set[str]  # with a date that nanoseconds can't hold


def extremes(dataset: pyarrow.dataset.Dataset, columns: list[str]) -> Extremes:
    """Among these columns, in the files that have INT96 times."""
    found = Extremes(set(), set())
    for file in dataset.get_fragments():
        if "INT96" not in _stored_types(file):
            continue
        with (
            pyarrow.parquet.ParquetFile(file.path, coerce_int96_timestamp_unit="us") as coarse,
            pyarrow.parquet.ParquetFile(file.path, coerce_int96_timestamp_unit="ns") as exact,
        ):
            for field, other in zip(coarse.schema_arrow, exact.schema_arrow, strict=True):
                if field.name in columns and field.type != other.type:
                    times = (_times(each.read([field.name])[0]) for each in (coarse, exact))
                    for micro, nano in zip(*times, strict=True):
                        _judge(field.name, micro, nano, found)
    return found


def all_times_are_int96(dataset: pyarrow.dataset.Dataset) -> bool:
    """If so a copy can keep that type, which is the only one that some warehouses read."""
    stored = set().union(*map(_stored_types, dataset.get_fragments()))
    return "INT96" in stored and "TIMESTAMP" not in stored


def _stored_types(file: pyarrow.dataset.Fragment) -> set[str]:
    if not isinstance(file, pyarrow.dataset.ParquetFileFragment):
        return set()
    columns = file.metadata.schema
    return {kind for c in columns for kind in (c.physical_type, c.logical_type.type)}


def _judge(name: str, micro: np.ndarray, nano: np.ndarray, found: Extremes) -> None:
    if np.array_equal(micro, nano):  # an ordinary time, in a record beside an INT96
        return
    fine = micro * 1000 != nano  # both sides wrap alike
    gap = micro - nano // 1000
    # Older versions of Arrow wrote a time before 1970 in a form that only nanoseconds read rightly.
    misread = fine & (nano < 0) & (np.abs(gap - WRAP) <= 1)
    if fine.any():
        found.fine.add(name)
    if gap[~misread].any():
        found.far.add(name)


def _times(column: pa.ChunkedArray | pa.Array) -> Iterator[np.ndarray]:
    """The times as whole numbers, however deep in lists, maps and records they lie."""
    if isinstance(column, pa.ChunkedArray):
        for chunk in column.chunks:
            yield from _times(chunk)
    elif pa.types.is_timestamp(column.type):
        yield column.drop_null().cast(pa.int64()).to_numpy()
    elif pa.types.is_struct(column.type):
        for field in column.flatten():
            yield from _times(field)
    elif pa.types.is_nested(column.type):
        yield from _times(column.values)
