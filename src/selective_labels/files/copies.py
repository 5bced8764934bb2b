"""Copy a user's file with its columns as they came, and some more."""

import codecs
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa

from selective_labels.core.errors import InputError, count, listing
from selective_labels.files.arrow import (
    all_times_are_int96,
    extremes,
    is_arrow,
    open_dataset,
    read_columns,
)
from selective_labels.files.csv_text import CsvText
from selective_labels.files.delimited import open_text
from selective_labels.files.numbers import evident_decimals, is_code, number_text
from selective_labels.files.reading import Wanted, read_verbatim
from selective_labels.files.staging import check_writable
from selective_labels.files.table import Table, position_of
from selective_labels.files.writing import (
    ARROW_KINDS,
    TEXT_KINDS,
    kind_of,
    write_arrow,
    write_table,
)


@dataclass(frozen=True)
class Original:
    """A whole file. `levels` and `numbers` are the columns known to hold names, and numbers."""

    path: Path
    table: Table
    levels: list[str]
    numbers: list[str]
    encoding: str

    @classmethod
    def read(
        cls, path: Path, levels: list[str], numbers: list[str], encoding: str, decimal: str | None
    ) -> Self:
        table = read_verbatim(path, Wanted(levels + numbers, every_column=True), encoding, decimal)
        if is_arrow(path):
            _refuse_rounded_times(path)
        return cls(path, table, levels, numbers, encoding)

    def typed(self) -> pd.DataFrame:
        table = self.table
        return _with_types(table, self.levels, self.numbers) if table.delimiter else table.frame

    def check(self, out: Path) -> None:
        kind_of(out)
        check_writable(out)
        _refuse_loss(self.table, self.path, out)

    def write(self, added: pd.DataFrame, out: Path) -> None:
        """Copy the file to `out`, with more columns. `added` has the table's index."""
        table, kind = self.table, kind_of(out)
        if kind in TEXT_KINDS:
            _write_text(table, added, out, _dialect(self, out) if table.delimiter else {})
        elif kind in ARROW_KINDS and is_arrow(self.path):
            dataset = open_dataset(self.path)[0]
            whole = read_columns(self.path, dataset, dataset.schema.names)
            for name, values in added.items():
                whole = whole.append_column(name, pa.array(values))
            write_arrow(whole, out, all_times_are_int96(dataset))
        else:
            frame = _for_arrow(self.typed(), out) if kind in ARROW_KINDS else self.typed()
            write_table(pd.concat([frame, added], axis="columns"), out)


def named_apart(added: pd.DataFrame, header: pd.Index) -> pd.DataFrame:
    """The added columns, with a + after any name that the user's own columns have."""
    while taken := added.columns.intersection(header).tolist():
        added = added.rename(columns={name: f"{name}+" for name in taken})
    return added


def _refuse_rounded_times(path: Path) -> None:
    dataset = open_dataset(path)[0]
    fine, far = extremes(dataset, dataset.schema.names)
    if both := sorted(fine & far):
        raise InputError(
            f"{path.name} can't be copied exactly: column {both[0]!r} has both nanoseconds and "
            "dates outside the years 1677 to 2262. Round it to microseconds, or leave it out."
        )


def _refuse_loss(table: Table, path: Path, out: Path) -> None:
    """The output may replace the input only if it holds all that the input did."""
    if path.resolve() in out.resolve().parents:
        loss = "it would become part of the data"
    elif not (out.exists() and out.samefile(path)) or is_arrow(path):
        return
    elif table.delimiter is None:
        loss = "the workbook's formulas, formats and other sheets would be lost"
    elif table.frame.index[0] > 2:
        loss = "the rows above the data would be lost"
    elif CsvText(table.frame).guarded:
        loss = "text that looks like a formula would be changed"
    else:
        return
    raise InputError(f"Can't write {str(out)!r}: {loss}. Name another file with `out`.")


def _dialect(original: Original, out: Path) -> dict[str, str]:
    """How the text file was written. Only a change to or from .tsv changes its separator."""
    table, path, encoding = original.table, original.path, original.encoding
    with open_text(path, encoding) as lines:
        first = lines.readline()
    if first.startswith("\ufeff"):
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else "utf-16"
    numbers = (number_text(table.column(name)) for name in original.numbers)
    shown = (mark for text in numbers for mark in evident_decimals(text))
    dialect = {
        "encoding": encoding,
        "lineterminator": "\r\n" if first.endswith("\r\n") else "\n",
        "decimal": table.decimal or table.file_decimal or next(shown, "."),
    }
    if (".tsv" in path.name.lower()) == (kind_of(out) == ".tsv"):
        dialect["sep"] = str(table.delimiter)
    return dialect


def _write_text(table: Table, added: pd.DataFrame, out: Path, dialect: dict[str, str]) -> None:
    frame = pd.concat([table.frame, added], axis="columns")
    try:
        formulas = write_table(frame, out, digits=None, **dialect)
    except UnicodeEncodeError as error:
        text = error.object[error.start : error.end]
        raise InputError(f"{text!r} can't be written in the file's encoding.") from None
    if formulas:
        table.notes.add(
            "formulas_guarded",
            f"Put an apostrophe before {count(formulas, 'cell')} that a spreadsheet would run as "
            "a formula. Parquet and xlsx keep such text exactly.",
        )


def _with_types(table: Table, levels: list[str], numbers: list[str]) -> pd.DataFrame:
    """A text file's columns, each with the type that it plainly has."""
    frame = table.frame.copy()
    roles = dict.fromkeys(levels, "levels") | dict.fromkeys(numbers, "numbers")
    role_at = {position_of(name, list(frame.columns)): role for name, role in roles.items()}
    for position in range(frame.shape[1]):
        alone = replace(table, frame=table.frame.iloc[:, [position]])
        frame.isetitem(position, _typed(alone, role_at.get(position)))
    return frame


def _typed(table: Table, role: str | None) -> pd.Series:
    """The table's one column. It stays text wherever a type could change what it says."""
    ((name, cells),) = table.frame.items()
    text = number_text(cells)
    known = text.dropna()
    has_named_gaps = role == "levels" and (text.isna() & (cells != "")).any()
    if len(known) and not has_named_gaps:
        if known.isin(["true", "false"]).all():
            return (text == "true").astype("boolean")
        if known.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
            return text.astype("int64[pyarrow]").astype("Int64")
        with suppress(ValueError):
            if known.str.fullmatch(r"\d{4}-\d\d-\d\d").all():
                return pd.to_datetime(text, format="%Y-%m-%d").dt.date
            if role == "numbers" or (role is None and _are_amounts(known)):
                return pd.Series(table.numbers(name, allow_missing=True), cells.index)
    return cells.mask(cells == "")


def _are_amounts(text: pd.Series) -> bool:
    """As against ids and telephone numbers, which have no decimal or thousands mark."""
    plain = text.str.fullmatch(r"-?[\d.,]+(?:e[+-]?\d+)?").all()
    return bool(plain and text.str.contains("[.,]").any() and not is_code(text))


def _for_arrow(frame: pd.DataFrame, out: Path) -> pd.DataFrame:
    """Parquet and Feather need a name of its own, and one type, for each column."""
    frame = frame.loc[:, (frame.columns != "") | frame.notna().any().to_numpy()].rename(columns=str)
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise InputError(
            f"{out.name} can't hold two columns named {listing(repeated, most=1)}. "
            "Rename one, or write CSV or xlsx."
        )
    for name, cells in frame.items():
        try:
            pa.array(cells, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            frame[name] = cells.astype(object).map(str, na_action="ignore")
    return frame
