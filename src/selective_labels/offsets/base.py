"""What both estimators share."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from selective_labels.errors import InputError, Notice
from selective_labels.offsets.diagnostics import explanations
from selective_labels.offsets.diagnostics.measures import (
    Diagnostics,
    deviance,
    explained,
    null_deviance,
)
from selective_labels.offsets.diagnostics.offset_coefficients import offset_coefficients
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import Observations, read_offsets, read_weights
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.preparation import prepare, read_data, read_features
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.tables.table import Table


class OffsetEstimator(BaseEstimator):
    """Every method takes `X` as a DataFrame, and finds its columns by name."""

    def fit(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> Self:
        given = {name: value for name, value in self._options().items() if value is not None}
        options = ModelOptions.checked(given | self._implied_options())
        with _table(X) as table:
            target = _aligned(table, y, "y")
            values, family, reason, classes = self._learn_target(target, options, table.notes)
            layout, data = prepare(table, values, _weights(table, sample_weight), family, options)
            model = Model.fit(layout, options, data, table.notes)
            saved = SavedModel(
                options=options,
                family_reason=reason,
                classes=classes,
                notes=table.notes,
                model=model,
            )
        return self._adopt(saved)

    def deviance(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        """Total deviance, with the offset applied."""
        data = self._data(X, y, sample_weight)
        return deviance(self._model.family, data, self._model.margin(data.x))

    def null_deviance(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        """Total deviance of the offset and an intercept fitted to these rows."""
        return null_deviance(self._model.family, self._data(X, y, sample_weight))

    def d2(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        """The share of the null deviance that the features explain."""
        data, family = self._data(X, y, sample_weight), self._model.family
        fitted = deviance(family, data, self._model.margin(data.x))
        return explained(fitted, null_deviance(family, data))

    def diagnostics(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> Diagnostics:
        """Actual against expected, lift, Lorenz curve, and a test of each offset's coefficient."""
        data = self._data(X, y, sample_weight)
        arguments = self._model, self._saved.options, data, self._model.margin(data.x)
        return Diagnostics.of(*arguments, offset_coefficients(*arguments))

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame:
        """SHAP values: a column per feature, "base" and "offset". Rows sum to link(prediction)."""
        x, offset = self._inputs(X, with_offset=True)
        names = [
            f.name + " (feature)" * (f.name in ("base", "offset")) for f in self._model.features
        ]
        values = np.column_stack([self._model.contributions(x), offset])
        return pd.DataFrame(values, X.index, [*names, "base", "offset"])

    def feature_impact(self, X: pd.DataFrame) -> pd.DataFrame:
        """Each feature's mean absolute SHAP value, largest first. The offset plays no part."""
        return explanations.feature_impact(self._model, self._inputs(X, with_offset=False)[0])

    def feature_effects(self, X: pd.DataFrame) -> pd.DataFrame:
        """The mean prediction, with the offset removed, as each feature takes each value."""
        return explanations.feature_effects(self._model, self._inputs(X, with_offset=False)[0])

    def coefficients(self) -> pd.DataFrame:
        """A GLM's coefficients, with standard errors."""
        return explanations.coefficients(self._model)

    def relativities(self, X: pd.DataFrame, sample_weight: Any = None) -> pd.DataFrame:
        """A GLM's multipliers against each base level, with each level's exposure in `X`."""
        with _table(X) as table:
            exposure = read_offsets(table, self._saved.options)[1] * _weights(table, sample_weight)
            return explanations.relativities(
                self._model, read_features(table, self._model), exposure, table.notes
            )

    def summary(self) -> str:
        """The learner, family, link and offsets in use, and how to get another family."""
        check_is_fitted(self)
        return self._saved.summary()

    def save(self, path: str | Path) -> None:
        """Write `path` if it ends in .json, and otherwise model.json in that folder."""
        check_is_fitted(self)
        self._saved.write(path)

    def __sklearn_clone__(self) -> Self:
        """scikit-learn can't see the options that a subclass hands on as `**kwargs`."""
        twin = super().__sklearn_clone__()
        if inspect.getfullargspec(type(self).__init__).varkw:
            vars(twin).update(deepcopy(self._options()))
        return twin

    def _option_names(self) -> list[str]:
        """Not `get_params`' names: a subclass may fix some options, and add others of its own."""
        raise NotImplementedError

    def _keep_params(self, arguments: dict[str, Any]) -> None:
        for name in self._option_names():
            setattr(self, name, arguments[name])

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name, None) for name in self._option_names()}

    def _implied_options(self) -> dict[str, Any]:
        return {}

    def _learn_target(
        self, target: Table, options: ModelOptions, notes: list[str]
    ) -> tuple[np.ndarray, Family, str, list[Any] | None]:
        """The target as numbers, its family, the reason for that family, and any classes."""
        raise NotImplementedError

    def _read_target(self, target: Table) -> np.ndarray:
        raise NotImplementedError

    def _adopt(self, saved: SavedModel) -> Self:
        self._saved = saved
        self.family_, self.link_ = saved.model.family.name, saved.model.family.link
        self.features_ = [feature.name for feature in saved.model.features]
        self.notes_ = saved.notes
        if saved.classes is not None:
            self.classes_ = np.array(saved.classes)
        return self

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self._saved.model

    def _mean(self, X: pd.DataFrame, with_offset: bool) -> np.ndarray:
        with _table(X) as table:
            check_is_fitted(self)
            return self._saved.predict(table, with_offset)

    def _inputs(self, X: pd.DataFrame, with_offset: bool) -> tuple[np.ndarray, np.ndarray]:
        with _table(X) as table:
            check_is_fitted(self)
            return self._saved.inputs(table, with_offset)

    def _data(self, X: pd.DataFrame, y: Any, sample_weight: Any) -> Observations:
        model = self._model
        with _table(X) as table:
            values, weight = (
                self._read_target(_aligned(table, y, "y")),
                _weights(table, sample_weight),
            )
            return read_data(table, values, weight, model, self._saved.options)


@contextmanager
def _table(X: Any) -> Iterator[Table]:
    """Whatever is noted about the data meanwhile becomes a warning."""
    if not isinstance(X, pd.DataFrame):
        raise InputError(
            f"X must be a pandas DataFrame, not {type(X).__name__}: offsets are found by column "
            'name. In a Pipeline, call set_output(transform="pandas").'
        )
    if len(X) == 0:
        raise InputError("X has no rows.")
    yield (table := Table(X))
    for note in dict.fromkeys(table.notes):
        warnings.warn(note, Notice, stacklevel=4)


def _aligned(table: Table, values: Any, role: str) -> Table:
    """One value for each row of `table`, by position, as a table of one column."""
    if np.shape(values) not in ((len(table),), (len(table), 1)):
        raise InputError(f"{role} has shape {np.shape(values)}, but X has {len(table):,} rows.")
    frame = pd.DataFrame(values).set_axis(table.frame.index)
    return Table(frame.set_axis([getattr(values, "name", None) or role], axis="columns"))


def _weights(table: Table, sample_weight: Any) -> np.ndarray:
    if sample_weight is None:
        return np.ones(len(table))
    weights = _aligned(table, sample_weight, "sample_weight")
    return read_weights(weights, weights.frame.columns[0])
