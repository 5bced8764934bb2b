"""Values that training gives no ground for. They get a notice, a flag or a refusal."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from selective_labels.errors import InputError, count
from selective_labels.tables.text import are_dates, look_alike_notes


class Doubt(NamedTuple):
    column: str
    problem: Literal["unseen level", "gap", "out of range", "undetermined"]
    rows: np.ndarray  # true where it applies
    found: str
    treatment: str  # how such rows are predicted


def flags_of(doubts: list[Doubt], index: pd.Index) -> pd.Series:
    flags = np.full(len(index), "", dtype=object)
    for doubt in doubts:
        flags[doubt.rows] += f"; {doubt.problem} in {doubt.column}"
    return pd.Series(flags, index, name="flags").str.removeprefix("; ")


def refuse_any(doubts: list[Doubt], index: pd.Index) -> None:
    if doubts:
        rows = np.any([doubt.rows for doubt in doubts], axis=0)
        raise InputError(
            f"`strict=True` refuses {count(int(rows.sum()), 'row')} unlike any in training (the "
            f"first is row {index[np.argmax(rows)]}). {' '.join(doubt.found for doubt in doubts)}"
        )


def training_notes(name: str, values: Any) -> list[str]:
    """On a feature's gaps, and on levels that may not be meant as levels."""
    notes = []
    if gaps := int(pd.isna(values).sum()):
        notes.append(
            f"{name!r} is missing in {count(gaps, 'row')}, which the model learns from too."
        )
    levels = values.categories if isinstance(values, pd.Categorical) else []
    if are_dates(levels):
        notes.append(
            f"The dates in {name!r} are treated as categories, which say nothing of a later date. "
            "For a trend, give a number, such as the year."
        )
    return notes + look_alike_notes(name, levels)
