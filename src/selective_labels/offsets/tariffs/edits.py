"""Edits that would not do what they seem to: a band's label alone, or its edge in one term."""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from selective_labels.core.errors import count
from selective_labels.core.notes import Notes
from selective_labels.core.text import spelled
from selective_labels.offsets.tariffs.terms import Side, TariffTerm, refuse_row

AS_WRITTEN = "range_as_written"
MOST_SHOWN = 3
_NUMBER = r"(?:(?<![\d.])-)?\d+(?:\.\d+)?(?:e[+-]?\d+)?"


def with_ranges(rows: pd.DataFrame) -> pd.DataFrame:
    """With a record of each band's ends, which tells a new label from an edge that was moved."""
    ranges = _ranges(rows)
    return rows.assign(**{AS_WRITTEN: ranges}) if ranges.any() else rows


def check_labels(rows: pd.DataFrame, notes: Notes) -> None:
    """Refuse a label that was changed without its band. Name those that a band has left behind."""
    unmoved = rows[AS_WRITTEN] == _ranges(rows)
    stale = {}
    for row, label, start, end in _bands(rows):
        if _agrees(label, start, end):
            continue
        covers = _range(start, end)
        if unmoved[row]:
            refuse_row(
                row,
                f"its band is labelled {label!r}, but covers {covers}. A label moves no price. "
                "Change 'start' and 'end' too, or restore the label.",
            )
        stale[row] = f"row {row}, {label!r}, covers {covers}"
    if stale:
        notes.add(
            "stale_labels",
            f"In {count(len(stale), 'row')} of the tariff, a band's label differs from its 'start' "
            f"and 'end', which set the price: {'; '.join(list(stale.values())[:MOST_SHOWN])}.",
        )


def check_interactions(terms: list[TariffTerm], notes: Notes) -> None:
    """Refuse an edge that was moved in one term alone. Bands may be split or joined in one."""
    mains, crossed = ([t for t in terms if t.role == role] for role in ("fitted", "interaction"))
    for main, term in product(mains, crossed):
        own = main.sides[0]
        side = next((side for side in term.sides if side.column == own.column), None)
        parts = {main.rows["part"].iloc[0], term.rows["part"].iloc[0]} - {""}
        if side is None or len(parts) > 1 or side.shape.kind != own.shape.kind:
            continue
        edges, others = set(own.shape.edges), set(side.shape.edges)
        if own.shape.kind == "band" and not (edges <= others or others <= edges):
            refuse_row(
                term.rows.index[0],
                f"{own.column!r} is cut at {_edges(side)} in the interaction that starts here, but "
                f"at {_edges(own)} from row {main.rows.index[0]}. Move an edge in both.",
            )
        if lacking := set(own.shape.codes) ^ set(side.shape.codes):
            refuse_row(
                term.rows.index[0],
                f"{own.column!r} has the code {spelled(min(lacking))} in only one of the "
                f"interaction that starts here and the term at row {main.rows.index[0]}. The other "
                "would take it as an amount. Give it rows in both.",
            )
        if side.shape.cap != own.shape.cap:
            notes.add(
                "caps_differ",
                f"{own.column!r} has another floor or cap in its interaction, from row "
                f"{term.rows.index[0]}, than in row {main.rows.index[0]}. Each term obeys its own.",
                own.column,
            )


def _bands(rows: pd.DataFrame) -> Iterator[tuple[int, str, float, float]]:
    for prefix in ("", "other_"):
        if f"{prefix}kind" in rows:
            bands = rows[rows[f"{prefix}kind"] == "band"]
            yield from bands[[prefix + name for name in ("level", "start", "end")]].itertuples()


def _ranges(rows: pd.DataFrame) -> pd.Series:
    found: dict[int, list[str]] = {}
    for row, _, start, end in _bands(rows):
        found.setdefault(row, []).append(_range(start, end))
    return pd.Series({row: " by ".join(own) for row, own in found.items()}, rows.index, object)


def _range(start: float, end: float) -> str:
    """With no more digits than a spreadsheet keeps."""
    return f"[{np.fmax(start, -np.inf):.12g} to {np.fmin(end, np.inf):.12g})"


def _agrees(label: str, start: float, end: float) -> bool:
    """A label with no number, such as 'young', suits any band. No band is a single code."""
    named = [float(number) for number in re.findall(_NUMBER, label)]
    ends = [value for value in (start, end) if not np.isnan(value)]
    same = len(named) == len(ends) and np.allclose(named, ends, rtol=1e-12, atol=0)
    return not named or (same and not label.startswith("code "))


def _edges(side: Side) -> str:
    return ", ".join(map(spelled, side.shape.edges))
