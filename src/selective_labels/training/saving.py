"""A trained model as a saved offset model, which predicts from raw columns and holds no code."""

from typing import Any

import numpy as np

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Note, Notes
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.model import Model, Stage
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.terms.categories import Category
from selective_labels.terms.features import Feature
from selective_labels.terms.levels import MISSING_LEVEL, UNLISTED_LEVEL
from selective_labels.terms.numbers import Number
from selective_labels.training.fitted import Fitted
from selective_labels.training.fractional import final_step
from selective_labels.training.inputs import as_array

FOR_ALL_CASES = Note(
    "for_all_cases",
    "The model was corrected to be right about all cases, the rejected ones too. Among accepted "
    "cases alone it should expect too many failures, if the people knew more than its features.",
)


def why_not_saved(fitted: Fitted) -> str | None:
    if fitted.reads_raw_columns or _is_logistic(fitted):
        return None
    final = final_step(fitted.estimator)
    name = type(final).__name__
    if hasattr(final, "_saved"):
        return f"This {name} can't be saved: it was not fitted on the features as they came."
    return (
        f"A model of the kind {name} can't be saved: a saved model is JSON, and holds no code. "
        "Only logistic, scorecard and an OffsetClassifier can."
    )


def saved_model(fitted: Fitted, classes: list[Any], notes: Notes, corrected: bool) -> SavedModel:
    """`classes` are the names of success and of failure, whose chance the model gives."""
    if cause := why_not_saved(fitted):
        raise InputError(f"{cause} Use pickle or joblib, and load only pickles that you trust.")
    if not all(isinstance(name, str | int | float) for name in classes):
        classes = [str(name) for name in classes]
    saved = fitted.estimator._saved if fitted.reads_raw_columns else _from_logistic(fitted)
    notes = Notes([*notes, FOR_ALL_CASES]) if corrected else notes
    return saved.model_copy(update={"classes": classes, "notes": notes})


def _is_logistic(fitted: Fitted) -> bool:
    """Only a model that was asked for by name is handed an array at the first try."""
    steps = [name for name, _ in getattr(fitted.estimator, "steps", [])]
    return fitted.form is as_array and steps == ["standardscaler", "logisticregression"]


def _from_logistic(fitted: Fitted) -> SavedModel:
    """The same function, in a GLM's terms. Their columns are in the order of the encoder's."""
    scaler, regression = fitted.estimator
    features = [_as_feature(term) for term in fitted.encoder.features]
    origin = np.concatenate([_origin(feature) for feature in features])
    slopes = regression.coef_[0] / scaler.scale_
    owners = np.repeat(np.arange(len(features)), [len(feature.free) for feature in features])
    glm = GLM(
        features=features,
        coefficients=np.append(0, slopes),
        standard_errors=np.full(len(slopes) + 1, np.nan),  # the fit is penalised
        intercept_error=np.array([np.nan]),
        mean_effects=np.bincount(owners, slopes * (scaler.mean_ - origin), len(features)),
        mean_columns=np.empty(0),
    )
    intercept = regression.intercept_[0] + slopes @ (origin - scaler.mean_)
    columns = list(range(len(features)))
    names = [feature.name for feature in features]
    model = Model(
        family=Family.named("binary"),
        features=features,
        score_column=None,
        stage_columns=[columns],
        stages=[Stage(kind="glm", columns=columns, intercept=intercept, scale=1, learner=glm)],
    )
    return SavedModel(
        options=ModelOptions.checked({"family": "binary", "link": "logit", "features": names}),
        family_reason="the target has two classes",
        classes=None,
        notes=Notes(),
        model=model,
        columns=list(names),
    )


def _as_feature(term: Number | Category) -> Feature:
    """The encoder gives a new level no column. Here it is the base level, which has none."""
    if isinstance(term, Category):
        levels = [UNLISTED_LEVEL, *term.levels, *[MISSING_LEVEL] * term.has_gaps]
        return Category(name=term.name, levels=levels)
    return Number(name=term.name, median=term.median, has_gaps=term.has_gaps, span=term.span)


def _origin(feature: Feature) -> np.ndarray:
    """The encoder's columns where the GLM's are 0."""
    origin = np.zeros(len(feature.free))
    if not feature.levels:
        origin[0] = feature.median
    return origin
