"""A tariff's rows, gathered into terms, and the rows that a case meets.

A value must meet one row of a term, and never two.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from math import inf
from typing import Any, Literal, NamedTuple, NoReturn, Self

import numpy as np
import pandas as pd
from scipy import sparse

from selective_labels.core.errors import InputError
from selective_labels.core.text import folded, spelled
from selective_labels.files.table import Table
from selective_labels.terms.caps import NO_CAP, Cap
from selective_labels.terms.categories import Band, Category
from selective_labels.terms.features import Feature, Piece
from selective_labels.terms.levels import MISSING_LEVEL, UNLISTED_LEVEL, as_number, code_level
from selective_labels.terms.lookup import look_up
from selective_labels.terms.numbers import Log, Number, Spline
from selective_labels.terms.precision import as_written

KINDS_OF_ROLE = {
    "base": ["base"],
    "loading": ["base"],
    "fitted": ["level", "band", "number", "log", "spline", "code", "missing"],
    "interaction": ["level", "band", "number", "log", "spline", "code", "missing"],
    "score": ["number", "log"],
    "fixed": ["level", "missing"],
    "offset": ["number"],
    "exposure": ["log"],
    "trials": ["number"],
}
POWERS = range(4)
SLOPES = ["number", "log", "spline"]  # kinds whose amount can be other than 0 or 1
GAP = Piece("missing", MISSING_LEVEL)

# How names find their level. Where it is "listed", an unlisted one is refused.
Reading = Literal["exact", "loose", "listed"]


class Shape(NamedTuple):
    """How a term reads a column."""

    kind: str
    cap: Cap
    edges: tuple[float, ...] = ()  # the inner ones of bands, or every knot of a spline
    codes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Side:
    """One of a term's columns. An interaction has two."""

    column: str
    shape: Shape
    pieces: list[Piece]  # bands and splines in rising order, then codes, and any gap last
    places: np.ndarray  # each row's piece
    reading: Reading

    @classmethod
    def of(cls, column: str, rows: pd.DataFrame, reading: Reading) -> Self:
        given = {row: _piece(row, *cells) for row, *cells in rows.itertuples()}
        first: dict[Hashable, int] = {}
        for row, piece in given.items():
            first.setdefault(identity(piece), row)
        valued = {row: p for row, p in given.items() if p.kind not in ("code", "missing")}
        coded = {row: piece for row, piece in given.items() if piece.kind == "code"}
        codes = sorted(set(coded.values()), key=identity)
        shape = _kind_and_cap(column, valued)._replace(codes=tuple(identity(p)[1] for p in codes))
        if coded and shape.kind == "level" and shape.cap == NO_CAP:
            refuse_row(min(coded), f"a code stands among amounts, and {column!r} has no such row.")
        for row, piece in valued.items():
            if reading == "listed" and shape.cap != NO_CAP and as_number(piece.level) is None:
                refuse_row(row, f"the fixed factors of {column!r} must each be for a number.")
        distinct = {row: given[row] for row in first.values() if row in valued}
        if shape.kind in ("band", "spline"):
            distinct = dict(sorted(distinct.items(), key=lambda item: identity(item[1])))
            shape = shape._replace(edges=_edges(column, shape, distinct))
        pieces = [*distinct.values(), *codes, *({GAP} & {*given.values()})]
        place = {identity(piece): i for i, piece in enumerate(pieces)}
        places = np.array([place[identity(piece)] for piece in given.values()])
        return cls(column, shape, pieces, places, reading)

    @property
    def levels(self) -> list[str]:
        return [piece.level for piece in self.pieces]

    @property
    def unlisted(self) -> int:
        """The piece for the values that meet no other, or −1."""
        levels = [folded(level) for level in self.levels]
        is_there = UNLISTED_LEVEL in levels and self.reading != "listed"
        return levels.index(UNLISTED_LEVEL) if is_there else -1


@dataclass(frozen=True)
class TariffTerm:
    role: str
    sides: list[Side]  # none for the base
    rows: pd.DataFrame

    @property
    def name(self) -> str:
        return " * ".join(side.column for side in self.sides) or "(base rate)"

    def grid(self, values: Iterable[float]) -> np.ndarray:
        """A value for each row, laid out with an axis for each side's pieces."""
        grid = np.zeros([len(side.pieces) for side in self.sides])
        values = np.array(values, dtype=float)
        grid[tuple(side.places for side in self.sides)] = values if self.sides else values[0]
        return grid


