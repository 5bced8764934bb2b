"""From a saved model to a fitted estimator."""

from pathlib import Path
from typing import Any

from sklearn.base import clone

from selective_labels.offsets.estimators import OffsetClassifier, OffsetRegressor, estimator_of
from selective_labels.offsets.premium import FrequencySeverity
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.offsets.storage.saved_premium import read_saved


def load(path: str | Path) -> OffsetRegressor | OffsetClassifier | FrequencySeverity:
    """Open what `save` or `selective-labels offsets fit` wrote."""
    saved = read_saved(path)
    if isinstance(saved, SavedModel):
        return _restored(saved)
    frequency, severity = map(_restored, saved.parts)
    premium = FrequencySeverity(clone(frequency), clone(severity), saved.claims)
    return premium._adopt(saved, frequency, severity)


def _restored(saved: SavedModel) -> Any:
    return estimator_of(saved.options, saved.model.family)._adopt(saved)
