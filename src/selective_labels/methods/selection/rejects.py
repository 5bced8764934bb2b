"""Each rejected case's risk, and how far that may be off. Arrays have an entry for each cell row.

The fit's own error is not the whole doubt, because its form is never quite right. So each draw also
moves the probit of every reject's risk by

    LEVEL·ε₁ + TILT·ε₂·(its score − the rejects' mean)

and, where a rule rejected it, by (κ − 1)·(the rise in risk beyond the last accepted case). No log
shows κ. Real risk tends to flatten there, and so κ is under 1 on average.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from selective_labels.log.decisions import IS_OBSERVED, REJECTED
from selective_labels.methods.selection.bivariate import density
from selective_labels.methods.selection.cells import Cells
from selective_labels.methods.selection.probit import Probit

LEVEL, TILT = 0.05, 0.06  # standard deviations
SLOPE_KEPT, SLOPE_DOUBT = 0.9, 0.45  # κ's mean and standard deviation
SUREST = 1e-6  # no risk is drawn from nearer to 0 or 1


@dataclass(frozen=True)
class Rejects:
    cells: Cells
    probit: Probit

    @cached_property
    def risk(self) -> np.ndarray:
        fitted = self.probit.rejected_risk[0]
        return np.where(self._rise == 0, fitted, ndtr(self._index + (SLOPE_KEPT - 1) * self._rise))

    def drawn(self, changes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draws × rows, given each draw's `changes` to the counts."""
        cells, gradient = self.cells, self.probit.rejected_risk[1] / density(self._index)[:, None]
        rejects, score = cells.counts[:, REJECTED], cells.band_score[cells.band]
        centred = score - rejects @ score / max(rejects.sum(), 1e-300)
        form = np.array([LEVEL + 0 * score, TILT * centred, SLOPE_DOUBT * self._rise])
        index = self._index + (SLOPE_KEPT - 1) * self._rise
        index = index + self.probit.moved(changes, rng) @ gradient.T
        return ndtr(index + rng.standard_normal((len(changes), len(form))) @ form)

    @cached_property
    def _index(self) -> np.ndarray:
        return ndtri(np.clip(self.probit.rejected_risk[0], SUREST, 1 - SUREST))

    @cached_property
    def _rise(self) -> np.ndarray:
        """The fitted slope on the incumbent alone, times the distance beyond any outcome seen."""
        cells = self.cells
        incumbent, size = cells.kinds.incumbent[cells.kind], cells.counts.sum(axis=1)
        seen = np.bincount(cells.kind, cells.counts @ IS_OBSERVED) / np.bincount(cells.kind, size)
        edge = cells.kinds.incumbent[: len(seen)][seen >= min(0.05, np.nanmax(seen))].max()
        centred = incumbent - size @ incumbent / size.sum()
        slope = (size * centred) @ self.probit.failure_index / ((size * centred) @ centred + 1e-9)
        return slope * np.maximum(incumbent - edge, 0) * ~cells.by_person
