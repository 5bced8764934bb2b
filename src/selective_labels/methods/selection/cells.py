"""A log reduced to counts by score band, leniency group and state.

The likelihood needs nothing else, so a fit costs the same for a thousand cases as for ten million.
A case of score band b, in part p of a caseload, adds membership[p, g] to counts[b, g, its state]
for each group g. Membership goes by held-out leniency, so it is independent of the case itself,
which is what makes leniency an instrument.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from selective_labels.log.cases import Cases
from selective_labels.log.cell_sums import CellSums
from selective_labels.log.decision_log import DecisionLog
from selective_labels.log.decisions import REJECTED, STATES
from selective_labels.log.keys import paired
from selective_labels.log.ranking import equal_bands

SCORE_BANDS = 40
# Shares of cases, strictest first. The most lenient reveal the most, so their groups are finest.
GROUP_EDGES = (0.1, 0.25, 0.4, 0.55, 0.7, 0.82, 0.9, 0.96)


@dataclass(frozen=True)
class Cells:
    cases: Cases
    band_size: np.ndarray  # bands are runs of the ranked cases
    membership: sparse.csr_array  # parts × leniency groups; rows sum to 1

    @classmethod
    def of(cls, cases: Cases) -> Self:
        quotas = (cases.subgroup_of or cases).once(_works_to_quotas)
        membership = cases.log.once(_membership, quotas)
        return cls(cases, np.diff(equal_bands(cases.score, SCORE_BANDS)), membership)

    @cached_property
    def counts(self) -> np.ndarray:
        """Bands × groups × states."""
        bands, weight = [], self._weight
        for start, stop in pairwise(np.append(0, np.cumsum(self.band_size))):
            key = paired(self.cases.part[start:stop], self.cases.state[start:stop], STATES)
            own = None if weight is None else weight[start:stop]
            tally = np.bincount(key, own, self.membership.shape[0] * STATES)
            bands.append(self.membership.T @ tally.reshape(-1, STATES))
        return np.array(bands)

    @property
    def band_share(self) -> np.ndarray:
        return self.counts.sum(axis=(1, 2)) / self.counts.sum()

    @property
    def spread(self) -> float:
        """The standard deviation of the groups' acceptance rates, or 0 if chance explains it."""
        by_state = self.counts.sum(axis=0)
        size, total = by_state.sum(axis=1), by_state.sum()
        if not size.all():  # a subgroup that only some people see
            return 0.0
        overall = by_state[:, REJECTED].sum() / total
        if overall in (0, 1):
            return 0.0
        variance = np.average((by_state[:, REJECTED] / size - overall) ** 2, weights=size)
        p_value = chdtrc(len(size) - 1, total * variance / (overall * (1 - overall)))  # Pearson's
        return float(np.sqrt(variance)) if p_value < 0.05 else 0.0

    def variance(self, influence: np.ndarray) -> np.ndarray:
        """Variance of Σ counts · influence, for each entry of `influence`'s added last axis."""
        flat = influence.reshape(self.counts.size, -1)
        independent = self.counts.ravel() @ flat**2
        if self._all_alike:
            return independent
        # A fit to few clusters absorbs their residuals, so their variance alone can be too small.
        return np.maximum(independent, self._sums.variance(flat.T))

    def independent_units(self) -> float:
        if self._all_alike:
            return len(self.cases)
        return self._sums.effective_units(self._sums.whole()).item()

    @property
    def _all_alike(self) -> bool:
        return self.cases.cluster is None and self.cases.weight is None

    @cached_property
    def _weight(self) -> np.ndarray | None:
        """Amounts, scaled to total Kish's effective number of cases, so priors keep their pull."""
        amount = self.cases.weight
        return None if amount is None else amount * amount.sum() / (amount @ amount)

    @cached_property
    def _sums(self) -> CellSums:
        cases, groups = self.cases, self.membership.shape[1]
        parts = self.membership[cases.part].tocoo()
        band = np.repeat(np.arange(len(self.band_size)), self.band_size)[parts.row]
        cell = (band * groups + parts.col) * STATES + cases.state[parts.row]
        weight = parts.data if self._weight is None else parts.data * self._weight[parts.row]
        cluster = None if cases.cluster is None else cases.cluster[parts.row]
        return CellSums(cell, self.counts.size, cluster, weight)


def _works_to_quotas(cases: Cases) -> bool:
    """Whether those who drew riskier cases clearly fail to accept fewer for it.

    Under a fixed threshold, a caseload's excess acceptances times its excess mean percentile has
    the expectation cov(accepted, percentile) · (1 − its share of the stratum). Under a quota it
    has none. The test is that over half of that sum is missing, by three standard errors.
    """
    caseloads, parts = cases.log.caseloads, cases.log.held_out
    part_risk = np.bincount(cases.part, cases.percentile)
    risk = np.bincount(parts.caseload, part_risk)
    stratum_risk = np.bincount(caseloads.stratum, risk)[caseloads.stratum] / caseloads.stratum_cases
    accepted_risk = part_risk @ parts.accepted - stratum_risk @ caseloads.accepted
    expected = accepted_risk / len(cases) * (1 - caseloads.cases / caseloads.stratum_cases)
    excess = caseloads.accepted - caseloads.cases * caseloads.stratum_rate
    missing = (expected - excess * (risk / caseloads.cases - stratum_risk)) * np.sign(accepted_risk)
    return bool(missing.sum() > max(abs(expected.sum()) / 2, 3 * np.linalg.norm(missing)))


def _membership(log: DecisionLog, quotas: bool) -> sparse.csr_array:
    """Divide each stratum's cases among the groups in the same shares, by leniency.

    So every group has the same mix of strata. A part lies beyond an edge by the fraction
    clip(½ + (leniency − cut) / (3·its standard error), 0, 1), with the cut set in each stratum
    to give the edge's share. A hard edge would split a borderline caseload by its own decisions.
    """
    parts, stratum = log.held_out, log.held_out.stratum
    # Under quotas luck can't move a rate, and holding a case out would give away its decision.
    leniency = log.leniency.shrunk[parts.decision_maker] if quotas else parts.leniency
    stratum_cases = np.bincount(stratum, parts.cases)
    beyond_edges = []
    for edge in GROUP_EDGES:
        cut, step = np.zeros(len(stratum_cases)), 2.0
        for _ in range(24):  # bisection, in all strata at once
            beyond = np.clip(0.5 + (leniency - cut[stratum]) / (3 * parts.standard_error), 0, 1)
            surplus = np.bincount(stratum, parts.cases * beyond) / stratum_cases - (1 - edge)
            cut, step = cut + step * np.sign(surplus.round(9)), step / 2
        beyond_edges.append(beyond)
    return sparse.csr_array(-np.diff(beyond_edges, axis=0, prepend=1, append=0).T)
