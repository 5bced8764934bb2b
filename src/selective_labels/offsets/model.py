"""A fitted model: stages whose margins add up, each the offset of the next."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Note, Notes
from selective_labels.core.storable import Storable
from selective_labels.core.text import folded
from selective_labels.core.threads import blas_threads
from selective_labels.offsets.assessment.misfit import total_note
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.base import Learner, fit_to_dispersion
from selective_labels.offsets.learners.boosters import Booster
from selective_labels.offsets.learners.covariance import overdispersion
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.learners.own import OwnRegressor
from selective_labels.offsets.learners.problem import case_weights
from selective_labels.offsets.learners.registry import LEARNERS
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import (
    Layout,
    StagePlan,
    asked_directions,
    constrained,
    plans,
    require_monotone,
    unshrunk_notes,
    with_ordered_bands,
    with_unlisted_levels,
    with_work_for_learner,
)
from selective_labels.offsets.profiles import Profile
from selective_labels.offsets.shapes import reversal_notes
from selective_labels.terms.categories import Band
from selective_labels.terms.combinations import doubt_combinations
from selective_labels.terms.doubts import Doubt

OWN_TOTAL = "A learner of your own is not rebalanced. Check that its loss aims at a mean."
WIDENED = "the GLM's standard errors, limits and tests are a sandwich's (HC3), which allow for it."
TOO_NARROW = "the GLM's limits are too narrow. To widen them, leave out standard_errors=model."


def _as_learner(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, Learner):
        return given
    return LEARNERS.get(info.data["kind"], OwnRegressor).model_validate(given)


class Stage(Storable):
    kind: str
    columns: list[int]  # of the model's features
    intercept: float
    scale: float
    learner: Annotated[SerializeAsAny[Learner], BeforeValidator(_as_learner)]

    @classmethod
    def fit(
        cls,
        layout: Layout,
        plan: StagePlan,
        data: Observations,
        offset: np.ndarray,
        notes: Notes,
    ) -> tuple[Self, np.ndarray]:
        """The stage, and its margins on the training rows."""
        family, columns = layout.family, plan.columns
        features = [layout.features[i] for i in columns]
        x = _columns(data.x, columns)
        problem = replace(data.problem(family, features, x, offset), credible=plan.credible)
        learner, margin = fit_to_dispersion(plan.learner, problem, plan.params, plan.seed, notes)
        margin = problem.scale * margin
        intercept = problem.intercept
        # Shrunk levels would leave a gamma or Tweedie GLM short of the actual total.
        if learner.regularised or (isinstance(learner, GLM) and learner.credible):
            intercept = family.balancing_intercept(data.y, offset + margin, data.weight)
        stage = cls(
            kind=plan.kind,
            columns=columns,
            intercept=intercept,
            scale=problem.scale,
            learner=learner,
        )
        return stage, margin + intercept

    @property
    def trees(self) -> int | None:
        return self.learner.trees if isinstance(self.learner, Booster) else None

    def without_errors(self, features: set[str]) -> Self:
        if not (features and isinstance(self.learner, GLM)):
            return self
        return self.model_copy(update={"learner": self.learner.without_errors(features)})

    def margin(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + self.scale * self.learner.margin(_columns(x, self.columns))


class Model(Layout):
    stages: list[Stage]
    # Such a model is still measured as it was then: any whole weights on counts are repeats, and
    # its deviance is not weighted by exposure.
    before_format_3: bool = False
    profile: Profile | None = None

    @classmethod
    def fit(cls, layout: Layout, options: ModelOptions, data: Observations, notes: Notes) -> Self:
        if data.y.max() == 0 == data.y.min() or (layout.family.is_chance and data.y.min() == 1):
            cause = ", so it has one class" if layout.family.name == "binary" else ""
            raise InputError(
                f"The target is {data.y[0]:g} in every row{cause}: there is nothing to fit."
            )
        layout = with_work_for_learner(layout, options, notes)
        notes += unshrunk_notes(layout, options)
        directions = asked_directions(layout, plans(layout, options))
        layout = with_unlisted_levels(with_ordered_bands(layout, directions), options, data.x)
        stages, margin = fit_stages(layout, options, data, notes)
        for stage in stages:
            require_monotone(stage.learner, stage.kind, directions)
        # Judged after the last stage: what an earlier one leaves is not yet noise.
        mean = layout.family.mean(margin)
        own = OWN_TOTAL if isinstance(stages[-1].learner, OwnRegressor) else None
        with blas_threads(1):
            missed = total_note(layout.family, layout.features, data, mean, cause=own)
            notes += filter(None, [missed, _dispersion_note(layout, options, stages, data, mean)])
        searched = searched_bands(layout, options)
        stages = [stage.without_errors(searched) for stage in stages]
        fields = {name: getattr(layout, name) for name in Layout.model_fields}
        profile = _profile(layout, stages, data, margin)
        for glm in (stage.learner for stage in stages):
            if profile.card and isinstance(glm, GLM):
                notes += reversal_notes(glm, profile, data.copies.sum())
        return cls(**fields, stages=stages, profile=profile)

    @property
    def is_one_glm(self) -> bool:
        return self.score_column is None and [stage.kind for stage in self.stages] == ["glm"]

    def describe_stages(self, options: ModelOptions) -> list[str]:
        described = []
        for stage, plan in zip(self.stages, plans(self, options), strict=True):
            described.append(f"{stage.kind} on {count(len(stage.columns), 'feature')}")
            if plan.patience:
                described[-1] += f" (stopped early at {count(stage.trees or 0, 'tree')})"
        return described

    def margin(self, x: np.ndarray) -> np.ndarray:
        """On the link's scale, with offset 0 and exposure 1."""
        return sum((stage.margin(x) for stage in self.stages), score_margin(self, x))

    def doubt(self, x: np.ndarray, doubts: list[Doubt]) -> None:
        """Add to `doubts` the rows whose values are each familiar, but not together."""
        doubts += doubt_combinations(self.features, self.combinations, x)
        for stage in self.stages:
            stage.learner.doubt(_columns(x, stage.columns), doubts)

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """A column per feature, then the base. Each row sums to its margin."""
        total = np.zeros((len(x), x.shape[1] + 1))
        for stage in self.stages:
            own = stage.learner.contributions(_columns(x, stage.columns))
            total[:, [*stage.columns, -1]] += stage.scale * own
            total[:, -1] += stage.intercept
        if self.score_column is not None:
            typical = self.family.link_function(np.array(self.features[self.score_column].median))
            total[:, self.score_column] += score_margin(self, x) - typical
            total[:, -1] += typical
        return total


