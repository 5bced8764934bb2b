"""The overlay: keep today's decisions, and let the model remove the riskiest of those accepted.

Every outcome is known, so it needs neither decision-makers nor random assignment. But removing
cases always removes failures. So it must beat two other ways of removing as many: tightening the
incumbent's cut-off, and drawing by lot among cases that the incumbent can't tell apart.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from selective_labels.audit.verdicts import winner
from selective_labels.log.cases import Cases
from selective_labels.log.columns import Score
from selective_labels.log.decision_log import DecisionLog
from selective_labels.log.decisions import IS_ACCEPTED, STATES
from selective_labels.log.keys import compact, paired
from selective_labels.log.ranking import Cutoff, Ranking, equal_bands
from selective_labels.methods.policy import Gain, Mean, Policy, Tally, by_figure

SHARES = (0.02, 0.05, 0.1, 0.2)  # of the accepted cases
LIKE_BANDS, LIKE_CASES = 20, 20  # of the incumbent; and, within those, in a block
COLUMNS = [
    *("removed_share", "cutoff", "incumbent_cutoff", *Gain().columns("fewer_failures")),
    *(*Gain().columns("from_score"), "verdict", "share_at_cutoff", "incumbent_share_at_cutoff"),
]


@dataclass(frozen=True)
class Overlay:
    cases: Cases
    shares: tuple[float, ...]

    @cached_property
    def at_random(self) -> Policy:
        return Policy(IS_ACCEPTED * by_figure(1 - np.array(self.shares)))

    @cached_property
    def policy(self) -> Policy:
        cases, taken = self.cases, self.cases.accepted
        ranking = Ranking(cases.score[taken], None if cases.weight is None else cases.weight[taken])
        amounts, failed = ranking.size * (1 - np.array(self.shares)), cases.expected_failed[taken]
        return Policy.safest(IS_ACCEPTED, ranking, failed, amounts, matches=self.at_random)

    @property
    def tightening(self) -> "Tightening":
        return self.cases.log.once(_tightening, self.shares)

    def tally(self, values: dict[str, np.ndarray], *others: Policy) -> Tally:
        """Its cells are split by the incumbent's cut-offs too, if there is one."""
        policies = [self.policy, *others]
        if self.cases.log.incumbent is None:
            return Tally(self.cases, policies, values=values)
        classes, of_case = self.tightening.classes, self.tightening.class_of[self.cases.row]
        kind = paired(of_case, self.cases.state, STATES)
        return Tally(self.cases, policies, kind=kind, classes=classes, values=values)


def overlay_table(cases: Cases, score: Score, confidence: float) -> pd.DataFrame:
    """Its intervals hold for all the shares at once, by Bonferroni."""
    if (incumbent := cases.log.incumbent) is None:
        return pd.DataFrame(columns=COLUMNS)
    overlay, level = Overlay(cases, SHARES), 1 - (1 - confidence) / len(SHARES)
    surprises = _surprises(cases)
    tally, tightened = overlay.tally(surprises), overlay.tightening
    gain = tally.gain(overlay.policy, replace(tightened.policy, matches=overlay.at_random), level)

    removed, unknown = IS_ACCEPTED - tally.accepts(overlay.policy), len(surprises) > 1
    limits = [
        tally.limit([Mean(removed, of=name if unknown else "expected")], side, level)
        for name, side in (("least", -1), ("most", 1))
    ]
    from_score = Gain(tally.mean(removed, of="expected"), *limits)
    assert overlay.policy.cutoff is not None
    columns = {
        "removed_share": SHARES,
        "cutoff": score.converted(overlay.policy.cutoff.score),
        "incumbent_cutoff": incumbent.score.converted(tightened.cutoff.score),
        **gain.at_most(1).columns("fewer_failures"),
        **from_score.at_most(1).columns("from_score"),
        "verdict": winner((gain.low > 0) & (from_score.low > 0), gain.high < 0),
        "share_at_cutoff": overlay.policy.cutoff.fraction,
        "incumbent_share_at_cutoff": tightened.cutoff.fraction,
    }
    return pd.DataFrame(columns)


@dataclass(frozen=True)
class Tightening:
    """Remove the accepted cases that the incumbent rates riskiest.

    A case's class says where it lies among the cut-offs: below one, just at it, or beyond.
    """

    policy: Policy
    cutoff: Cutoff
    class_of: np.ndarray
    classes: int


def _tightening(log: DecisionLog, shares: tuple[float, ...]) -> Tightening:
    assert log.incumbent is not None
    (order, risk), decisions = log.incumbent.ranked, log.decisions
    taken = decisions.accepted[order]
    rows = order[taken]
    ranking = Ranking(risk[taken], None if decisions.amount is None else decisions.amount[rows])
    amounts = ranking.size * (1 - np.array(shares))
    cutoff, marginal = ranking.cutoff(amounts), ranking.marginal(decisions.failed[rows], amounts)
    ends = [np.searchsorted(risk, cutoff.score, side) for side in ("left", "right")]
    edges = np.unique(np.concatenate([[0, len(risk)], *ends]))
    class_of = np.empty(len(risk), np.int16)
    class_of[order] = np.repeat(np.arange(len(edges) - 1, dtype=np.int16), np.diff(edges))
    kept = Cutoff(*map(by_figure, cutoff)).kept(risk[edges[:-1], None])
    return Tightening(
        Policy(IS_ACCEPTED * kept, marginal=by_figure(marginal)), cutoff, class_of, len(edges) - 1
    )


def _surprises(cases: Cases) -> dict[str, np.ndarray]:
    """Each accepted case's failure, less the mean of those like it, times its amount.

    Summed over the cases removed, that is the gain over removing as many of their like by lot.
    With unknown outcomes, it is also given at its least and its most.
    """
    block, weight = cases.log.once(_like_cases)[cases.row], cases.accepted * cases.weights
    size = np.maximum(np.bincount(block, weight), 1e-300)

    def surprise(own: np.ndarray, others: np.ndarray) -> np.ndarray:
        return weight * (own - (np.bincount(block, weight * others) / size)[block])

    found = {"expected": surprise(cases.expected_failed, cases.expected_failed)}
    if np.any(unknown := cases.accepted & ~cases.observed):
        best, worst = cases.failed, cases.failed | unknown
        found |= {"least": surprise(best, worst), "most": surprise(worst, best)}
    return found


def _like_cases(log: DecisionLog) -> np.ndarray:
    """Blocks of accepted cases that are neighbours in the incumbent, and share a stratum.

    A stratum is also one period, and one way of deciding. Equal scores stay together.
    """
    assert log.incumbent is not None
    order, risk = log.incumbent.ranked
    taken = log.decisions.accepted[order]
    rows, risk = order[taken], risk[taken]
    band = np.repeat(
        np.arange(LIKE_BANDS)[: len(sizes := np.diff(equal_bands(risk, LIKE_BANDS)))], sizes
    )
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
