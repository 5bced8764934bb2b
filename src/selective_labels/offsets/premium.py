"""The pure premium: how often a row claims, times what a claim costs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Note, Notes
from selective_labels.core.settings import Column, GainsOptions
from selective_labels.core.text import folded
from selective_labels.files.table import Table
from selective_labels.offsets.amounts import Claims
from selective_labels.offsets.arguments import (
    Rows,
    as_table,
    describe_columns,
    target_beside,
    weights_beside,
)
from selective_labels.offsets.assessment.backtests import Backtest, Part
from selective_labels.offsets.diagnostics.combined import combined_relativities
from selective_labels.offsets.diagnostics.measures import deviance, explained, null_deviance
from selective_labels.offsets.estimators import OffsetRegressor
from selective_labels.offsets.families import Family
from selective_labels.offsets.observations import capped, read_offsets
from selective_labels.offsets.plans import Layout
from selective_labels.offsets.preparation import read_data, read_features
from selective_labels.offsets.storage.saved_premium import SavedPremium, speaking_for
from selective_labels.offsets.tariffs.in_use import ModelInUse

HARMLESS_MISS = 0.02


class FrequencySeverity(RegressorMixin, GainsOptions, BaseEstimator):
    """E[amount] = E[number of claims] × E[amount of one claim]. docs/tasks/tariffs.md has more.

    Args:
        frequency: Fitted to the column `claims`, by default as poisson. It holds the exposure.
        severity: Fitted to each row's average claim, weighted by their number, by default as gamma.
        claims: The column of X with each row's number of claims. Only `fit` and `score` need it.

    Attributes:
        frequency_, severity_: The fitted parts.
        notes_: What was done to the data. Each note is also issued as a `Notice` warning.
    """

    def __init__(
        self, frequency: OffsetRegressor, severity: OffsetRegressor, claims: Column
    ) -> None:
        self.frequency = frequency
        self.severity = severity
        self.claims = claims

    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """`y` is each row's total amount: 0 if its claims cost nothing, missing if unknown."""
        with as_table(X) as table:
            claims = Claims.read(table, self.claims, target_beside(table, y))
            frequency, severity = self._unfitted_parts(table, claims)
            weight = weights_beside(table, sample_weight)
            paid = claims.paid
            table.notes += claims.notes()
            with speaking_for("Frequency", table) as rows:
                frequency.fit(rows, claims.counted, weight)
            with speaking_for("Severity", table) as rows:
                exposure = read_offsets(rows.aside(), frequency._saved.options)[1]
                weight = weight * (exposure > 0)  # both parts leave out the same rows
                # It reads every row, as the frequency does, but those with no amount weigh nothing.
                average = claims.average.reindex(range(len(paid)), fill_value=claims.average.max())
                severity.fit(rows, average, weight * claims.reported * paid)
                # The severity's own note on its cap adds up averages, as if each were one claim.
                rows.notes = rows.notes.without("target_capped")
                rows.notes += claims.cap_notes(severity._model.target_cap)
            parts = {"frequency": frequency._saved, "severity": severity._saved}
            saved = SavedPremium(claims=self.claims, notes=Notes(), **parts)
            table.notes += _training_notes(saved, table, claims, weight)
        notes = table.notes.distinct()
        return self._adopt(saved.model_copy(update={"notes": notes}), frequency, severity)

    def predict(
        self, X: Rows, with_offset: bool = True, *, per_exposure: bool = False, strict: bool = False
    ) -> np.ndarray:
        """Each row's expected total amount. The options are those of `OffsetRegressor.predict`."""
        with self._table(X) as table:
            return self._saved.predict(table, with_offset, per_exposure, strict)

    def flags(self, X: Rows) -> pd.Series:
        """What is unfamiliar about each row to either part, or else an empty text."""
        with self._table(X) as table:
            return self._saved.flags(table)

    def score(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """D² of the amounts, by Tweedie's deviance of power 1.5."""
        with self._table(X) as table:
            backtest = self._backtest(table, y, sample_weight)
        fitted = deviance(backtest.family, backtest.data, backtest.margin)
        return explained(fitted, null_deviance(backtest.family, backtest.data))

    def relativities(self, X: Rows, sample_weight: Any = None) -> pd.DataFrame:
        """Two GLMs' multipliers and their product, with each level's exposure in `X`."""
        with self._table(X) as table:
            exposure = read_offsets(table, self._saved.frequency.options)[1]
            xs = [read_features(table, part.model) for part in self._saved.parts]
        weight = weights_beside(table, sample_weight)
        return combined_relativities(self._saved, xs, exposure * weight)

    def tariff(self) -> pd.DataFrame:
        """Two GLMs as one table, at full precision, that multiplies out to the premium."""
        check_is_fitted(self)
        return self._saved.tariff()

    def to_sql(self) -> str:
        """Two GLMs' premium as one SQL expression of the raw columns."""
        check_is_fitted(self)
        return ModelInUse(self._saved).sql()

    def summary(self) -> str:
        """Each part's learner, family and offsets."""
        check_is_fitted(self)
        return self._saved.summary()

    def save(self, path: str | Path) -> None:
        """Write both parts as one model: `path` if it ends in .json, or else model.json there."""
        check_is_fitted(self)
        self._saved.write(path)

    def _adopt(self, saved: SavedPremium, frequency: Any, severity: Any) -> Self:
        self._saved = saved
        self.notes_ = saved.notes
        self.frequency_ = frequency
        self.severity_ = severity
        describe_columns(self, saved.frequency.columns)
        return self

    @contextmanager
    def _table(self, X: Rows) -> Iterator[Table]:
        check_is_fitted(self)
        with self.frequency_._table(X) as table:
            yield table

    def _ignoring(self, columns: list[Any], group: Any = None) -> Self:
        parts = {name: part._ignoring(columns, group) for name, part in self._given_parts().items()}
        return clone(self).set_params(**parts)

    def _given_parts(self) -> dict[str, OffsetRegressor]:
        parts = {"frequency": self.frequency, "severity": self.severity}
        for name, part in parts.items():
            if not isinstance(part, OffsetRegressor):
                raise InputError(f"`{name}` must be an OffsetRegressor, not {part!r}.")
        return parts

    def _unfitted_parts(self, table: Table, claims: Claims) -> list[OffsetRegressor]:
        """Copies that keep clear of the outcomes, and of each other's offsets and exposure."""
        often, dear = (part._checked_options() for part in self._given_parts().values())
        outcomes = [self.claims, *claims.amount_columns(table)]
        for name, options in (("frequency", often), ("severity", dear)):
            _refuse_any(options.named_columns, outcomes, f"the {name}", "is not known in advance")
            if options.named_family == "gaussian":
                raise InputError(f"The parts multiply, so the {name} can't be gaussian.")
        if dear.exposure is not None:
            raise InputError("Severity is per claim, so only the frequency takes an `exposure`.")
        _refuse_any(dear.named_columns, [often.exposure], "the severity", "is the exposure")
        frequency = self.frequency._ignoring([*outcomes, *dear.given_columns])
        severity = self.severity._ignoring([*outcomes, *often.given_columns])
        if often.named_family is None:
            frequency.family = "poisson"
        if dear.named_family is None:
            severity.family = "gamma"
        return [frequency, severity]

    def _backtest(self, table: Table, y: Any, sample_weight: Any) -> Backtest:
        """Of the amounts, under any cap that the severity puts on a claim."""
        claims = Claims.read(table, self.claims, target_beside(table, y))
        weight = weights_beside(table, sample_weight)
        often, dear = self._saved.parts
        if (exposure := often.options.exposure) is not None:
            with speaking_for("Frequency", table) as rows:  # no price notes this cap
                capped(rows, exposure, rows.numbers(exposure), often.options)
        rows = table.aside()
        counts = read_data(rows, claims.counted.to_numpy(), weight, often.model, often.options)
        average = (claims.completed / claims.reported).fillna(0).to_numpy()
        costs = read_data(rows, average, weight, dear.model, dear.options)
        costs = costs.take(np.isin(costs.row, counts.row))
        per_claim = replace(costs, weight=costs.weight * claims.reported.to_numpy()[costs.row])
        names = [feature.name for feature in often.model.features]
        own = [i for i, feature in enumerate(dear.model.features) if feature.name not in names]
        family = Family.named("tweedie")
        data = replace(
            counts,
            x=np.hstack([counts.x, costs.x[:, own]]),
            offsets=np.hstack([costs.offsets, counts.offsets]),
            y=costs.y * claims.counted.to_numpy()[counts.row],
            repeats=False,  # cases with like counts differ in their amounts
            precision=counts.exposure ** (family.power - 1),
        )
        layout = Layout(
            family=family,
            features=[*often.model.features, *(dear.model.features[i] for i in own)],
            score_column=None,
            stage_columns=[],
        )
        paid = per_claim.take(claims.paid[costs.row])
        return Backtest(layout, data, [Part.of(often, counts, counts), Part.of(dear, paid, costs)])


def _refuse_any(used: list[Column], barred: list[Any], part: str, reason: str) -> None:
    for column in used:
        if folded(column) in (folded(name) for name in barred if name is not None):
            raise InputError(f"Column {column!r} can't be used by {part}: it {reason}.")


def _training_notes(
    saved: SavedPremium, table: Table, claims: Claims, weight: np.ndarray
) -> list[Note]:
    """What predicting the training rows shows: values that no claim has, and a missed total."""
    rows = table.aside()
    expected = weight @ saved.predict(rows, with_offset=True)
    notes = [note for note in rows.notes if note.startswith("Severity")]
    if abs((ratio := expected / (weight @ claims.completed)) - 1) <= HARMLESS_MISS:
        return notes
    return [
        *notes,
        Note(
            "missed_total",
            f"The premiums of the training rows total {ratio:.3g} times their amounts. What a cap "
            "takes off is not priced, and a gamma GLM doesn't balance totals. Add a loading to "
            "suit.",
        ),
    ]
