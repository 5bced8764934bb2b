"""A tariff in whole points, and each case's points and reasons, as in docs/tasks/scorecards.md."""

from collections.abc import Iterator, Mapping
from functools import reduce
from math import inf, log
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from selective_labels.core.errors import InputError, listing
from selective_labels.core.notes import Notes
from selective_labels.files.table import Table
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Model
from selective_labels.offsets.tariffs.terms import (
    GAP,
    Reading,
    Side,
    TariffTerm,
    amounts,
    feature_of,
    refuse_row,
    terms_of,
)

POINTS = 600
ODDS = 50
DOUBLE_EVERY = 20
LINES = ["number", "log"]
SLOPES = [*LINES, "spline"]
POINT_COLUMNS = ["points", "points_per_unit", "lowest", "highest"]
MOST_POINTS = 1e9
IMPOSED = ("fixed", "offset")
TRIED_ON_A_CURVE = 101  # values, in search of its best


def scorecard(
    tariff: pd.DataFrame,
    model: Model,
    points: float = POINTS,
    odds: float = ODDS,
    double_every: float = DOUBLE_EVERY,
) -> pd.DataFrame:
    """score = points + double_every × log2(odds of success / odds), rounded row by row."""
    if not (isinstance(points, Real) and -inf < points < inf):
        raise InputError(f"`points` must be a number, not {points!r}.")
    for name, value in {"odds": odds, "double_every": double_every}.items():
        if not (isinstance(value, Real) and 0 < value < inf):
            raise InputError(f"`{name}` must be a positive number, not {value!r}.")
    exact = -double_every / log(2) * tariff["coefficient"]
    exact += (tariff["role"] == "base") * (points - double_every * np.log2(odds))
    sloped = is_sloped(tariff)
    if not (exact[~sloped].abs() < MOST_POINTS).all():
        raise InputError(f"A row would have over {MOST_POINTS:,.0f} points. Choose a lower scale.")
    card = tariff.assign(points=exact.mask(sloped).round().astype("Int64"))
    if sloped.any():
        card["points_per_unit"] = exact.where(sloped) + 0.0  # never −0
    return _with_ranges(card, model)


def is_sloped(rows: pd.DataFrame) -> pd.Series:
    """Whether a row's amount can be other than 0 or 1."""
    return rows.filter(["kind", "other_kind"]).isin(SLOPES).any(axis="columns")


def check_points(card: pd.DataFrame, family: Family, changed: bool, notes: Notes) -> None:
    """Check the points of a scorecard that was read, and say if they have left its relativities."""
    if family.link != "logit":
        raise InputError(f"It has points, which need the logit link, not {family.link}.")
    sloped = is_sloped(card)
    points = card["points"]
    for row in card.index[~sloped & ~((points % 1 == 0) & (points.abs() < MOST_POINTS))]:
        refuse_row(row, "its points must be a whole number.")
    for row in card.index[~sloped & card["points_per_unit"].notna()]:
        refuse_row(row, "only a slope or a curve has 'points_per_unit'. Clear that cell.")
    for row in card.index[sloped & (points.notna() | card["points_per_unit"].isna())]:
        refuse_row(row, "a slope or a curve needs 'points_per_unit', and no 'points'.")
    if changed or not _on_one_scale(card[card["role"] != "base"]):
        notes.add(
            "points_differ",
            "The scorecard's points and relativities were not changed alike. Points come from its "
            "points, and predictions from its relativities. To work the points out again, delete "
            "the column 'points', or call scorecard() on it with a scale.",
        )


def _on_one_scale(rows: pd.DataFrame) -> bool:
    """Whether some one factor turns every coefficient into its points."""
    points = rows["points"].fillna(rows["points_per_unit"])
    slack = (0.5 * rows["points"].notna() + 1e-4 * points.abs()).clip(lower=1e-9)
    effect = -rows["coefficient"].replace(0, 1e-200)
    ends = (points - slack) / effect, (points + slack) / effect
    return rows.empty or np.minimum(*ends).max() <= np.maximum(*ends).min()


def _with_ranges(card: pd.DataFrame, model: Model) -> pd.DataFrame:
    """A line has no best value, so reasons look for it within the range of the training rows."""
    lines = card["feature"].where(card["kind"].isin(LINES) & (card["role"] == "fitted"))
    spans = {f.name: f.span for f in model.features if f.span and (lines == f.name).any()}
    if not spans:
        return card
    lowest, highest = (lines.map({name: s[end] for name, s in spans.items()}) for end in (0, 1))
    return card.assign(lowest=lowest, highest=highest)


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

    def __init__(self, term: TariffTerm, table: Table) -> None:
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


def _tried(column: str, terms: list[TariffTerm]) -> list[Any]:
    """The values among which the column's best must lie. Empty if a slope has no end."""
    tried: list[Any] = []
    for term in terms:
        for side in (side for side in term.sides if side.column == column):
            values = _range(side, terms) if side.shape.kind in LINES else _values(side)
            if None in values:
                return []
            tried += map(feature_of([side]).beside_codes, values)
            tried += [*side.shape.codes, None] if GAP in side.pieces else side.shape.codes
    return list(dict.fromkeys(tried))


def _values(side: Side) -> list[Any]:
    kind, _, edges, _ = side.shape
    if kind == "spline":
        return [*edges, *np.linspace(edges[0], edges[-1], TRIED_ON_A_CURVE)]
    if kind == "band":
        return [np.nextafter(edges[0], -np.inf), *edges] if edges else [0.0]
    return [piece.level for piece in side.pieces if piece.kind == "level"]


def _range(side: Side, terms: list[TariffTerm]) -> list[Any]:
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