def terms_of(rows: pd.DataFrame, readings: Mapping[str, Reading] | None = None) -> list[TariffTerm]:
    """The index of `rows` names them in messages."""
    keys = (
        rows.reindex(columns=["role", "feature", "other_feature", "part"]).astype(object).fillna("")
    )
    keys.loc[keys["role"].isin(["base", "loading"]), ["feature", "other_feature", "part"]] = ""
    terms = []
    for (role, *columns, _), group in keys.groupby(list(keys), sort=False):
        own = rows.loc[group.index]
        sides = []
        for prefix, column in zip(("", "other_"), columns, strict=True):
            if column:
                reading = "listed" if role == "fixed" else (readings or {}).get(column, "exact")
                sides.append(Side.of(column, own[[prefix + f for f in Piece._fields]], reading))
        terms.append(TariffTerm(role, sides, own))
        _require_each_once(terms[-1])
    return terms


def identity(piece: Piece) -> tuple:
    """Equal for pieces that apply to the same values. Bands sort by it."""
    if piece.kind == "level":
        return piece.kind, folded(piece.level)
    start = -inf if piece.start is None else piece.start
    return piece.kind, start, inf if piece.end is None else piece.end, piece.power


def piece_key(piece: Any) -> str:
    """Tells a piece, or a row of the model's own tariff, from the others of its feature."""
    if piece.kind == "spline":
        return f"power {piece.power:g} from {spelled(piece.start)}"
    return piece.level or piece.kind


def refuse_row(row: Hashable, problem: str) -> NoReturn:
    raise InputError(f"Row {row}: {problem}")


def _piece(row: Hashable, kind: str, level: str, *numbers: float) -> Piece:
    """With only the cells that its kind uses."""
    start, end, power, floor, cap = (None if np.isnan(n) else float(n) for n in numbers)
    if kind == "missing" or (kind, level) == ("level", MISSING_LEVEL):
        return GAP
    if kind == "code":
        if start is None or end is not None:
            refuse_row(row, "a code is one value, which goes under 'start'. Its 'end' is empty.")
        if as_number(level.removeprefix("code ")) not in (None, start):
            refuse_row(row, f"it is labelled {level!r}, but its 'start' is {spelled(start)}.")
        return Piece("code", code_level(start), start)
    if floor is not None and cap is not None and floor >= cap:
        refuse_row(row, f"its floor, {spelled(floor)}, must be below its cap, {spelled(cap)}.")
    if kind in ("band", "spline") and start is not None and end is not None and start >= end:
        refuse_row(row, f"its start, {spelled(start)}, must be below its end, {spelled(end)}.")
    if kind == "spline":
        if start is None or power not in POWERS:
            refuse_row(row, "a spline's row needs a start, and a power of 0, 1, 2 or 3.")
        return Piece("spline", "", start, end, int(power or 0), floor, cap)
    if kind == "band":
        return Piece("band", "", start, end, floor=floor, cap=cap)
    if start is not None or end is not None:
        refuse_row(row, f"only a band or a spline has a start or an end, and this is a {kind}.")
    if kind != "level":
        return Piece("log" if kind == "log" else "number", floor=floor, cap=cap)
    if not level:
        refuse_row(row, "it names no level. For empty cells, use the kind 'missing'.")
    if (floor, cap) != NO_CAP and folded(level) != UNLISTED_LEVEL:
        if (number := as_number(level)) is None:
            refuse_row(row, f"its level, {level!r}, must be a number, since it has a floor or cap.")
        level = spelled(number)
    return Piece("level", level, floor=floor, cap=cap)


def _kind_and_cap(column: str, pieces: dict[int, Piece]) -> Shape:
    if not pieces:
        return Shape("level", NO_CAP)
    (top, first), *others = pieces.items()
    for row, piece in others:
        if piece.kind != first.kind:
            refuse_row(row, f"{column!r} is a {piece.kind} here, but a {first.kind} in row {top}.")
        if (piece.floor, piece.cap) != (first.floor, first.cap):
            refuse_row(row, f"{column!r} has another floor or cap than in row {top}.")
    return Shape(first.kind, (first.floor, first.cap))


