"""Tables that give each level a number: `fixed` relativities, and `ranks`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, listing
from selective_labels.core.settings import Column
from selective_labels.core.text import folded, spelled
from selective_labels.files.table import Table
from selective_labels.terms.caps import NO_CAP, Cap, capped_names, capped_numbers
from selective_labels.terms.levels import MISSING_LEVEL, as_number, exact_key
from selective_labels.terms.precision import as_written


def look_up(
    table: Table, name: Column, listed: Mapping[str, float], option: str, cap: Cap = NO_CAP
) -> np.ndarray:
    """Each row's number. A level that `option` does not list is refused."""
    table = as_written(table, name, map(as_number, listed))
    values = capped_names(table, name, cap)
    levels = list(listed)
    numbers = [as_number(level) for level in levels if level != MISSING_LEVEL]
    if None not in numbers and len(set(numbers)) == len(numbers):  # so 0.50 is 0.5
        with suppress(InputError):
            if cap == NO_CAP:
                values = capped_numbers(table, name, cap)
            levels = [level if (n := as_number(level)) is None else spelled(n) for level in levels]
    names = [*values.categories, MISSING_LEVEL]
    key = exact_key(levels, names)
    known = {key(level): place for place, level in enumerate(levels)}
    places = np.array([known.get(key(each), -1) for each in names])[values.codes]
    if (places < 0).any():
        shown = listing(level for level in listed if level != MISSING_LEVEL)
        table.refuse(name, places < 0, f"is not listed in `{option}`, which has {shown}.")
    return np.array(list(listed.values()), dtype=float)[places]


def refuse_repeated_numbers(
    table: Table, name: Column, levels: Iterable[str], option: str, cap: Cap
) -> None:
    """0.5 and 0.50 are one level, unless the column is text."""
    first: dict[float, str] = {}
    for level in levels:
        if (number := as_number(level)) is None or first.setdefault(number, level) == level:
            continue
        if cap != NO_CAP or _takes_as_one(table.aside(), name, {first[number], level}):
            raise InputError(
                f"`{option}` lists {first[number]!r} and {level!r} for {name!r}, whose values are "
                "numbers, so they are one level. Remove one of them."
            )


def _takes_as_one(table: Table, name: Column, spellings: set[str]) -> bool:
    """A file that holds both spellings, such as the codes 1.1 and 1.10, tells them apart."""
    column = table.column(name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.api.types.is_numeric_dtype(column.dtype.categories)
    if spellings <= set(table.names(name, allow_missing=True).categories):
        return False
    try:
        return not isinstance(table.feature(name), pd.Categorical)
    except InputError:  # it has words among its numbers
        return False


def read_factors(
    path: str | Path, column: object, encoding: str = "utf-8", decimal: str | None = None
) -> list[tuple[str, float]]:
    """Each level in a file, with its factor."""
    from selective_labels.files.reading import read_table

    names = [str(column), "level", "factor", "relativity"]
    try:
        table = read_table(
            path, [], every_column=True, likely=names, encoding=encoding, decimal=decimal
        )
        header = list(table.frame.columns)
        if table.frame.index[0] > 2 and {*map(folded, names)}.isdisjoint(map(folded, header)):
            raise InputError(f"Its header must name the levels' column {column!r} or 'level'.")
        level, factor = _columns(header, column)
        # A last factor that happens to be the sum of the others is no row of totals.
        table.typed = True
        return list(zip(table.names(level), table.numbers(factor).tolist(), strict=True))
    except InputError as error:
        raise InputError(f"The table for {column!r}, {str(path)!r}: {error}") from None


def _columns(header: list[str], column: object) -> list[str]:
    """The level's and the factor's, by their names or else by their order."""
    levels = [name for name in header if folded(name) in (folded(column), "level")]
    factors = [name for name in header if folded(name) in ("factor", "relativity")]
    if len(levels) == len(factors) == 1:
        return levels + factors
    if len(header) != 2 or as_number(header[1]) is not None:
        raise InputError(
            f"It needs a header with the columns {column!r} and 'factor', but starts with "
            f"{listing(header)}."
        )
    return header[::-1] if header[1] in levels or header[0] in factors else header
