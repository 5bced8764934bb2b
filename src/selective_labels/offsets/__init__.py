"""Offsets and exposure inside the model. docs/tasks/offsets.md is the manual."""

from typing import TYPE_CHECKING, Any

from selective_labels import lazy
from selective_labels.notes import Notice

if TYPE_CHECKING:
    from selective_labels.offsets.estimators import OffsetClassifier, OffsetRegressor
    from selective_labels.offsets.loading import load
    from selective_labels.offsets.premium import FrequencySeverity

__all__ = ["FrequencySeverity", "Notice", "OffsetClassifier", "OffsetRegressor", "load"]

_HOMES = {
    "FrequencySeverity": "premium",
    "OffsetClassifier": "estimators",
    "OffsetRegressor": "estimators",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    return lazy.exported(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
