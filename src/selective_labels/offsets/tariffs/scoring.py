"""Each case's points on a scorecard, and the features that cost it most."""

from collections.abc import Iterator, Mapping
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from selective_labels.core.errors import InputError, listing
from selective_labels.core.notes import Notes
from selective_labels.files.table import Table
from selective_labels.offsets.tariffs.features import amounts, feature_of
from selective_labels.offsets.tariffs.scorecards import LINES, POINT_COLUMNS
from selective_labels.offsets.tariffs.terms import GAP, Reading, Side, Term, terms_of

IMPOSED = ("fixed", "offset")
TRIED_ON_A_CURVE = 101  # values, in search of its best


def score(
    card: pd.DataFrame,
    readings: Mapping[str, Reading],
    table: Table,
    reasons: int = 0,
    with_offset: bool = True,
) -> pd.DataFrame:
    """The column `points`, and one for each reason."""
    if not (isinstance(reasons, Integral) and 0 <= reasons <= 100):
        raise InputError(f"`reasons` must be a whole number from 0 to 100, not {reasons!r}.")
    card = card.assign(**card.reindex(columns=POINT_COLUMNS).astype(float))
    terms = [t for t in terms_of(card, readings) if with_offset or t.role not in IMPOSED]
    rows = table.aside()  # the prediction has noted it all
    scored = [_Scored(term, rows) for term in terms]
    total = sum((term.points for term in scored), np.zeros(len(table)))
    if not (fits := np.abs(total) < 2**53).all():
        row = table.frame.index[np.argmin(fits)]
        raise InputError(f"The points of row {row} overflow. Check its features' units.")
    found = pd.DataFrame({"points": total.astype(np.int64)}, table.frame.index)
    if not reasons:
        return found
    costs = dict(_costs(scored, table.notes))
    return found.assign(**_largest(costs, reasons, len(table)))


class _Scored:
    """A term's points for each case."""

    def __init__(self, term: Term, table: Table) -> None:
        self.term = term
        self.grid = term.grid(term.rows["points"].fillna(term.rows["points_per_unit"]))
        self.amounts = {side.column: amounts(side, table) for side in term.sides}
        self.points = self._points()

    def _points(self) -> np.ndarray:
        """Only a slope or a curve leaves anything to round."""
        if not self.amounts:
            return self.grid
        first, *second = self.amounts.values()
        if not second:
            return np.rint(first @ self.grid)
        met = sparse.csr_array(first) @ sparse.csr_array(self.grid)
        return np.rint(met.multiply(second[0]).sum(axis=1))

    def gains(self, column: str, values: Table) -> Iterator[np.ndarray]:
        """What each case would gain if `column` took each of these values in turn."""
        sides = self.term.sides
        axis = [side.column for side in sides].index(column)
        for effect in amounts(sides[axis], values) @ np.moveaxis(self.grid, axis, 0):
            other = self.amounts[sides[1 - axis].column] @ effect if len(sides) > 1 else effect
            yield np.rint(other) - self.points


def _costs(scored: list[_Scored], notes: Notes) -> Iterator[tuple[str, np.ndarray]]:
    """The most that each case could gain by a change in one feature, interactions included."""
    features = [each for each in scored if each.term.role != "offset"]
    endless = []
    for column in dict.fromkeys(column for each in features for column in each.amounts):
        own = [each for each in features if column in each.amounts]
        if not (tried := _tried(column, [each.term for each in own])):
            endless.append(column)
            continue
        values = Table(pd.DataFrame({column: tried}, dtype=object), decimal=".")
        gains = map(sum, zip(*(each.gains(column, values) for each in own), strict=True))
        yield column, reduce(np.maximum, gains, np.zeros(1))
    if endless:
        notes.add(
            "no_reason",
            f"No reason can name {listing(endless)}, since a slope has no best value without a "
            "range. Give its row of the scorecard one, in the columns 'lowest' and 'highest'.",
        )


def _tried(column: str, terms: list[Term]) -> list[Any]:
    """The values among which the column's best must lie. Empty if a slope has no end."""
    tried: list[Any] = []
    for term in terms:
        for side in (side for side in term.sides if side.column == column):
            values = _range(side, terms) if side.shape.kind in LINES else _values(side)
            if None in values:
                return []
            tried += map(feature_of([side]).beside_codes, values)
            tried += [*side.shape.codes, *[None] * (GAP in side.pieces)]
    return list(dict.fromkeys(tried))


def _values(side: Side) -> list[Any]:
    kind, _, edges, _ = side.shape
    if kind == "spline":
        return [*edges, *np.linspace(edges[0], edges[-1], TRIED_ON_A_CURVE)]
    if kind == "band":
        return [np.nextafter(edges[0], -np.inf), *edges] if edges else [0.0]
    return [piece.level for piece in side.pieces if piece.kind == "level"]


def _range(side: Side, terms: list[Term]) -> list[Any]:
    rows = pd.concat([term.rows for term in terms])
    rows = rows[rows["feature"] == side.column]
    given = rows["lowest"].min(), rows["highest"].max()
    return [cap if np.isnan(end) else end for end, cap in zip(given, side.shape.cap, strict=True)]


def _largest(costs: dict[str, np.ndarray], most: int, cases: int) -> dict[str, np.ndarray]:
    """A tie goes to the feature that comes first. One that costs nothing is no reason."""
    names = np.array([*costs, *[""] * most], dtype=object)
    lost = np.zeros((cases, len(names)))
    for place, cost in enumerate(costs.values()):
        lost[:, place] = cost
    order = np.argsort(-lost, axis=1, kind="stable")[:, :most]
    reasons = np.where(np.take_along_axis(lost, order, axis=1) > 0, names[order], "")
    return {f"reason_{place + 1}": reasons[:, place] for place in range(most)}
