"""From a user's table to arrays: which column plays which part, in fitting and afterwards."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.core.text import folded
from selective_labels.files.table import Table
from selective_labels.offsets.arguments import CaseRows
from selective_labels.offsets.banding import (
    automatic_columns,
    note_single_bands,
    with_learned_bands,
)
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.boosters import tree_inputs
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import (
    Observations,
    check_link,
    check_offsets_for_fitting,
    check_score,
    may_be_repeats,
    note_weights,
    read_groups,
    read_offsets,
    weights_are_repeats,
)
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import Layout
from selective_labels.offsets.roles import cap_of_target, check_roles, feature_names, name_in
from selective_labels.terms.caps import NO_CAP, Cap, clipped_with_note
from selective_labels.terms.categories import Category, as_ordered
from selective_labels.terms.combinations import seen_combinations
from selective_labels.terms.doubts import Doubt, training_notes
from selective_labels.terms.features import Feature, Values
from selective_labels.terms.levels import MISSING_LEVEL, as_number
from selective_labels.terms.numbers import Number
from selective_labels.terms.precision import (
    as_written,
    merged_value_notes,
    refuse_beyond_single,
)
from selective_labels.terms.special_codes import with_codes

FEWEST_ROWS_TO_SUSPECT = 50
FEWEST_IDS = 20


def prepare(
    table: Table,
    y: np.ndarray,
    weight: np.ndarray,
    family: Family,
    options: ModelOptions,
    target: object = None,
) -> tuple[Layout, Observations]:
    """`target` is the name that `caps` may know `y` by."""
    check_link(options, family)
    if options.credible_columns and not options.has_glm:  # not in the options: saved ones must open
        raise InputError("`credibility` is for a GLM, and no learner here is one. Leave it out.")
    name_of = partial(name_in, table)
    score, stages = feature_names(table, options)
    place = {name: i for i, name in enumerate(dict.fromkeys(chain(score, *stages)))}
    check_roles(table, options, list(place), stages, target)
    target_cap = cap_of_target(options, list(place), target, family)
    uncapped, y = y, clipped_with_note(y, target_cap, table.notes)
    offsets, exposure = read_offsets(table, options, y)
    used = _rows_that_count(exposure, weight)

    drafts = options.drafts(name_of)
    bases = {name_of(column): level for column, level in options.base_levels.items()}
    merges = {name_of(column): groups for column, groups in options.merge.items()}
    automatic = [name_of(column) for column in options.automatic_bands]
    if score:
        check_score(table, score[0], family)
        drafts[score[0]] = Number(name=score[0])

    kept: np.ndarray | slice = slice(None) if used.all() else used
    volume = (exposure * weight)[kept]
    drafts, columns = _read_columns(table, list(place), drafts, options, kept)
    features = []
    x = np.empty((len(table), len(place)), order="F")
    unbanded = {}
    for name, column in place.items():
        draft, values = drafts[name], columns.pop(name)
        if isinstance(draft, Category) and (name in merges or options.min_level_share):
            asked = merges.get(name, {}), options.min_level_share
            draft = draft.joining(values[kept], volume, *asked, table.notes)
        if name in automatic:
            unbanded[column] = values[kept]
            _check_automatic_base(name, bases.get(name))
        feature = _learned(draft, values, kept, volume, bases.get(name), table.notes)
        partners = [name_of(b) for a, b in options.interactions if name_of(a) == name]
        features.append(feature.model_copy(update={"partners": partners}))
        x[:, column] = feature.encode(values, doubts=[])
        if not isinstance(table, CaseRows):
            _check_feature(name, values[kept], y[kept], table.notes)
    groups = read_groups(table, options)
    if groups is None and isinstance(table, CaseRows):
        groups = table.groups
    data = Observations(x, offsets, exposure, y, weight, np.arange(len(y)), groups).take(used)
    check_offsets_for_fitting(data, options, family)
    if "xgboost" in (options.learner, options.stage_one_learner):
        refuse_beyond_single(table, list(place), x * used[:, None])
        table.notes += merged_value_notes(list(place), tree_inputs(features, data.x))
    layout = Layout(
        family=family,
        features=features,
        score_column=0 if score else None,
        stage_columns=[[place[name] for name in stage] for stage in stages],
        target_cap=target_cap,
        combinations=seen_combinations(features, data.x),
    )
    repeats = weights_are_repeats(table, uncapped, weight, layout, options)
    if not repeats:
        note_weights(family, data, options.frequency_weights, table.notes)
    data = replace(data, repeats=repeats).weighted_as(options, family)
    layout, data = with_learned_bands(layout, options, data, unbanded)
    note_single_bands(layout, unbanded, table.notes)
    return layout, data


def read_features(table: Table, model: Model, doubts: list[Doubt] | None = None) -> np.ndarray:
    """Values that training gives no ground for are added to `doubts`, and to the table's notes."""
    if model.score_column is not None:
        check_score(table, model.features[model.score_column].name, model.family)
    x = np.empty((len(table), len(model.features)), order="F")
    doubts = [] if doubts is None else doubts
    for column, feature in enumerate(model.features):
        x[:, column] = feature.encode(_values(table, feature), doubts)
    if any(stage.kind == "xgboost" for stage in model.stages):
        refuse_beyond_single(table, [feature.name for feature in model.features], x)
    model.doubt(x, doubts)
    table.notes += [doubt.note() for doubt in doubts]
    return x


