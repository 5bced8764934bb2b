"""One fitted model, the form in which it is given features, and all that it needs to score them."""

import re
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.folds import by_name
from selective_labels.core.notes import Note
from selective_labels.decision_log.cell_sums import as_evidence
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import FAILED
from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.files.table import Table
from selective_labels.methods.open_cases.projection import Projection
from selective_labels.methods.risk_models import (
    is_scorecard,
    make_classifier,
    risk_from,
    settings_of,
)
from selective_labels.terms.categories import Category
from selective_labels.training.fractional import fit_to_chances, is_offset_classifier

MOST_LEVELS = 1_000  # each is a dense column
REFUSED_BY_BOOSTERS = re.compile(r'[\[\]{}<":,]\s*')  # in names, by LightGBM or XGBoost

# An offset model reads a table, by the encoder's terms if it is "logistic", or else by its own.
# Any other gets "numbers" in a DataFrame, the same in an "array", or the "text" and gaps as well.
Form = Literal["logistic", "terms", "numbers", "array", "text"]


@dataclass(frozen=True)
class Fitted:
    estimator: Any  # its class 1 is failure
    encoder: FeatureEncoder
    form: Form

    @classmethod
    def of(
        cls,
        model: Any,
        encoder: FeatureEncoder,
        features: pd.DataFrame,
        chance: np.ndarray,
        seed: int,
        clusters: np.ndarray | None = None,
        count: np.ndarray | None = None,
    ) -> Self:
        """`model` is a name or a classifier, which is copied. Cases of chance NaN are not used."""
        used = ~np.isnan(chance)
        features, chance = features[used], chance[used]
        clusters = None if clusters is None else clusters[used]
        weight = None if count is None else as_evidence(count[used], chance)
        if model == "logistic":
            from selective_labels.training.logistic import logistic  # loads scikit-learn

            return cls(logistic(encoder, features, chance, weight), encoder, "logistic")
        refusals = []
        for form in (forms := _forms_for(model)):
            fitted = cls(make_classifier(model, seed, features), encoder, form)
            try:
                inputs = fitted.inputs(features)
                fit_to_chances(fitted.estimator, inputs, chance, seed, clusters, weight)
                if len(forms) > 1:
                    fitted.risk(features.head(2))
                return fitted
            except Exception as refusal:  # a user's estimator may raise anything
                refusals.append(refusal)
        raise refusals[0]

    @property
    def is_offset_model(self) -> bool:
        return self.form in ("logistic", "terms")

    @property
    def notes(self) -> list[Note]:
        """An offset model's, on its fit."""
        return self.estimator.notes_ if self.is_offset_model else []

    def inputs(self, features: pd.DataFrame) -> Any:
        if self.is_offset_model:
            return Table(features)  # which keeps its notes: reading the rows has given them
        if self.form == "text":
            return features.copy()
        numbers = self.encoder.encode(features)
        return np.array(numbers, order="C") if self.form == "array" else _renamed(numbers)

    def risk(self, features: pd.DataFrame) -> np.ndarray:
        return risk_from(self.estimator, self.inputs(features))


def _forms_for(model: Any) -> list[Form]:
    """It gets the first of these that it does not refuse. An estimator can't be asked."""
    from sklearn.compose import ColumnTransformer

    if is_scorecard(model):
        return ["terms"]
    if isinstance(model, str):
        return ["array"]
    if any(isinstance(part, ColumnTransformer) for part in settings_of(model).values()):
        return ["text", "numbers"]
    # Numbers come first: handed a category's codes, such as 007, many would take them as amounts.
    forms: list[Form] = ["numbers", "array", "text"]
    return ["terms", *forms] if is_offset_classifier(model) else forms


def _renamed(numbers: pd.DataFrame) -> pd.DataFrame:
    names: dict[str, None] = {}
    for column in numbers.columns:
        name = REFUSED_BY_BOOSTERS.sub("_", column)
        while name in names:
            name += "+"
        names[name] = None
    return numbers.set_axis(list(names), axis="columns")


def known_outcomes(log: DecisionLog, train: np.ndarray | None = None) -> np.ndarray:
    """The usual labels: those of the accepted cases in `train`, and NaN for all others."""
    return np.where(require_outcomes(log, train), outcomes_from(log, train), np.nan)


def outcomes_from(log: DecisionLog, train: np.ndarray | None) -> np.ndarray:
    """With any trial's. An open case has its chance, by a hazard of the features in `train`."""
    state = log.decisions.state if log.trial is None else log.decisions.state + log.trial.outcome
    if log.live is None or not log.live.lives.is_open.any():
        return state == FAILED
    rows = None if train is None or train.all() else np.packbits(train).tobytes()
    return (state == FAILED) + log.once(_open_chances, rows)


def _open_chances(log: DecisionLog, rows: bytes | None) -> np.ndarray:
    """Every model of a fold shares them, so its rows come in a form that can be hashed."""
    train = None if rows is None else np.unpackbits(np.frombuffer(rows, np.uint8))[: len(log)] == 1
    columns = by_name(log.features)
    risks = [c.array if c.dtype == "category" else c.to_numpy(float) for c in columns]
    return Projection.of(log, risks, train).chances[0]


def require_outcomes(log: DecisionLog, train: np.ndarray | None = None) -> np.ndarray:
    """Marks the cases in `train` that have one, and refuses too few."""
    decisions = log.decisions
    known = decisions.observed if train is None else decisions.observed & train
    if decisions.failed[known].all() or not decisions.failed[known].any():
        raise InputError(
            f"Too few outcomes to fit a model{'' if train is None else ' out of sample'}: "
            f"{decisions.failed.sum():,} failures among "
            f"{decisions.observed.sum():,} accepted cases. It can't learn from one class."
        )
    return known


def refuse_many_levels(log: DecisionLog, most: int = MOST_LEVELS, work: str = "a model") -> None:
    terms = log.feature_encoder.features
    levels = {term.name: len(term.levels) for term in terms if isinstance(term, Category)}
    if (total := sum(levels.values())) > most:
        widest = max(levels, key=levels.__getitem__)
        raise InputError(
            f"The features have {total:,} levels in all, and the limit for {work} is {most:,}. "
            f"{widest!r} has {levels[widest]:,}: group its rare levels, or leave it out."
        )
