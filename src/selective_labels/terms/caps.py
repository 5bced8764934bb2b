"""Caps clip a column before anything else is done with it."""

import numpy as np
import pandas as pd

from selective_labels.core.errors import count
from selective_labels.core.notes import Notes
from selective_labels.core.settings import Column
from selective_labels.core.text import spelled
from selective_labels.files.table import Table

Cap = tuple[float | None, float | None]
NO_CAP: Cap = (None, None)


def clipped(values: np.ndarray, cap: Cap) -> np.ndarray:
    return values if cap == NO_CAP else np.clip(values, *cap)


def clipped_with_note(
    values: np.ndarray, cap: Cap, notes: Notes, column: Column | None = None
) -> np.ndarray:
    """For a target, offset or exposure, whose cap changes totals."""
    capped = clipped(values, cap)
    if cap != NO_CAP and (changed := int((capped != values).sum())):
        code, what = ("target_capped", "The target") if column is None else ("capped", repr(column))
        notes.add(
            code,
            f"{what} was capped in {count(changed, 'row')}, which takes its total from "
            f"{values.sum():,.7g} to {capped.sum():,.7g}.",
            column,
        )
    return capped


def capped_numbers(table: Table, name: Column, cap: Cap) -> pd.Categorical:
    """A column of numbers as categories."""
    return as_levels(clipped(table.numbers(name, allow_missing=True), cap))


def as_levels(numbers: np.ndarray) -> pd.Categorical:
    codes, distinct = pd.factorize(numbers)
    return pd.Categorical.from_codes(codes, [spelled(value) for value in distinct])


def capped_names(table: Table, name: Column, cap: Cap) -> pd.Categorical:
    """A column as categories. With a cap, it must hold numbers."""
    if cap == NO_CAP:
        return table.names(name, allow_missing=True)
    return capped_numbers(table, name, cap)
