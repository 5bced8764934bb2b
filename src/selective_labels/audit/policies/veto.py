"""The veto: decide as lenient people do, then let the model remove the riskiest of those accepted.

It removes enough to bring acceptance down to the people's overall rate. Every case that it accepts
has a known outcome, so, given random assignment, no assumption about rejected cases is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from selective_labels.audit.policies.lot import Lot
from selective_labels.audit.verdicts import winner
from selective_labels.core.errors import Unavailable
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decisions import IS_ACCEPTED
from selective_labels.decision_log.ranking import Ranking
from selective_labels.methods.human import most_failures
from selective_labels.methods.policy import PEOPLE, Gain, Policy, Tally

MOST_LENIENT = 2 / 3  # of the people who have colleagues


@dataclass(frozen=True)
class Veto:
    cases: Cases
    policy: Policy
    lenient_rate: float
    among_accepted: Callable[[np.ndarray], np.ndarray]  # the failure curve of its acceptances
    confidence: float

    @classmethod
    def of(cls, cases: Cases, confidence: float) -> Self:
        log = cases.log
        if not log.has_people:
            raise Unavailable("It needs `decision_maker`, the column of who decided.")
        if not len(log.named_lenient) and not log.leniency.beyond_chance:
            raise Unavailable("Nobody is more lenient than their colleagues, beyond chance.")
        weight = cases.weights_in(log.veto_group)
        taken, size = np.flatnonzero(cases.accepted & (weight > 0)), weight.sum()
        lenient_rate = weight[taken].sum() / size
        if lenient_rate <= cases.acceptance_rate + 1e-9:
            raise Unavailable(
                "The most lenient accept no more than average, so a veto has nothing to remove."
            )
        ranking, failed = Ranking(cases.score[taken], weight[taken]), cases.expected_failed[taken]
        amount = cases.acceptance_rate * size
        policy = Policy.safest(
            IS_ACCEPTED, ranking, failed, amount, among=log.veto_group, matches=PEOPLE
        )
        return cls(cases, policy, lenient_rate, ranking.failure_curve(failed), confidence)

    def failure_rate(self, rates: Any) -> Any:
        """If the veto stopped at these acceptance rates. It can't go beyond the group's own."""
        within = self.among_accepted(rates / self.lenient_rate) * self.lenient_rate
        return np.where(rates <= self.lenient_rate, within, np.nan)

    def row(self, tally: Tally, scores_tried: int) -> dict[str, Any]:
        """The tally must have been given the `policy`.

        `from_score` is the gain over the lot. The rest is the lenient people's own skill.
        """
        assert self.policy.cutoff is not None
        gain = self._gain(tally, self.policy)
        lead = Lot.of(self.cases, self.policy.among).lead(self.policy.cutoff)
        from_score = lead.gain(self.confidence).only().at_most(self.cases.acceptance_rate)
        is_credited = lead.is_clear(self.confidence, scores_tried).item()
        proven = gain.low > 0 and is_credited and not self.why_not_followed
        return {
            **gain.columns("fewer_failures"),
            "verdict": winner(proven, gain.high < 0).item(),
            **from_score.columns("from_score"),
            **self._more_acceptances(gain).columns("more_acceptances"),
            "lenient_rate": self.lenient_rate,
            "basis": "known outcomes",
            "note": self.why_not_followed,
        }

    def effect_on(self, members: Cases) -> dict[str, float]:
        """On some of the cases, under the one cut-off, which is taken as given."""
        if not members.weights_in(members.log.veto_group).any():
            return {}
        policy = replace(self.policy, matches=None)
        tally = Tally(members, [policy])
        return {
            "veto_acceptance_rate": tally.acceptance_rate(policy),
            "veto_failure_rate": tally.failure_rate(policy),
            **self._gain(tally, policy).columns("veto_fewer_failures"),
        }

    def _gain(self, tally: Tally, policy: Policy) -> Gain:
        gain = tally.gain(policy, PEOPLE, self.confidence).only()
        return gain.at_most(most_failures(tally.cases, self.confidence))

    def _more_acceptances(self, gain: Gain) -> Gain:
        """The same gain, spent on accepting more at the people's failure rate."""
        rate = self.cases.acceptance_rate
        rates = np.union1d(np.linspace(0, self.lenient_rate, 1001), rate)
        allowed = self.failure_rate(rate) + np.array(gain)
        return Gain(*np.interp(allowed, self.failure_rate(rates), rates) - rate)

    @property
    def why_not_followed(self) -> str:
        """Weights that shift a little among nearly everyone are no rule that people can follow."""
        log = self.cases.log
        compared = np.count_nonzero(log.leniency.cases)
        vague = log.leniency.blurred or len(log.lenient_people) > MOST_LENIENT * compared
        if len(log.named_lenient) or not vague:
            return ""
        return "People's records are too short to say who is lenient, so nobody can be followed."
