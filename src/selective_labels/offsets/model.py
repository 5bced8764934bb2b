"""A fitted model: stages whose margins add up, each the offset of the next."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationInfo
from threadpoolctl import ThreadpoolController

from selective_labels.errors import InputError
from selective_labels.offsets.diagnostics.misfit import overdispersion_note, total_note
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.base import Learner
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.learners.noise import fit_to_noise
from selective_labels.offsets.learners.problem import Problem
from selective_labels.offsets.learners.registry import LEARNERS
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.storage.storable import Storable
from selective_labels.offsets.terms.caps import NO_CAP, Cap
from selective_labels.offsets.terms.registry import SavedFeature


class Plan(NamedTuple):
    columns: list[int]
    kind: str
    params: dict[str, Any]
    seed: int


def _as_learner(given: Any, info: ValidationInfo) -> Any:
    return LEARNERS[info.data["kind"]].model_validate(given)


class Stage(Storable):
    kind: str
    columns: list[int]  # of the model's features
    intercept: float
    scale: float
    learner: Annotated[SerializeAsAny[Learner], BeforeValidator(_as_learner)]

    @classmethod
    def fit(
        cls, layout: "Layout", plan: Plan, data: Observations, offset: np.ndarray, notes: list[str]
    ) -> tuple[Self, np.ndarray]:
        """The stage, and its margins on the training rows."""
        family, columns = layout.family, plan.columns
        features, x = [layout.features[i] for i in columns], _columns(data.x, columns)
        problem = Problem.of(family, features, x, data.y, offset, data.weight)
        learner, margin = fit_to_noise(LEARNERS[plan.kind], problem, plan.params, plan.seed, notes)
        margin, intercept = problem.scale * margin, problem.intercept
        if learner.regularised:
            intercept = family.balancing_intercept(data.y, offset + margin, data.weight)
        stage = cls(
            kind=plan.kind,
            columns=columns,
            intercept=intercept,
            scale=problem.scale,
            learner=learner,
        )
        return stage, margin + intercept

    def margin(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + self.scale * self.learner.margin(_columns(x, self.columns))


class Layout(Storable):
    """All that is settled before fitting."""

    family: Family
    features: list[SavedFeature]
    score_column: int | None  # an existing score, as stage one
    stage_columns: list[list[int]]
    target_cap: Cap = NO_CAP
    combinations: dict[str, list[int]] = Field({})  # that each interaction met in training


class Model(Layout):
    stages: list[Stage]

    @classmethod
    def fit(
        cls, layout: Layout, options: ModelOptions, data: Observations, notes: list[str]
    ) -> Self:
        if data.y.max() == 0 == data.y.min() or (layout.family.name == "binary" and data.y.all()):
            cause = ", so it has one class" * (layout.family.name == "binary")
            raise InputError(
                f"The target is {data.y[0]:g} in every row{cause}: there is nothing to fit."
            )
        offset, stages = data.offset + _score_margin(layout, data.x), []
        for plan in plans(layout, options):
            with _thread_pools().limit(limits=LEARNERS[plan.kind].blas_threads, user_api="blas"):
                stage, margin = Stage.fit(layout, plan, data, offset, notes)
            offset += margin
            stages.append(stage)
        notes += _misfit_notes(layout, options, stages, data, layout.family.mean(offset))
        return cls(**{name: getattr(layout, name) for name in Layout.model_fields}, stages=stages)

    @property
    def is_one_glm(self) -> bool:
        return self.score_column is None and [stage.kind for stage in self.stages] == ["glm"]

    def margin(self, x: np.ndarray) -> np.ndarray:
        """On the link's scale, with offset 0 and exposure 1."""
        return sum((stage.margin(x) for stage in self.stages), _score_margin(self, x))

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """A column per feature, then the base. Each row sums to its margin."""
        total = np.zeros((len(x), x.shape[1] + 1))
        for stage in self.stages:
            own = stage.learner.contributions(_columns(x, stage.columns))
            total[:, [*stage.columns, -1]] += stage.scale * own
            total[:, -1] += stage.intercept
        if self.score_column is not None:
            typical = self.family.link_function(np.array(self.features[self.score_column].median))
            total[:, self.score_column] += _score_margin(self, x) - typical
            total[:, -1] += typical
        return total


def plans(layout: Layout, options: ModelOptions) -> list[Plan]:
    *earlier, last = layout.stage_columns
    first = options.stage_one_learner, options.stage_one_params
    # With no features, every learner is a constant.
    second = (options.learner, options.learner_params) if last else ("glm", {})
    return [*(Plan(c, *first, options.seed) for c in earlier), Plan(last, *second, options.seed)]


def _misfit_notes(
    layout: Layout, options: ModelOptions, stages: list[Stage], data: Observations, mean: np.ndarray
) -> list[str]:
    """Judged after the last stage: what an earlier one leaves is not yet noise."""
    found = [total_note(layout.family, layout.features, data, mean)]
    terms = [_estimated_terms(stage) for stage in stages]
    names = ["stage_one_params", "learner_params"][-len(stages) :]
    for plan, estimated, option in zip(plans(layout, options), terms, names, strict=True):
        assumes_poisson = plan.params.get("standard_errors", "model") == "model"
        if layout.family.name == "poisson" and estimated and assumes_poisson:
            found.append(overdispersion_note(data, mean, sum(terms), option))
    return [note for note in found if note]


def _estimated_terms(stage: Stage) -> int:
    """How many have standard errors."""
    glm = stage.learner
    return int(np.isfinite(glm.standard_errors).sum()) if isinstance(glm, GLM) else 0


_thread_pools = cache(ThreadpoolController)


def _score_margin(layout: Layout, x: np.ndarray) -> np.ndarray:
    if layout.score_column is None:
        return np.zeros(len(x))
    return layout.family.link_function(x[:, layout.score_column])


def _columns(x: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    return x if list(columns) == list(range(x.shape[1])) else x[:, columns]
