"""From a user's table to arrays: which column plays which part, in fitting and afterwards."""

import re
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from selective_labels.errors import InputError, count, listing, suggestion
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Layout
from selective_labels.offsets.observations import (
    Observations,
    check_link,
    check_offsets_for_fitting,
    check_score,
    read_offsets,
)
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.terms.caps import NO_CAP, Cap, clipped_with_note
from selective_labels.offsets.terms.categories import Category, as_ordered
from selective_labels.offsets.terms.doubts import Doubt
from selective_labels.offsets.terms.features import Feature, Values
from selective_labels.offsets.terms.numbers import Number
from selective_labels.offsets.terms.registry import asked_for, partners_of
from selective_labels.settings import Column
from selective_labels.special_codes import special_code_note
from selective_labels.tables.table import Table
from selective_labels.tables.text import folded

FEWEST_ROWS_TO_SUSPECT = 50
FEWEST_IDS = 20
DATE = r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b"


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
    target_cap = NO_CAP if target is None else options.cap_of(target)
    y = _capped_target(y, target_cap, family, table.notes)
    offsets, exposure = read_offsets(table, options, y)
    used = _rows_that_count(exposure, weight)

    name_of = partial(_name_in, table)
    score, stages = _feature_names(table, options)
    place = {name: i for i, name in enumerate(dict.fromkeys(chain(score, *stages)))}
    _check_roles(table, options, list(place), stages, target)
    drafts = asked_for(options, name_of)
    bases = {name_of(column): level for column, level in options.base_levels.items()}
    if score:
        check_score(table, score[0], family)
        drafts[score[0]] = Number(name=score[0])

    kept: np.ndarray | slice = slice(None) if used.all() else used
    volume = (exposure * weight)[kept]
    features, x = [], np.empty((len(table), len(place)), order="F")
    for name, column in place.items():
        draft, values = _first_reading(table, name, drafts.get(name), options.cap_of(name), kept)
        feature = draft.learn(values[kept], volume, bases.get(name))
        features.append(
            feature.model_copy(update={"partners": partners_of(name, options, name_of)})
        )
        x[:, column] = feature.encode(values, doubts=[])
        _check_feature(name, values[kept], y[kept], table.notes)
    data = Observations(x, offsets, exposure, y, weight, np.arange(len(y))).take(used)
    check_offsets_for_fitting(data, options, family)
    layout = Layout(
        family=family,
        features=features,
        score_column=0 if score else None,
        stage_columns=[[place[name] for name in stage] for stage in stages],
        target_cap=target_cap,
    )
    return layout, data


def read_features(table: Table, layout: Layout, doubts: list[Doubt] | None = None) -> np.ndarray:
    """Values that training gives no ground for are added to `doubts`, and to the table's notes."""
    if layout.score_column is not None:
        check_score(table, layout.features[layout.score_column].name, layout.family)
    x = np.empty((len(table), len(layout.features)), order="F")
    doubts = [] if doubts is None else doubts
    for column, feature in enumerate(layout.features):
        x[:, column] = feature.encode(feature.values(table), doubts)
    table.notes += [f"{doubt.found} {doubt.treatment}" for doubt in doubts]
    return x


def read_data(
    table: Table, y: np.ndarray, weight: np.ndarray, layout: Layout, options: ModelOptions
) -> Observations:
    y = _capped_target(y, layout.target_cap, layout.family, table.notes)
    offsets, exposure = read_offsets(table, options, y)
    data = Observations(
        read_features(table, layout), offsets, exposure, y, weight, np.arange(len(y))
    )
    return data.take(_rows_that_count(exposure, weight))


def _name_in(table: Table, column: Column) -> str:
    return str(table.column(column).name)


def _feature_names(table: Table, options: ModelOptions) -> tuple[list[str], list[list[str]]]:
    """Stage one's score, if there is one, and each stage's features."""

    def names(columns: list[Column]) -> list[str]:
        return [_name_in(table, column) for column in columns]

    score = names([] if options.stage_one_score is None else [options.stage_one_score])
    first = names(options.stage_one_features)
    taken = {*names(options.fixed_columns + options.ignore), *score, *first}
    second = [str(name) for name in table.frame.columns if str(name) not in taken]
    second = second if options.features is None else names(options.features)
    return score, [first, second] if first else [second]


