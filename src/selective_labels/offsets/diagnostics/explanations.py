"""What a model learned from its features. No offset or exposure enters any of it."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.model import Model, Stage
from selective_labels.offsets.options import ModelOptions
from selective_labels.terms.design import Design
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


def coefficients(model: Model) -> pd.DataFrame:
    """On the link's scale. A number's is per unit, and a level's is against the base level."""
    table = _by_stage({n: _stage_coefficients(stage) for n, stage in _glm_stages(model).items()})
    return table.assign(p_value=2 * ndtr(-(table["estimate"] / table["se"]).abs()))


def relativities(model: Model, x: np.ndarray, exposure: np.ndarray, notes: Notes) -> pd.DataFrame:
    """exp(coefficient), with 95% limits, and each level's exposure in `x`."""
    if model.family.link == "identity":
        raise InputError("Effects add under the identity link, so use coefficients instead.")
    if not model.is_one_glm:
        notes.add(
            "several_stages",
            "The relativities are one factor of a prediction, not all of it: the model has "
            "several stages. Take rates from predict, not from this table.",
        )
    start = "(base rate)" if model.is_one_glm else "(stage constant)"
    tables = {
        number: _stage_relativities(stage, x[:, stage.columns], exposure, start)
        for number, stage in _glm_stages(model).items()
    }
    return with_limits(_by_stage(tables), model.family.link)


def with_limits(table: pd.DataFrame, link: str) -> pd.DataFrame:
    """The columns `b` and `se` become a relativity, or an effect, and its 95% limits."""
    effect = table.pop("b")
    margin = ndtri(0.975) * table.pop("se")
    ends = {"ci_low": effect - margin, "ci_high": effect + margin}
    if link == "identity":
        return table.assign(effect=effect, **ends)
    with np.errstate(over="ignore"):
        return table.assign(relativity=np.exp(effect), **{k: np.exp(v) for k, v in ends.items()})


def with_fixed(table: pd.DataFrame, options: ModelOptions) -> pd.DataFrame:
    """Relativities, and then the imposed factors, which belong to no stage and have no limits."""
    rows = [
        {"stage": 0, "feature": str(name), "level": level, "base": False, "relativity": factor}
        for name, factors in options.fixed.items()
        for level, factor in factors.items()
    ]
    return pd.concat([table, pd.DataFrame(rows)], ignore_index=True) if rows else table


def _glm_stages(model: Model) -> dict[int, Stage]:
    stages = {n: stage for n, stage in enumerate(model.stages, 1) if isinstance(stage.learner, GLM)}
    if not stages:
        raise InputError("Only the learner glm has coefficients. Use feature_effects instead.")
    return stages


def _by_stage(tables: dict[int, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["stage"]).reset_index(0).reset_index(drop=True)


def _stage_coefficients(stage: Stage) -> pd.DataFrame:
    glm = stage.learner
    assert isinstance(glm, GLM)
    design = glm.design
    unit = stage.scale / design.units
    estimate, se = unit * glm.coefficients, unit * glm.standard_errors
    estimate[0] = stage.intercept + stage.scale * design.origin @ glm.coefficients
    se[0] = stage.scale * glm.intercept_error[0]
    return pd.DataFrame({"term": design.names, "estimate": estimate, "se": se})


def _stage_relativities(
    stage: Stage, x: np.ndarray, exposure: np.ndarray, start: str
) -> pd.DataFrame:
    design = Design(stage.learner.features)
    fitted = _stage_coefficients(stage)
    estimates, errors = fitted["estimate"].to_numpy(), fitted["se"].to_numpy()
    rows = [(start, "", False, exposure.sum(), estimates[0], errors[0])]
    for term, groups, estimate, error in zip(
        design.terms, design.groups(x), design.split(estimates), design.split(errors), strict=True
    ):
        labels = term.labels
        b = np.zeros(len(labels))
        se = np.full(len(labels), np.nan)
        b[term.free] = term.gaps_in_full @ estimate
        # A gap's effect in full is a sum of coefficients, whose covariance is not kept.
        se[term.free] = np.where(b[term.free] == estimate, error, np.nan)
        volumes = np.bincount(groups + 1, exposure, len(labels) + 1)[1:]
        rows += [
            (term.name, label, place == term.reference, volumes[place], b[place], se[place])
            for place, label in enumerate(labels)
        ]
    return pd.DataFrame(rows, columns=["feature", "level", "base", "exposure", "b", "se"])


def _sample(x: np.ndarray) -> np.ndarray:
    if len(x) <= SAMPLE_ROWS:
        return x
    return x[np.random.default_rng(0).choice(len(x), SAMPLE_ROWS, replace=False)]


def _grid(feature: Feature, values: np.ndarray) -> np.ndarray:
    if feature.levels:
        uses = np.bincount(values.astype(int), minlength=len(feature.levels))
        return np.sort(np.argsort(-uses, kind="stable")[:MOST_LEVELS_SHOWN])
    known = np.append(values[~np.isnan(feature.without_codes(values))], feature.median)
    grid = np.quantile(known, np.linspace(0.01, 0.99, GRID_POINTS), method="nearest")
    if isinstance(feature, Spline):  # its ends are where a curve is most often wrong
        evenly = np.linspace(feature.knots[0], feature.knots[-1], GRID_POINTS)
        grid = np.concatenate([grid, feature.knots, evenly])
    return np.unique(grid)
