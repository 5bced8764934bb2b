"""An entry under `sweeps`, and the points of its grid."""

import hashlib
import re
from functools import cached_property
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from selective_labels.experiments.grids import COLUMNS
from selective_labels.methods.settings import Methods, Model, Rates, Share
from selective_labels.pipeline.fields import Changes, Replicates, switched_on
from selective_labels.settings import Columns, Settings

Values = Annotated[list[Any], Field(min_length=1)]
OF_THE_STUDY = ("model", "train_share")  # these may be swept too, beside a world's parameters


class Sweep(Settings):
    """A world's parameters over a grid. The last keys override the top-level ones."""

    parameter: str | None = None
    values: Values | None = None
    grid: Annotated[dict[str, Values], BeforeValidator(switched_on)] = Field({})
    label: str | None = None
    measure: Literal["agreement", "lenient_caseload"] | None = None
    log_scale: bool = False
    beyond: bool = False
    against: str | None = None
    world: str | None = None
    simulation: Changes = Field({})
    features: Columns | None = None
    train_share: Share | None = None
    model: Model | None = None
    rates: Rates | None = None
    methods: Methods | None = None
    replicates: Replicates | None = None

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        if (self.parameter is None) != (self.values is None):
            raise ValueError("Give parameter and values together, or a grid.")
        if self.parameter and self.grid:
            raise ValueError("Give parameter and values, or a grid, but not both.")
        if not (self.axes or self.world):
            raise ValueError("Give parameter and values, or a grid.")
        if self.measure and not self.parameter:
            raise ValueError("measure needs parameter and values, not a grid.")
        if taken := self.grid.keys() & {*COLUMNS, "world", "features"}:
            raise ValueError(f"A grid key can't be {min(taken)!r}, which has a meaning of its own.")
        for key, values in self.axes.items():
            if (
                len({str(_cell(value)) for value in values}) < len(values)
                or max(map(values.count, values)) > 1
            ):
                raise ValueError(f"{key} lists a value twice: {values}.")
        return self

    @property
    def axes(self) -> dict[str, list[Any]]:
        return {self.parameter: self.values} if self.parameter and self.values else self.grid

    @cached_property
    def points(self) -> dict[str, dict[str, Any]]:
        """Each point's settings, under a name that is fit for a path and ignores the others."""
        every = (
            dict(zip(self.axes, values, strict=True)) for values in product(*self.axes.values())
        )
        return {self._path_name(point): point for point in every}

    @property
    def cells(self) -> list[dict[str, Any]]:
        """The points, as the first cells of a table's rows."""
        return [{key: _cell(v) for key, v in point.items()} for point in self.points.values()]

    def described(self, name: str) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in self.points[name].items())
        return settings and f", at {settings}"

    def changes(self, point: dict[str, Any]) -> Changes:
        own = self.model_dump(include={"world", "features"}, exclude_none=True)
        return self.simulation | own | {k: v for k, v in point.items() if k not in OF_THE_STUDY}

    def overrides(self, point: dict[str, Any]) -> dict[str, Any]:
        own = self.model_dump(include={*OF_THE_STUDY, "rates", "methods"}, exclude_none=True)
        return own | {key: value for key, value in point.items() if key in OF_THE_STUDY}

    def _path_name(self, point: dict[str, Any]) -> str:
        """No comma, since a cluster's job is handed its wildcards in a list that commas part."""
        pairs = "+".join(f"{key}_{value}" for key, value in sorted(point.items()))
        text = str(point[self.parameter]) if self.parameter else pairs or "all"
        plain = re.fullmatch(r"[\w-][\w.+-]{0,80}", text, re.ASCII)
        return text if plain else hashlib.sha256(text.encode()).hexdigest()[:16]


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return value if isinstance(value, int | float) else "none" if value is None else str(value)
