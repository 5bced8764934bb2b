"""From a user's table to arrays: which column plays which part, in fitting and afterwards."""

import re

import numpy as np
import pandas as pd

from selective_labels.errors import InputError, count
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
from selective_labels.offsets.terms.features import Feature
from selective_labels.settings import Column
from selective_labels.special_codes import special_code_note
from selective_labels.tables.table import Table

FEWEST_ROWS_TO_SUSPECT = 50
FEWEST_IDS = 20
DATE = r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b"


def prepare(
    table: Table, y: np.ndarray, weight: np.ndarray, family: Family, options: ModelOptions
) -> tuple[Layout, Observations]:
    check_link(options, family)
    offsets, exposure = read_offsets(table, options, y)
    used = _rows_that_count(exposure, weight)

    def names(columns: list[Column]) -> list[str]:
        return [str(table.column(column).name) for column in columns]

    score = names([] if options.stage_one_score is None else [options.stage_one_score])
    first = names(options.stage_one_features)
    taken = {*names(options.fixed_columns + options.ignore), *score, *first}
    second = [str(name) for name in table.frame.columns if str(name) not in taken]
    second = second if options.features is None else names(options.features)
    categorical = names(options.categorical)
    bases = dict(zip(names(list(options.base_levels)), options.base_levels.values(), strict=True))
    place = {name: i for i, name in enumerate(dict.fromkeys([*score, *first, *second]))}
    if unused := [name for name in (*categorical, *bases) if name not in place]:
        raise InputError(f"Column {unused[0]!r} is named as a category, but is not a feature.")
    if score:
        check_score(table, score[0], family)

    kept: np.ndarray | slice = slice(None) if used.all() else used
    volume = (exposure * weight)[kept]
    values: np.ndarray | pd.Categorical
    features, x = [], np.empty((len(table), len(place)), order="F")
    for name, column in place.items():
        if name in categorical:
            values = table.names(name, allow_missing=True)
        elif name in score:
            values = table.numbers(name)
        else:
            values = table.feature(name)
            _refuse_id(name, values[kept])
        features.append(Feature.learn(name, values[kept], volume, bases.get(name)))
        x[:, column] = features[-1].encode(values, notes=[])
        _check_feature(name, values[kept], y[kept], table.notes)
    data = Observations(x, offsets, exposure, y, weight, np.arange(len(y))).take(used)
    check_offsets_for_fitting(data, options, family)
    layout = Layout(
        family=family,
        features=features,
        score_column=0 if score else None,
        stage_columns=[
            [place[n] for n in stage] for stage in ([first, second] if first else [second])
        ],
    )
    return layout, data


def read_features(table: Table, layout: Layout) -> np.ndarray:
    if layout.score_column is not None:
        check_score(table, layout.features[layout.score_column].name, layout.family)
    x = np.empty((len(table), len(layout.features)), order="F")
    for column, feature in enumerate(layout.features):
        x[:, column] = feature.read(table)
    return x


def read_data(
    table: Table, y: np.ndarray, weight: np.ndarray, layout: Layout, options: ModelOptions
) -> Observations:
    offsets, exposure = read_offsets(table, options, y)
    data = Observations(
        read_features(table, layout), offsets, exposure, y, weight, np.arange(len(y))
    )
    return data.take(_rows_that_count(exposure, weight))


def _rows_that_count(exposure: np.ndarray, weight: np.ndarray) -> np.ndarray:
    if not (rows := (exposure > 0) & (weight > 0)).any():
        raise InputError("No row has both a positive exposure and a positive weight.")
    return rows


def _refuse_id(name: str, values: np.ndarray | pd.Categorical) -> None:
    if not isinstance(values, pd.Categorical):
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
