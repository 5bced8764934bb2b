"""Do a saved model's parts agree with each other? Anything amiss raises `Damage`.

Format 1 has no checksum, so this is all that guards it. What came later, such as terms and
premiums, is guarded by the checksum and needs nothing here.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from selective_labels.core.settings import Column
from selective_labels.core.storable import require
from selective_labels.core.text import folded
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import check_link
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import plans
from selective_labels.terms.features import Feature
from selective_labels.terms.levels import text_order


def check_model(model: Model, options: ModelOptions, classes: list[Any] | None) -> None:
    _check_family(model.family, options, classes)
    for feature in model.features:
        _check_feature(feature)
    _check_columns(model, options)
    _check_categories(model, options)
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


def _check_feature(feature: Feature) -> None:
    name, levels = feature.name, feature.levels
    if levels:
        sound = (feature.median, feature.spread, feature.has_gaps) == (0, 1, False)
    else:
        sound = 0 < feature.spread < np.inf and np.isfinite(feature.median)
    require(sound, f"{name!r} has an impossible median or spread")
    require(len(levels) == len(set(levels)), f"{name!r} repeats a level")
    if feature.reading == "loose":  # format 1 has the base first
        in_order = levels[1:] == sorted(levels[1:], key=text_order)
        require(in_order, f"the levels of {name!r} are out of order")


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
