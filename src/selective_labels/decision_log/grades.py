"""A score that comes as grades, such as A1 to G5."""

import re
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, listing
from selective_labels.core.settings import Column
from selective_labels.core.text import MISSING, folded
from selective_labels.files.table import Table

# As in B, B2, BBB+ and Baa1. More letters come first, and a plus before a minus.
_LETTERED = re.compile(r"(?P<letters>([a-z])(?:\2{0,2}|a{1,2})) ?(?P<number>\d*)(?P<sign>[-+]?)")
_NUMBERED = re.compile(r"(?P<word>[a-z][a-z _-]*)(?P<number>\d+)")


def read_grades(table: Table, name: Column) -> tuple[np.ndarray, list[Any] | None]:
    """Each row's number or, with the grades in their order, its grade's place among them."""
    column = table.column(name)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        codes = column.array.codes
        return np.where(codes < 0, np.nan, codes), list(column.cat.categories)
    try:
        return table.numbers(name, allow_missing=True), None
    except InputError:
        names = table.names(name, allow_missing=True)
        known = [grade for grade in names.categories if folded(grade) not in MISSING]
        if np.isfinite(pd.to_numeric(known, errors="coerce")).mean() > 0.5:
            raise
        if (grades := _in_natural_order(known)) is None:
            raise InputError(
                f"{name!r} holds neither numbers nor grades in a natural order, such as A1 to G5: "
                f"{listing(sorted(known, reverse=True))}. Number them, leave the cell empty for no "
                "grade, or give an ordered categorical."
            ) from None
    codes = names.set_categories(grades).codes
    return np.where(codes < 0, np.nan, codes), grades


def _in_natural_order(grades: list[str]) -> list[str] | None:
    keys: dict[str, tuple[Any, ...]] = {}
    for grade in grades:
        if found := _LETTERED.fullmatch(folded(grade)):
            letters, sign = found["letters"], ["+", "", "-"].index(found["sign"])
            keys[grade] = "", letters[0], -len(letters), int(found["number"] or 0), sign
        elif found := _NUMBERED.fullmatch(folded(grade)):
            keys[grade] = found["word"].strip(), int(found["number"])
    one_kind = len(keys) == len(grades) and len({key[0] for key in keys.values()}) == 1
    # A scale may skip a letter, but L, M and H are initials.
    letters = sorted(ord(key[1]) for key in keys.values() if not key[0])
    is_scale = one_kind and np.diff(letters).max(initial=0) <= 2
    return sorted(grades, key=keys.__getitem__) if is_scale else None