def _check_roles(
    table: Table,
    options: ModelOptions,
    features: list[str],
    stages: list[list[str]],
    target: object,
) -> None:
    for column in (*options.categorical, *options.base_levels):
        if (name := _name_in(table, column)) not in features:
            raise InputError(f"Column {name!r} is named as a category, but is not a feature.")
    for column in options.shaped_columns:
        if (name := _name_in(table, column)) not in features:
            raise InputError(f"Column {name!r} is named in a term, but is not among `features`.")
    for pair in options.interactions:
        names = [_name_in(table, column) for column in pair]
        if not any(set(names) <= set(stage) for stage in stages):
            raise InputError(f"For {listing(names)} to interact, one stage must have them both.")
    usable = [*features, *options.fixed_columns, *([] if target is None else [target])]
    for column in options.caps:
        if folded(column) not in map(folded, usable):
            raise InputError(
                f"`caps` names {column!r}, which is not a feature, an offset, the exposure or the "
                f"target's name. {suggestion(column, usable)}"
            )


def _capped_target(y: np.ndarray, cap: Cap, family: Family, notes: list[str]) -> np.ndarray:
    if cap != NO_CAP and family.name == "binary":
        raise InputError("A binary target can't be capped. Take it out of `caps`.")
    if family.link == "log" and cap[1] is not None and cap[1] <= 0:
        raise InputError(f"The target's upper end in `caps` must be positive under {family}.")
    return clipped_with_note(y, cap, "The target", notes)


def _first_reading(
    table: Table, name: str, draft: Feature | None, cap: Cap, kept: np.ndarray | slice
) -> tuple[Feature, Values]:
    """A feature that has yet to learn, and its values. With no `draft`, its type decides."""
    if draft is None:
        values = table.feature(name)
        _refuse_id(name, values[kept])
        draft = Category(name=name) if isinstance(values, pd.Categorical) else Number(name=name)
        if cap == NO_CAP:  # text is slow to read twice
            return draft, as_ordered(values, table.column(name))
    draft = draft.model_copy(update={"cap": cap})
    return draft, draft.values(table)


def _rows_that_count(exposure: np.ndarray, weight: np.ndarray) -> np.ndarray:
    if not (rows := (exposure > 0) & (weight > 0)).any():
        raise InputError("No row has both a positive exposure and a positive weight.")
    return rows


def _refuse_id(name: str, values: np.ndarray | pd.Categorical) -> None:
    if not isinstance(values, pd.Categorical) or len(values.categories) < len(values) // 2:
        return
    if (levels := len(pd.unique(values.codes))) > max(FEWEST_IDS, len(values) / 2):
        raise InputError(
            f"Column {name!r} has {levels:,} different values in {len(values):,} rows, so it looks "
            "like an id, not a category. Leave it out with `ignore`, or declare it `categorical`."
        )


def _check_feature(
    name: str, values: np.ndarray | pd.Categorical, y: np.ndarray, notes: list[str]
) -> None:
    if gaps := int(pd.isna(values).sum()):
        notes.append(
            f"{name!r} is missing in {count(gaps, 'row')}, which the model learns from too."
        )
    if isinstance(values, pd.Categorical):
        if len(values.categories) and all(re.match(DATE, level) for level in values.categories):
            notes.append(
                f"The dates in {name!r} are treated as categories, so a later date will be "
                "predicted as the base level. For a trend, give a number, such as the year."
            )
        return
    if note := special_code_note(name, values):
        notes.append(note)
    if len(y) < FEWEST_ROWS_TO_SUSPECT:
        return
    if np.array_equal(values, y):
        notes.append(f"The feature {name!r} equals the target. Leave it out with `ignore`.")
    head = values[:1000]
    if np.all(head == np.round(head)) and np.all(np.diff(head) > 0):
        notes.append(
            f"The feature {name!r} counts up from row to row, so it may be an id. If so, leave it "
            "out with `ignore`."
        )
