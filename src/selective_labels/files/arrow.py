"""Parquet and Feather files, and folders of Parquet files that need not agree.

Spark, Hive and Impala write times as INT96, which holds any year to the nanosecond. No type of
Arrow's does. Read in microseconds they lose their last digits, and read in nanoseconds they wrap
round outside the years 1677 to 2262.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from selective_labels.core.errors import InputError, count
from selective_labels.files.numbers import is_code

PARQUET, FEATHER = (".parquet", ".pq"), (".feather", ".arrow")
# What marks the folder of a table that only its own library can read.
TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
WRAP = 2**64 // 1000  # the span of 64-bit nanoseconds, in microseconds


def is_arrow(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in PARQUET + FEATHER


def read_columns(path: Path, dataset: pyarrow.dataset.Dataset, columns: list[str]) -> pa.Table:
    """From the file's `dataset`. INT96 times keep their nanoseconds, unless that costs a date."""
    table = dataset.to_table(columns)
    fine, far = extremes(dataset, columns)
    if exact := sorted(fine - far):
        times = open_dataset(path, int96_unit="ns")[0].to_table(exact)
        for field, values in zip(times.schema, times.columns, strict=True):
            table = table.set_column(columns.index(field.name), field, values)
    return table


def open_dataset(
    path: Path, int96_unit: str = "us"
) -> tuple[pyarrow.dataset.Dataset, dict[str, str]]:
    """Every column of every file, and a note for each column on which the files disagree."""
    if path.is_dir():
        _refuse_versioned_table(path)
    parquet = pyarrow.dataset.ParquetFileFormat(coerce_int96_timestamp_unit=int96_unit)
    is_feather = path.suffix.lower() in FEATHER
    how = {"format": "ipc" if is_feather else parquet, "partitioning": "hive"}
    found = pyarrow.dataset.dataset(path, **how)
    if not found.files:
        raise InputError(f"The folder {str(path)!r} holds no Parquet file.")
    if not path.is_dir():
        return found, {}
    versions: dict[str, list[pa.Field]] = defaultdict(list)
    for file in found.get_fragments():
        for field in file.physical_schema:
            versions[field.name].append(field)
    fields, notes = {field.name: field for field in found.schema}, {}
    metadata = dict(found.schema.metadata or {})
    for name, stored in versions.items():
        absent = len(found.files) - len(stored)
        if not absent and all(field.equals(stored[0]) for field in stored):
            continue
        metadata.pop(b"pandas", None)  # it describes the first file alone
        kinds = list(dict.fromkeys(field.type for field in stored))
        if (kind := _widest(kinds)) is None:
            text = pyarrow.dataset.dataset(path, pa.schema({name: pa.large_string()}), **how)
            try:
                kind = _type_of_text(text.to_table()[name], kinds)
            except pa.ArrowException:  # such as a list; it matters only if the column is read
                kind = text.schema.types[0]
            notes[name] = (
                f"The files store {name!r} as {' and '.join(map(str, kinds))}, so it was read as "
                f"{'text' if _is_text(kind) else kind}."
            )
        if absent and f"/{name}=" not in "".join(found.files):
            notes[name] = f"{name!r} is absent from {count(absent, 'file')}, and so empty there."
        fields[name] = pa.field(name, kind)
    # In a folder's name, as in judge=007, a leading zero marks a code.
    for name in fields.keys() & re.findall(r"([^/]+)=0\d", "/".join(found.files)):
        fields[name] = fields[name].with_type(pa.string())
    return pyarrow.dataset.dataset(path, pa.schema(fields.values(), metadata), **how), notes


def sample_rows(
    dataset: pyarrow.dataset.Dataset, header: list[str], columns: list[int], rows: pd.Index
) -> pd.DataFrame:
    """The rows count from 1. A column that pandas can't hold, as nobody asked for it, is empty."""
    found = pd.DataFrame(index=range(len(rows)), columns=columns)
    for i in columns:
        with suppress(pa.ArrowException, ValueError):
            cells = dataset.take(rows.to_numpy() - 1, columns=[header[i]]).column(0)
            found[i] = cells.to_pandas(date_as_object=False)
    return found


def _refuse_versioned_table(folder: Path) -> None:
    whole = folder.resolve()
    for mark, kind in TABLE_LOGS.items():
        if any(any(above.glob(mark)) for above in (whole, *whole.parents)):
            raise InputError(
                f"{str(folder)!r} is part of a table in the {kind} format, which keeps superseded "
                "files too, so rows would be read twice. Export the table as plain Parquet."
            )


def _widest(kinds: list[pa.DataType]) -> pa.DataType | None:
    """The type that holds the values of all `kinds`, if there is one."""
    if any(map(pa.types.is_decimal, kinds)):  # Arrow would leave an integer one digit too few
        kinds = [pa.decimal128(20) if pa.types.is_integer(kind) else kind for kind in kinds]
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    numeric = [pa.int8() if pa.types.is_boolean(kind) else kind for kind in plain]
    for choice in (kinds, plain, numeric):
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
            schemas = [pa.schema({"": kind}) for kind in choice]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return None


def _type_of_text(text: pa.ChunkedArray, kinds: list[pa.DataType]) -> pa.DataType:
    """The other files' type, if it fits all that some files hold as text. Otherwise text."""
    others = [kind for kind in kinds if not _is_text(kind)]
    if others and (kind := _widest(others)) and not is_code(text.to_pandas()):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return text.cast(kind).type
    return text.type


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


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
