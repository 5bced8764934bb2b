"""A tariff on the log-odds, in whole points. docs/scorecards.md defines its columns."""

from math import inf, log
from numbers import Real

import numpy as np
import pandas as pd

from selective_labels.errors import InputError
from selective_labels.offsets.model import Model
from selective_labels.offsets.tariffs.writing import why_no_tariff

POINTS, ODDS, DOUBLE_EVERY = 600, 50, 20
LINES = ["number", "log"]
SLOPES = [*LINES, "spline"]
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
    for name, value, low in (
        ("points", points, -inf),
        ("odds", odds, 0),
        ("double_every", double_every, 0),
    ):
        if not (isinstance(value, Real) and low < value < inf):
            raise InputError(f"`{name}` must be a {'positive ' * (low == 0)}number, not {value!r}.")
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


def _with_ranges(card: pd.DataFrame, model: Model) -> pd.DataFrame:
    """A line has no best value, so reasons look for it within the range of the training rows."""
    lines = card["feature"].where(card["kind"].isin(LINES) & (card["role"] == "fitted"))
    spans = {f.name: f.span for f in model.features if f.span and (lines == f.name).any()}
    if not spans:
        return card
    lowest, highest = (lines.map({name: s[end] for name, s in spans.items()}) for end in (0, 1))
    return card.assign(lowest=lowest, highest=highest)
