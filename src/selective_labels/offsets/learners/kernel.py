"""A kernel machine: Nyström features of a Gaussian kernel, under the GLM."""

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


class KernelParams(LearnerParams):
    n_components: int = Field(200, ge=1, le=5000)
    gamma: float | None = Field(None, gt=0)  # by default 0.5 / the number of features
    penalty: float = Field(4, gt=0)


class Kernel(SampledLearner):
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
