"""The feature that reads a column as a tariff's rows do, and the rows that a case meets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from selective_labels.core.text import folded, spelled
from selective_labels.files.table import Table
from selective_labels.offsets.tariffs.terms import GAP, Side
from selective_labels.terms.categories import Band, Category
from selective_labels.terms.features import Feature, Piece
from selective_labels.terms.levels import MISSING_LEVEL, UNLISTED_LEVEL
from selective_labels.terms.lookup import look_up
from selective_labels.terms.numbers import Log, Number, Spline
from selective_labels.terms.precision import as_written


def feature_of(sides: Sequence[Side]) -> Feature:
    """For sides of one shape. Its first level, the base, stands for the values that meet no row."""
    name = sides[0].column
    kind, cap, edges, codes = sides[0].shape
    has_gaps = any(GAP in side.pieces for side in sides)
    if kind == "spline":
        knots = list(edges)
        curve = Spline(name=name, knots=knots, asked=knots[1:-1], median=knots[0])
        return curve.model_copy(update={"codes": list(codes), "has_gaps": True})
    if kind in ("number", "log"):
        line = Log(name=name, median=1) if kind == "log" else Number(name=name)
        return line.model_copy(update={"cap": cap, "codes": list(codes), "has_gaps": has_gaps})
    draft: Feature
    if kind == "band":
        # A lone band is cut in two.
        draft = Band(name=name, cap=cap, edges=list(edges) or [0], codes=list(codes))
        levels = draft.possible_levels()[:-1]
    else:
        reading: Any = "loose" if sides[0].reading == "loose" else "exact"
        draft = Category(name=name, cap=cap, codes=list(codes), reading=reading)
        named = (piece.level for side in sides for piece in side.pieces if piece.kind == "level")
        levels = list({folded(level): level for level in (*named, *map(spelled, codes))}.values())
    levels = [UNLISTED_LEVEL, *levels, *[MISSING_LEVEL] * has_gaps]
    return draft.model_copy(update={"levels": levels})


def pieces_of_labels(feature: Feature, side: Side) -> np.ndarray:
    """For each label of a feature that is no spline, its place among the side's pieces, or −1."""
    valued = len(side.pieces) - len(side.shape.codes) - (GAP in side.pieces)
    place = {folded(piece.level): i for i, piece in enumerate(side.pieces) if piece.level}
    if side.shape.kind == "level":
        place |= {spelled(code): i for i, code in enumerate(side.shape.codes, valued)}
    else:
        labels = feature.labels[:1]
        if isinstance(feature, Band):
            labels = feature.possible_levels()[: len(feature.edges) + 1]
        place |= {folded(label): min(i, valued - 1) for i, label in enumerate(labels)}
    return np.array([place.get(folded(label), -1) for label in feature.labels])


def amounts(side: Side, table: Table) -> Any:
    """A row for each case and a column for each piece, as in docs/tasks/tariffs.md."""
    if side.reading == "listed":
        places = {level: place for place, level in enumerate(side.levels)}
        return _indicators(look_up(table, side.column, places, "fixed", side.shape.cap), side)
    feature = feature_of([side])
    values = feature.values(as_written(table, feature.name, feature.landmarks))
    if feature.levels:
        return _indicators(pieces_of_labels(feature, side)[feature.encode(values, [])], side)
    return amounts_of(side, values)


def amounts_of(side: Side, values: np.ndarray) -> np.ndarray:
    """Likewise, for the values of a number, a logarithm or a spline."""
    ordinary = np.where(np.isin(values, side.shape.codes), np.nan, values)
    return np.column_stack([_amount(piece, values, ordinary) for piece in side.pieces])


def _indicators(places: np.ndarray, side: Side) -> Any:
    cases = np.flatnonzero(places >= 0)
    entries = np.ones(len(cases)), (cases, places[cases].astype(int))
    return sparse.csr_array(entries, (len(places), len(side.pieces)))


def _amount(piece: Piece, values: np.ndarray, ordinary: np.ndarray) -> np.ndarray:
    """`ordinary` is `values` without their codes."""
    if piece == GAP:
        return np.isnan(values).astype(float)
    if piece.kind == "code":
        return (values == piece.start).astype(float)
    if piece.start is None or piece.power is None:
        return np.nan_to_num(np.log(ordinary) if piece.kind == "log" else ordinary)
    held = np.clip(ordinary, piece.floor, piece.cap)
    inside = (held >= piece.start) & (held < (np.inf if piece.end is None else piece.end))
    return np.where(inside, (held - piece.start) ** piece.power, 0)
