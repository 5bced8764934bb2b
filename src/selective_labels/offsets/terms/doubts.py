"""Values that training gives no ground for. They get a notice, a flag or a refusal."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from selective_labels.errors import InputError, count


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
