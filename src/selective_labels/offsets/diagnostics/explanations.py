"""What a model learned from its features. No offset or exposure enters any of it."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from selective_labels.errors import InputError
from selective_labels.offsets.learners.glm import GLM, at_origin, term_name, terms
from selective_labels.offsets.model import Model, Stage
from selective_labels.offsets.terms.features import MISSING_LEVEL, Feature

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
    rows, sample = [], _sample(x)
    for column, feature in enumerate(model.features):
        changed = sample.copy()
        for value in _grid(feature, x[:, column]):
            changed[:, column] = value
            shown = feature.levels[int(value)] if feature.levels else value
            rows.append((feature.name, shown, model.family.mean(model.margin(changed)).mean()))
    return pd.DataFrame(rows, columns=["feature", "value", "prediction"])


def coefficients(model: Model) -> pd.DataFrame:
    """On the link's scale. A number's is per unit, and a level's is against the base level."""
    stages = {n: stage for n, stage in enumerate(model.stages, 1) if isinstance(stage.learner, GLM)}
    if not stages:
        raise InputError("Only the learner glm has coefficients. Use feature_effects instead.")
    tables = {number: _stage_coefficients(stage) for number, stage in stages.items()}
    table = pd.concat(tables, names=["stage"]).reset_index(0).reset_index(drop=True)
    return table.assign(p_value=2 * ndtr(-(table["estimate"] / table["se"]).abs()))


def relativities(
    model: Model, x: np.ndarray, exposure: np.ndarray, notes: list[str]
) -> pd.DataFrame:
    """exp(coefficient), with 95% limits, and each level's exposure in `x`."""
    if model.family.link == "identity":
        raise InputError("Effects add under the identity link, so use coefficients instead.")
    if not model.is_one_glm:
        notes.append(
            "The relativities are one factor of a prediction, not all of it: the model has "
            "several stages. Take rates from predict, not from this table."
        )
    start = "(base rate)" if model.is_one_glm else "(stage constant)"
    rows: list[tuple[object, ...]] = []
    for stage, table in coefficients(model).groupby("stage"):
        fitted = iter(zip(table["estimate"], table["se"], strict=True))
        rows.append((stage, start, "", False, exposure.sum(), *next(fitted)))
        for column in model.stages[stage - 1].columns:
            feature, values = model.features[column], x[:, column]
            if feature.levels:
                levels = feature.levels
                volumes = np.bincount(values.astype(int), exposure, len(levels))
            else:
                levels = ["(per unit)", MISSING_LEVEL][: 1 + feature.has_gaps]
                volumes = np.bincount(np.isnan(values), exposure, 2)
            for position, level in enumerate(levels):
                base = bool(feature.levels) and position == 0
                effect = (0, np.nan) if base else next(fitted)
                rows.append((stage, feature.name, level, base, volumes[position], *effect))
    table = pd.DataFrame(rows, columns=["stage", "feature", "level", "base", "exposure", "b", "se"])
    effect, margin = table.pop("b"), ndtri(0.975) * table.pop("se")
    with np.errstate(over="ignore"):
        limits = {"ci_low": np.exp(effect - margin), "ci_high": np.exp(effect + margin)}
        return table.assign(relativity=np.exp(effect), **limits)


def _stage_coefficients(stage: Stage) -> pd.DataFrame:
    glm = stage.learner
    assert isinstance(glm, GLM)
    named = [(*term, feature.spread) for feature in glm.features for term in terms(feature)]
    unit = stage.scale / np.array([1, *(1 if level else spread for _, level, spread in named)])
    estimate, se = unit * glm.coefficients, unit * glm.standard_errors
    estimate[0] = stage.intercept + stage.scale * at_origin(glm.features) @ glm.coefficients
    se[0] = stage.scale * glm.intercept_error[0]
    names = ["(intercept)", *(term_name(feature, level) for feature, level, _ in named)]
    return pd.DataFrame({"term": names, "estimate": estimate, "se": se})


def _sample(x: np.ndarray) -> np.ndarray:
    if len(x) <= SAMPLE_ROWS:
        return x
    return x[np.random.default_rng(0).choice(len(x), SAMPLE_ROWS, replace=False)]


def _grid(feature: Feature, values: np.ndarray) -> np.ndarray:
    if feature.levels:
        uses = np.bincount(values.astype(int), minlength=len(feature.levels))
        return np.sort(np.argsort(-uses, kind="stable")[:MOST_LEVELS_SHOWN])
    known = np.append(values[~np.isnan(values)], feature.median)
    return np.unique(np.quantile(known, np.linspace(0.01, 0.99, GRID_POINTS), method="nearest"))
