"""Do a saved model's parts agree with each other? Anything amiss raises `Damage`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import check_link
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import plans
from selective_labels.settings import Column
from selective_labels.storable import require
from selective_labels.tables.table import position_of
from selective_labels.tables.text import folded
from selective_labels.terms.caps import NO_CAP
from selective_labels.terms.combinations import seen_combinations
from selective_labels.terms.registry import asked_for, partners_of


def check_model(model: Model, options: ModelOptions, classes: list[Any] | None) -> None:
    _check_family(model.family, options, classes)
    for feature in model.features:
        feature.check()
    _check_columns(model, options)
    _check_categories(model, options)
    _check_terms(model, options)
    _check_stages(model, options)
    # Only now is it safe to let a booster's library read its trees.
    typical = np.array([[feature.median for feature in model.features]])
    for stage in model.stages:
        require(np.isfinite(stage.margin(typical)).all(), "a stage can't predict")


def _check_family(family: Family, options: ModelOptions, classes: list[Any] | None) -> None:
    expected = Family.named(options.named_family or family.name, options.power, options.binary_link)
    require(family == expected, f"its options ask for {expected}, not {family}")
    check_link(options, family)
    if family.name == "binary":
        require(classes and len(classes) == 2 and classes[0] != classes[1], "it needs two classes")
    else:
        require(classes is None, f"the family {family.name} has no classes")


def _check_columns(model: Model, options: ModelOptions) -> None:
    names = [feature.name for feature in model.features]
    score = [] if model.score_column is None else [model.score_column]
    staged = [column for columns in model.stage_columns for column in columns]
    require(
        list(dict.fromkeys(score + staged)) == list(range(len(set(names)))) and model.stage_columns,
        "its stages don't use the features that it lists",
    )
    require(len(set(names)) == len(names), "it lists a feature twice")

    def require_named(columns: Sequence[int], option: str, given: Sequence[Column]) -> None:
        agree = [folded(names[column]) for column in columns] == [folded(name) for name in given]
        require(agree, f"the option {option} disagrees with its features")

    *earlier, last = model.stage_columns
    require(len(earlier) == bool(options.stage_one_features), "it has the wrong number of stages")
    given_score = [] if options.stage_one_score is None else [options.stage_one_score]
    require_named(score, "stage_one_score", given_score)
    require_named(earlier[0] if earlier else [], "stage_one_features", options.stage_one_features)
    if options.features is not None:
        require_named(last, "features", options.features)
    left_out = {str(name) for name in options.fixed_columns + options.ignore}
    require(
        left_out.isdisjoint(names[column] for column in staged),
        "a feature is also an offset, the exposure or to be ignored",
    )


def _check_categories(model: Model, options: ModelOptions) -> None:
    categories = {folded(feature.name) for feature in model.features if feature.levels}
    for name in (*options.categorical, *options.base_levels):
        require(folded(name) in categories, f"{name!r} should be a category")


def _check_terms(model: Model, options: ModelOptions) -> None:
    names = [feature.name for feature in model.features]
    for column in options.shaped_columns:
        require(folded(column) in map(folded, names), f"{column!r} should be a feature")

    def name_of(column: Column) -> str:
        return names[position_of(column, names)]

    drafts = asked_for(options, name_of)
    for feature in model.features:
        draft = drafts.get(feature.name)
        require(
            (feature.grew_from(draft) if draft else feature.kind in ("number", "category"))
            and feature.cap == options.cap_of(feature.name)
            and feature.partners == partners_of(feature.name, options, name_of),
            f"{feature.name!r} is not the term that its options ask for",
        )
    crossed = seen_combinations(model.features, np.empty((0, len(names))))
    require(set(crossed) == set(model.combinations), "an interaction's levels are not recorded")
    inputs = {folded(name) for name in (*names, *options.fixed_columns)}
    others = [cap for name, cap in options.caps.items() if folded(name) not in inputs]
    require(
        (others or [NO_CAP]) == [model.target_cap],
        "the target's cap disagrees with its options",
    )


def _check_stages(model: Model, options: ModelOptions) -> None:
    planned = plans(model, options)
    require(
        [(s.kind, s.columns) for s in model.stages] == [(p.kind, p.columns) for p in planned],
        "its stages are not those that its options ask for",
    )
    for stage, plan in zip(model.stages, planned, strict=True):
        require(
            stage.learner.features == [model.features[column] for column in stage.columns],
            "its two lists of features and levels differ",
        )
        scaled = stage.scale > 0 if model.family.link == "identity" else stage.scale == 1
        require(scaled, "a stage has an impossible scale")
        stage.learner.check(model.family, stage.learner.with_defaults(plan.params))
