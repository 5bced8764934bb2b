"""What the public estimators share: their options as scikit-learn's parameters, and their pickles.

They are dataclasses, so each option is listed once. One that a pickle lacks has its default.
"""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self, get_origin

from sklearn.base import BaseEstimator

from selective_labels import old_pickles
from selective_labels.core.errors import InputError
from selective_labels.core.storable import as_notes, plain
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.storage.files import FORMAT_VERSION, require_readable

Names = str | Sequence[str] | None
MAPPINGS = [n for n, f in ModelOptions.model_fields.items() if get_origin(f.annotation) is dict]
FITTED = ("saved_", "_fitted", "notes_")  # the attributes that hold objects of ours


class Estimator(BaseEstimator):
    """Its pickle names no class of ours but its own, so that any other may move or change."""

    def __getstate__(self) -> dict[str, Any]:
        state = {name: plain(v) if name in FITTED else v for name, v in self.__dict__.items()}
        return state | {"_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if "_format_version" in state:
            require_readable(state.pop("_format_version"), "The pickle")
        else:
            old_pickles.upgrade(state)
        self.__dict__.update(state)
        if "notes_" in state:
            self.notes_ = as_notes(state["notes_"])
            self._rebuild()

    def __sklearn_clone__(self) -> Self:
        if inspect.getfullargspec(type(self).__init__).varkw:
            raise InputError(
                f"{type(self).__name__} takes options as **kwargs, which scikit-learn can't see, "
                "so a copy would lose them. List each one in its __init__."
            )
        return super().__sklearn_clone__()

    def _rebuild(self) -> None:
        """Turn what was fitted from plain data into objects again."""
        raise NotImplementedError


@dataclass(kw_only=True, eq=False, repr=False)
class TermParameters(Estimator):
    """`TermOptions`, and what else a scorecard shares with an offset model."""

    features: Names = None
    categorical: Names = None
    base_levels: Mapping[str, Any] | None = None
    caps: Mapping[str, Sequence[float | None]] | None = None
    bands: Mapping[str, Sequence[float] | str] | None = None
    logs: Names = None
    splines: Names | Mapping[str, Sequence[float]] = None
    ranks: Mapping[str, Sequence[Any]] | None = None
    interactions: Sequence[Sequence[str]] | None = None
    fixed: Mapping[str, Mapping[Any, float] | str | Path] | None = None
    merge: Mapping[str, Mapping[str, Sequence[Any]]] | None = None
    min_level_share: float | None = None
    codes: Mapping[str, Sequence[float]] | None = None
    seed: int = 0

    def _options(self) -> dict[str, Any]:
        """Not `get_params`: a subclass may fix some options, and add others of its own."""
        return {option.name: getattr(self, option.name) for option in fields(self)}


@dataclass(kw_only=True, eq=False, repr=False)
class Parameters(TermParameters):
    learner: str | BaseEstimator = field(default="glm", kw_only=False)
    offset: Names = None
    exposure: str | None = None
    drop_zero_exposure: bool = False
    frequency_weights: bool | None = None
    ignore: Names = None
    credibility: Names = "auto"
    learner_params: Mapping[str, Any] | None = None
    stage_one_features: Names = None
    stage_one_learner: str | BaseEstimator = "glm"
    stage_one_params: Mapping[str, Any] | None = None
    stage_one_score: str | None = None

    def set_params(self, **params: Any) -> Self:
        """`learner_params__alpha` sets one key, in a copy of the dictionary. So for any mapping."""
        mappings = set(MAPPINGS) & set(self._get_param_names())
        for key in sorted(params, key=lambda key: key.count("__")):  # a whole before its parts
            name, _, part = key.partition("__")
            if part and name in mappings:
                setattr(self, name, {**(getattr(self, name) or {}), part: params[key]})
            else:
                super().set_params(**{key: params[key]})
        return self
