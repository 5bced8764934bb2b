"""A trained model as a saved offset model, which predicts from raw columns and holds no code."""

from typing import Any

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Note, Notes
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.training.fitted import Fitted
from selective_labels.training.fractional import final_step

FOR_ALL_CASES = Note(
    "for_all_cases",
    "The model was corrected to be right about all cases, the rejected ones too. Among accepted "
    "cases alone it should expect too many failures, if the people knew more than its features.",
)


def why_not_saved(fitted: Fitted) -> str | None:
    if fitted.is_offset_model:
        return None
    final = final_step(fitted.estimator)
    name = type(final).__name__
    if hasattr(final, "tariff"):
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
    notes = Notes([*notes, FOR_ALL_CASES]) if corrected else notes
    return fitted.estimator.saved_.model_copy(update={"classes": classes, "notes": notes})
