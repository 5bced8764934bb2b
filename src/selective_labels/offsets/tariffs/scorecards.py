"""A tariff on the log-odds, in whole points. docs/tasks/scorecards.md defines its columns."""

from math import inf, log
from numbers import Real

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Note
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Model
from selective_labels.offsets.tariffs.terms import refuse_row
from selective_labels.offsets.tariffs.writing import why_no_tariff

POINTS = 600
ODDS = 50
DOUBLE_EVERY = 20
LINES = ["number", "log"]
SLOPES = [*LINES, "spline"]
POINT_COLUMNS = ["points", "points_per_unit", "lowest", "highest"]
MOST_POINTS = 1e9


def why_no_scorecard(model: Model) -> str | None:
    if model.family.link != "logit":
        return (
            "This model has no scorecard: points measure log-odds, so they need a binary target "
            f"and the logit link, not the {model.family.link} link."
        )
    return why_no_tariff(model)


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


def points_notes(card: pd.DataFrame, family: Family, changed: bool) -> list[Note]:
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
    if not changed and _on_one_scale(card[card["role"] != "base"]):
        return []
    return [
        Note(
            "points_differ",
            "The scorecard's points and relativities were not changed alike. Points come from its "
            "points, and predictions from its relativities. To work the points out again, delete "
            "the column 'points', or call scorecard() on it with a scale.",
        )
    ]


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
