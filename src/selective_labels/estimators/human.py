"""What the people achieved, by leniency group and overall."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selective_labels.estimators.cases import FAILED, STATES, UNKNOWN, Cases, Postings
from selective_labels.estimators.curve import Curve, Interval
from selective_labels.estimators.leniency import Leniency
from selective_labels.estimators.uncertainty import Sample, critical_value, share_interval


def human(cases: Cases, rates: np.ndarray) -> Curve:
    """Each leniency group's own pooled rates. People can't be run at other `rates`."""
    return _Pools(cases, leniency_groups(cases.decisions.postings)).curve()


def human_overall(cases: Cases) -> Curve:
    """One point: everyone's pooled rates."""
    return _Pools(cases, np.ones((len(cases.decisions.postings.cases), 1))).curve()


def leniency_groups(postings: Postings) -> np.ndarray:
    """Postings × groups weights, for groups by observed rate rounded to 0.1.

    Each group stands for the whole log: strata count by their size, and a stratum with nobody
    at the group's rate sends its nearest decision-makers.
    """
    tenths = np.clip(np.floor(10 * _posting_rate(postings) + 0.5 + 1e-9), 0, 10)
    groups = []
    for target in np.unique(tenths):
        distance = np.abs(tenths - target)
        nearest = np.full(postings.stratum.max() + 1, np.inf)
        np.minimum.at(nearest, postings.stratum, distance)
        member = distance == nearest[postings.stratum]
        pooled = np.bincount(postings.stratum, postings.cases * member)[postings.stratum]
        groups.append(member * postings.stratum_cases / pooled)
    return np.column_stack(groups)


def _posting_rate(postings: Postings) -> np.ndarray:
    leniency = Leniency.of(postings)
    observed = (leniency.excess / np.maximum(leniency.cases, 1))[postings.decision_maker]
    return postings.stratum_rate + observed * postings.has_colleagues


@dataclass(frozen=True)
class _Pools:
    cases: Cases
    weight: np.ndarray  # postings × pools; each pool weighs as much as the whole log

    @property
    def postings(self) -> Postings:
        return self.cases.decisions.postings

    def rate(self, count_per_posting: np.ndarray) -> np.ndarray:
        return count_per_posting @ self.weight / len(self.cases)

    @cached_property
    def acceptance_rate(self) -> np.ndarray:
        return self.rate(self.postings.accepted)

    def curve(self) -> Curve:
        rates, distinct = np.unique(self.acceptance_rate, return_index=True)
        pools = _Pools(self.cases, self.weight[:, distinct])
        failures = self.postings.counts[:, FAILED]
        if self.postings.counts[:, UNKNOWN].any():
            failures = np.bincount(self.postings.of_case, self.cases.expected_failed)
        return Curve(rates, pools.rate(failures), pools.interval)

    def interval(self, confidence: float) -> Interval:
        low, _ = self._sampling_interval(confidence, [FAILED])
        _, high = self._sampling_interval(confidence, [FAILED, UNKNOWN])
        # People grouped by observed rate include the lucky. Luck of d in the acceptance rate means
        # that a share d of their cases were easier (d > 0) or harder than the log's.
        luck = self._luck()
        low, high = low + np.minimum(luck, 0), high + np.maximum(luck, 0)
        return np.maximum(low, 0), np.minimum(high, self.acceptance_rate)

    def _luck(self) -> np.ndarray:
        postings = self.postings
        guess = Leniency.of(postings).shrunk[postings.decision_maker] * postings.has_colleagues
        stratum_guess = np.bincount(postings.stratum, postings.cases * guess)[postings.stratum]
        expected = postings.stratum_rate + guess - stratum_guess / postings.stratum_cases
        return self.acceptance_rate - self.rate(postings.cases * expected)

    def _sampling_interval(self, confidence: float, failing_states: list[int]) -> Interval:
        decisions, postings = self.cases.decisions, self.postings
        failed = np.isin(np.arange(STATES), failing_states)
        failure_rate = self.rate(postings.counts @ failed)
        residual = failed[None, :, None] - failure_rate
        influence = self.weight[:, None, :] * residual / len(self.cases)
        influence = influence.reshape(-1, len(failure_rate))
        cases = len(self.cases) ** 2 / (postings.cases @ self.weight**2)
        if decisions.cluster is None:
            variance, units = postings.counts.ravel() @ influence**2, cases
        else:
            cell = postings.of_case * STATES + decisions.state
            variance = Sample(cell, np.ones(len(cell)), decisions.cluster).variance(influence)
            pools = (Sample(cell, w[postings.of_case], decisions.cluster) for w in self.weight.T)
            units = np.array([pool.effective_size() for pool in pools])
        critical = critical_value(confidence, units)
        return share_interval(failure_rate, self.acceptance_rate, variance, critical, cases)
