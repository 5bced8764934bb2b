"""Offsets and exposure inside the model. docs/offsets.md is the manual."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from selective_labels.errors import Notice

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
    """Load scikit-learn on first use, so that checking a config does not."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
