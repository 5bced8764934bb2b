"""A user's table, whose columns are read as numbers, names or yes/no answers on request."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from selective_labels.errors import InputError, count, listing, suggestion
from selective_labels.tables.numbers import read_both_ways
from selective_labels.tables.text import BLANKS, MISSING, answer, folded, spelled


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


def _factorize(column: pd.Series) -> tuple[np.ndarray, Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(dtype=np.intp), column.cat.categories
    return pd.factorize(column)


@dataclass
class Table:
    """`frame`'s index names the rows in messages. `notes` collects what was done to the data."""

    frame: pd.DataFrame
    decimal: str | None = None  # the mark, when the file or the user has said
    usual_decimal: str | None = "."  # what 1.234 is taken to use otherwise; None: ask
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.frame)

    def column(self, name: Hashable) -> pd.Series:
        return self.frame.iloc[:, position_of(name, list(self.frame.columns))]

    def refuse(self, name: Hashable, rows: np.ndarray, problem: str) -> NoReturn:
        """Raise an error that names the column, and the row and value of the first of `rows`."""
        first, others = int(np.argmax(rows)), int(rows.sum()) - 1
        value = self.column(name).iloc[first]
        shown = "the empty cell" if pd.isna(value) or not spelled(value) else repr(spelled(value))
        also = f" (and {count(others, 'more row')})" if others else ""
        raise InputError(f"Column {name!r}, row {self.frame.index[first]}{also}: {shown} {problem}")

    def numbers(self, name: Hashable, allow_missing: bool = False) -> np.ndarray:
        values, missing = self._best_reading(name)
        if (unread := ~np.isfinite(values) & ~missing).any():
            self.refuse(name, unread, "is not a finite number.")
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
        yes, missing = self.answers(name, None, option="")
        if missing.any() and not allow_missing:
            self.refuse(name, missing, "is missing, and every row needs a value here.")
        return np.where(missing, np.nan, yes)

    def names(self, name: Hashable, allow_missing: bool = False) -> pd.Categorical:
        """Ids or categories as text, in sorted order. Spaces and letter case make no new name."""
        codes, values = _factorize(self.column(name))
        spellings = [spelled(value) for value in values]
        keys = [folded(spelling) for spelling in spellings]
        uses = np.bincount(codes + 1, minlength=len(keys) + 1)[1:]
        chosen: dict[str, str] = {}
        for key, use, spelling in sorted(zip(keys, -uses, spellings, strict=True)):
            if use and key not in (MISSING if allow_missing else BLANKS):
                chosen.setdefault(key, spelling)
        if merged := {s for s, key in zip(spellings, keys, strict=True) if chosen.get(key, s) != s}:
            self.notes.append(
                f"In {name!r}, names that differ only in letter case or quotes were merged: "
                f"{listing(sorted(merged), most=3)}."
            )
        if "na" in chosen:
            self.notes.append(f"In {name!r}, {chosen['na']!r} was read as a name, not as missing.")
        place = {key: i for i, key in enumerate(chosen)}
        codes = np.array([*(place.get(key, -1) for key in keys), -1], dtype=np.int32)[codes]
        if not allow_missing and (codes < 0).any():
            self.refuse(name, codes < 0, "is missing, and every row needs a name here.")
        return pd.Categorical.from_codes(codes, list(chosen.values()), validate=False)

    def answers(
        self, name: Hashable, yes: Any, option: str, rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Whether each row holds `yes` (by default true, 1 or yes), and whether it is missing.

        `rows` (by default all) may hold one other value. `option` is how the user sets `yes`.
        """
        codes, values = pd.factorize(self.column(name))
        keys = np.array([*map(answer, values), ""], dtype=object)  # code −1 is an empty cell
        uses = np.bincount((codes if rows is None else codes[rows]) + 1, minlength=len(keys))
        tally = pd.Series(np.roll(uses, -1)).groupby(keys).sum().sort_values(ascending=False)
        wanted = "1" if yes is None else answer(yes)
        missing = MISSING - {wanted}
        present = [key for key in tally.index[tally > 0] if key not in missing]
        opposite = {"1": "0", "0": "1"}.get(wanted)
        others = [key for key in present if key != wanted]
        if others and wanted not in present and opposite not in present:
            found = listing(spelled(values[list(keys).index(key)]) for key in others)
            problem = "not yes/no values" if yes is None else f"but never {spelled(yes)!r}"
            raise InputError(f"Column {name!r} holds {found}, {problem}. Name one with {option}.")
        expected = opposite if yes is None or opposite in others else next(iter(others), None)
        if strays := [key for key in others if key != expected]:
            stray = np.isin(keys, strays)[codes] & (True if rows is None else rows)
            self.refuse(
                name,
                stray,
                "is a third value, where only two can be told apart. Recode or remove such rows."
                if expected in present and wanted in present
                else f"is not a yes/no value. Name the value that counts with {option}.",
            )
        return (keys == wanted)[codes], np.isin(keys, list(missing))[codes]

    def feature(self, name: Hashable) -> np.ndarray | pd.Categorical:
        """Numbers if the column holds numbers, and otherwise categories. Either may be missing."""
        column = self.column(name)
        if pd.api.types.is_numeric_dtype(column):
            return self.numbers(name, allow_missing=True)
        if not isinstance(column.dtype, pd.CategoricalDtype):
            values, missing = self._best_reading(name)
            is_code = column.astype("string").str.fullmatch(r"\s*0\d+\s*", na=False).any()
            # Mostly numbers: the rest are typing errors, to be refused and not made categories.
            if not is_code and np.isfinite(values).sum() >= 0.9 * (~missing).sum():
                return self.numbers(name, allow_missing=True)
        names = self.names(name, allow_missing=True)
        if {answer(level) for level in names.categories} <= {"0", "1"}:
            as_number = [float(answer(level)) for level in names.categories]
            return np.array([*as_number, np.nan])[names.codes]
        return names

    def _best_reading(self, name: Hashable) -> tuple[np.ndarray, np.ndarray]:
        column = self.column(name)
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(dtype=float, na_value=np.nan)
            return values, np.isnan(values)
        missing, readings = read_both_ways(column)
        if "," not in readings:
            return readings["."], missing
        read = {mark: np.isfinite(values).sum() for mark, values in readings.items()}
        if read["."] != read[","]:
            return readings[max(read, key=read.__getitem__)], missing
        differ = np.abs(readings["."] - readings[","]) > 0
        has_commas = column[differ].astype("string").str.contains(",").any()
        mark = self.decimal or (None if has_commas else self.usual_decimal)
        if mark is None and differ.any():
            self.refuse(
                name, differ, "could hold decimals or thousands. Give --decimal , or --decimal ."
            )
        return readings[mark or "."], missing
