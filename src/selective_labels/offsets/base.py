"""What both estimators share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes, Notice
from selective_labels.core.storable import Damage
from selective_labels.files.table import Table
from selective_labels.offsets.arguments import (
    Rows,
    as_table,
    describe_columns,
    in_numpy_order,
    name_as_in_training,
    target_beside,
    weights_beside,
)
from selective_labels.offsets.assessment.backtests import Backtest, Part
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
from selective_labels.offsets.observations import Observations, read_offsets
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.parameters import Parameters
from selective_labels.offsets.preparation import prepare, read_data, read_features
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.offsets.tariffs.in_use import ModelInUse
from selective_labels.offsets.tariffs.reading import Tariff


class OffsetEstimator(Parameters):
    """Every method finds the columns of `X` by name. An array's are named 0, 1 and so on."""

    _source: Tariff | None = None  # if it was read from one

    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Learn from `X`, which holds any offset and exposure columns beside the features."""
        options = self._checked_options()
        with as_table(X) as table:
            target = target_beside(table, y)
            values, family, reason, classes = self._learn_target(target, options, table.notes)
            weight = weights_beside(table, sample_weight)
            name = target.frame.columns[0]
            layout, data = prepare(table, values, weight, family, options, name)
            model = Model.fit(layout, options, data, table.notes)
            saved = SavedModel(
                options=options,
                family_reason=reason,
                classes=classes,
                event=classes[1] if classes and self._options()["event"] is not None else None,
                notes=table.notes,
                model=model,
                columns=[c if isinstance(c, int) else str(c) for c in table.frame.columns.tolist()],
            )
        return self._adopt(saved)

    def deviance(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """Total deviance, with the offset applied."""
        data = self._data(X, y, sample_weight)
        return deviance(self._model.family, data, self._model.margin(data.x))

    def null_deviance(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """Total deviance of the offset and an intercept fitted to these rows."""
        return null_deviance(self._model.family, self._data(X, y, sample_weight))

    def d2(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """The share of the null deviance that the features explain."""
        data = self._data(X, y, sample_weight)
        family = self._model.family
        fitted = deviance(family, data, self._model.margin(data.x))
        return explained(fitted, null_deviance(family, data))

    def diagnostics(self, X: Rows, y: Any, sample_weight: Any = None) -> Diagnostics:
        """Actual against expected, lift, Lorenz curve, and a test of each offset's coefficient."""
        data = self._data(X, y, sample_weight)
        arguments = self._model, self._saved.options, data, self._model.margin(data.x)
        return Diagnostics.of(*arguments, offset_coefficients(*arguments))

    def contributions(self, X: Rows) -> pd.DataFrame:
        """SHAP values: a column per feature, "base" and "offset". Rows sum to link(prediction)."""
        with self._table(X) as table:
            x, offset = self._saved.inputs(table, True)
        names = [
            f.name + " (feature)" * (f.name in ("base", "offset")) for f in self._model.features
        ]
        values = np.column_stack([self._model.contributions(x), offset])
        return pd.DataFrame(values, table.frame.index, [*names, "base", "offset"])

    def feature_impact(self, X: Rows) -> pd.DataFrame:
        """Each feature's mean absolute SHAP value, largest first. The offset plays no part."""
        return explanations.feature_impact(self._model, self._inputs(X, with_offset=False)[0])

    def feature_effects(self, X: Rows) -> pd.DataFrame:
        """The mean prediction, with the offset removed, as each feature takes each value."""
        return explanations.feature_effects(self._model, self._inputs(X, with_offset=False)[0])

    def coefficients(self) -> pd.DataFrame:
        """A GLM's coefficients, with standard errors."""
        return explanations.coefficients(self._model)

    def relativities(self, X: Rows, sample_weight: Any = None) -> pd.DataFrame:
        """A GLM's multipliers against each base level, with each level's exposure in `X`."""
        with self._table(X) as table:
            exposure = read_offsets(table, self._saved.options)[1] * weights_beside(
                table, sample_weight
            )
            x = read_features(table, self._model)
            fitted = explanations.relativities(self._model, x, exposure, table.notes)
        return explanations.with_fixed(fitted, self._saved.options)

    def tariff(self) -> pd.DataFrame:
        """A GLM as one table, at full precision, that multiplies out to its predictions."""
        return self._in_use.tariff()

    def scorecard(
        self,
        points: float | None = None,
        odds: float | None = None,
        double_every: float | None = None,
    ) -> pd.DataFrame:
        """A logit GLM's tariff with whole `points`. Higher is safer: the event is failure.

        A case with `odds` of success (50) scores `points` (600), and `double_every` (20) more at
        twice the odds. With none of these, a scorecard that was loaded keeps its own points.
        """
        scale = {"points": points, "odds": odds, "double_every": double_every}
        return self._in_use.scorecard(**{k: v for k, v in scale.items() if v is not None})

    def points(self, X: Rows, reasons: int = 0) -> pd.DataFrame:
        """Each case's `points` on `scorecard()`, and the features that cost it most."""
        with self._table(X) as table:
            self._saved.inputs(table, True)  # for the refusals and notices of `predict`
            return self._in_use.points(table, reasons)

    def changes(self) -> pd.DataFrame:
        """For a tariff that was loaded, the rows whose relativity `selected` replaced."""
        if self._source is None:
            raise InputError("Only a model that was loaded from a tariff has changes.")
        return self._source.changes.copy()

    def to_sql(self) -> str:
        """A GLM's prediction, or its probability, as one SQL expression of the raw columns."""
        return self._in_use.sql()

    def flags(self, X: Rows) -> pd.Series:
        """For each row, any unseen level, new gap, value out of range or undetermined price."""
        with self._table(X) as table:
            return self._saved.flags(table)

    def summary(self) -> str:
        """The learner, family, link and offsets in use, and how to get another family."""
        check_is_fitted(self)
        return self._saved.summary()

    def save(self, path: str | Path) -> None:
        """Write `path` if it ends in .json, and otherwise model.json in that folder."""
        check_is_fitted(self)
        if self._source is not None:
            self._check_tariff_can_be_saved(self._source)
        self._saved.write(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _check_tariff_can_be_saved(self, source: Tariff) -> None:
        try:
            self._saved._check()
        except Damage:
            raise InputError(
                "This tariff reads a column in two ways, which a saved model can't. Keep the "
                "tariff's own file as the model."
            ) from None
        if source.scorecard() is not None:
            message = "A saved model holds no points. To keep these, keep the scorecard's file."
            warnings.warn(message, Notice, stacklevel=3)

    def _checked_options(self) -> ModelOptions:
        given = {name: value for name, value in self._options().items() if value is not None}
        given.pop("event", None)  # it reads the target, and is no option of the model
        return ModelOptions.checked(given | self._implied_options())

    def _ignoring(self, columns: list[Any], group: Any = None) -> Self:
        """An unfitted copy that won't take `columns` as features, unless an option names them.

        Its early stopping keeps the groups of the column `group` whole.
        """
        twin = clone(self)
        options = self._checked_options()
        twin.ignore = options.ignoring(columns)
        vars(twin).update(options.stopping_by(group))
        return twin

    def _backtest(self, table: Table, y: Any, sample_weight: Any) -> Backtest:
        data = self._data(table.aside(), y, sample_weight)  # the fit has noted it all
        return Backtest(self._model, data, [Part.of(self._saved, data, data)])

    def _implied_options(self) -> dict[str, Any]:
        return {}

    def _learn_target(
        self, target: Table, options: ModelOptions, notes: Notes
    ) -> tuple[np.ndarray, Family, str, list[Any] | None]:
        """The target as numbers, its family, the reason for that family, and any classes."""
        raise NotImplementedError

    def _read_target(self, target: Table) -> np.ndarray:
        raise NotImplementedError

    def _adopt(self, saved: SavedModel, source: Tariff | None = None) -> Self:
        self._saved = saved
        self._source = source
        self.family_ = saved.model.family.name
        self.link_ = saved.model.family.link
        self.features_ = [feature.name for feature in saved.model.features]
        self.notes_ = saved.notes
        describe_columns(self, saved.columns)
        self.n_trees_ = next((s.trees for s in saved.model.stages[::-1] if s.trees), None)
        if saved.classes is not None:
            classes = saved.classes if saved.event is None else in_numpy_order(saved.classes)
            self.classes_ = np.array(classes)
        return self

    @contextmanager
    def _table(self, X: Rows) -> Iterator[Table]:
        check_is_fitted(self)
        with as_table(X, stacklevel=6) as table:
            name_as_in_training(table, X, self._saved.columns, type(self).__name__)
            yield table

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self._saved.model

    @property
    def _in_use(self) -> ModelInUse:
        check_is_fitted(self)
        return ModelInUse(self._saved, self._source)

    def _mean(self, X: Rows, with_offset: bool, **how: bool) -> np.ndarray:
        with self._table(X) as table:
            return self._saved.predict(table, with_offset, **how)

    def _inputs(self, X: Rows, with_offset: bool) -> tuple[np.ndarray, np.ndarray]:
        with self._table(X) as table:
            return self._saved.inputs(table, with_offset)

    def _data(self, X: Rows, y: Any, sample_weight: Any) -> Observations:
        model = self._model
        with self._table(X) as table:
            values = self._read_target(target_beside(table, y))
            weight = weights_beside(table, sample_weight)
            return read_data(table, values, weight, model, self._saved.options)
