"""Two ways to remove a share of the accepted cases: by the score, or by the incumbent."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from selective_labels.core.keys import band_numbers, paired, sums_by
from selective_labels.core.sorting import sorted_with_order
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import IS_ACCEPTED, STATES
from selective_labels.decision_log.leniency import LenientGroup
from selective_labels.decision_log.ranking import Cutoff, Ranking, percentiles_within
from selective_labels.methods.policy import Policy, Tally, Values, by_figure

NEGLIGIBLE = 1e-4  # of the accepted cases


class Tightening(NamedTuple):
    """A case's class says where it lies among the incumbent's cut-offs: below, at or beyond one."""

    policy: Policy
    cutoff: Cutoff | None  # None if each stratum has its own
    class_of: np.ndarray  # in the log's order
    classes: int

    def tally(self, cases: Cases, policies: list[Policy], values: Values | None = None) -> Tally:
        kind = paired(self.class_of[cases.row], cases.state, STATES)
        return Tally(cases, policies, kind=kind, classes=self.classes, values=values)


@dataclass(frozen=True)
class Removal:
    """The score takes whole ties, since nobody can give a lottery as the reason for a decline."""

    cases: Cases
    by_score: Policy
    shares: tuple[float, ...]  # that it removes

    @classmethod
    def of(cls, cases: Cases, shares: tuple[float, ...], among: LenientGroup | None = None) -> Self:
        """As near as may be to these `shares` of today's acceptances, or of a group's."""
        weight = cases.weight if among is None else cases.weights_in(among)
        taken = np.flatnonzero(cases.accepted if weight is None else cases.accepted & (weight > 0))
        weight = None if weight is None else weight[taken]
        ranking = Ranking(cases.score[taken], weight)
        wanted = np.array(shares)
        amounts = ranking.whole_ties(ranking.size * (1 - wanted))
        removed, largest = 1 - amounts / ranking.size, 1 if weight is None else weight.max()
        as_wanted = np.abs(removed - wanted) <= max(largest / ranking.size, NEGLIGIBLE)
        distinct = (np.diff(amounts, prepend=np.inf) < 0) | as_wanted
        shares = tuple(np.where(as_wanted, wanted, removed)[distinct])
        failed, matches = cases.expected_failed[taken], _as_much(shares, among)
        policy = Policy.safest(
            IS_ACCEPTED, ranking, failed, amounts[distinct], among=among, matches=matches
        )
        return cls(cases, policy, shares)

    @cached_property
    def tightening(self) -> Tightening | None:
        return tightening(self.cases.log, self.shares, self.by_score.among)

    def tally(self, values: Values | None = None) -> Tally:
        if self.tightening:
            return self.tightening.tally(self.cases, [self.by_score], values=values)
        return Tally(self.cases, [self.by_score], values=values)


def tightening(
    log: DecisionLog, shares: tuple[float, ...], among: LenientGroup | None = None
) -> Tightening | None:
    return None if log.incumbent is None else log.once(_tightening, shares, among)


def _as_much(shares: tuple[float, ...], among: LenientGroup | None) -> Policy:
    """It only says how much another policy is to accept."""
    return Policy(IS_ACCEPTED * by_figure(1 - np.array(shares)), among=among)


def _tightening(
    log: DecisionLog, shares: tuple[float, ...], among: LenientGroup | None
) -> Tightening:
    """Strata with scales of their own are each tightened by the same share."""
    assert log.incumbent is not None
    steps, decisions = log.incumbent.steps, log.decisions
    weight = decisions.accepted * decisions.weights
    if among:
        weight *= among.weight[log.held_out.of_case]
    size, failures = (sums_by(steps.of_case, w) for w in (weight, weight * decisions.outcome))
    used = np.flatnonzero(size > 0)
    risk = steps.risk[used]
    if has_scales := np.ptp(scale := steps.scale[used]) > 0:
        by_rank, risk = sorted_with_order(percentiles_within(risk, scale, size[used]).round(12))
        used = used[by_rank]
    ranking = Ranking(risk, size[used])
    amounts = ranking.size * (1 - np.array(shares))
    cutoff = ranking.cutoff(amounts)
    marginal = ranking.marginal(failures[used] / size[used], amounts, np.sum(weight > 0))
    ends = [np.searchsorted(risk, cutoff.score, side) for side in ("left", "right")]
    edges = np.unique(np.concatenate([[0, len(risk)], *ends]))
    class_of = np.zeros(len(size), np.int8)
    class_of[used] = band_numbers(edges)
    kept = Cutoff(*map(by_figure, cutoff)).kept(risk[edges[:-1], None])
    policy = Policy(IS_ACCEPTED * kept, None, among, _as_much(shares, among), by_figure(marginal))
    return Tightening(
        policy, None if has_scales else cutoff, class_of[steps.of_case], len(edges) - 1
    )
