"""A user's table, whose columns are read as numbers, names or yes/no answers on request."""

from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any, NoReturn, TypeVar

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, count, listing, suggestion
from selective_labels.core.keys import key_type
from selective_labels.core.notes import Notes
from selective_labels.core.text import BLANKS, MISSING, FailedFormula, answer, folded, spelled
from selective_labels.files.numbers import (
    ends_in_total,
    evident_decimals,
    is_code,
    is_single,
    number_text,
    parse_numbers,
    plain_numbers,
)

Sampler = Callable[[list[int], pd.Index], pd.DataFrame]  # of a file's columns, and row numbers
Read = TypeVar("Read")


def position_of(name: Hashable, header: Sequence[Hashable]) -> int:
    """Find a column by its exact name, or else regardless of case and spaces."""
    matches = [i for i, cell in enumerate(header) if cell == name] or [
        i for i, cell in enumerate(header) if folded(cell) == folded(name)
    ]
    if not matches:
        raise InputError(f"There is no column {name!r}. {suggestion(name, map(spelled, header))}")
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are named {name!r}. Rename all but one.")
    return matches[0]


def _once_for_text(
    read: Callable[["Table", Hashable], Read],
) -> Callable[["Table", Hashable], Read]:
    """A job asks for a column many times, and text is slow to read. Each caller gets a copy."""

    def remembered(table: "Table", name: Hashable) -> Read:
        if not isinstance(table.column(name).dtype, pd.StringDtype):
            return read(table, name)
        key, known = (read, name, table.decimal, table.file_decimal), table.readings()
        if key not in known:
            known[key] = read(table, name)
        return deepcopy(known[key])

    return remembered


