"""An estimator's options as scikit-learn's parameters: how they are kept, set and cloned."""

import inspect
from copy import deepcopy
from typing import Any, Self, get_origin

from sklearn.base import BaseEstimator

from selective_labels.core.settings import GainsOptions
from selective_labels.offsets.options import ModelOptions

MAPPINGS = [n for n, f in ModelOptions.model_fields.items() if get_origin(f.annotation) is dict]


class Parameters(GainsOptions, BaseEstimator):
    def set_params(self, **params: Any) -> Self:
        """`learner_params__alpha` sets one key, in a copy of the dictionary. So for any mapping."""
        handed_on = self._handed_on()
        mappings = set(MAPPINGS) & {*self._get_param_names(), *handed_on}
        for key in sorted(params, key=lambda key: key.count("__")):  # a whole before its parts
            name, _, part = key.partition("__")
            value = params[key]
            if part and name in mappings:
                setattr(self, name, {**(getattr(self, name) or {}), part: value})
            elif name not in handed_on:
                super().set_params(**{key: value})
            elif part:
                getattr(self, name).set_params(**{part: value})
            else:
                setattr(self, name, value)
        return self

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        vars(twin).update(deepcopy(self._handed_on()))
        return twin

    def _option_names(self) -> list[str]:
        """Not `get_params`' names: a subclass may fix some options, and add others of its own."""
        raise NotImplementedError

    def _keep_params(self, arguments: dict[str, Any]) -> None:
        for name in self._option_names():
            setattr(self, name, arguments[name])

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name, None) for name in self._option_names()}

    def _handed_on(self) -> dict[str, Any]:
        """scikit-learn can't see the options that a subclass hands on as `**kwargs`."""
        return self._options() if inspect.getfullargspec(type(self).__init__).varkw else {}
