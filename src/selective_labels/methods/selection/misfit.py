"""Does the log contradict the fitted selection model?"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc

from selective_labels.decision_log.decisions import FAILED, SUCCEEDED
from selective_labels.methods.selection.cells import Cells
from selective_labels.methods.selection.groups import GROUPS
from selective_labels.methods.selection.probit import Probit

SCORE_RANGES = 3


@dataclass(frozen=True)
class Misfit:
    """Failures seen against failures expected, by leniency group and third of the score."""

    p_value: float
    size: float  # failures out of place, as a share of all that were seen

    @classmethod
    def of(cls, cells: Cells, probit: Probit) -> Self:
        counts = cells.counts
        chance, slope = probit.states
        seen_chance = chance[:, SUCCEEDED] + chance[:, FAILED]
        risk = chance[:, FAILED] / seen_chance
        risk_slope = (1 - risk[:, None]) * slope[:, FAILED] - risk[:, None] * slope[:, SUCCEEDED]
        seen = counts[:, SUCCEEDED:].sum(axis=1)

        third = (SCORE_RANGES * (np.cumsum(cells.band_share) - cells.band_share / 2)).astype(int)
        group = np.where(cells.by_person, cells.group, GROUPS)
        block = np.eye(SCORE_RANGES * (GROUPS + 1))[third[cells.band] * (GROUPS + 1) + group]
        block *= probit.designs[1].any(axis=1, keepdims=True)  # it may skip the rule's
        block = block[:, seen @ block > 0]
        surprise = np.zeros_like(chance)
        surprise[:, SUCCEEDED], surprise[:, FAILED] = -risk, 1 - risk
        influence = surprise[..., None] * block[:, None]
        residual = counts.ravel() @ influence.reshape(counts.size, -1)

        # One failure's worth of variance keeps nearly empty blocks from dominating.
        variance = (seen * risk * (1 - risk)) @ block + 1
        fitted = block.T @ (risk_slope * (seen / seen_chance)[:, None])
        covariance = np.diag(variance) - fitted @ probit.covariance @ fitted.T
        covariance += 0.05 * np.diag(variance)
        clustering, by_block = 1.0, influence.reshape(counts.size, -1).T
        if cells.cases.cluster is not None:
            independent = by_block**2 @ counts.ravel()
            clustering = max(np.mean((cells.sums.variance(by_block) + 1) / (independent + 1)), 1)
        statistic = residual @ np.linalg.solve(covariance, residual) / clustering
        size = np.abs(residual).sum() / counts[..., FAILED].sum()
        return cls(float(chdtrc(len(residual), statistic)), float(size))

    @property
    def serious(self) -> bool:
        """A large log rejects any model, so the misfit must also be large enough to matter."""
        return self.p_value < 0.01 and self.size > 0.03
