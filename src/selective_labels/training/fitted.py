"""One fitted model, with all that it needs to score other cases."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Note
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.methods.risk_models import make_classifier, risk_from
from selective_labels.terms.categories import Category
from selective_labels.training.fractional import fit_to_chances
from selective_labels.training.inputs import Form, as_table, forms_for

MOST_LEVELS = 1_000  # each is a dense column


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
    ) -> Self:
        """`model` is a name or a classifier, which is copied. Cases of chance NaN are not used."""
        used = ~np.isnan(chance)
        features, chance = features[used], chance[used]
        clusters = None if clusters is None else clusters[used]
        forms = forms_for(model)
        refusals = []
        for form in forms:
            fitted = cls(make_classifier(model, seed, features), encoder, form)
            try:
                fit_to_chances(fitted.estimator, fitted.inputs(features), chance, seed, clusters)
                if len(forms) > 1:
                    fitted.risk(features.head(2))
            except Exception as refusal:  # each library has errors of its own
                refusals.append(refusal)
            else:
                return fitted
        raise refusals[0]

    @property
    def reads_raw_columns(self) -> bool:
        """An offset model does, with terms of its own."""
        return self.form is as_table

    @property
    def notes(self) -> list[Note]:
        """An offset model's, on its fit."""
        return getattr(self.estimator, "notes_", []) if self.reads_raw_columns else []

    def knows_codes(self, name: str) -> bool:
        """Whether this feature's special codes have levels of their own."""
        return self.reads_raw_columns

    def inputs(self, features: pd.DataFrame) -> Any:
        return self.form(self.encoder, features)

    def risk(self, features: pd.DataFrame) -> np.ndarray:
        return risk_from(self.estimator, self.inputs(features))


def known_outcomes(log: DecisionLog, train: np.ndarray | None = None) -> np.ndarray:
    """The usual labels: 0 or 1 for the accepted cases in `train`, and NaN for all others."""
    decisions = log.decisions
    known = decisions.observed if train is None else decisions.observed & train
    if decisions.failed[known].all() or not decisions.failed[known].any():
        raise InputError(
            f"Too few outcomes to fit a model{'' if train is None else ' out of sample'}: "
            f"{decisions.failed.sum():,} failures among "
            f"{decisions.observed.sum():,} accepted cases. It can't learn from one class."
        )
    return np.where(known, decisions.failed, np.nan)


def refuse_many_levels(log: DecisionLog, most: int = MOST_LEVELS, work: str = "a model") -> None:
    terms = log.feature_encoder.features
    levels = {term.name: len(term.levels) for term in terms if isinstance(term, Category)}
    if (total := sum(levels.values())) > most:
        widest = max(levels, key=levels.__getitem__)
        raise InputError(
            f"The features have {total:,} levels in all, and the limit for {work} is {most:,}. "
            f"{widest!r} has {levels[widest]:,}: group its rare levels, or leave it out."
        )
