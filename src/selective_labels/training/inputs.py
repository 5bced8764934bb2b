"""The form in which a model is handed its features."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.files.table import Table
from selective_labels.methods.risk_models import is_scorecard, settings_of
from selective_labels.training.fractional import is_offset_classifier

Form = Callable[[FeatureEncoder, pd.DataFrame], Any]
_REFUSED_BY_BOOSTERS = re.compile(r'[\[\]{}<":,]\s*')  # in names, by LightGBM or XGBoost


def forms_for(model: Any) -> list[Form]:
    """The forms to try, in order. An estimator can't be asked which it takes."""
    if is_scorecard(model):
        return [as_table]
    if isinstance(model, str):
        return [as_array]
    if _selects_columns(model):
        return [as_read, as_named_numbers]
    # Numbers come first: handed a category's codes, such as 007, many would take them as amounts.
    forms: list[Form] = [as_named_numbers, as_array, as_read]
    return [as_table, *forms] if is_offset_classifier(model) else forms


def as_table(encoder: FeatureEncoder, features: pd.DataFrame) -> Table:
    """For an offset model, which then keeps its notes to itself: reading the rows gave them."""
    return Table(features)


def as_read(encoder: FeatureEncoder, features: pd.DataFrame) -> pd.DataFrame:
    return features.copy()


def as_array(encoder: FeatureEncoder, features: pd.DataFrame) -> np.ndarray:
    return np.array(encoder.encode(features), order="C")


def as_named_numbers(encoder: FeatureEncoder, features: pd.DataFrame) -> pd.DataFrame:
    numbers = encoder.encode(features)
    names: dict[str, None] = {}
    for column in numbers.columns:
        name = _REFUSED_BY_BOOSTERS.sub("_", column)
        while name in names:
            name += "+"
        names[name] = None
    return numbers.set_axis(list(names), axis="columns")


def _selects_columns(model: Any) -> bool:
    """A pipeline with a ColumnTransformer does its own encoding."""
    from sklearn.compose import ColumnTransformer

    return any(isinstance(part, ColumnTransformer) for part in settings_of(model).values())
