"""The learners of smooth functions: a kernel machine, and a neural network."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field
from scipy import sparse

from selective_labels.core.notes import Notes
from selective_labels.core.settings import Settings
from selective_labels.core.storable import Array
from selective_labels.offsets.learners.base import LearnerParams, SampledLearner
from selective_labels.offsets.learners.problem import Problem
from selective_labels.offsets.learners.solvers import elastic_net
from selective_labels.terms.design import one_hot

ROWS_AT_ONCE = 50_000
WIDEST_MARGIN = 30  # keeps a long trial step from overflowing a log link


class KernelParams(LearnerParams):
    n_components: int = Field(200, ge=1, le=5000)
    gamma: float | None = Field(None, gt=0)  # by default 0.5 / the number of features
    penalty: float = Field(4, gt=0)


class Kernel(SampledLearner):
    """Nyström features of a Gaussian kernel, under the GLM."""

    landmarks: Array  # training rows
    gamma: float
    intercept: float
    linear: Array
    landmark_weights: Array

    Params: ClassVar[type[Settings]] = KernelParams

    @classmethod
    def fit(
        cls, problem: Problem, params: dict[str, Any], seed: int, notes: Notes
    ) -> tuple[Self, np.ndarray]:
        from sklearn.kernel_approximation import Nystroem

        params = cls.with_defaults(params)
        merged, row = problem.merged()
        inputs = one_hot(problem.features, merged.x)
        gamma = params["gamma"] or 0.5 / len(problem.features)
        components = min(params["n_components"], len(merged.y))
        order = merged.content_order()
        basis = Nystroem(gamma=gamma, n_components=components, random_state=seed).fit(inputs[order])
        # Linear terms beside the kernel's let plain effects be learned from few rows.
        dense = inputs.toarray() if sparse.issparse(inputs) else inputs
        design = np.column_stack([np.ones(len(dense)), dense, basis.transform(inputs)])
        penalty = params["penalty"] / merged.weight.sum() * (np.arange(design.shape[1]) > 0)
        coefficients = elastic_net(design, merged, penalty, notes)
        learner = cls(
            features=problem.features,
            background=cls.draw_background(problem, seed),
            landmarks=merged.x[order[basis.component_indices_]],
            gamma=gamma,
            intercept=coefficients[0],
            linear=coefficients[1:-components],
            landmark_weights=basis.normalization_.T @ coefficients[-components:],
        )
        return learner, learner.margin(merged.x)[row]

    def margin(self, x: np.ndarray) -> np.ndarray:
        landmarks = self._landmark_inputs
        parts = []
        for start in range(0, len(x), ROWS_AT_ONCE):
            inputs = one_hot(self.features, x[start : start + ROWS_AT_ONCE])
            lengths = (inputs**2).sum(axis=1)[:, None] + (landmarks**2).sum(axis=1)
            closeness = np.exp(self.gamma * (2 * inputs @ landmarks.T - lengths))
            parts.append(inputs @ self.linear + closeness @ self.landmark_weights)
        return self.intercept + np.concatenate(parts)

    @cached_property
    def _landmark_inputs(self) -> np.ndarray:
        inputs = one_hot(self.features, self.landmarks)
        return inputs.toarray() if sparse.issparse(inputs) else inputs


class NeuralParams(LearnerParams):
    hidden_units: int = Field(16, ge=1, le=1000)
    penalty: float = Field(4, ge=0)
    max_iter: int = Field(200, ge=1)


class Neural(SampledLearner):
    """One hidden layer beside a linear part, with weight decay. It is fitted by L-BFGS."""

    # Column 0 of `first` is the linear part, the rest feed hidden units. Its last row is bias.
    first: Array
    second: Array

    Params: ClassVar[type[Settings]] = NeuralParams

    @classmethod
    def fit(
        cls, problem: Problem, params: dict[str, Any], seed: int, notes: Notes
    ) -> tuple[Self, np.ndarray]:
        from scipy.optimize import minimize

        params = cls.with_defaults(params)
        merged, row = problem.merged()
        inputs = one_hot(problem.features, merged.x)
        units = params["hidden_units"]
        rng = np.random.default_rng(seed)
        first = rng.normal(0, len(problem.features) ** -0.5, (inputs.shape[1] + 1, units + 1))
        first[:, 0] = 0
        start = np.append(first, rng.normal(0, 0.1, units))
        result = minimize(
            loss_and_gradient,
            start,
            args=(inputs, merged, params["penalty"]),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": params["max_iter"], "gtol": 1e-7},
        )
        first, second = _layers(result.x, inputs.shape[1])
        background = cls.draw_background(problem, seed)
        learner = cls(features=problem.features, background=background, first=first, second=second)
        return learner, learner.margin(merged.x)[row]

    def margin(self, x: np.ndarray) -> np.ndarray:
        return _forward(one_hot(self.features, x), self.first, self.second)[0]


def loss_and_gradient(
    weights: np.ndarray, inputs: Any, problem: Problem, penalty: float
) -> tuple[float, np.ndarray]:
    first, second = _layers(weights, inputs.shape[1])
    margin, hidden = _forward(inputs, first, second)
    family = problem.family
    total = problem.weight.sum()
    if family.link != "identity":
        margin = np.clip(margin, -WIDEST_MARGIN, WIDEST_MARGIN)
    margin += problem.offset
    loss = problem.weight @ family.deviance(problem.y, family.mean(margin)) / 2
    error = problem.weight * family.derivatives(problem.y, margin)[0]
    back = np.column_stack([error, error[:, None] * second * (1 - hidden**2)])
    gradient = np.concatenate([(inputs.T @ back).ravel(), back.sum(axis=0), error @ hidden])
    return (loss + penalty * weights @ weights / 2) / total, (gradient + penalty * weights) / total


def _layers(weights: np.ndarray, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    units = (len(weights) - inputs - 1) // (inputs + 2)
    return weights[:-units].reshape(inputs + 1, units + 1), weights[-units:]


def _forward(inputs: Any, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums = inputs @ first[:-1] + first[-1]
    hidden = np.tanh(sums[:, 1:])
    return sums[:, 0] + hidden @ second, hidden
