"""Values that training gives no ground for. They get a notice, a flag or a refusal."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Note, Notes
from selective_labels.core.text import are_dates, look_alike_notes


class Doubt(NamedTuple):
    column: str
    problem: Literal["unseen level", "gap", "out of range", "undetermined"]
    rows: np.ndarray  # true where it applies
    found: str
    treatment: str  # how such rows are predicted

    def note(self, treatment: str | None = None) -> Note:
        text = f"{self.found} {treatment or self.treatment}"
        return Note(self.problem.replace(" ", "_"), text, self.column)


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


def training_notes(name: str, values: Any) -> list[Note]:
    """On a feature's gaps, and on levels that may not be meant as levels."""
    notes = Notes()
    if gaps := int(np.count_nonzero(pd.isna(values))):
        notes.add(
            "gaps",
            f"{name!r} is missing in {count(gaps, 'row')}, which the model learns from too.",
            name,
        )
    levels = values.categories if isinstance(values, pd.Categorical) else []
    if are_dates(levels):
        notes.add(
            "dates_as_categories",
            f"The dates in {name!r} are treated as categories, which say nothing of a later date. "
            "For a trend, give a number, such as the year.",
            name,
        )
    return notes + look_alike_notes(name, levels)
