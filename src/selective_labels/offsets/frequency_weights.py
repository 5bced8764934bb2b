"""Whether whole weights are repeats of a row, or only weigh it, as a loan's amount does."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.notes import Note
from selective_labels.files.table import Table
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.problem import is_whole
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import Layout

RECURRING_SHARE = 1 / 3  # of the rows. Half of the cells then have a second outcome
BEYOND_CHANCE = 1e-3


def weights_are_repeats(
    table: Table, y: np.ndarray, weight: np.ndarray, layout: Layout, options: ModelOptions
) -> bool:
    """Unless `frequency_weights` says, they are only in a table of counts."""
    if weight.max() <= 1 or not is_whole(weight):
        return False
    if options.frequency_weights is not None:
        return options.frequency_weights
    if not may_be_repeats(layout.family, y, weight):
        return False
    names = [*(feature.name for feature in layout.features), *options.fixed_columns]
    if _is_table_of_counts((table.column(name) for name in names), y, weight):
        return True
    # A column that the model leaves out may tell the cells apart too.
    columns = [column for _, column in table.frame.items()]
    return len(columns) > len(names) and _is_table_of_counts(columns, y, weight)


def may_be_repeats(family: Family, y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether they are whole weights on counts, or on yes and no."""
    return bool(family.fixed_dispersion and weight.max() > 1 and is_whole(weight) and is_whole(y))


def repeats_notes(
    family: Family, y: np.ndarray, weight: np.ndarray, asked: bool | None
) -> list[Note]:
    """For weights that were not taken as repeats."""
    if asked and not is_whole(weight):
        return [
            Note(
                "weights_not_repeats",
                "The weights are not all whole, so none was taken as a number of repeats.",
            )
        ]
    if asked is None and may_be_repeats(family, y, weight):
        return [
            Note(
                "weights_not_repeats",
                "Each row was taken as one case, whatever its weight, since the rows are no table "
                "of counts. If a weight is a number of like cases, give `frequency_weights=True`.",
            )
        ]
    return []


def _is_table_of_counts(columns: Iterable[pd.Series], y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether cells recur, yet never with the same outcome, as single cases soon would."""
    outcome, times = _codes(y), _codes(weight)
    cell = np.zeros(len(y), dtype=int)
    for codes in map(_codes, columns):
        # A file holds the target and the weights too.
        if not (np.array_equal(codes, outcome) or np.array_equal(codes, times)):
            cell = _codes(cell * len(y) + codes)
    cell, outcome = cell[weight > 0], outcome[weight > 0]
    if len(pd.unique(cell * len(y) + outcome)) < len(cell):
        return False
    recurring = len(cell) - len(pd.unique(cell))
    differ = 1 - np.sum((np.bincount(outcome) / len(cell)) ** 2)
    return bool(recurring > RECURRING_SHARE * len(cell) or differ**recurring < BEYOND_CHANCE)


def _codes(values: Any) -> np.ndarray:
    """Numbered in order of appearance, so that two spellings of one column get the same codes."""
    try:
        return pd.factorize(values, use_na_sentinel=False)[0]
    except (TypeError, NotImplementedError):  # a column of lists
        return pd.factorize(values.map(str))[0]
