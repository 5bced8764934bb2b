"""Everything that decides the numbers of one simulated replicate."""

import random
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from selective_labels.core.errors import InputError, require_choice
from selective_labels.core.own_code import Reference
from selective_labels.core.settings import Columns, Settings, refuse_overlap
from selective_labels.methods.settings import Methods, ModelName, Rates, Share
from selective_labels.simulation.cases import draw_log
from selective_labels.simulation.world import World
from selective_labels.studies.experiments.own_world import (
    TableSettings,
    TableWorld,
    check_parameters,
    draw_own,
)

SIMULATE, SPLIT, FIT, BENCH, REFERENCE, NEXT_LOG, LOTS, ESTIMATE = range(8)
NOT_FEATURES = ("judge", "accepted", "failed", "would_fail", "lenient")


class Study(Settings):
    seed: int = Field(0, ge=0)
    simulation: World = World()
    world: str | None = None  # `file.py:name` or a table, in place of `simulation`
    parameters: dict[str, Any] = Field({})  # of that world
    features: Columns = Field(["x"], min_length=1)
    train_share: Share = 0.5
    model: ModelName = "logistic"
    rates: Rates = Field([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8])
    methods: Methods = Field(["contraction"])
    method_parameters: dict[str, Any] = Field({})  # each goes to the methods that take it
    confidence: Share | None = None

    @model_validator(mode="after")
    def _check_world(self) -> Self:
        refuse_overlap(self.features, "a feature", NOT_FEATURES, "the decision or its outcome")
        if self.world is None:
            for feature in self.features:
                require_choice("feature", feature, self.simulation.features)
        elif function := Reference.parse(self.world):
            check_parameters(function, self.parameters)
        elif not Path(self.world).exists():
            raise InputError(f"There is no file {self.world!r}. Give a table, or file.py:name.")
        else:
            outcome = TableSettings.checked(self.parameters).outcome
            refuse_overlap(self.features, "a feature", [outcome], "the outcome")
        return self

    @property
    def feature_names(self) -> list[str]:
        return [str(name) for name in self.features]

    def rng(self, replicate: int, step: int) -> np.random.Generator:
        """Depends on no grid, batch or job, so none of those can change a replicate's numbers."""
        return np.random.default_rng([self.seed, replicate, step])

    def seed_of(self, replicate: int, step: int) -> int:
        return int(self.rng(replicate, step).integers(2**31))

    def start(self, replicate: int, step: int) -> int:
        """A step's seed. A user's code may draw from the global generators, so they get it too."""
        seed = self.seed_of(replicate, step)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        return seed

    def draw(self, replicate: int) -> pd.DataFrame:
        """One log of the study's world."""
        if self.world is None:
            return draw_log(self.simulation, self.rng(replicate, SIMULATE))
        if function := Reference.parse(self.world):
            seed = self.start(replicate, SIMULATE)
            return draw_own(function, seed, self.parameters, self.feature_names)
        return self._table.draw(self.rng(replicate, SIMULATE))

    @cached_property
    def _table(self) -> TableWorld:
        settings = TableSettings.checked(self.parameters)
        return TableWorld.read(str(self.world), settings, self.feature_names)