@dataclass
class Table:
    """`frame`'s index names the rows in messages. `notes` collects what was done to the data."""

    frame: pd.DataFrame
    decimal: str | None = None  # as the user stated it
    typed: bool = True  # text files and workbooks give their columns no types
    delimiter: str | None = None  # of a text file
    file_decimal: str | None = None  # as the file's first rows show it
    notes: Notes = field(default_factory=Notes)
    header: list[str] = field(default_factory=list)  # as a file spells it, stray spaces and all
    unread: Callable[[pd.Index], pd.DataFrame] | None = None  # a file's other columns, in some rows
    known: tuple[pd.DataFrame, dict] | None = field(default=None, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.frame)

    def aside(self) -> "Table":
        """The same rows, to be read again without adding to the notes."""
        return replace(self, notes=Notes(), known=(self.frame, self.readings()))

    def readings(self) -> dict[Hashable, Any]:
        """What is `known` of this frame's text. A table that is given another starts afresh."""
        if self.known is None or self.known[0] is not self.frame:
            self.known = self.frame, {}
        return self.known[1]

    def column(self, name: Hashable) -> pd.Series:
        return self.frame.iloc[:, position_of(name, self.frame.columns.tolist())]

    def other_columns(self, named: Sequence[Hashable], positions: np.ndarray) -> pd.DataFrame:
        """Those not `named`, in the rows at these positions, even if they are still in the file."""
        if self.unread:
            return self.unread(self.frame.index[positions])
        header = self.frame.columns.tolist()
        others = sorted({*range(len(header))} - {position_of(name, header) for name in named})
        frame = self.frame.iloc[:, others].iloc[positions]
        return frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)

    def refuse(self, name: Hashable, rows: np.ndarray, problem: str) -> NoReturn:
        """Raise an error that names the column, and the row and value of the first of `rows`."""
        first, others = int(np.argmax(rows)), int(rows.sum()) - 1
        value = self.column(name).iloc[first]
        shown = "the empty cell" if pd.isna(value) or not spelled(value) else repr(spelled(value))
        also = f" (and {count(others, 'more row')})" if others else ""
        raise InputError(f"Column {name!r}, row {self.frame.index[first]}{also}: {shown} {problem}")

    def numbers(self, name: Hashable, allow_missing: bool = False) -> np.ndarray:
        values, missing = self._parse(name)
        self._require_numbers(name, values, missing)
        if missing.any() and not allow_missing:
            self.refuse(name, missing, "is missing, and every row needs a number here.")
        return values

    def quantities(self, name: Hashable, allow_missing: bool = False) -> np.ndarray:
        """Like `numbers`, but a column of yes and no is read as 1 and 0."""
        try:
            return self.numbers(name, allow_missing)
        except InputError:
            found = {answer(value) for value in self.column(name).dropna().unique()}
            if not found <= MISSING | {"0", "1"}:
                raise
        yes, missing = self.answers(name, None)
        if missing.any() and not allow_missing:
            self.refuse(name, missing, "is missing, and every row needs a value here.")
        return np.where(missing, np.nan, yes)

    def names(self, name: Hashable, allow_missing: bool = False) -> pd.Categorical:
        """Ids or categories as text, in sorted order. Spaces and letter case make no new name."""
        codes, values = self._coded(name)
        if is_single(values):  # pandas would hand over 0.7 as 0.699999988079071
            values = values.to_numpy(np.float32)
        spellings = [spelled(value) for value in values]
        keys = [folded(spelling) for spelling in spellings]
        for some in codes[:: 1 + len(codes) // 10_000], codes:
            uses = np.bincount(np.add(some, 1, dtype=np.intp), minlength=len(keys) + 1)[1:]
            if uses.all() and len(set(keys)) == len(keys):  # exact counts would change nothing
                break
        chosen: dict[str, str] = {}
        for key, use, spelling in sorted(zip(keys, -uses, spellings, strict=True)):
            if key not in BLANKS and use:
                chosen.setdefault(key, spelling)
        used = compress(zip(spellings, keys, strict=True), uses)
        if merged := {s for s, key in used if chosen.get(key, s) != s}:
            self.notes.add(
                "names_merged",
                f"In {name!r}, names that differ only in letter case or quotes were merged: "
                f"{listing(sorted(merged), most=3)}.",
                name,
            )
        if "na" in chosen:
            self.notes.add(
                "na_is_a_name",
                f"In {name!r}, {chosen['na']!r} was read as a name, not as missing.",
                name,
            )
        place = {key: i for i, key in enumerate(chosen)}
        places = [*(place.get(key, -1) for key in keys), -1]
        codes = np.array(places, dtype=key_type(len(keys))).take(codes)
        if not allow_missing and (codes < 0).any():
            self.refuse(name, codes < 0, "is missing, and every row needs a name here.")
        return pd.Categorical.from_codes(codes, list(chosen.values()), validate=False)

    def answers(
        self,
        name: Hashable,
        yes: Any,
        option: str | None = None,
        rows: np.ndarray | None = None,
        if_more: str = "Recode or remove such rows.",
        any_other: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Whether each row holds `yes` (by default true, 1 or yes), and whether it is missing.

        `yes` may be a list. `rows` (by default all) may hold one other value, or `any_other`.
        `option` is the name of the option that sets `yes`, if the user has one.
        """
        column = self._usable(name, rows)
        named = [] if yes is None else [yes]
        if pd.api.types.is_list_like(yes):
            named = list(yes)
        if not named and (plain := _ones_and_gaps(column)):
            return plain
        codes, values = pd.factorize(column)
        letters = set(map(folded, [*values, *named]))
        key_of = folded if named and ({"f", "n"} <= letters or {"t", "y"} <= letters) else answer
        keys = np.array([*map(key_of, values), ""], dtype=object)  # code −1 is an empty cell
        uses = np.bincount((codes if rows is None else codes[rows]) + 1, minlength=len(keys))
        tally = pd.Series(np.roll(uses, -1)).groupby(keys).sum().sort_values(ascending=False)
        wanted = set(map(key_of, named)) or {"1"}
        missing = MISSING - wanted
        present = [key for key in tally.index[tally > 0] if key not in missing]
        opposite = "0" if "1" in wanted else "1" if "0" in wanted else None
        others = [key for key in present if key not in wanted]
        remedy = f"Name the value that counts with `{option}`." if option else "Use 1 and 0."
        absent = listing(spelled(value) for value in named if key_of(value) not in present)
        if others and wanted.isdisjoint(present) and opposite not in present:
            found = listing(spelled(values[list(keys).index(key)]) for key in others)
            problem = f"but never {absent}" if named else "not yes/no values"
            raise InputError(f"Column {name!r} holds {found}, {problem}. {remedy}")
        if absent and len(wanted) > 1:
            self.notes.add(
                "absent_value", f"`{option}` names {absent}, which {name!r} never holds.", name
            )
        expected = opposite if not named or opposite in others else next(iter(others), None)
        if strays := [key for key in others if key != expected and not any_other]:
            stray = np.isin(keys, strays)[codes] & (True if rows is None else rows)
            problem = f"is not a yes/no value. {remedy}"
            if expected in present and wanted.intersection(present):
                problem = f"is a third value, where only two can be told apart. {if_more}"
            self.refuse(name, stray, problem)
        return np.isin(keys, list(wanted))[codes], np.isin(keys, list(missing))[codes]

    def feature(self, name: Hashable) -> np.ndarray | pd.Categorical:
        """Numbers or categories, by the column's type if it has one. Either may be missing."""
        column = self.column(name)
        if pd.api.types.is_numeric_dtype(column):
            return self.numbers(name, allow_missing=True)
        if isinstance(column.dtype, pd.CategoricalDtype):
            return self.names(name, allow_missing=True)
        if self.typed and pd.api.types.infer_dtype(column) == "string":
            names = self.names(name, allow_missing=True)
            if np.isfinite(parse_numbers(number_text(names.categories.to_series()), ".")).all():
                self.notes.add(
                    "numbers_as_text",
                    f"{name!r} has the type text, so its numbers are categories.",
                    name,
                )
            return names
        if self._is_code(name):
            return self.names(name, allow_missing=True)
        values, missing = self._parse(name)
        words = self._words(name)
        # Among mostly numbers, a word may be a typing error, so it is for the user to say.
        if words <= 0.1 * (~missing).sum():
            remedy = " Correct it or, in an offset model, declare the column `categorical`."
            self._require_numbers(name, values, missing, remedy)
            return values
        if words <= 0.5 * (~missing).sum():
            self.notes.add(
                "numbers_and_words",
                f"{name!r} mixes numbers and words, so it was read as categories.",
                name,
            )
        return self.names(name, allow_missing=True)

    @_once_for_text
    def _coded(self, name: Hashable) -> tuple[np.ndarray, pd.Index]:
        """Like `pd.factorize`, but a categorical keeps its own codes, and so any unused values."""
        column = self._usable(name)
        if isinstance(column.dtype, pd.CategoricalDtype) and len(column.cat.categories) < len(self):
            return column.array.codes, column.cat.categories
        codes, values = pd.factorize(column)
        return codes.astype(key_type(len(values))), values

    @_once_for_text
    def _is_code(self, name: Hashable) -> bool:
        return is_code(self.column(name))

    @_once_for_text
    def _words(self, name: Hashable) -> int:
        """How many cells are no number under either decimal mark."""
        values, missing = self._parse(name)
        if not (unread := ~np.isfinite(values) & ~missing).any():
            return 0
        codes, cells = self._coded(name)
        text = number_text(cells.to_series())
        is_word = np.isnan(parse_numbers(text, ".")) & np.isnan(parse_numbers(text, ","))
        return int(is_word[codes[unread]].sum())

    def _decimal_of(self, name: Hashable, text: pd.Series, codes: np.ndarray) -> str:
        """The stated mark, or else the one that the file or the column, `text[codes]`, shows."""
        if self.decimal:
            return self.decimal
        if evident_decimals(text.iloc[codes[:1000]]) == ["."]:  # the common case, many times faster
            return "."
        points, commas = (
            text.str.contains(mark, regex=False, na=False).to_numpy(bool)[codes] for mark in ".,"
        )
        marked = codes[points | commas]
        shown = evident_decimals(text.iloc[marked[:1000]]) or evident_decimals(text.iloc[marked])
        mark = shown[0] if shown else self.file_decimal
        unknown = mark is None and (commas.any() or self.delimiter == ";")
        unlikely = mark == "," and self.delimiter in (",", None) and points.sum() > commas.sum()
        if len(marked) and (unknown or unlikely):
            differ = np.abs(parse_numbers(text, ".") - parse_numbers(text, ",")) > 0
            if differ.any():
                problem = 'could hold decimals or thousands. Give `decimal=","` or `decimal="."`.'
                self.refuse(name, differ[codes], problem)
        return mark or "."

    @_once_for_text
    def _parse(self, name: Hashable) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's number, and whether it is missing. Only text is parsed."""
        column = self._usable(name)
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(dtype=float, na_value=np.nan)
            return values, np.isnan(values)
        if self.decimal != "," and (plain := plain_numbers(column)) is not None:
            return plain, np.isnan(plain)
        stored = np.full(len(column), np.nan)
        if not isinstance(column.dtype, pd.StringDtype):
            column = column.astype(object)
            is_number = np.array([isinstance(cell, Real | Decimal | np.bool_) for cell in column])
            stored[is_number], column = column[is_number], column.mask(is_number)
        codes, cells = pd.factorize(column.astype("string[pyarrow]"), use_na_sentinel=False)
        text = number_text(pd.Series(cells))
        parsed = parse_numbers(text, self._decimal_of(name, text, codes))[codes]
        return np.fmax(stored, parsed), text.isna().to_numpy()[codes] & np.isnan(stored)

    def _require_numbers(
        self, name: Hashable, values: np.ndarray, missing: np.ndarray, remedy: str = ""
    ) -> None:
        if (unread := ~np.isfinite(values) & ~missing).any():
            stated = f' under `decimal="{self.decimal}"`' if self.decimal else ""
            self.refuse(name, unread, f"is not a finite number{stated}.{remedy}")
        if not self.typed and ends_in_total(values):
            last = np.arange(len(values)) == len(values) - 1
            self.refuse(name, last, "is the total of the rows above it. Remove that row.")

    def _usable(self, name: Hashable, rows: np.ndarray | None = None) -> pd.Series:
        column = self.column(name)
        if column.dtype == object and not self.typed:
            failed = np.array([isinstance(cell, FailedFormula) for cell in column])
            if (failed := failed & (True if rows is None else rows)).any():
                remedy = "Correct or clear it in a spreadsheet, and save the workbook there."
                self.refuse(name, failed, f"is an error or an uncalculated formula. {remedy}")
        return column


def _ones_and_gaps(column: pd.Series) -> tuple[np.ndarray, np.ndarray] | None:
    """For the commonest kind of answer, which holds nothing but 1, 0 and gaps. It is for speed."""
    numeric = pd.api.types.is_numeric_dtype(column)
    values = column.to_numpy(float, na_value=np.nan) if numeric else plain_numbers(column)
    if values is None:
        return None
    ones, gaps = values == 1, np.isnan(values)
    return (ones, gaps) if np.all(ones | gaps | (values == 0)) else None
