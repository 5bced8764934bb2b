"""Load exports on first use, so that `--help` and each pipeline job import only what they need."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any


def exported(package: str, homes: Mapping[str, str], name: str) -> Any:
    """For a package's `__getattr__`. `homes` gives each name's module inside the package."""
    if name not in homes:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return getattr(import_module(f"{package}.{homes[name]}"), name)
