"""Evaluate risk models honestly on logs of human decisions.

The names here and in `selective_labels.offsets` are the public interface. Other modules may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from selective_labels.errors import InputError

if TYPE_CHECKING:
    from selective_labels.api.evaluation import Evaluation, evaluate
    from selective_labels.api.offset_comparison import compare
    from selective_labels.log.cases import Cases
    from selective_labels.methods.curve import Curve
    from selective_labels.simulation.cases import simulate
    from selective_labels.training.classifier import SelectionClassifier

__all__ = [
    "Cases",
    "Curve",
    "Evaluation",
    "InputError",
    "SelectionClassifier",
    "compare",
    "evaluate",
    "simulate",
]

# Loaded on first use, so that `--help` and each pipeline job import only what they need.
_HOMES = {
    "Cases": "log.cases",
    "Curve": "methods.curve",
    "Evaluation": "api.evaluation",
    "SelectionClassifier": "training.classifier",
    "compare": "api.offset_comparison",
    "evaluate": "api.evaluation",
    "simulate": "simulation.cases",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
