"""What each stage is to fit, so that two stages do what was asked of the whole model."""

from typing import Any, NamedTuple, Self

from pydantic import Field

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.core.storable import Storable
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.base import Learner
from selective_labels.offsets.learners.own import OwnRegressor, configured, name_of
from selective_labels.offsets.learners.registry import LEARNERS
from selective_labels.offsets.options import ModelOptions
from selective_labels.terms.caps import NO_CAP, Cap
from selective_labels.terms.registry import SavedFeature


class Layout(Storable):
    """All that is settled before fitting."""

    family: Family
    features: list[SavedFeature]
    score_column: int | None  # an existing score, as stage one
    stage_columns: list[list[int]]
    target_cap: Cap = NO_CAP
    combinations: dict[str, list[int]] = Field({})  # that each interaction met in training


class StagePlan(NamedTuple):
    columns: list[int]
    kind: str
    learner: type[Learner]
    params: dict[str, Any]
    seed: int

    @classmethod
    def of(cls, columns: list[int], learner: Any, params: dict[str, Any], seed: int) -> Self:
        if isinstance(learner, str):
            return cls(columns, learner, LEARNERS[learner], params, seed)
        own = {"regressor": configured(learner, params)}
        return cls(columns, name_of(learner), OwnRegressor, own, seed)

    @property
    def patience(self) -> int | None:
        return self.params.get("early_stopping_rounds")


def plans(layout: Layout, options: ModelOptions) -> list[StagePlan]:
    *earlier, last = layout.stage_columns
    first = options.stage_one_learner, options.stage_one_params, options.seed
    # With no features, every learner is a constant.
    learner, params = (options.learner, options.learner_params) if last else ("glm", {})
    return [
        *(StagePlan.of(c, *first) for c in earlier),
        StagePlan.of(last, learner, params, options.seed),
    ]


def with_work_for_learner(layout: Layout, options: ModelOptions, notes: Notes) -> Layout:
    """If stage one took every feature, the learner gets them too. A GLM stays a constant."""
    *earlier, last = layout.stage_columns
    if last or options.learner == "glm":
        return layout
    name = StagePlan.of(last, options.learner, {}, options.seed).kind
    if earlier and options.features is None:
        notes.add(
            "stages_share_features",
            f"Every feature is in stage one, so {name} was fitted to them too, for what stage one "
            "left. To give it fewer, name them in `features`.",
        )
        return layout.model_copy(update={"stage_columns": [*earlier, earlier[0]]})
    if earlier or layout.score_column is not None:
        raise InputError(
            f"No feature is left for {name} after stage one. Name some in `features`, which may "
            "be stage one's too, or leave `learner` as glm."
        )
    notes.add("no_features", f"There are no features, so a constant was fitted in place of {name}.")
    return layout
