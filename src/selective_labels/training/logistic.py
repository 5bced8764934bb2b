"""The model "logistic": a GLM of the features as they are, fitted to the chances themselves."""

from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.notes import Notes
from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.files.table import Table
from selective_labels.offsets.families import Family
from selective_labels.offsets.loading import restored
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import Layout
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.terms.features import Feature
from selective_labels.terms.levels import MISSING_LEVEL, UNLISTED_LEVEL


def logistic(
    encoder: FeatureEncoder,
    features: pd.DataFrame,
    chance: np.ndarray,
    weight: np.ndarray | None = None,
) -> Any:
    """A fitted `OffsetClassifier`.

    A level's log-odds, and a number's for one standard deviation, have a standard normal prior.
    """
    terms = list(map(_with_neutral_base, encoder.features))
    names: list[Any] = [term.name for term in terms]
    table, cases, notes = Table(features), len(chance), Notes()
    x = np.array([term.encode(term.values(table), []) for term in terms], dtype=float).T
    ones = np.ones(cases)
    weight = ones if weight is None else weight
    data = Observations(x, np.empty((cases, 0)), ones, chance, weight, np.arange(cases))
    options = ModelOptions(family="binary", features=names, learner_params={"alpha": 1 / cases})
    stages = [list(range(len(terms)))]
    layout = Layout(
        family=Family.named("binary"), features=terms, score_column=None, stage_columns=stages
    )
    model = Model.fit(layout, options, data, notes)
    reason = "the target has two classes"
    return restored(
        SavedModel(
            options=options,
            family_reason=reason,
            classes=[0, 1],
            notes=notes,
            model=model,
            columns=names,
        )
    )


def _with_neutral_base(term: Feature) -> Feature:
    """The base is no level of the data's. So all are shrunk alike, and a new one has no effect."""
    if term.kind != "category":
        return term
    levels = [*term.levels, MISSING_LEVEL] if term.has_gaps else term.levels
    return term.model_copy(update={"levels": [UNLISTED_LEVEL, *levels], "has_gaps": False})
