"""What the people achieved, by leniency group and overall."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import FAILED, IS_FAILED, IS_UNKNOWN, STATES, UNKNOWN
from selective_labels.decision_log.memo import Memo
from selective_labels.methods.curve import Curve, Interval, critical_value, share_interval
from selective_labels.methods.policy import PEOPLE, Tally


def human(cases: Cases, rates: np.ndarray) -> Curve:
    """Each leniency group's own pooled rates. People can't be run at other `rates`."""
    return cases.log.once(leniency_groups).curve(cases)


@dataclass(frozen=True)
class Pools(Memo):
    """Sets of caseloads, each weighted to stand for the whole log."""

    log: DecisionLog
    weight: np.ndarray  # caseloads × pools

    def rate(self, per_caseload: np.ndarray) -> np.ndarray:
        return per_caseload @ self.weight / self._size

    @cached_property
    def _size(self) -> np.ndarray:
        return self.log.caseloads.amounts.sum(axis=1) @ self.weight

    @cached_property
    def acceptance_rate(self) -> np.ndarray:
        return self.rate(self.log.caseloads.amounts[:, UNKNOWN:].sum(axis=1))

    @property
    def case_share(self) -> np.ndarray:
        """The acceptance rate by count, where the other is by amount."""
        return self.log.caseloads.accepted @ self.weight / self.log.caseloads.cases.sum()

    def curve(self, cases: Cases) -> Curve:
        """The score plays a part only in filling in unknown outcomes."""
        amounts = self.log.caseloads.amounts
        failures = amounts[:, FAILED]
        if amounts[:, UNKNOWN].any():
            failures = np.bincount(cases.caseload, cases.expected_failed * cases.weights)
        return Curve(self.acceptance_rate, self.rate(failures), partial(self.once, Pools._interval))

    def _interval(self, confidence: float) -> Interval:
        low, _ = self._sampling_interval(confidence, [FAILED])
        _, high = self._sampling_interval(confidence, [FAILED, UNKNOWN])
        # People grouped by observed rate include the lucky. Luck of d in the acceptance rate means
        # that a share d of their cases were easier (d > 0) or harder than the log's.
        luck = self._luck()
        low, high = low + np.minimum(luck, 0), high + np.maximum(luck, 0)
        return np.maximum(low, 0), np.minimum(high, self.acceptance_rate)

    def _luck(self) -> np.ndarray:
        caseloads = self.log.caseloads
        guess = self.log.leniency.shrunk[caseloads.decision_maker] * caseloads.has_colleagues
        stratum_guess = np.bincount(caseloads.stratum, caseloads.cases * guess)[caseloads.stratum]
        expected = caseloads.stratum_rate + guess - stratum_guess / caseloads.stratum_cases
        return (
            (caseloads.accepted - caseloads.cases * expected) @ self.weight / caseloads.cases.sum()
        )

    def _sampling_interval(self, confidence: float, failing_states: list[int]) -> Interval:
        caseloads = self.log.caseloads
        failed = np.isin(np.arange(STATES), failing_states)
        failure_rate = self.rate(caseloads.amounts @ failed)
        weight = self.weight.T[..., None] * np.ones(STATES)
        influence = weight * (failed - failure_rate[:, None, None]) / self._size[:, None, None]
        variance, cases = caseloads.sums.variance(influence), caseloads.sums.effective_cases(weight)
        critical = critical_value(confidence, caseloads.sums.effective_units(weight))
        return share_interval(failure_rate, self.acceptance_rate, variance, critical, cases)


def most_failures(cases: Cases, confidence: float) -> float:
    """The upper limit of the people's failure rate on these cases, which no gain can exceed."""
    if cases.subgroup_of is None:
        return float(cases.log.once(everyone).curve(cases).limits(confidence)[1][0])
    tally = Tally(cases, [])
    means = tally.failures(PEOPLE, IS_FAILED + IS_UNKNOWN)
    size, units = tally.size()
    critical = critical_value(confidence, units)
    return share_interval(tally.value(means), 1, tally.variance(means), critical, size)[1].item()


def short_records(log: DecisionLog, method: str) -> tuple[str, ...]:
    """A warning for a method that takes each person's acceptance rate at face value."""
    if log.leniency.beyond_chance and not log.leniency.blurred:
        return ()
    return (f"{method} is surer than it should be: people's records don't show who is lenient.",)


def everyone(log: DecisionLog) -> Pools:
    return Pools(log, np.ones((len(log.caseloads.cases), 1)))


def leniency_groups(log: DecisionLog) -> Pools:
    """Groups by observed rate, rounded to 0.1, strictest first.

    Strata count by their size, and a stratum with nobody at a group's rate sends its nearest.
    """
    caseloads, leniency = log.caseloads, log.leniency
    excess = (leniency.excess / np.maximum(leniency.cases, 1))[caseloads.decision_maker]
    rate = caseloads.stratum_rate + excess * caseloads.has_colleagues
    tenths = np.clip(np.floor(10 * rate + 0.5 + 1e-9), 0, 10)
    groups = []
    for target in np.unique(tenths):
        distance = np.abs(tenths - target)
        nearest = np.full(caseloads.stratum.max() + 1, np.inf)
        np.minimum.at(nearest, caseloads.stratum, distance)
        member = distance == nearest[caseloads.stratum]
        pooled = np.bincount(caseloads.stratum, caseloads.cases * member)[caseloads.stratum]
        groups.append(member * caseloads.stratum_cases / pooled)
    pools = Pools(log, np.column_stack(groups))
    _, distinct = np.unique(pools.acceptance_rate, return_index=True)
    return Pools(log, pools.weight[:, distinct])
