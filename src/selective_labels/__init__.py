"""Evaluate risk models honestly on logs of human decisions.

The names here and in `selective_labels.offsets` are the public interface. Other modules may change.
Each loads on first use, as `__init__.pyi` lists it, so that a job imports only what it needs.
"""

import lazy_loader

from selective_labels import old_pickles

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
old_pickles.register()
