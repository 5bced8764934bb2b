"""Three ways to remove a share of the accepted cases: by the score, the incumbent or lot."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selective_labels.log.cases import Cases
from selective_labels.log.decision_log import DecisionLog
from selective_labels.log.decisions import IS_ACCEPTED, STATES
from selective_labels.log.keys import compact, paired
from selective_labels.log.lenient_group import LenientGroup
from selective_labels.log.ranking import Cutoff, Ranking, band_numbers, equal_bands
from selective_labels.methods.policy import Policy, Tally, by_figure

LIKE_BANDS, LIKE_CASES = 20, 20  # of the incumbent; and, within those, in a block


class Tightening(NamedTuple):
    """A case's class says where it lies among the incumbent's cut-offs: below, at or beyond one."""

    policy: Policy
    cutoff: Cutoff
    class_of: np.ndarray  # in the log's order
    classes: int

    def tally(self, cases: Cases, policies: list[Policy], **more: dict) -> Tally:
        kind = paired(self.class_of[cases.row], cases.state, STATES)
        return Tally(cases, policies, kind=kind, classes=self.classes, **more)


@dataclass(frozen=True)
class Removal:
    cases: Cases
    shares: tuple[float, ...]
    among: LenientGroup | None = None  # whose acceptances to start from; None: today's

    @cached_property
    def by_lot(self) -> Policy:
        return Policy(IS_ACCEPTED * by_figure(1 - np.array(self.shares)), among=self.among)

    @cached_property
    def by_score(self) -> Policy:
        cases = self.cases
        weight = cases.weight if self.among is None else cases.weights_in(self.among)
        taken = cases.accepted if weight is None else cases.accepted & (weight > 0)
        ranking = Ranking(cases.score[taken], None if weight is None else weight[taken])
        amounts, failed = ranking.size * (1 - np.array(self.shares)), cases.expected_failed[taken]
        return Policy.safest(
            IS_ACCEPTED, ranking, failed, amounts, among=self.among, matches=self.by_lot
        )

    @cached_property
    def tightening(self) -> Tightening | None:
        if self.cases.log.incumbent is None:
            return None
        found = self.cases.log.once(_tightening, self.shares, self.among)
        return found._replace(policy=replace(found.policy, matches=self.by_lot))

    def tally(self, values: dict[str, np.ndarray]) -> Tally:
        if self.tightening:
            return self.tightening.tally(self.cases, [self.by_score], values=values)
        return Tally(self.cases, [self.by_score], values=values)

    def surprise(self, own: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Each accepted case's `own` value, less its weight's worth of the `others` like it.

        Summed over the cases removed, that is the difference from removing their like by lot.
        """
        cases = self.cases
        block, weight = cases.log.once(_like_cases)[cases.row], cases.accepted * cases.weights
        counts = 1 if self.among is None else self.among.weight[cases.part]
        size = np.maximum(np.bincount(block, counts * weight), 1e-300)
        mean = np.bincount(block, counts * others * cases.accepted) / size
        return own * cases.accepted - weight * mean[block]


def _tightening(
    log: DecisionLog, shares: tuple[float, ...], among: LenientGroup | None
) -> Tightening:
    assert log.incumbent is not None
    order, risk = log.incumbent.ranked
    decisions = log.decisions
    weight = decisions.amount
    if among:
        weight = decisions.weights * among.weight[log.held_out.of_case]
    taken = (decisions.accepted if weight is None else decisions.accepted & (weight > 0))[order]
    rows = order[taken]
    ranking = Ranking(risk[taken], None if weight is None else weight[rows])
    amounts = ranking.size * (1 - np.array(shares))
    cutoff, marginal = ranking.cutoff(amounts), ranking.marginal(decisions.failed[rows], amounts)
    ends = [np.searchsorted(risk, cutoff.score, side) for side in ("left", "right")]
    edges = np.unique(np.concatenate([[0, len(risk)], *ends]))
    class_of = np.empty(len(risk), np.int8)
    class_of[order] = band_numbers(edges)
    kept = Cutoff(*map(by_figure, cutoff)).kept(risk[edges[:-1], None])
    policy = Policy(IS_ACCEPTED * kept, among=among, marginal=by_figure(marginal))
    return Tightening(policy, cutoff, class_of, len(edges) - 1)


def _like_cases(log: DecisionLog) -> np.ndarray:
    """Blocks of accepted cases that are neighbours in the incumbent, and share a stratum.

    A stratum is also one period, and one way of deciding. Equal scores stay together.
    """
    assert log.incumbent is not None
    order, risk = log.incumbent.ranked
    taken = log.decisions.accepted[order]
    rows, risk = order[taken], risk[taken]
    band = band_numbers(equal_bands(risk, LIKE_BANDS))
    key = compact(paired(log.decisions.stratum[rows], band, LIKE_BANDS))
    by_key = np.argsort(key, kind="stable")
    key, risk, place = key[by_key], risk[by_key], np.arange(len(rows))
    starts = np.append(True, key[1:] != key[:-1])
    rises = starts | np.append(True, risk[1:] != risk[:-1])
    first_of_key, first_of_tie = (np.maximum.accumulate(place * s) for s in (starts, rises))
    window = (first_of_tie - first_of_key) // LIKE_CASES
    block = np.zeros(len(log), np.int32)
    block[rows[by_key]] = np.cumsum(starts | np.append(True, window[1:] != window[:-1]))
    return block
