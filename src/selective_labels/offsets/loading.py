"""From a saved model, or a tariff, to a fitted estimator."""

from pathlib import Path
from typing import Any

from sklearn.base import clone

from selective_labels.offsets.estimators import OffsetClassifier, OffsetRegressor, estimator_of
from selective_labels.offsets.premium import FrequencySeverity
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.offsets.tariffs.in_use import ModelInUse, open_model
from selective_labels.offsets.tariffs.reading import Tariff


def load(
    path: str | Path, *, selected: bool = True, encoding: str = "utf-8", decimal: str | None = None
) -> OffsetRegressor | OffsetClassifier | FrequencySeverity:
    """Open what `save` or `selective-labels offsets fit` wrote, or a tariff or scorecard.

    The keywords are for a tariff. With `selected=False`, it prices as it did before its edits.
    """
    opened = open_model(path, selected, encoding, decimal)
    if opened.source:
        opened.source.notes.warn(stacklevel=2)
    return as_estimator(opened)


def as_estimator(opened: ModelInUse) -> OffsetRegressor | OffsetClassifier | FrequencySeverity:
    if isinstance(saved := opened.saved, SavedModel):
        return _restored(saved, opened.source)
    frequency, severity = map(_restored, saved.parts)
    premium = FrequencySeverity(clone(frequency), clone(severity), saved.claims)
    return premium._adopt(saved, frequency, severity)


def _restored(saved: SavedModel, source: Tariff | None = None) -> Any:
    estimator = estimator_of(saved.options, saved.model.family)
    if saved.event is not None:
        estimator.set_params(event=saved.event)
    return estimator._adopt(saved, source)
