"""What a model learned from its features. No offset or exposure enters any of it."""

import numpy as np
import pandas as pd

from selective_labels.offsets.model import Model
from selective_labels.terms.features import Feature
from selective_labels.terms.numbers import Spline

SAMPLE_ROWS = 500
GRID_POINTS = 20
MOST_LEVELS_SHOWN = 50


def feature_impact(model: Model, x: np.ndarray) -> pd.DataFrame:
    """Each feature's mean absolute SHAP value, and its share of them all."""
    impact = np.abs(model.contributions(_sample(x))[:, :-1]).mean(axis=0)
    columns = {
        "feature": [feature.name for feature in model.features],
        "impact": impact,
        "share": impact / max(impact.sum(), 1e-300),
    }
    return pd.DataFrame(columns).sort_values("impact", ascending=False, ignore_index=True)


def feature_effects(model: Model, x: np.ndarray) -> pd.DataFrame:
    """Partial dependence: the mean prediction with one feature set to each value in turn."""
    rows = []
    sample = _sample(x)
    for column, feature in enumerate(model.features):
        changed = sample.copy()
        for value in _grid(feature, x[:, column]):
            changed[:, column] = value
            shown = feature.levels[int(value)] if feature.levels else value
            rows.append((feature.name, shown, model.family.mean(model.margin(changed)).mean()))
    return pd.DataFrame(rows, columns=["feature", "value", "prediction"])


def _sample(x: np.ndarray) -> np.ndarray:
    if len(x) <= SAMPLE_ROWS:
        return x
    return x[np.random.default_rng(0).choice(len(x), SAMPLE_ROWS, replace=False)]


def _grid(feature: Feature, values: np.ndarray) -> np.ndarray:
    if feature.levels:
        uses = np.bincount(values.astype(int), minlength=len(feature.levels))
        return np.sort(np.argsort(-uses, kind="stable")[:MOST_LEVELS_SHOWN])
    known = np.append(values[~np.isnan(feature.without_codes(values))], feature.median)
    places = np.linspace(0.01, 0.99, GRID_POINTS) * (len(known) - 1)
    grid = np.sort(known)[np.round(places).astype(int)]
    if isinstance(feature, Spline):  # its ends are where a curve is most often wrong
        evenly = np.linspace(feature.knots[0], feature.knots[-1], GRID_POINTS)
        grid = np.concatenate([grid, feature.knots, evenly])
    return np.unique(grid)
