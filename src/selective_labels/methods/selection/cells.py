"""A log reduced to counts by score band, kind of case, leniency group and state.

The likelihood needs nothing else, so a fit costs the same for a thousand cases as for ten million.
A person's case adds membership[its part, g] to its cell in each group g. Membership goes by
held-out leniency, so it is independent of the case itself, which makes leniency an instrument.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, ndtri

from selective_labels.core.keys import band_numbers, compact, paired
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import CellSums, ForecastError
from selective_labels.decision_log.decisions import IS_FAILED, IS_SUCCEEDED, REJECTED, STATES
from selective_labels.decision_log.ranking import equal_bands
from selective_labels.methods.selection.groups import GROUPS, Kinds, membership, works_to_quotas

SCORE_BANDS = 40


@dataclass(frozen=True)
class Cells:
    """Arrays have a row for each band, kind and group that holds a case."""

    cases: Cases
    kinds: Kinds
    membership: sparse.csr_array  # pieces × (kinds · groups); rows sum to 1
    edges: np.ndarray  # bands are runs of the ranked cases
    piece: np.ndarray  # of each case

    @classmethod
    def of(cls, cases: Cases) -> Self:
        kinds = cases.log.once(Kinds.of)
        quotas = (cases.subgroup_of or cases).once(works_to_quotas)
        piece = cases.part if kinds.piece is None else kinds.piece[cases.row]
        edges = equal_bands(cases.score, SCORE_BANDS)
        return cls(cases, kinds, cases.log.once(membership, quotas), edges, piece)

    @cached_property
    def counts(self) -> np.ndarray:
        """Rows × states. Amounts are scaled to total Kish's effective number of cases."""
        return self._every_row[self._filled]

    @cached_property
    def entries(self) -> tuple[np.ndarray, ...]:
        """The row and the state of each count that is not 0."""
        return np.nonzero(self.counts > 0)

    @cached_property
    def squares(self) -> np.ndarray:
        return self.counts if self.cases.weight is None else self._sum(2)[self._filled]

    @cached_property
    def band(self) -> np.ndarray:
        return self._filled // self.membership.shape[1]

    @cached_property
    def kind(self) -> np.ndarray:
        return self._filled % self.membership.shape[1] // GROUPS

    @cached_property
    def group(self) -> np.ndarray:
        return self._filled % GROUPS

    @cached_property
    def by_person(self) -> np.ndarray:
        return ~self.kinds.automatic[self.kind]

    @cached_property
    def band_share(self) -> np.ndarray:
        return np.bincount(self.band, self.counts.sum(axis=1)) / self.counts.sum()

    @cached_property
    def band_score(self) -> np.ndarray:
        """The normal score of each band's middle rank."""
        return ndtri(np.cumsum(self.band_share) - self.band_share / 2)

    @property
    def spread(self) -> float:
        """The standard deviation of the groups' acceptance rates, or 0 if chance explains it."""
        by_state = np.eye(GROUPS)[self.group[self.by_person]].T @ self.counts[self.by_person]
        size, total = by_state.sum(axis=1), by_state.sum()
        if not size.all():  # a subgroup that only some people see
            return 0.0
        overall = by_state[:, REJECTED].sum() / total
        if overall in (0, 1):
            return 0.0
        variance = np.average((by_state[:, REJECTED] / size - overall) ** 2, weights=size)
        p_value = chdtrc(len(size) - 1, total * variance / (overall * (1 - overall)))  # Pearson's
        return float(np.sqrt(variance)) if p_value < 0.05 else 0.0

    def for_rejects(self, values: np.ndarray) -> np.ndarray:
        """For each case, the mean of `values` over the rejects of its band and kind."""
        kinds, rejects = len(self.kinds.automatic), self.counts[:, REJECTED] + 1e-9
        place, size = paired(self.band, self.kind, kinds), kinds * len(self.band_share)
        total = np.maximum(np.bincount(place, rejects, size), 1e-300)
        means = (np.bincount(place, rejects * values, size) / total).reshape(-1, kinds)
        if kinds == 1:
            return np.repeat(means, np.diff(self.edges))
        kind = compact(self.kinds.of_piece)[self.piece]
        return means.ravel()[paired(band_numbers(self.edges), kind, kinds)]

    @cached_property
    def sums(self) -> CellSums:
        """With an entry for each case in each of its groups. It is needed only for clusters."""
        return self._sums_of(np.arange(len(self.cases)))

    @cached_property
    def forecast_error(self) -> ForecastError | None:
        """Of the counts, if any case is open."""
        pending = self.cases.open
        if pending is None or not len(pending.sample):
            return None
        return self._sums_of(pending.sample).forecast_error

    def _sums_of(self, positions: np.ndarray) -> CellSums:
        cases, parts = self.cases, self.membership[self.piece[positions]].tocoo()
        case = positions[parts.row]
        row = paired(band_numbers(self.edges)[case], parts.col, self.membership.shape[1])
        cell = paired(np.searchsorted(self._filled, row), cases.state[case], STATES)
        weight = parts.data * self._scale * cases.weights[case]
        cluster = None if cases.cluster is None else cases.cluster[case]
        pending = cases.open and cases.open[case]
        return CellSums(cell, self.counts.size, cluster, weight, pending=pending)

    @cached_property
    def _scale(self) -> float:
        amount = self.cases.weight
        return 1.0 if amount is None else amount.sum() / (amount @ amount)

    @cached_property
    def _every_row(self) -> np.ndarray:
        return self._sum(1)

    @cached_property
    def _filled(self) -> np.ndarray:
        return np.flatnonzero(self._every_row.any(axis=1))

    def _sum(self, power: int) -> np.ndarray:
        bands, weight = [], self.cases.weight
        for start, stop in pairwise(self.edges):
            key = paired(self.piece[start:stop], self.cases.state[start:stop], STATES)
            own = None if weight is None else (self._scale * weight[start:stop]) ** power
            by_piece = np.bincount(key, own, self.membership.shape[0] * STATES)
            by_piece = by_piece.reshape(-1, STATES)
            if (pending := self.cases.open) is not None:
                failing = pending.chance[start:stop] * (1 if own is None else own)
                moved = np.bincount(self.piece[start:stop], failing, len(by_piece))
                by_piece = by_piece + np.outer(moved, IS_FAILED - IS_SUCCEEDED)
            bands.append(self.membership.T @ by_piece)
        return np.concatenate(bands)
