"""What each stage is to fit, so that two stages do what was asked of the whole model.

A monotone constraint binds the whole prediction: every stage that has its feature, or none.
Stages' margins add, so it is enough that each is monotone in the same direction.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from selective_labels.core.errors import InputError, require_choice
from selective_labels.core.notes import Note, Notes
from selective_labels.core.storable import Storable
from selective_labels.core.text import folded
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.base import Learner
from selective_labels.offsets.learners.boosters import Booster
from selective_labels.offsets.learners.glm import GLM, is_lasso
from selective_labels.offsets.learners.own import OwnRegressor, configured, is_constrained, name_of
from selective_labels.offsets.learners.registry import LEARNERS
from selective_labels.offsets.options import ModelOptions
from selective_labels.terms.caps import NO_CAP, Cap
from selective_labels.terms.categories import Band, Category, Levelled
from selective_labels.terms.combinations import seen_combinations
from selective_labels.terms.options import AUTO, SavedFeature

MONOTONE = "monotone_constraints"
MOST_PLAIN_LEVELS = 30  # of unordered text. More are given credibility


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
    credible: list[str] | None = None  # as in `Problem`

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
    planned = [
        *(StagePlan.of(c, *first) for c in earlier),
        StagePlan.of(last, learner, params, options.seed),
    ]
    return [plan._replace(credible=_credible(layout, options)) for plan in planned]


def _credible(layout: Layout, options: ModelOptions) -> list[str] | None:
    if options.credibility == AUTO:
        long = (f for f in layout.features if len(f.levels) > MOST_PLAIN_LEVELS)
        return [f.name for f in long if isinstance(f, Category) and f.is_unordered_text]
    named = [f for f in layout.features if folded(f.name) in map(folded, options.credibility)]
    for feature in named:
        if not feature.levels:
            raise InputError(
                f"`credibility` names {feature.name!r}, a number. List it as `categorical`."
            )
    return [feature.name for feature in named] if options.credibility else None


def with_unlisted_levels(layout: Layout, options: ModelOptions, x: np.ndarray) -> Layout:
    """A feature that is shrunk whole has a level with no rows, to hold credibility's prior."""
    shrunk = {
        column
        for plan in plans(layout, options)
        if plan.learner is GLM and not is_lasso(plan.params)
        for column in plan.columns
        if layout.features[column].name in (plan.credible or ())
    }
    if not shrunk:
        return layout
    features = [
        feature.with_unlisted() if column in shrunk and isinstance(feature, Levelled) else feature
        for column, feature in enumerate(layout.features)
    ]
    combinations = seen_combinations(features, x)  # their numbers depend on the count of levels
    return layout.model_copy(update={"features": features, "combinations": combinations})


def unshrunk_notes(layout: Layout, options: ModelOptions) -> Iterator[Note]:
    """Numbers may be postcodes, which want credibility, or ages, which don't."""
    if options.credibility != AUTO:
        return
    for plan in plans(layout, options):
        if plan.learner is not GLM or plan.params.get("alpha"):
            continue
        for feature in (layout.features[column] for column in plan.columns):
            if not isinstance(feature, Category) or feature.ordered or feature.is_unordered_text:
                continue
            if len(feature.levels) > MOST_PLAIN_LEVELS:
                yield Note(
                    "levels_not_shrunk",
                    f"The {len(feature.levels):,} levels of {feature.name!r} are numbers, so they "
                    "were not shrunk toward their mean, and small ones are priced largely by "
                    "chance. If they have no order, as postcodes have none, name the column in "
                    "`credibility`.",
                    feature.name,
                )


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


def asked_directions(layout: Layout, planned: list[StagePlan]) -> dict[str, int]:
    """1 or −1 for each constrained feature, whichever stage's settings name it."""
    numbers = [feature.name for feature in layout.features if not isinstance(feature, Category)]
    directions: dict[str, int] = {}
    for plan in planned:
        for name, direction in plan.params.get(MONOTONE, {}).items():
            require_choice(f"numeric feature in {MONOTONE}", name, numbers)
            if direction and directions.setdefault(name, direction) != direction:
                raise InputError(f"The two stages' {MONOTONE} for {name!r} are opposite.")
    if layout.score_column is not None:
        score = layout.features[layout.score_column].name
        if directions.get(score, 1) < 0:
            raise InputError(f"Predictions rise with stage one's score, {score!r}: none can fall.")
    _refuse_own_constraints(layout, planned)
    return directions


def with_ordered_bands(layout: Layout, directions: Mapping[str, int]) -> Layout:
    features = [
        feature.model_copy(update={"monotone": True}) if feature.name in directions else feature
        for feature in layout.features
    ]
    return layout.model_copy(update={"features": features})


def constrained(plan: StagePlan, layout: Layout, directions: dict[str, int]) -> StagePlan:
    """A booster takes the constraints on all its features."""
    if not issubclass(plan.learner, Booster):
        return plan
    names = [layout.features[column].name for column in plan.columns]
    own = {name: directions[name] for name in names if name in directions}
    return plan._replace(params=plan.params | {MONOTONE: own})


def require_monotone(learner: Learner, kind: str, directions: dict[str, int]) -> None:
    """Besides a booster, only a GLM's straight line or bands can be vouched for."""
    for column, feature in enumerate(learner.features):
        if feature.name not in directions or isinstance(learner, Booster):
            continue
        steps = _steps(learner, column)
        if steps is None or (steps * directions[feature.name] < 0).any():
            fault = "can't be held to it" if steps is None else "goes the other way"
            raise InputError(
                f"{feature.name!r} has a monotone constraint, but is in a stage that {kind} "
                f"fits, which {fault}. Take it out of that stage, use boosters throughout, or in "
                'a GLM give it "auto" `bands` and no interaction.'
            )


def wrong_edge(learner: Learner, column: int, direction: np.ndarray) -> int | None:
    """The edge at which a GLM's bands go furthest against `direction`, if they do anywhere."""
    steps = _steps(learner, column)
    if steps is None or not (steps * direction < 0).any():
        return None
    return int(np.argmin(steps * direction))


def band_effects(learner: Learner, column: int) -> np.ndarray | None:
    """Of each band, or of a line at two points. Gaps and special codes are left out."""
    if not isinstance(learner, GLM) or learner.features[column].kind == "spline":
        return None
    if any(column in interaction.columns for interaction in learner.design.interactions):
        return None
    own = learner.design.split(learner.coefficients)[column]
    if isinstance(band := learner.features[column], Band):
        return np.insert(own, band.base, 0)[: band.ordinary_levels]
    return np.append(0, own[:1])


def _steps(learner: Learner, column: int) -> np.ndarray | None:
    effects = band_effects(learner, column)
    return None if effects is None else np.diff(effects)


def _refuse_own_constraints(layout: Layout, planned: list[StagePlan]) -> None:
    columns = [layout.score_column, *(column for plan in planned for column in plan.columns)]
    shared = len(set(columns)) < len(columns)
    for plan in planned:
        if shared and plan.learner is OwnRegressor and is_constrained(plan.params["regressor"]):
            raise InputError(
                f"{plan.kind}'s monotone constraints would bind its own stage alone, and the "
                "stages share a feature. Give each feature to one stage, or use lightgbm."
            )
