"""What the boosters share. Each gets the offset as its starting margin, and never keeps it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from selective_labels.core.errors import InputError
from selective_labels.core.folds import shuffled_places
from selective_labels.core.notes import Notes
from selective_labels.offsets.learners.base import Learner, LearnerParams
from selective_labels.offsets.learners.problem import Problem
from selective_labels.terms.features import Feature

# A split's gain is a chi-square statistic on `Problem`'s scale, so this stops trees fitting noise.
LEAST_GAIN = 3.0
LONGEST_STEP = 2.0  # Newton steps run away where the loss is nearly flat
VALIDATION_FRACTION = 0.2


class BoosterParams(LearnerParams):
    n_estimators: int = Field(200, ge=1)
    learning_rate: float = Field(0.1, gt=0)
    reg_alpha: float = Field(0, ge=0)
    reg_lambda: float = Field(5, ge=0)
    colsample_bytree: float = Field(1, gt=0, le=1)
    subsample: float = Field(1, gt=0, le=1)
    monotone_constraints: dict[str, Literal[-1, 0, 1]] = Field({})
    early_stopping_rounds: int | None = Field(None, ge=1)
    validation_fraction: float = Field(VALIDATION_FRACTION, gt=0, lt=1)
    n_jobs: int = 0

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.validation_fraction != VALIDATION_FRACTION and not self.early_stopping_rounds:
            raise ValueError("A validation_fraction would need early_stopping_rounds.")
        return self


class Booster(Learner):
    text: str

    @classmethod
    def fit(
        cls, problem: Problem, params: dict[str, Any], seed: int, notes: Notes
    ) -> tuple[Self, np.ndarray]:
        params = cls.with_defaults(params)
        rounds = params.pop("n_estimators")
        patience = params.pop("early_stopping_rounds")
        fraction = params.pop("validation_fraction")
        del params["validation_group"]
        problem = replace(problem, x=tree_inputs(problem.features, problem.x))
        if patience:
            rest, held = split(problem, fraction, seed)
            margins = islice(cls._held_out_margins(rest, held, params, seed), rounds)
            rounds = best_round(margins, held, patience)
        return cls._grow(problem, params, seed, rounds)

    @property
    @abstractmethod
    def trees(self) -> int: ...

    @classmethod
    @abstractmethod
    def _grow(
        cls, problem: Problem, params: dict[str, Any], seed: int, rounds: int
    ) -> tuple[Self, np.ndarray]: ...

    @classmethod
    @abstractmethod
    def _held_out_margins(
        cls, problem: Problem, held: Problem, params: dict[str, Any], seed: int
    ) -> Iterator[np.ndarray]:
        """`held`'s margins, offset included, after each of an endless run of trees."""


def tree_inputs(features: list[Feature], x: np.ndarray) -> np.ndarray:
    """`x` itself, unless a number has codes, or a monotone constraint keeps bands in order."""
    if all(f.is_nominal or not (f.levels or f.codes) for f in features):
        return x
    return np.column_stack([f.for_trees(values) for f, values in zip(features, x.T, strict=True)])


def damping(problem: Problem) -> float:
    """Both libraries overstate Poisson's curvature by this factor, which shrinks every gain."""
    return float(np.exp(0.7)) if problem.family.name == "poisson" else 1.0


def custom_loss(problem: Problem) -> Callable[..., tuple[np.ndarray, np.ndarray]] | None:
    """Each row's gradient and curvature, for the cloglog link alone, which neither library has.

    At the margin m the hazard is h = e^m, and the probability is p = 1 − e^(−h). Then

        loss               = −y·log(p) + (1 − y)·h
        gradient           = (p − y)·h / p
        expected curvature = h²·e^(−h) / p

    A leaf moves by −Σ gradient / Σ curvature. As h grows the expected curvature vanishes, so a
    row with y = 0, whose gradient is h, would ask for an unbounded step. Such a row's loss is
    e^m, so its observed curvature is h too, which is never below the expected. The larger of
    gradient and expected curvature is thus the observed curvature where y = 0, and the expected
    where y = 1, since there the gradient is negative.
    """

    def loss(margin: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        gradient, curvature = problem.family.derivatives(problem.y, margin.astype(float))
        return problem.weight * gradient, problem.weight * np.maximum(curvature, gradient)

    return loss if problem.family.link == "cloglog" else None


def directions_of(problem: Problem, by_name: dict[str, int]) -> list[int]:
    return [by_name.get(feature.name, 0) for feature in problem.features]


def split(problem: Problem, fraction: float, seed: int) -> tuple[Problem, Problem]:
    """For early stopping: rows to grow trees on, and rows to judge them by. A group stays whole."""
    place = shuffled_places(problem.content(), seed, problem.groups)
    held = place < max(round(fraction * (place.max() + 1)), 1)
    if any(len(y) < 2 or np.ptp(y) == 0 for y in (problem.y[held], problem.y[~held])):
        raise InputError(
            "There are too few rows, groups or events to set some aside for early stopping. Leave "
            "out early_stopping_rounds, or change validation_fraction."
        )
    return problem.take(~held), problem.take(held)


def best_round(margins: Iterable[np.ndarray], held: Problem, patience: int) -> int:
    """`margins` are `held`'s after each tree, offset included. The loss is weighted deviance."""
    best, least = 1, np.inf
    for trees, margin in enumerate(margins, 1):
        loss = held.weight @ held.family.deviance(held.y, held.family.mean(margin))
        if loss < least:
            best, least = trees, loss
        elif trees - best >= patience:
            break
    return best
