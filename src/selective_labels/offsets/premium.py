"""The pure premium: how often a row claims, times what a claim costs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin, clone

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.core.settings import Column
from selective_labels.core.text import folded
from selective_labels.files.table import Table
from selective_labels.offsets.amounts import Claims
from selective_labels.offsets.arguments import (
    Rows,
    as_table,
    target_beside,
    weights_beside,
)
from selective_labels.offsets.assessment.backtests import Backtest
from selective_labels.offsets.assessment.effects import combined_relativities
from selective_labels.offsets.base import SavedEstimator
from selective_labels.offsets.estimators import OffsetRegressor
from selective_labels.offsets.observations import read_offsets
from selective_labels.offsets.plans import MOST_PLAIN_LEVELS
from selective_labels.offsets.preparation import read_features
from selective_labels.offsets.profiles import Profile
from selective_labels.offsets.storage.saved_model import SavedPremium, speaking_for
from selective_labels.terms.categories import Category
from selective_labels.terms.options import AUTO

HARMLESS_MISS = 0.02


@dataclass(eq=False, repr=False)
class FrequencySeverity(RegressorMixin, SavedEstimator):
    """E[amount] = E[number of claims] × E[amount of one claim]. docs/tasks/tariffs.md has more.

    Args:
        frequency: Fitted to the column `claims`, by default as poisson. It holds the exposure.
        severity: Fitted to each row's average claim, weighted by their number, by default as gamma.
        claims: The column of X with each row's number of claims. Only `fit` and `score` need it.

    Attributes:
        frequency_, severity_: The fitted parts.
        notes_: What was done to the data. Each note is also issued as a `Notice` warning.
    """

    frequency: OffsetRegressor
    severity: OffsetRegressor
    claims: Column

    Saved = SavedPremium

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
                exposure = read_offsets(rows.aside(), frequency.saved_.options)[1]
                weight = weight * (exposure > 0)  # both parts leave out the same rows
                # It reads every row, as the frequency does, but those with no amount weigh nothing.
                average = claims.average.reindex(range(len(paid)), fill_value=claims.average.max())
                _fit_severity(severity, rows, average, weight * claims.reported * paid)
                # The severity's own note on its cap adds up averages, as if each were one claim.
                rows.notes = rows.notes.without("target_capped")
                rows.notes += claims.cap_notes(severity.saved_.model.target_cap)
            parts = {"frequency": frequency.saved_, "severity": severity.saved_}
            saved = SavedPremium(claims=self.claims, notes=Notes(), **parts)
            table.notes += _training_notes(saved, table, claims, weight)
            policies = _profile(saved, table, weight)
        notes = table.notes.distinct()
        self.frequency_, self.severity_ = frequency, severity
        return self.adopt(saved.model_copy(update={"notes": notes, "policies": policies}))

    def predict(
        self, X: Rows, with_offset: bool = True, *, per_exposure: bool = False, strict: bool = False
    ) -> np.ndarray:
        """Each row's expected total amount. The options are those of `OffsetRegressor.predict`."""
        return self._mean(X, with_offset, per_exposure=per_exposure, strict=strict)

    def score(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """D² of the amounts, by Tweedie's deviance of power 1.5."""
        return self.backtest(X, y, sample_weight).d2

    def relativities(self, X: Rows, sample_weight: Any = None) -> pd.DataFrame:
        """Two GLMs' multipliers and their product, with each level's exposure in `X`."""
        with self._table(X) as table:
            exposure = read_offsets(table, self.saved_.frequency.options)[1]
            xs = [read_features(table, part.model) for part in self.saved_.parts]
        weight = weights_beside(table, sample_weight)
        return combined_relativities(self.saved_, xs, exposure * weight)

    def backtest(self, X: Rows, y: Any, sample_weight: Any = None) -> Backtest:
        with self._table(X) as table:
            claims = Claims.read(table, self.claims, target_beside(table, y))
            weight = weights_beside(table, sample_weight)
            return Backtest.of_premium(self.saved_, table, claims, weight)

    def ignoring(self, columns: list[Any], group: Any = None) -> Self:
        parts = {name: part.ignoring(columns, group) for name, part in self.parts.items()}
        return clone(self).set_params(**parts)

    @property
    def parts(self) -> dict[str, OffsetRegressor]:
        parts = {"frequency": self.frequency, "severity": self.severity}
        for name, part in parts.items():
            if not isinstance(part, OffsetRegressor):
                raise InputError(f"`{name}` must be an OffsetRegressor, not {part!r}.")
        return parts

    def _unfitted_parts(self, table: Table, claims: Claims) -> list[OffsetRegressor]:
        """Copies that keep clear of the outcomes, and of each other's offsets and exposure."""
        often, dear = (part.checked_options() for part in self.parts.values())
        outcomes = [self.claims, *claims.amount_columns(table)]
        for name, options in (("frequency", often), ("severity", dear)):
            _refuse_any(options.named_columns, outcomes, f"the {name}", "is not known in advance")
            if (family := options.named_family) in ("gaussian", "binomial"):
                raise InputError(f"The parts multiply, so the {name} can't be {family}.")
        if dear.exposure is not None:
            raise InputError("Severity is per claim, so only the frequency takes an `exposure`.")
        _refuse_any(dear.named_columns, [often.exposure], "the severity", "is the exposure")
        frequency = self.frequency.ignoring([*outcomes, *dear.given_columns])
        severity = self.severity.ignoring([*outcomes, *often.given_columns])
        if often.named_family is None:
            frequency.family = "poisson"
        if dear.named_family is None:
            severity.family = "gamma"
        return [frequency, severity]


def _fit_severity(severity: OffsetRegressor, table: Table, average: Any, weight: Any) -> None:
    """A long category gets credibility even where only a few of its levels have claims."""
    saved = severity.fit(rows := table.aside(), average, weight).saved_
    if saved.options.credibility == AUTO and saved.options.has_glm:
        text = [f for f in saved.model.features if isinstance(f, Category) and f.is_unordered_text]
        shrunk = [feature.name for feature in text if feature.has_unlisted]
        columns = {
            f.name: f.values(table.aside()) for f in text if not (f.has_unlisted or f.joined)
        }
        if long := [name for name, v in columns.items() if len(v.categories) > MOST_PLAIN_LEVELS]:
            severity.credibility = shrunk + long
            severity.fit(rows := table.aside(), average, weight)
    table.notes += rows.notes


def _refuse_any(used: list[Column], barred: list[Any], part: str, reason: str) -> None:
    for column in used:
        if folded(column) in (folded(name) for name in barred if name is not None):
            raise InputError(f"Column {column!r} can't be used by {part}: it {reason}.")


def _profile(saved: SavedPremium, table: Table, weight: np.ndarray) -> Profile:
    features, x, margin, doubts = saved.placed(table.aside())
    return Profile.of(features, x, margin, weight, doubts, saved.counts_repeats)


def _training_notes(saved: SavedPremium, table: Table, claims: Claims, weight: np.ndarray) -> Notes:
    """What predicting the training rows shows: values that no claim has, and a missed total."""
    with speaking_for("Severity", rows := table.aside()) as own:
        saved.severity.inputs(own, with_offset=False)
    ratio = weight @ saved.predict(table.aside(), with_offset=True) / (weight @ claims.completed)
    if abs(ratio - 1) > HARMLESS_MISS:
        cause = (
            "What a cap takes off is not priced, and a gamma GLM doesn't balance totals. Add a "
            "loading to suit, as `claim_cap` does for a file of claims."
            if ratio < 1
            else "A price is for the whole exposure, whatever its cap, and a gamma GLM doesn't "
            "balance totals. Lower the base rate to suit."
        )
        rows.notes.add(
            "missed_amounts",
            f"The premiums of the training rows total {ratio:.3g} times their amounts. {cause}",
        )
    return rows.notes
