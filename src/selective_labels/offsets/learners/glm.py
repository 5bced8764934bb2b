"""A generalised linear model, solved by glum."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field

from selective_labels.errors import InputError, listing
from selective_labels.offsets.features import MISSING_LEVEL, Feature
from selective_labels.offsets.learners.base import Learner
from selective_labels.offsets.problem import Problem
from selective_labels.offsets.stored import Array
from selective_labels.settings import Settings

MAX_TERMS = 3000


class GLMParams(Settings):
    alpha: float = Field(0, ge=0)
    l1_ratio: float = Field(0, ge=0, le=1)


class GLM(Learner):
    coefficients: Array  # the intercept, then `terms`; numbers are standardised
    standard_errors: Array  # missing where aliased or penalised
    intercept_error: Array  # one value: for the intercept where every number is 0
    mean_effects: Array

    Params: ClassVar[type[Settings]] = GLMParams
    regularised: ClassVar[bool] = False

    @classmethod
    def fit(
        cls, problem: Problem, params: dict[str, Any], seed: int, notes: list[str]
    ) -> tuple[Self, np.ndarray]:
        params, features = cls.with_defaults(params), problem.features
        names = ["intercept", *(term_name(*term) for f in features for term in terms(f))]
        if len(names) > MAX_TERMS:
            raise InputError(f"The GLM has {len(names):,} terms; the limit is {MAX_TERMS:,}.")
        merged, row = problem.merged()
        design = _design(features, merged.x)
        if params["alpha"]:
            estimable = np.zeros(len(names), dtype=bool)
            penalty = params["alpha"] * (np.arange(len(names)) > 0)
        else:
            estimable = _independent(design.sandwich(np.ones(len(merged.y))))
            # A redundant column does nothing that others can't, so any penalty holds it at zero.
            penalty = 1.0 - estimable
            if not estimable.all():
                notes.append(
                    "These terms add nothing to earlier ones, so their coefficients were set to 0: "
                    f"{listing(np.array(names)[~estimable])}."
                )
        coefficients = solve(
            design, merged, penalty, notes, params["l1_ratio"] * bool(params["alpha"])
        )
        effects = _effects(features, coefficients, merged.x)
        margin = coefficients[0] + effects.sum(axis=1)

        curvature = problem.family.derivatives(merged.y, margin + merged.offset)[1]
        information = design.sandwich(curvature * merged.weight)[np.ix_(estimable, estimable)]
        dispersion = problem.weight_unit
        if not problem.family.fixed_dispersion:
            dispersion = problem.dispersion(margin[row], int(estimable.sum()))
        covariance = _inverse(information) * dispersion
        errors = np.full(len(names), np.nan)
        errors[estimable] = np.sqrt(np.diag(covariance))
        origin = at_origin(features)[estimable]
        if problem.family.link != "identity":
            _note_separation(np.array(names), coefficients, errors, notes)
        learner = cls(
            features=features,
            coefficients=coefficients,
            standard_errors=errors,
            intercept_error=np.sqrt([origin @ covariance @ origin if len(origin) else np.nan]),
            mean_effects=np.bincount(row) @ effects / len(row),
        )
        return learner, margin[row]

    def margin(self, x: np.ndarray) -> np.ndarray:
        return self.coefficients[0] + _effects(self.features, self.coefficients, x).sum(axis=1)

    def contributions(self, x: np.ndarray) -> np.ndarray:
        base = np.full(len(x), self.coefficients[0] + self.mean_effects.sum())
        effects = _effects(self.features, self.coefficients, x)
        return np.column_stack([effects - self.mean_effects, base])


def terms(feature: Feature) -> list[tuple[str, str]]:
    """A feature's terms, each as its name and a level. A number's own term has no level."""
    levels = feature.levels[1:] if feature.levels else ["", MISSING_LEVEL][: 1 + feature.has_gaps]
    return [(feature.name, level) for level in levels]


def term_name(feature: str, level: str) -> str:
    return f"{feature}: {level}" if level else feature


def at_origin(features: list[Feature]) -> np.ndarray:
    """The design's row for base levels and numbers of 0."""
    row = [0.0 if level else -f.median / f.spread for f in features for _, level in terms(f)]
    return np.array([1.0, *row])


