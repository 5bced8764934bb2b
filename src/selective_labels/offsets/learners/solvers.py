"""Minimise half the mean deviance of a linear model, plus each column's penalty."""

import warnings
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.core.threads import WORTH_THREADS
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.information import Information
from selective_labels.offsets.learners.problem import Problem

MOST_STEPS, MOST_HALVINGS = 100, 60
LEAST_GRADIENT, LEAST_STEP = 1e-9, 1e-7

NOT_CONVERGED = "The solver did not converge, so the fit may be inexact. Try a penalty (alpha)."


def newton(
    design: Any,
    problem: Problem,
    penalty: np.ndarray,
    kept: np.ndarray,
    notes: Notes,
    near: np.ndarray | None = None,
    least_step: float = LEAST_STEP,
) -> np.ndarray:
    """Under a ridge penalty, or none. Coefficients of columns that are not `kept` stay at 0.

    `penalty` is a matrix, or its diagonal. It stops after a step that is shorter than `least_step`.
    The first step is from the margins `near`, such as those of a like model, if that does better.
    """
    family = problem.family
    y = problem.y
    weight = problem.weight / problem.weight.sum()

    def pull(coefficients: np.ndarray) -> np.ndarray:
        return penalty @ coefficients if penalty.ndim == 2 else penalty * coefficients

    def loss(coefficients: np.ndarray, margin: np.ndarray) -> float:
        with np.errstate(all="ignore"):  # a trial step may overflow
            deviance = weight @ family.deviance(y, family.mean(margin))
        return (deviance + coefficients @ pull(coefficients)) / 2

    coefficients = np.zeros(len(kept))
    margin = problem.offset
    current = loss(coefficients, margin)
    unseen = 1e-9 * current  # near the optimum, rounding can hide a gain as small as this
    if near is not None:
        slope, curvature = _observed_derivatives(family, y, margin + near)
        target = design.transpose_matvec(weight * (curvature * near - slope))
        start = Information(design, weight * curvature, kept, penalty).solve(target)
        if (trial := loss(start, moved := margin + design.matvec(start))) < current:
            coefficients, margin, current = start, moved, trial
    for _ in range(MOST_STEPS):
        slope, curvature = _observed_derivatives(family, y, margin)
        gradient = kept * (design.transpose_matvec(weight * slope) + pull(coefficients))
        if np.abs(gradient).sum() < LEAST_GRADIENT:
            return coefficients
        step = -Information(design, weight * curvature, kept, penalty).solve(gradient)
        change = design.matvec(step)
        promised = gradient @ step
        for size in 0.5 ** np.arange(MOST_HALVINGS):
            trial = loss(coefficients + size * step, margin + size * change)
            if trial <= current + 1e-4 * size * promised + unseen:
                break
        else:
            break
        coefficients = coefficients + size * step
        margin = margin + size * change
        current = trial
        if np.linalg.norm(step) < least_step:
            return coefficients
    notes.add("not_converged", NOT_CONVERGED)
    return coefficients


def _observed_derivatives(
    family: Family, y: np.ndarray, margin: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Under a link that is not canonical, steps on the expected curvature converge slowly."""
    slope, expected = family.derivatives(y, margin)
    if family.link == "cloglog":
        hazard = np.exp(np.clip(margin, -50, 50))
        ratio = hazard / -np.expm1(-hazard)
        return slope, (1 - y) * hazard + y * ratio * np.exp(-hazard) * (ratio - 1)
    if family.name in ("gamma", "tweedie"):
        return slope, np.maximum(expected - (family.power - 1) * slope, 1e-8 * expected)
    return slope, expected


def elastic_net(
    design: Any, problem: Problem, penalty: np.ndarray, notes: Notes, l1_ratio: float = 0
) -> np.ndarray:
    """By glum, whose coordinate descent handles an L1 penalty."""
    from glum import GeneralizedLinearRegressor, TweedieDistribution
    from scipy.linalg import LinAlgWarning

    family = problem.family
    solver = GeneralizedLinearRegressor(
        family="binomial" if family.is_chance else TweedieDistribution(family.power),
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
    threads = 1 if design.size * design.shape[1] < WORTH_THREADS else None
    with warnings.catch_warnings(record=True) as caught, threadpool_limits(threads, "openmp"):
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", LinAlgWarning)
        try:
            solver.fit(design, problem.y, sample_weight=problem.weight, offset=problem.offset)
        except np.linalg.LinAlgError:
            raise InputError(
                "The GLM has no finite solution, as when features tell the outcome with certainty. "
                "Merge small levels, or raise the penalty."
            ) from None
    if any("failed to converge" in str(warning.message) for warning in caught):
        notes.add("not_converged", NOT_CONVERGED)
    return solver.coef_