def read_data(
    table: Table, y: np.ndarray, weight: np.ndarray, model: Model, options: ModelOptions
) -> Observations:
    if model.before_format_3:
        repeats = may_be_repeats(model.family, y, weight)
    else:
        repeats = weights_are_repeats(table, y, weight, model, options)
    y = clipped_with_note(y, model.target_cap, table.notes)
    offsets, exposure = read_offsets(table, options, y)
    x = read_features(table, model)
    data = Observations(x, offsets, exposure, y, weight, np.arange(len(y)))
    data = replace(data, repeats=repeats, measured_as_fitted=not model.before_format_3)
    if automatic := [model.features[column] for column in automatic_columns(model, options)]:
        numbers = [_values(table.aside(), feature) for feature in automatic]
        data = replace(data, unbanded=np.column_stack(numbers))
    with suppress(InputError):  # only a refit on the training table needs them
        data = replace(data, groups=read_groups(table, options))
    return data.take(_rows_that_count(exposure, weight)).weighted_as(options, model.family)


def _values(table: Table, feature: Feature) -> Values:
    return feature.values(as_written(table, feature.name, feature.thresholds))


def _read_columns(
    table: Table,
    names: list[str],
    asked: dict[str, Feature],
    options: ModelOptions,
    kept: np.ndarray | slice,
) -> tuple[dict[str, Feature], dict[str, Values]]:
    """The features that have yet to learn, with their special codes, and their values."""
    declared = {name_in(table, column): codes for column, codes in options.codes.items()}
    if options.stage_one_score is not None:
        declared[name_in(table, options.stage_one_score)] = []
    drafts, columns = {}, {}
    for name in names:
        draft = asked.get(name)
        known = [*(draft.thresholds if draft else ()), *declared.get(name, ())]
        rows = as_written(table, name, known)
        drafts[name], columns[name] = _first_reading(rows, name, draft, options.cap_of(name), kept)
    numbers = {name: columns[name] for name in names if drafts[name].reads_amounts}
    drafts = with_codes(drafts, numbers, declared, table.notes)
    return drafts, columns | {name: drafts[name].capped(numbers[name], table) for name in numbers}


def _first_reading(
    table: Table, name: str, draft: Feature | None, cap: Cap, kept: np.ndarray | slice
) -> tuple[Feature, Values]:
    """A draft, and its names or uncapped numbers. With no `draft`, all rows set its kind."""
    if draft is None:
        values: Values = table.feature(name)
        if _looks_like_id(values) and _looks_like_id(values[kept]):
            raise InputError(
                f"Column {name!r} has {len(values.categories):,} different values in "
                f"{len(values):,} rows, so it looks like an id, not a category. Leave it out with "
                "`ignore`, or declare it `categorical`."
            )
        draft = Category(name=name) if isinstance(values, pd.Categorical) else Number(name=name)
        if cap == NO_CAP:  # text is slow to read twice
            return draft, as_ordered(values, table.column(name))
    draft = draft.model_copy(update={"cap": cap})
    return draft, table.quantities(name, True) if draft.reads_amounts else draft.values(table)


def _learned(
    draft: Feature,
    values: Values,
    kept: np.ndarray | slice,
    volume: np.ndarray,
    base: object,
    notes: Notes,
) -> Feature:
    """It learns from the `kept` rows. Its options need only suit the whole column."""
    try:
        feature = draft.learn(values[kept], volume, base)
    except InputError:
        feature = draft.learn(values[kept], volume)
        draft.learn(values, np.ones(len(values)), base)  # refuses a level that no row has
        notes.add(
            "base_level_absent",
            f"The base level of {draft.name!r} is {feature.levels[feature.base]!r}, since "
            f"{base!r} has no row to learn from.",
            draft.name,
        )
    feature.require_reached(values)
    return feature


def _check_automatic_base(name: str, base: object) -> None:
    if base is not None and as_number(base) is None and folded(base) != MISSING_LEVEL:
        raise InputError(
            f"The bands of {name!r} are not known in advance, so name its base by a number in it."
        )


def _rows_that_count(exposure: np.ndarray, weight: np.ndarray) -> np.ndarray:
    if not (rows := (exposure > 0) & (weight > 0)).any():
        raise InputError("No row has both a positive exposure and a positive weight.")
    return rows


def _looks_like_id(values: Values) -> bool:
    if not isinstance(values, pd.Categorical) or len(values.categories) < len(values) // 2:
        return False
    return len(pd.unique(values.codes)) > max(FEWEST_IDS, len(values) / 2)


def _check_feature(name: str, values: Values, y: np.ndarray, notes: Notes) -> None:
    notes += training_notes(name, values)
    if isinstance(values, pd.Categorical):
        return
    if len(y) < FEWEST_ROWS_TO_SUSPECT:
        return
    if np.array_equal(values, y):
        notes.add(
            "equals_target",
            f"The feature {name!r} equals the target. Leave it out with `ignore`.",
            name,
        )
    head = values[:1000]
    if np.all(head == np.round(head)) and np.all(np.diff(head) > 0):
        notes.add(
            "counts_up",
            f"The feature {name!r} counts up from row to row, so it may be an id. If so, leave it "
            "out with `ignore`.",
            name,
        )
