"""Evaluate risk models honestly on logs of human decisions.

The names here and in `selective_labels.offsets` are the public interface. Other modules may change.
"""

from typing import TYPE_CHECKING, Any

from selective_labels import lazy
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
    return lazy.exported(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
