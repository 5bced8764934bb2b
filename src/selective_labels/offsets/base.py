"""What both estimators share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes, warn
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
from selective_labels.offsets.assessment import effects, explanations
from selective_labels.offsets.assessment.backtests import Backtest
from selective_labels.offsets.assessment.measures import Diagnostics
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import read_offsets
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.parameters import Estimator, Parameters
from selective_labels.offsets.preparation import prepare, read_data, read_features
from selective_labels.offsets.storage.saved_model import Saved, SavedModel


class SavedEstimator(Estimator):
    """A thin cover over `saved_`, which is one model or a premium.

    Every method finds the columns of `X` by name. An array's are named 0, 1 and so on.
    """

    Saved: ClassVar[type[Saved]]

    def tariff(self) -> pd.DataFrame:
        """A GLM, or a premium's two, as one table that multiplies out to the predictions."""
        return self._fit.tariff()

    def to_sql(self, dialect: str | None = None, output: str = "prediction") -> str:
        """A GLM's `output`, "prediction" or "points", as one SQL expression of the raw columns.

        `dialect` is one of sqlglot's, such as "postgres". With none it suits SQLite and DuckDB.
        """
        return self._fit.sql(dialect, output)

    def flags(self, X: Rows) -> pd.Series:
        """For each row, any unseen level, new gap, value out of range or undetermined price."""
        with self._table(X) as table:
            return self.saved_.flags(table)

    def summary(self) -> str:
        """The learner, family, link and offsets in use."""
        return self._fit.summary()

    def save(self, path: str | Path) -> None:
        """Write `path` if it ends in .json, and otherwise model.json in that folder."""
        if (source := self._fit.source) and source.scorecard() is not None:
            message = "A saved model holds no points. To keep these, keep the scorecard's file."
            warn(message)
        self.saved_.write(path)

    def adopt(self, saved: Any) -> Self:
        self.saved_ = saved
        self.notes_ = saved.notes
        describe_columns(self, saved.parts[0].columns)
        return self

    def _rebuild(self) -> None:
        self.saved_ = self.Saved.rebuilt(self.saved_)

    @property
    def _fit(self) -> Any:
        check_is_fitted(self)
        return self.saved_

    @contextmanager
    def _table(self, X: Rows) -> Iterator[Table]:
        columns = self._fit.parts[0].columns
        with as_table(X) as table:
            name_as_in_training(table, X, columns, type(self).__name__)
            yield table

    def _mean(self, X: Rows, with_offset: bool, **how: bool) -> np.ndarray:
        with self._table(X) as table:
            return self.saved_.predict(table, with_offset, **how)


class OffsetEstimator(SavedEstimator, Parameters):
    Saved = SavedModel

    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Learn from `X`, which holds any offset and exposure columns beside the features."""
        options = self.checked_options()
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
            joins = options.merge or options.min_level_share or options.fixed
            if joins and family.has_points and not saved.why_no_tariff():
                saved = saved.among(table, weight)
        return self.adopt(saved)

    def deviance(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """Total deviance, with the offset applied."""
        return self.backtest(X, y, sample_weight).deviance

    def null_deviance(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """Total deviance of the offset and an intercept fitted to these rows."""
        return self.backtest(X, y, sample_weight).null_deviance

    def d2(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """The share of the null deviance that the features explain."""
        return self.backtest(X, y, sample_weight).d2

    def diagnostics(self, X: Rows, y: Any, sample_weight: Any = None) -> Diagnostics:
        """Actual against expected, lift, Lorenz curve, and a test of each offset's coefficient."""
        return Diagnostics.of(self.backtest(X, y, sample_weight))

    def contributions(self, X: Rows) -> pd.DataFrame:
        """SHAP values: a column per feature, "base" and "offset". Rows sum to link(prediction)."""
        with self._table(X) as table:
            x, offset = self.saved_.inputs(table, True)
        names = [f"{n} (feature)" if n in ("base", "offset") else n for n in self.features_]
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
        return effects.coefficients(self._model)

    def relativities(self, X: Rows, sample_weight: Any = None) -> pd.DataFrame:
        """A GLM's multipliers against each base level, with each level's exposure in `X`."""
        with self._table(X) as table:
            exposure = read_offsets(table, self.saved_.options)[1] * weights_beside(
                table, sample_weight
            )
            x = read_features(table, self._model)
            return effects.relativities(self.saved_, x, exposure, table.notes)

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
        return self._fit.scorecard(**{k: v for k, v in scale.items() if v is not None})

    def points(self, X: Rows, reasons: int = 0) -> pd.DataFrame:
        """Each case's `points` on `scorecard()`, and the features furthest below their average."""
        with self._table(X) as table:
            self.saved_.inputs(table, True)  # for the refusals and notices of `predict`
            return self._fit.points(table, reasons)

    def changes(self) -> pd.DataFrame:
        """For a tariff that was loaded, the rows whose relativity `selected` replaced."""
        if (source := self._fit.source) is None:
            raise InputError("Only a model that was loaded from a tariff has changes.")
        return source.changes.copy()

    def adopt(self, saved: SavedModel) -> Self:
        self.family_ = saved.model.family.name
        self.link_ = saved.model.family.link
        self.features_ = [feature.name for feature in saved.model.features]
        self.n_trees_ = next((s.trees for s in saved.model.stages[::-1] if s.trees), None)
        if saved.classes is not None:
            classes = saved.classes if saved.event is None else in_numpy_order(saved.classes)
            self.classes_ = np.array(classes)
        return super().adopt(saved)

    def backtest(self, X: Rows, y: Any, sample_weight: Any = None) -> Backtest:
        model = self._model
        with self._table(X) as table:
            values = self._read_target(target_beside(table, y))
            weight = weights_beside(table, sample_weight)
            data = read_data(table, values, weight, model, self.saved_.options)
        return Backtest.of(self.saved_, data)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def checked_options(self) -> ModelOptions:
        given = {name: value for name, value in self._options().items() if value is not None}
        given.pop("event", None)  # it reads the target, and is no option of the model
        return ModelOptions.checked(given | self._implied_options())

    def ignoring(self, columns: list[Any], group: Any = None) -> Self:
        """An unfitted copy that won't take `columns` as features, unless an option names them.

        Its early stopping keeps the groups of the column `group` whole.
        """
        twin = clone(self)
        options = self.checked_options()
        twin.ignore = options.ignoring(columns)
        vars(twin).update(options.stopping_by(group))
        return twin

    def _implied_options(self) -> dict[str, Any]:
        return {}

    def _learn_target(
        self, target: Table, options: ModelOptions, notes: Notes
    ) -> tuple[np.ndarray, Family, str, list[Any] | None]:
        """The target as numbers, its family, the reason for that family, and any classes."""
        raise NotImplementedError

    def _read_target(self, target: Table) -> np.ndarray:
        raise NotImplementedError

    @property
    def _model(self) -> Model:
        return self._fit.model

    def _inputs(self, X: Rows, with_offset: bool) -> tuple[np.ndarray, np.ndarray]:
        with self._table(X) as table:
            return self.saved_.inputs(table, with_offset)