def _edges(column: str, shape: Shape, pieces: dict[int, Piece]) -> tuple[float, ...]:
    """The pieces, in rising order, must cover every value that the cap lets through."""
    spans: dict[tuple[float, float], int] = {}
    for row, piece in pieces.items():
        spans.setdefault(identity(piece)[1:3], row)
    for ((_, end), before), ((start, _), row) in pairwise(spans.items()):
        if start > end:
            refuse_row(
                row,
                f"{column!r} has a gap from {spelled(end)}, where row {before} ends, to "
                f"{spelled(start)}, where this row starts. A band includes its start but not its "
                "end, so make the two equal.",
            )
        if start < end:
            refuse_row(
                row,
                f"{column!r} has an overlap: this row starts at {spelled(start)}, before row "
                f"{before} ends. Make that end equal to this start.",
            )
    (lowest, _), *_ = spans
    *_, (last, highest) = spans
    floor, cap = shape.cap
    if lowest > (-inf if floor is None else floor):
        problem = f"{column!r} has a gap under {spelled(lowest)}."
        refuse_row(min(spans.items())[1], f"{problem} Empty the start, or give a floor.")
    if highest < inf and (cap is None or cap >= highest):
        problem = f"{column!r} has a gap from {spelled(highest)} up."
        refuse_row(spans[last, highest], f"{problem} Empty the end, or give a lower cap.")
    starts = tuple(start for start, _ in spans)
    if shape.kind == "band":
        return starts[1:]
    if floor != lowest or cap is None or cap <= last or len(pieces) < len(POWERS) * len(spans):
        refuse_row(
            min(pieces),
            f"the spline of {column!r} needs four powers from each start, a floor at the first "
            "start, and a cap above the last.",
        )
    return (*starts, cap)


def _require_each_once(term: TariffTerm) -> None:
    found: dict[tuple[int, ...], Hashable] = {}
    for i, row in enumerate(term.rows.index):
        cell = tuple(side.places[i] for side in term.sides)
        if (earlier := found.setdefault(cell, row)) != row:
            refuse_row(row, f"{_described(term, cell)} is repeated from row {earlier}. Remove one.")
    for cell in product(*(range(len(side.pieces)) for side in term.sides)):
        if cell not in found:
            problem = f"the interaction that starts here has a gap at {_described(term, cell)}."
            refuse_row(
                term.rows.index[0], f"{problem} Add that row; a coefficient of 0 is neutral."
            )


def _described(term: TariffTerm, cell: tuple[int, ...]) -> str:
    def words(side: Side, piece: Piece) -> str:
        if piece.level:
            return f"the level {piece.level!r} of {side.column!r}"
        start = "" if piece.start is None else f" from {spelled(piece.start)}"
        end = "" if piece.end is None else f" up to {spelled(piece.end)}"
        return f"the {piece.kind} of {side.column!r}{start}{end}"

    sides = zip(term.sides, cell, strict=True)
    return " with ".join(words(side, side.pieces[place]) for side, place in sides) or "the base"


def feature_of(sides: Sequence[Side]) -> Feature:
    """For sides of one shape. Its first level stands for the values that meet no row."""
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
        named = (piece.level for side in sides for piece in side.pieces if piece.kind == "level")
        spellings = {folded(level): level for level in (*named, *map(spelled, codes))}
        has_row = spellings.pop(UNLISTED_LEVEL, None) is not None
        draft = Category(name=name, cap=cap, codes=[*codes], reading=reading, has_unlisted=has_row)
        levels = list(spellings.values())
    levels = [UNLISTED_LEVEL, *levels, MISSING_LEVEL] if has_gaps else [UNLISTED_LEVEL, *levels]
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
    unlisted = side.unlisted
    return np.array([place.get(folded(label), unlisted) for label in feature.labels])


def amounts(side: Side, table: Table) -> Any:
    """A row for each case and a column for each piece, as in docs/tasks/tariffs.md."""
    if side.reading == "listed":
        places = {level: place for place, level in enumerate(side.levels)}
        return _indicators(look_up(table, side.column, places, "fixed", side.shape.cap), side)
    feature = feature_of([side])
    values = feature.values(as_written(table, feature.name, feature.thresholds))
    if feature.levels:
        return _indicators(pieces_of_labels(feature, side)[feature.encode(values, [])], side)
    return amounts_of(side, values)


def amounts_of(side: Side, values: np.ndarray) -> np.ndarray:
    """Likewise, for the values of a number, a logarithm or a spline."""
    ordinary = np.where(np.isin(values, side.shape.codes), np.nan, values)
    return np.column_stack([amount(piece, values, ordinary) for piece in side.pieces])


def _indicators(places: np.ndarray, side: Side) -> Any:
    cases = np.flatnonzero(places >= 0)
    entries = np.ones(len(cases)), (cases, places[cases].astype(int))
    return sparse.csr_array(entries, (len(places), len(side.pieces)))


def amount(piece: Piece, values: np.ndarray, ordinary: np.ndarray) -> np.ndarray:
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
