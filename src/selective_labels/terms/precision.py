"""Single precision, in a user's columns and in XGBoost. It keeps about seven digits."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from selective_labels.core.notes import Note, Notes
from selective_labels.core.settings import Column
from selective_labels.core.text import spelled
from selective_labels.files.numbers import is_single
from selective_labels.files.table import Table

LARGEST_SINGLE = float(np.finfo(np.float32).max)
BINS = 256  # XGBoost's, for each feature
HARMLESS_LOSS = 0.1  # of the different values, where there are more than bins
ARITHMETIC = 1e-14  # the relative error that tells 0.1 + 0.2 from 0.3


def as_written(table: Table, name: Column, known: Iterable[float | None] = ()) -> Table:
    """A table in which a column of single precision is in double.

    In single precision 0.7 is 0.69999999, which would miss an edge or a level of 0.7. Each value
    becomes the `known` number that rounds to it, or else the shortest decimal that does.
    """
    column = table.column(name)
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    values = column.cat.categories if is_category else column
    if not is_single(values):
        return table
    codes, singles = pd.factorize(values.to_numpy(np.float32, na_value=np.nan))
    doubles = np.append(pa.array(singles).cast(pa.string()).cast(pa.float64()), np.nan)
    marks = np.array([mark for mark in known if mark is not None and abs(mark) < LARGEST_SINGLE])
    marks = marks[~np.isin(marks.astype(np.float32), singles[np.isin(doubles[:-1], marks)])]
    for mark in marks:
        doubles[:-1][singles == np.float32(mark)] = mark
    written = column.cat.rename_categories(doubles[codes]) if is_category else doubles[codes]
    return replace(table, frame=pd.Series(written, column.index, name=column.name).to_frame())


def in_single(number: float) -> float:
    """What single precision makes of a number: 0.699999988 of 0.7."""
    return float(np.float32(number)) if abs(number) < LARGEST_SINGLE else number


def shortest_in_single(number: float) -> float:
    """How that is printed: 0.7 again, but 0.33333334 for a third."""
    return float(str(np.float32(number))) if abs(number) < LARGEST_SINGLE else number


def snapped_to(span: tuple[float, float] | None, values: np.ndarray) -> np.ndarray:
    """A value that passes an end of `span` by no more than single precision becomes that end."""
    inside = values if span is None else np.clip(values, *span)
    return np.where(np.isclose(values, inside, np.finfo(np.float32).eps, 0), inside, values)


def refuse_beyond_single(table: Table, names: Sequence[str], x: np.ndarray) -> None:
    for name, values in zip(names, x.T, strict=True):
        if (beyond := np.abs(values) > LARGEST_SINGLE).any():
            table.refuse(
                name,
                beyond,
                f"is too large for xgboost, whose numbers end at {LARGEST_SINGLE:.2g}. Correct it, "
                "or limit the column with `caps`.",
            )


def merged_value_notes(names: Sequence[str], x: np.ndarray) -> list[Note]:
    notes = Notes()
    for name, values in zip(names, x.T, strict=True):
        distinct = np.sort(pd.unique(values))
        apart = np.diff(distinct) > ARITHMETIC * np.abs(distinct[1:])
        merged = np.flatnonzero(apart & (np.diff(distinct.astype(np.float32)) == 0))
        if len(merged) > HARMLESS_LOSS * len(distinct) * (len(distinct) > BINS):
            first, second = map(spelled, distinct[merged[0] :][:2])
            notes.add(
                "single_precision",
                f"xgboost keeps about seven digits, so it can't tell {first} from {second} in "
                f"{name!r}. Subtract a constant from that column, or use lightgbm.",
                name,
            )
    return notes
