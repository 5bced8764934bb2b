"""From a saved model, or a tariff, to a fitted estimator."""

from pathlib import Path
from typing import Any

from sklearn.base import clone

from selective_labels.core.text import answer
from selective_labels.offsets.estimators import OffsetClassifier, OffsetRegressor, estimator_of
from selective_labels.offsets.premium import FrequencySeverity
from selective_labels.offsets.storage.saved_model import SavedModel, SavedPremium
from selective_labels.offsets.tariffs.building import read_model


def load(
    path: str | Path, *, selected: bool = True, encoding: str = "utf-8", decimal: str | None = None
) -> OffsetRegressor | OffsetClassifier | FrequencySeverity:
    """Open what `save` or `selective-labels offsets fit` wrote, or a tariff or scorecard.

    The keywords are for a tariff. With `selected=False`, it prices as it did before its edits.
    """
    saved = read_model(path, selected, encoding, decimal)
    if saved.source:
        saved.notes.warn()
    return restored(saved)


def restored(saved: SavedModel | SavedPremium) -> Any:
    if isinstance(saved, SavedPremium):
        frequency, severity = map(restored, saved.parts)
        premium = FrequencySeverity(clone(frequency), clone(severity), saved.claims)
        premium.frequency_, premium.severity_ = frequency, severity
        return premium.adopt(saved)
    estimator = estimator_of(saved.options, saved.model.family)
    if saved.classes and saved.failure_is_named and answer(saved.classes[1]) != "1":
        estimator.set_params(event=saved.classes[1])  # so that a copy predicts the same class
    elif saved.event is not None:
        estimator.set_params(event=saved.event)
    return estimator.adopt(saved)
