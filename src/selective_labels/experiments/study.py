"""Everything that decides the numbers of one simulated replicate."""

import numpy as np
from pydantic import Field

from selective_labels.methods.risk_models import RiskModel
from selective_labels.methods.settings import Methods, Rates, Share
from selective_labels.settings import Settings
from selective_labels.simulation.world import World

SIMULATE, SPLIT, FIT, BENCH, REFERENCE, NEXT_LOG, LOTS = range(7)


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
