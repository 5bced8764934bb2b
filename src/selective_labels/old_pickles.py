"""Pickles of 7f16cc4 and 41ab865 name modules that have since moved."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

MOVED = {
    "log": "decision_log",
    "log.features": "decision_log.features",
    "offsets.terms": "terms",
    "offsets.terms.categories": "terms.categories",
    "offsets.terms.numbers": "terms.numbers",
}


def register() -> None:
    """Nothing is imported until a pickle asks for it."""
    for old, new in MOVED.items():
        module = ModuleType(f"{__package__}.{old}")
        vars(module)["__getattr__"] = partial(_find, f"{__package__}.{new}")
        sys.modules[module.__name__] = module


def _find(module: str, name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(import_module(module), name)