def fit_stages(
    layout: Layout, options: ModelOptions, data: Observations, notes: Notes
) -> tuple[list[Stage], np.ndarray]:
    """The stages, and the training rows' margins with their offsets."""
    directions = asked_directions(layout, planned := plans(layout, options))
    offset = data.offset + score_margin(layout, data.x)
    stages = []
    for plan in (constrained(each, layout, directions) for each in planned):
        with blas_threads(plan.learner.blas_threads):
            stage, margin = Stage.fit(layout, plan, data, offset, notes)
        _note_stopping(stage, plan, notes)
        offset += margin
        stages.append(stage)
    return stages, offset


def _profile(
    layout: Layout, stages: list[Stage], data: Observations, margin: np.ndarray
) -> Profile:
    rate = margin - data.offset + data.imposed
    weight = data.weight if data.trials is None else data.weight / data.trials  # as a check's is
    profile = Profile.of(layout.features, data.x, rate, weight, [], data.repeats)
    if layout.family.has_points and all(isinstance(stage.learner, GLM) for stage in stages):
        return profile.with_card(layout.features, data.x, data.weight, data.y)
    return profile


def searched_bands(layout: Layout, options: ModelOptions) -> set[str]:
    """The features whose edges were chosen to make their bands differ, so that no limit holds."""
    automatic = set(map(folded, options.automatic_bands))
    split = (feature for feature in layout.features if isinstance(feature, Band) and feature.edges)
    return {band.name for band in split if folded(band.name) in automatic}


def dispersion_of(
    family: Family, data: Observations, mean: np.ndarray, parameters: int
) -> float | None:
    """Only if the rows are counts, and overdispersed."""
    if family.name not in ("poisson", "binomial"):
        return None
    case_weight = case_weights(family, data.y, data.weight, data.cases)
    rows = data.y, mean, data.weight
    return overdispersion(*rows, case_weight, data.copies, parameters, data.trials)


def _note_stopping(stage: Stage, plan: StagePlan, notes: Notes) -> None:
    if stage.trees is None or not plan.patience:
        return
    most = plan.learner.with_defaults(plan.params)["n_estimators"]
    if stage.trees + plan.patience > most:
        notes.add(
            "too_few_trees",
            f"Early stopping chose {count(stage.trees, 'tree')}, but ran into n_estimators, "
            f"{most:,}, before {stage.kind} had stopped improving. Raise n_estimators or "
            "learning_rate.",
        )


def _dispersion_note(
    layout: Layout, options: ModelOptions, stages: list[Stage], data: Observations, mean: np.ndarray
) -> Note | None:
    terms = [_estimated_terms(stage) for stage in stages]
    planned = zip(plans(layout, options), terms, strict=True)
    asked = {plan.params.get("standard_errors") for plan, estimated in planned if estimated}
    widened = any(isinstance(stage.learner, GLM) and stage.learner.widened for stage in stages)
    times = (widened or "model" in asked) and dispersion_of(layout.family, data, mean, sum(terms))
    if not times:
        return None
    return Note(
        "overdispersed",
        f"The counts are overdispersed: they vary about {times:.1f} times as much as the family "
        f"{layout.family.name} allows, so {TOO_NARROW if 'model' in asked else WIDENED}",
    )


def _estimated_terms(stage: Stage) -> int:
    """How many have standard errors."""
    glm = stage.learner
    return int(np.isfinite(glm.standard_errors).sum()) if isinstance(glm, GLM) else 0


def score_margin(layout: Layout, x: np.ndarray) -> np.ndarray:
    if layout.score_column is None:
        return np.zeros(len(x))
    return layout.family.link_function(x[:, layout.score_column])


def _columns(x: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    return x if list(columns) == list(range(x.shape[1])) else x[:, columns]
