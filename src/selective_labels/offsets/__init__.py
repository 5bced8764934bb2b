"""Offsets and exposure inside the model. docs/tasks/offsets.md is the manual."""

import lazy_loader

from selective_labels.core.notes import Notice as Notice

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.append("Notice")
