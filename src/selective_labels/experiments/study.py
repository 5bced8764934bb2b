"""Everything that decides the numbers of one simulated replicate."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from selective_labels.errors import require_choice
from selective_labels.estimators.registry import METHOD_NAMES
from selective_labels.estimators.risk_models import RiskModel
from selective_labels.settings import Settings
from selective_labels.simulation.world import World


def _known_methods(methods: list[str]) -> list[str]:
    for method in methods:
        require_choice("method", method, METHOD_NAMES)
    return list(dict.fromkeys(methods))


Methods = Annotated[list[str], Field(min_length=1), AfterValidator(_known_methods)]
Rates = Annotated[
    list[Annotated[float, Field(gt=0, le=1)]],
    Field(min_length=1, max_length=1000),
    AfterValidator(lambda rates: sorted(set(rates))),
]
Share = Annotated[float, Field(gt=0, lt=1)]

SIMULATE, SPLIT, FIT = range(3)


class Study(Settings):
    seed: int = Field(0, ge=0)
    simulation: World = World()
    train_share: Share = 0.5
    model: RiskModel = "logistic"
    rates: Rates = Field([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8])
    methods: Methods = Field(["contraction"])
    confidence: Share | None = None

    def rng(self, replicate: int, step: int) -> np.random.Generator:
        """Depends on no grid, batch or job, so none of those can change a replicate's numbers."""
        return np.random.default_rng([self.seed, replicate, step])