def solve(
    design: Any, problem: Problem, penalty: np.ndarray, notes: list[str], l1_ratio: float = 0
) -> np.ndarray:
    """Minimise half the mean deviance plus each column's `penalty` × its elastic-net term."""
    from glum import GeneralizedLinearRegressor, TweedieDistribution
    from scipy.linalg import LinAlgWarning

    family = problem.family
    solver = GeneralizedLinearRegressor(
        family="binomial" if family.name == "binary" else TweedieDistribution(family.power),
        link=family.link,
        fit_intercept=False,
        alpha=1,
        l1_ratio=l1_ratio,
        P1=penalty,
        P2=penalty,
        gradient_tol=1e-6 if l1_ratio else 1e-9,
        step_size_tol=1e-7,  # nearer than this, rounding stalls the line search
        start_params=np.zeros(len(penalty)),
        solver="irls-cd" if l1_ratio else "irls-ls",
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", LinAlgWarning)
        solver.fit(design, problem.y, sample_weight=problem.weight, offset=problem.offset)
    if any("failed to converge" in str(warning.message) for warning in caught):
        notes.append(
            "The solver did not converge, so the fit may be inexact. Try a penalty (alpha)."
        )
    return solver.coef_


def _design(features: list[Feature], x: np.ndarray) -> Any:
    import tabmat

    numbers, blocks = [np.ones(len(x))], []
    number_places, block_places, place = [0], [], 1
    for feature, values in zip(features, x.T, strict=True):
        places = list(range(place, place := place + len(terms(feature))))
        if not feature.levels:
            numbers += feature.standardised(values)
            number_places += places
        elif places:
            column = pd.Categorical.from_codes(values.astype(np.int32), feature.levels)
            blocks.append(tabmat.CategoricalMatrix(column, drop_first=True))
            block_places.append(np.array(places))
    dense = tabmat.DenseMatrix(np.array(numbers).T)
    return tabmat.SplitMatrix([dense, *blocks], [np.array(number_places), *block_places])


def _effects(features: list[Feature], coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    effects, place = np.empty(x.shape, order="F"), 1
    for column, feature in enumerate(features):
        own = coefficients[place : (place := place + len(terms(feature)))]
        if feature.levels:
            effects[:, column] = np.append(0, own)[x[:, column].astype(np.intp)]
        else:
            effects[:, column] = own @ feature.standardised(x[:, column])
    return effects


def _independent(gram: np.ndarray) -> np.ndarray:
    """Which columns are not combinations of earlier ones: a Cholesky that skips the rest."""
    factor = np.zeros_like(gram)
    for j in range(len(gram)):
        left = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        if left[0] > 1e-10 * gram[j, j]:
            factor[j:, j] = left / np.sqrt(left[0])
    return np.diag(factor) > 0


def _inverse(information: np.ndarray) -> np.ndarray:
    """A direction with no information gets a huge variance; a pseudo-inverse gives it none."""
    values, vectors = np.linalg.eigh(information)
    return vectors / np.maximum(values, 1e-16 * values.max(initial=0)) @ vectors.T


def _note_separation(
    names: np.ndarray, coefficients: np.ndarray, errors: np.ndarray, notes: list[str]
) -> None:
    if (unbounded := (np.abs(coefficients) > 8) & (errors > np.abs(coefficients))).any():
        notes.append(
            f"These terms have no finite estimate: {listing(names[unbounded])}. A level has no "
            "events, or only events, so its predictions are extreme. Merge it with another, or add "
            "a penalty (alpha)."
        )
