"""A log reduced to counts by score band, leniency group and state."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from selective_labels.estimators.cases import REJECTED, STATES, Cases, Decisions
from selective_labels.estimators.leniency import HeldOutLeniency, Leniency
from selective_labels.estimators.uncertainty import Sample

SCORE_BANDS = 40
# Shares of cases, strictest first. The most lenient reveal the most, so their groups are finest.
GROUP_EDGES = (0.1, 0.25, 0.4, 0.55, 0.7, 0.82, 0.9, 0.96)


@dataclass(frozen=True)
class Cells:
    decisions: Decisions
    band_size: np.ndarray  # bands are runs of the ranked cases
    caseload_part: np.ndarray  # each case's cell in `HeldOutLeniency`
    membership: sparse.csr_array  # those cells × leniency groups; rows sum to 1

    @classmethod
    def of(cls, cases: Cases) -> Self:
        decisions = cases.decisions
        held_out = HeldOutLeniency.of(decisions)
        if _works_to_quotas(cases):
            # Then luck can't move a rate, and holding a case out would give away its decision.
            maker = decisions.postings.decision_maker[held_out.posting]
            held_out = replace(held_out, leniency=Leniency.of(decisions.postings).shrunk[maker])
        membership = _membership(held_out, decisions.postings.stratum[held_out.posting])
        return cls(decisions, _band_sizes(cases.score), held_out.of_case, membership)

    @cached_property
    def counts(self) -> np.ndarray:
        """Bands × groups × states."""
        bands = []
        for start, stop in pairwise(np.append(0, np.cumsum(self.band_size))):
            key = self.caseload_part[start:stop] * STATES + self.decisions.state[start:stop]
            tally = np.bincount(key, minlength=self.membership.shape[0] * STATES)
            bands.append(self.membership.T @ tally.reshape(-1, STATES))
        return np.array(bands)

    @property
    def band_share(self) -> np.ndarray:
        return self.band_size / self.band_size.sum()

    @property
    def spread(self) -> float:
        """The standard deviation of the groups' acceptance rates, or 0 if chance explains it."""
        by_state = self.counts.sum(axis=0)
        size, total = by_state.sum(axis=1), by_state.sum()
        overall = by_state[:, REJECTED].sum() / total
        variance = np.average((by_state[:, REJECTED] / size - overall) ** 2, weights=size)
        p_value = chdtrc(len(size) - 1, total * variance / (overall * (1 - overall)))
        return float(np.sqrt(variance)) if p_value < 0.05 else 0.0

    def variance(self, influence: np.ndarray) -> np.ndarray:
        """Variance of Σ counts · influence, for each entry of `influence`'s added last axis."""
        flat = influence.reshape(self.counts.size, -1)
        independent = self.counts.ravel() @ flat**2
        if self.decisions.cluster is None:
            return independent
        # A fit to few clusters absorbs their residuals, so their variance alone can be too small.
        return np.maximum(independent, self._clustered.variance(flat))

    def independent_units(self) -> float:
        if self.decisions.cluster is None:
            return len(self.decisions)
        return self._clustered.effective_size()

    @cached_property
    def _clustered(self) -> Sample:
        decisions, groups = self.decisions, self.membership.shape[1]
        assert decisions.cluster is not None
        parts = self.membership[self.caseload_part].tocoo()
        band = np.repeat(np.arange(len(self.band_size)), self.band_size)[parts.row]
        cell = (band * groups + parts.col) * STATES + decisions.state[parts.row]
        return Sample(cell, parts.data, decisions.cluster[parts.row])


def _band_sizes(sorted_score: np.ndarray) -> np.ndarray:
    """Bands of nearly equal size that keep equal scores together."""
    cuts = len(sorted_score) * np.arange(1, SCORE_BANDS) // SCORE_BANDS
    before, after = (
        np.searchsorted(sorted_score, sorted_score[cuts], side) for side in ("left", "right")
    )
    nearest = np.where(cuts - before <= after - cuts, before, after)
    return np.diff(np.unique([0, *nearest, len(sorted_score)]))


def _works_to_quotas(cases: Cases) -> bool:
    """Whether those who drew riskier cases clearly fail to accept fewer for it."""
    postings = cases.decisions.postings
    risk = np.bincount(postings.of_case, cases.percentile)
    stratum_risk = np.bincount(postings.stratum, risk)[postings.stratum] / postings.stratum_cases
    accepted_risk = np.einsum("i,i", cases.percentile, cases.decisions.accepted)  # `@` would copy
    accepted_risk -= stratum_risk @ postings.accepted
    expected = accepted_risk / len(cases) * (1 - postings.cases / postings.stratum_cases)
    excess = postings.accepted - postings.cases * postings.stratum_rate
    missing = (expected - excess * (risk / postings.cases - stratum_risk)) * np.sign(accepted_risk)
    return bool(missing.sum() > max(abs(expected.sum()) / 2, 3 * np.linalg.norm(missing)))


def _membership(cells: HeldOutLeniency, stratum: np.ndarray) -> sparse.csr_array:
    """Divide each stratum's cases among the groups in the same shares, by held-out leniency.

    So every group has the same mix of strata. Those near an edge count in part on both sides.
    """
    stratum_cases = np.bincount(stratum, cells.cases)
    beyond_edges = []
    for edge in GROUP_EDGES:
        cut, step = np.zeros(len(stratum_cases)), 2.0
        for _ in range(24):  # bisection, in all strata at once
            beyond = np.clip(0.5 + (cells.leniency - cut[stratum]) / (3 * cells.doubt), 0, 1)
            surplus = np.bincount(stratum, cells.cases * beyond) / stratum_cases - (1 - edge)
            cut, step = cut + step * np.sign(surplus.round(9)), step / 2
        beyond_edges.append(beyond)
    return sparse.csr_array(-np.diff(beyond_edges, axis=0, prepend=1, append=0).T)
