"""Contraction and the two bounds, all read from the lenient group's cases."""

import numpy as np

from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decisions import IS_ACCEPTED, IS_FAILED, IS_SUCCEEDED
from selective_labels.decision_log.ranking import Ranking
from selective_labels.methods.curve import (
    FINE_RATES,
    Curve,
    Interval,
    critical_value,
    share_interval,
)
from selective_labels.methods.method import Method
from selective_labels.methods.policy import Policy, Tally, by_figure


def contraction(cases: Cases, rates: np.ndarray) -> Curve:
    """Of the cases that the lenient group accepted, keep the lowest-risk r·N_q."""
    rates = rates[rates <= lenient_rate(cases) + 1e-9]
    if len(rates) == 0 or not cases.lenient.accepted.any():
        return Curve.undefined()
    policy = contracted(cases.lenient, rates)
    tally = Tally(cases.lenient, [policy])
    return _curve(tally, policy, tally.expected(), rates)


CONTRACTION = Method.of(contraction, "Contraction", default=True, needs_people=True, precedence=1)


def lower_bound(cases: Cases, rates: np.ndarray) -> Curve:
    """The model decides the lenient group's cases, and every unseen outcome is a success."""
    return _bounds(cases.lenient, rates, IS_FAILED)[0]


def upper_bound(cases: Cases, rates: np.ndarray) -> Curve:
    """The model decides the lenient group's cases, and every unseen outcome is a failure."""
    return _bounds(cases.lenient, rates, 1 - IS_SUCCEEDED)[0]


def envelope(cases: Cases, rates: np.ndarray, confidence: float) -> tuple[Curve, Curve]:
    """The model's best and worst case: the bounds, widened by their sampling error."""
    lower, upper = _bounds(cases.lenient, rates, IS_FAILED, 1 - IS_SUCCEEDED)
    return Curve(rates, lower.limits(confidence)[0]), Curve(rates, upper.limits(confidence)[1])


def whole_envelope(cases: Cases, confidence: float) -> tuple[Curve, Curve]:
    """For `cases.once`, since it is slow."""
    return envelope(cases, FINE_RATES, confidence)


def lenient_rate(cases: Cases) -> float:
    return cases.lenient.acceptance_rate


def agreement_rate(cases: Cases) -> float:
    """The share of the lenient group's k rejections that are among the model's k riskiest."""
    rejected = 1 - lenient_rate(cases)
    return max(1 - error_bound(cases) / rejected, 0.0) if rejected > 1e-12 else 1.0


def error_bound(cases: Cases) -> float:
    """(1 − agreement)·k / N_q: the most that contraction can err on the group's own cases."""
    group = cases.lenient
    return float(group.failure_rate(~group.accepted, np.array([lenient_rate(cases)]))[0])


def contracted(group: Cases, rates: np.ndarray) -> Policy:
    """The model keeps the safest of the cases that the group accepted."""
    accepted, size = np.flatnonzero(group.accepted), group.weights.sum()
    ranking = Ranking(group.score[accepted], group.weights[accepted])
    failed, matches = group.expected_failed[accepted], Policy(by_figure(rates))
    return Policy.safest(IS_ACCEPTED, ranking, failed, rates * size, matches=matches)


def redecided(group: Cases, rates: np.ndarray, outcome: np.ndarray) -> Policy:
    """The model decides all of the group's cases. `outcome` is that of each state."""
    amounts, matches = rates * group.ranking.size, Policy(by_figure(rates))
    return Policy.safest(1.0, group.ranking, outcome[group.state], amounts, matches=matches)


def _bounds(group: Cases, rates: np.ndarray, *outcomes: np.ndarray) -> list[Curve]:
    policies = [redecided(group, rates, outcome) for outcome in outcomes]
    tally = Tally(group, policies)
    return [_curve(tally, *bound, rates) for bound in zip(policies, outcomes, strict=True)]


def _curve(tally: Tally, policy: Policy, outcome: np.ndarray, rates: np.ndarray) -> Curve:
    failure_rate = tally.mean(tally.accepts(policy) * outcome)

    def interval(confidence: float) -> Interval:
        variance = tally.variance(tally.failures(policy, outcome))
        cases, units = tally.size()
        critical = critical_value(confidence, units)
        return share_interval(failure_rate, rates, variance, critical, cases)

    return Curve(rates, failure_rate, interval)
