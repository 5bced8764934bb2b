"""An entry under `sweeps`, and the points of its grid."""

import hashlib
import re
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from selective_labels.core.settings import Columns, Settings
from selective_labels.methods.settings import Methods, ModelName, Rates, Share
from selective_labels.studies.fields import Changes, Names, Replicates, switched_on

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
    method_parameters: Names = Field([])
    confidence: Share | None = None
    world: str | None = None
    simulation: Changes = Field({})
    features: Columns | None = None
    train_share: Share | None = None
    model: ModelName | None = None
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
        if taken := self.grid.keys() & {"method", "world", "features"}:
            raise ValueError(f"A grid key can't be {min(taken)!r}, which has a meaning of its own.")
        if strays := [key for key in self.method_parameters if key not in self.axes]:
            raise ValueError(f"method_parameters lists {strays[0]!r}, which is not in the grid.")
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

    @property
    def points(self) -> list[dict[str, Any]]:
        return [dict(zip(self.axes, v, strict=True)) for v in product(*self.axes.values())]

    def changes(self, point: dict[str, Any]) -> Changes:
        own = self.model_dump(include={"world", "features"}, exclude_none=True)
        elsewhere = {*OF_THE_STUDY, *self.method_parameters}
        return self.simulation | own | {k: v for k, v in point.items() if k not in elsewhere}

    def overrides(self, point: dict[str, Any]) -> dict[str, Any]:
        keys = {*OF_THE_STUDY, "rates", "methods", "confidence"}
        parameters = {key: point[key] for key in self.method_parameters}
        swept = {k: v for k, v in point.items() if k in OF_THE_STUDY and k not in parameters}
        own = self.model_dump(include=keys, exclude_none=True)
        return own | swept | {"method_parameters": parameters}

    def path_name(self, point: dict[str, Any]) -> str:
        """No comma, since a cluster's job is handed its wildcards in a list that commas part."""
        pairs = "+".join(f"{key}_{value}" for key, value in sorted(point.items()))
        text = str(*point.values()) if self.parameter in point else pairs or "all"
        plain = re.fullmatch(r"[\w-][\w.+-]{0,80}", text, re.ASCII)
        return text if plain else hashlib.sha256(text.encode()).hexdigest()[:16]


def cells(point: dict[str, Any]) -> dict[str, Any]:
    """A point's settings, as the first cells of a table's row."""
    return {key: _cell(value) for key, value in point.items()}


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return value if isinstance(value, int | float) else "none" if value is None else str(value)
