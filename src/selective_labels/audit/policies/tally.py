"""Means over a log's cases, with paired standard errors, from a small table of totals.

A policy's gain is the mean of something known for each case, such as "failed and swapped out".
That depends only on the case's cell: a run of the ranking, and a kind such as its state. So a
gain is written as a runs × kinds table. Where a gain also rests on an estimate, such as a cut-off,
its table gains a term with mean zero that carries the estimate's error (the delta method).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from selective_labels.log.cases import Cases
from selective_labels.log.decisions import STATES
from selective_labels.log.ranking import Cutoff
from selective_labels.methods.uncertainty import critical_value

Table = np.ndarray | float  # anything that broadcasts to runs × kinds


class Unavailable(Exception):
    """A part of the answer can't be had from this log. The message says why."""


class Estimate(NamedTuple):
    value: float
    variance: float


class Gain(NamedTuple):
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def at_most(self, ceiling: float) -> "Gain":
        """No policy can save more failures than the people have, or add more than every case."""
        return Gain(*np.clip(self, -1, ceiling))

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


class Subsample(NamedTuple):
    """Some of the cases, weighted to stand for others."""

    positions: np.ndarray
    weight: np.ndarray  # with any amounts


@dataclass(frozen=True)
class Tally:
    cases: Cases
    edges: np.ndarray  # positions at which runs start, and the last one's end
    kind: np.ndarray
    kinds: int = STATES
    subsample: Subsample | None = None

    @cached_property
    def counts(self) -> np.ndarray:
        return self._by_cell(self.kind, self.edges, None)

    @cached_property
    def totals(self) -> np.ndarray:
        weight = self.cases.weight
        return self.counts if weight is None else self._by_cell(self.kind, self.edges, weight)

    @cached_property
    def squares(self) -> np.ndarray:
        weight = self.cases.weight
        return self.counts if weight is None else self._by_cell(self.kind, self.edges, weight**2)

    @cached_property
    def subsample_totals(self) -> np.ndarray:
        return self._in_subsample(self._subsample.weight)

    def kept(self, cutoff: Cutoff) -> np.ndarray:
        """The fraction of each run that a cut-off accepts, as a column."""
        return cutoff.kept(self.cases.score[self.edges[:-1], None])

    def mean(self, table: Table) -> float:
        return float(np.sum(self.totals * table) / self.totals.sum())

    def subsample_mean(self, table: Table) -> float:
        return float(np.sum(self.subsample_totals * table) / self.subsample_totals.sum())

    def estimate(self, of_all: Table, of_subsample: Table | None = None) -> Estimate:
        """The mean of one table over all cases, plus that of another over the subsample."""
        value = self.mean(of_all)
        influence = np.zeros((2, *self.totals.shape))
        influence[0] = (of_all - value) / self.totals.sum()
        if of_subsample is not None:
            second = self.subsample_mean(of_subsample)
            influence[1] = (of_subsample - second) / self.subsample_totals.sum()
            value += second
        flat = influence.ravel()
        return Estimate(value, max(float(flat @ (self._products @ flat)), 0))

    def critical_value(self, confidence: float) -> float:
        return float(critical_value(confidence, self._units))

    @cached_property
    def one_case(self) -> float:
        """The variance that one more event would add to a mean over the scarcer of the samples."""
        if self.subsample is None:
            return float(self.squares.sum() / self.totals.sum() ** 2) ** 2
        weight = self.subsample.weight
        return float(weight @ weight / weight.sum() ** 2) ** 2

    @cached_property
    def _units(self) -> float:
        if (cluster := self.cases.cluster) is None:
            return self.one_case**-0.5
        positions, weight = self.subsample or (slice(None), self.cases.weight)
        by_cluster = np.bincount(cluster[positions], weight).astype(float)
        return float(by_cluster.sum() ** 2 / (by_cluster @ by_cluster))

    @cached_property
    def _products(self) -> sparse.csr_array:
        """Σ t·tᵀ over independent units, where t is a unit's weight in each cell of each sample."""
        if self.cases.cluster is not None:
            totals = self._by_cluster(self.cases.cluster)
            return totals.T @ totals
        shared = own = np.zeros(self.totals.shape)
        if self.subsample is not None:
            positions, weight = self.subsample
            own = self._in_subsample(weight**2)
            shared = self.subsample_totals
            if self.cases.weight is not None:
                shared = self._in_subsample(weight * self.cases.weight[positions])
        diagonal, cells = np.append(self.squares, own), self.totals.size
        bands = [diagonal, shared.ravel(), shared.ravel()]
        return sparse.diags_array(bands, offsets=[0, cells, -cells], format="csr", dtype=float)

    def _by_cluster(self, cluster: np.ndarray) -> sparse.csr_array:
        cells = self.totals.size
        cell = np.repeat(np.arange(0, cells, self.kinds), np.diff(self.edges)) + self.kind
        weight, shape = self.cases.weights, (int(cluster.max()) + 1, 2 * cells)
        if self.subsample is not None:
            again = self.subsample.positions
            cluster, cell = np.append(cluster, cluster[again]), np.append(cell, cell[again] + cells)
            weight = np.append(weight, self.subsample.weight)
        return sparse.csr_array((np.array(weight), (cluster, cell)), shape)

    @property
    def _subsample(self) -> Subsample:
        assert self.subsample is not None
        return self.subsample

    def _in_subsample(self, weight: np.ndarray) -> np.ndarray:
        positions = self._subsample.positions
        return self._by_cell(self.kind[positions], np.searchsorted(positions, self.edges), weight)

    def _by_cell(
        self, kind: np.ndarray, edges: np.ndarray, weight: np.ndarray | None
    ) -> np.ndarray:
        runs = [slice(*ends) for ends in pairwise(edges)]
        return np.array(
            [np.bincount(kind[r], None if weight is None else weight[r], self.kinds) for r in runs]
        )


def edges_at(cases: Cases, cutoffs: list[Cutoff]) -> np.ndarray:
    """Runs that no cut-off splits."""
    scores = [cutoff.score for cutoff in cutoffs]
    ends = [np.searchsorted(cases.score, scores, side) for side in ("left", "right")]
    return np.unique(np.concatenate([[0, len(cases)], *ends]))
