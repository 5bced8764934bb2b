"""A tariff in whole points, and each case's points, as in docs/tasks/scorecards.md."""

from collections.abc import Mapping
from math import inf, log
from numbers import Integral, Real

import numpy as np
import pandas as pd
from scipy import sparse

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.files.table import Table
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Model
from selective_labels.offsets.tariffs.reasons import Scored, reasons_of
from selective_labels.offsets.tariffs.terms import (
    SLOPES,
    Reading,
    TariffTerm,
    amounts,
    piece_key,
    refuse_row,
    terms_of,
)

POINTS = 600
ODDS = 50
DOUBLE_EVERY = 20
POINT_COLUMNS = ["points", "points_per_unit"]
FIGURES = ["share", "average_amount", "failure_rate", "woe", "information_value"]
MOST_POINTS = 1e9
IMPOSED = ("fixed", "offset")


def scorecard(
    tariff: pd.DataFrame,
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
    return card


def is_sloped(rows: pd.DataFrame) -> pd.Series:
    """Whether a row's amount can be other than 0 or 1."""
    return rows.filter(["kind", "other_kind"]).isin(SLOPES).any(axis="columns")


def check_points(card: pd.DataFrame, family: Family, changed: bool, notes: Notes) -> None:
    """Check the points of a scorecard that was read, and say if they have left its relativities."""
    if not family.has_points:
        raise InputError(f"It has points, which need the logit link, not {family}.")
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


def figures_of(tariff: pd.DataFrame, model: Model) -> pd.DataFrame:
    """For each row of the model's own tariff, what training showed of it."""
    card = model.profile.card if model.profile else {"average_amount": _medians(model)}
    rows = tariff[tariff["role"].isin(["fitted", "fixed"])]
    keys = [(row.feature, piece_key(row)) for row in rows.itertuples()]
    columns = {name: [own.get(f, {}).get(key) for f, key in keys] for name, own in card.items()}
    figures = pd.DataFrame(columns, rows.index, dtype=float)
    if "share" in figures:  # training lacked such a band or code
        figures["share"] = figures["share"].fillna(0).mask(is_sloped(rows))
    return figures.filter(FIGURES).dropna(axis="columns", how="all")


def _medians(model: Model) -> dict[str, dict[str, float]]:
    """A slope has no base level, so in a model with no shares its median stands in."""
    lines = (f for f in model.features if f.kind in ("number", "log"))
    return {
        f.name: {piece_key(f.pieces()[0][0]): log(f.median) if f.kind == "log" else f.median}
        for f in lines
    }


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
    card = card.assign(**card.reindex(columns=["share", "average_amount"]).astype(float))
    terms = [t for t in terms_of(card, readings) if with_offset or t.role not in IMPOSED]
    rows = table.aside()  # the prediction has noted it all
    scored = [_scored(term, rows) for term in terms]
    total = sum((term.points for term in scored), np.zeros(len(table)))
    if not (fits := np.abs(total) < 2**53).all():
        row = table.frame.index[np.argmin(fits)]
        raise InputError(f"The points of row {row} overflow. Check its features' units.")
    found = pd.DataFrame({"points": total.astype(np.int64)}, table.frame.index)
    if not reasons:
        return found
    return found.assign(**reasons_of(scored, reasons, len(table), table.notes))


def _scored(term: TariffTerm, table: Table) -> Scored:
    """Only a slope or a curve leaves anything to round."""
    points = grid = points_of(term)
    met = {side.column: amounts(side, table) for side in term.sides}
    if len(sides := list(met.values())) == 1:
        points = sides[0] @ grid
    elif sides:
        points = (
            (sparse.csr_array(sides[0]) @ sparse.csr_array(grid)).multiply(sides[1]).sum(axis=1)
        )
    return Scored(term, grid, met, np.rint(points))


def points_of(term: TariffTerm) -> np.ndarray:
    """Each row's points, or its points per unit, on the term's grid."""
    rows = term.rows.reindex(columns=POINT_COLUMNS).astype(float)
    return term.grid(rows["points"].fillna(rows["points_per_unit"]))
