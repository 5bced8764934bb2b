"""`offsets predict`: a file's columns as they came, and the predictions."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Notes
from selective_labels.core.text import folded
from selective_labels.files.copies import Original, named_apart
from selective_labels.offsets.jobs.results import refuse_overwriting
from selective_labels.offsets.tariffs.building import read_model


def predict_file(
    model: Path,
    path: Path,
    out: Path,
    *,
    column: str,
    with_offset: bool,
    encoding: str,
    decimal: str | None,
    per_exposure: bool = False,
    flags: bool = False,
    strict: bool = False,
    points: bool = False,
    reasons: int = 0,
    changes: bool = False,
) -> list[str]:
    """Write the file's rows with their predictions, and what else is asked. Returns notes."""
    saved = read_model(model, decimal=decimal)
    source = saved.source
    if changes and source is None:
        raise InputError("`changes` needs a tariff's file as the model, with a column 'selected'.")
    if (points or reasons) and (cause := saved.why_no_scorecard()):
        raise InputError(cause)
    refuse_overwriting(model, out)
    levels, numbers = saved.columns_read(with_offset, per_exposure)
    original = Original.read(path, levels, numbers, encoding, decimal)
    table = original.table
    for ending, asked in {
        "": True,
        "_flags": flags,
        "_before": changes,
        "_change": changes,
    }.items():
        if asked and folded(column + ending) in map(folded, table.frame.columns):
            raise InputError(
                f"{path.name} already has a column {column + ending!r}. Name another with `column`."
            )
    original.check(out)
    prediction = saved.predict(table, with_offset, per_exposure, strict)
    added = pd.DataFrame({column: prediction}, table.frame.index)
    if changes:
        unedited = read_model(model, selected=False, decimal=decimal)
        before = unedited.predict(table.aside(), with_offset, per_exposure)
        added[f"{column}_before"], added[f"{column}_change"] = before, _change(before, prediction)
        table.notes.add("prices_changed", _change_note(before, prediction))
    if flags:
        added[f"{column}_flags"] = saved.flags(table)
    if points or reasons:
        scores = saved.points(table, reasons, with_offset)
        added = added.join(beside_own(scores, [*table.frame.columns, *added.columns], table.notes))
    original.write(added, out)
    return list(dict.fromkeys([*(source.notes if source else []), *table.notes]))


def _change(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """As a share of the earlier price. A difference in the last digits alone is none."""
    moved = ~np.isclose(before, after, rtol=1e-12, atol=0) & (before != 0)
    return np.divide(after - before, before, out=np.zeros(len(before)), where=moved)


def _change_note(before: np.ndarray, after: np.ndarray) -> str:
    change = _change(before, after)
    if not change.any():
        return "No prediction differs from what the tariff gave before 'selected'."
    return (
        f"'selected' moves {np.count_nonzero(change):,} of {count(len(change), 'prediction')}, by "
        f"{change[change != 0].min():+.2%} to {change[change != 0].max():+.2%}. Their total goes "
        f"from {before.sum():,.7g} to {after.sum():,.7g} ({after.sum() / before.sum() - 1:+.2%})."
    )


def beside_own(scores: pd.DataFrame, header: Iterable[str], notes: Notes) -> pd.DataFrame:
    """The scores, named apart from a file's own columns, such as the points on a licence."""
    named = named_apart(scores, pd.Index(map(folded, header)))
    for ours, renamed in zip(scores, named, strict=True):
        if ours != renamed:
            notes.add(
                "column_renamed",
                f"There is already a column {ours!r}, so the new one is {renamed!r}.",
                ours,
            )
    return named
