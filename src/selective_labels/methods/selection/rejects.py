"""Each rejected case's risk, and how far that may be off. Arrays have an entry for each cell row.

The fit's own error is not the whole doubt, because its form is never quite right. So each draw also
moves the probit of every reject's risk by

    LEVEL·ε₁ + TILT·ε₂·(its score − the rejects' mean)

and, where a rule rejected it, by (κ − 1)·(the rise in risk beyond the last accepted case). No log
shows κ. The estimate takes it as 1, but real risk flattens there more often than it steepens.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from selective_labels.decision_log.decisions import IS_OBSERVED, REJECTED
from selective_labels.methods.selection.bivariate import density
from selective_labels.methods.selection.cells import Cells
from selective_labels.methods.selection.probit import Probit

LEVEL, TILT = 0.05, 0.03  # standard deviations
FLATTER, STEEPER = 0.57, 0.36  # those of κ, below and above 1
SUREST = 1e-6  # no risk is drawn from nearer to 0 or 1


@dataclass(frozen=True)
class Rejects:
    cells: Cells
    probit: Probit

    @property
    def risk(self) -> np.ndarray:
        return self.probit.rejected_risk[0]

    def drawn(self, changes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draws × rows, given each draw's `changes` to the counts."""
        cells = self.cells
        gradient = self.probit.rejected_risk[1] / density(self._index)[:, None]
        rejects, score = cells.counts[:, REJECTED], cells.band_score[cells.band]
        centred = score - rejects @ score / max(rejects.sum(), 1e-300)
        level, tilt, slope = rng.standard_normal((3, len(changes), 1))
        form = LEVEL * level + TILT * tilt * centred
        form += np.where(slope < 0, FLATTER, STEEPER) * slope * self._rise
        return ndtr(self._index + self.probit.moved(changes, rng) @ gradient.T + form)

    @cached_property
    def _index(self) -> np.ndarray:
        return ndtri(np.clip(self.risk, SUREST, 1 - SUREST))

    @cached_property
    def _rise(self) -> np.ndarray:
        """The fitted slope on the incumbent alone, times the distance beyond any outcome seen."""
        cells = self.cells
        incumbent, size = cells.kinds.incumbent[cells.kind], cells.counts.sum(axis=1)
        outcomes, cases = (np.bincount(cells.kind, n) for n in (cells.counts @ IS_OBSERVED, size))
        seen = outcomes[cells.kind] / cases[cells.kind]
        edge = incumbent[seen >= min(0.05, seen.max())].max()
        centred = incumbent - size @ incumbent / size.sum()
        slope = (size * centred) @ self.probit.failure_index / ((size * centred) @ centred + 1e-9)
        return slope * np.maximum(incumbent - edge, 0) * ~cells.by_person
