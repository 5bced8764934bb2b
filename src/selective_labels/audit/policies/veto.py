"""The veto: decide as lenient people do, then let the model remove the riskiest of those accepted.

It removes enough to bring acceptance down to the people's overall rate. Every case that it accepts
has a known outcome, so, given random assignment, no assumption about rejected cases is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from selective_labels.audit.policies.tally import (
    Gain,
    Subsample,
    Table,
    Tally,
    Unavailable,
    edges_at,
)
from selective_labels.log.cases import Cases
from selective_labels.log.decisions import IS_ACCEPTED, IS_FAILED, IS_UNKNOWN
from selective_labels.log.ranking import Cutoff, Ranking
from selective_labels.methods.human import most_failures

MOST_LENIENT = 2 / 3  # of the people who have colleagues


@dataclass(frozen=True)
class Veto:
    cases: Cases
    group: Subsample
    accepted: Ranking  # the cases that the group accepted
    failed: np.ndarray  # their outcomes
    confidence: float

    @classmethod
    def of(cls, cases: Cases, confidence: float) -> Self:
        log = cases.log
        if not log.has_people:
            raise Unavailable("It needs `decision_maker`, the column of who decided.")
        if not len(log.named_lenient) and not log.leniency.beyond_chance:
            raise Unavailable("Nobody is more lenient than their colleagues, beyond chance.")
        group = _members(cases)
        taken = cases.accepted[group.positions]
        positions, weight = group.positions[taken], group.weight[taken]
        if weight.sum() / group.weight.sum() <= cases.acceptance_rate + 1e-9:
            raise Unavailable(
                "The lenient people accept no more than average, so a veto has nothing to remove."
            )
        accepted = Ranking(cases.score[positions], weight)
        return cls(cases, group, accepted, cases.expected_failed[positions], confidence)

    @cached_property
    def lenient_rate(self) -> float:
        return self.accepted.size / self._size

    @cached_property
    def cutoff(self) -> Cutoff:
        return self.accepted.cutoff(self.cases.acceptance_rate * self._size)

    def failure_rate(self, rates: np.ndarray) -> np.ndarray:
        """If the veto stopped at these acceptance rates. It can't go beyond the group's own."""
        within = self._curve(rates / self.lenient_rate) * self.lenient_rate
        return np.where(rates <= self.lenient_rate, within, np.nan)

    @cached_property
    def fewer_failures(self) -> Gain:
        """mean(failed) − the group's mean(kept·failed).

        The cut-off is set to match two estimated rates. An error of d between them moves d cases
        at the margin, which fail at the rate m: hence − m·(mean(accepted) − group mean(kept)).
        """
        kept, m = self._tally.kept(self.cutoff) * IS_ACCEPTED, self._marginal_failure_rate
        low, high = (
            self._limit(side, people - m * IS_ACCEPTED, -kept * (group - m))
            for side, people, group in _EXTREMES
        )
        gain = Gain(self.cases.human_failure_rate - self._own_failure_rate, low, high)
        return gain.at_most(most_failures(self.cases, self.confidence))

    @cached_property
    def from_score(self) -> Gain:
        """The gain over removing as many at random. The rest is the lenient people's own skill.

        A random veto keeps the share s of the group's accepted cases, which fail at the rate b.
        """
        tally, m = self._tally, self._marginal_failure_rate
        kept, s = (
            tally.kept(self.cutoff) * IS_ACCEPTED,
            self.cases.acceptance_rate / self.lenient_rate,
        )
        limits = []
        for side in (-1, 1):
            failed = IS_FAILED + IS_UNKNOWN * (side * (s - kept) > 0)
            b = tally.subsample_mean(failed) / self.lenient_rate
            of_group = s * (failed - b * IS_ACCEPTED) - kept * (failed - m)
            limits.append(self._limit(side, (b - m) * IS_ACCEPTED, of_group))
        at_random = s * self.failure_rate(np.array([self.lenient_rate]))[0]
        return Gain(at_random - self._own_failure_rate, *limits).at_most(self.cases.acceptance_rate)

    @cached_property
    def more_acceptances(self) -> Gain:
        """The same gain, spent on accepting more at the people's failure rate."""
        rates = np.union1d(np.linspace(0, self.lenient_rate, 1001), self.cases.acceptance_rate)
        allowed = self._own_failure_rate + np.array(self.fewer_failures)
        return Gain(
            *np.interp(allowed, self.failure_rate(rates), rates) - self.cases.acceptance_rate
        )

    @property
    def verdict(self) -> str:
        if self.fewer_failures.low > 0 and self.from_score.low > 0 and not self.why_not_followed:
            return "model_better"
        return "humans_better" if self.fewer_failures.high < 0 else "undecided"

    @property
    def why_not_followed(self) -> str:
        """Weights that shift a little among nearly everyone are no rule that people can follow."""
        log = self.cases.log
        compared = np.count_nonzero(log.leniency.cases)
        vague = log.leniency.blurred or len(log.lenient_people) > MOST_LENIENT * compared
        if len(log.named_lenient) or not vague:
            return ""
        return "People's records are too short to say who is lenient, so nobody can be followed."

    def effect_on(self, members: Cases) -> dict[str, float]:
        """On some of the cases, under the one cut-off, which is taken as given."""
        if len((group := _members(members)).positions) == 0:
            return {}
        tally = Tally(members, edges_at(members, [self.cutoff]), members.state, subsample=group)
        kept = tally.kept(self.cutoff) * IS_ACCEPTED
        by_case = self.cutoff.kept(members.score) * members.expected_failed
        failure_rate = np.average(by_case[group.positions], weights=group.weight)
        limits = [self._limit(side, own, -kept * theirs, tally) for side, own, theirs in _EXTREMES]
        gain = Gain(members.human_failure_rate - failure_rate, *limits)
        gain = gain.at_most(most_failures(members, self.confidence))
        return {
            "veto_acceptance_rate": tally.subsample_mean(kept),
            "veto_failure_rate": failure_rate,
            **gain.columns("veto_fewer_failures"),
        }

    @cached_property
    def _size(self) -> float:
        return float(self.group.weight.sum())

    @cached_property
    def _curve(self) -> Callable[[np.ndarray], np.ndarray]:
        return self.accepted.failure_curve(self.failed)

    @cached_property
    def _own_failure_rate(self) -> float:
        return float(self.failure_rate(np.array([self.cases.acceptance_rate]))[0])

    @cached_property
    def _marginal_failure_rate(self) -> float:
        window = min(0.5, len(self.failed) ** (-1 / 3))
        around = self.cases.acceptance_rate / self.lenient_rate + np.array([-window, window])
        ends = np.clip(around, 0, 1)
        return float(np.ptp(self._curve(ends)) / np.ptp(ends))

    @cached_property
    def _tally(self) -> Tally:
        edges = edges_at(self.cases, [self.cutoff])
        return Tally(self.cases, edges, self.cases.state, subsample=self.group)

    def _limit(
        self, side: int, of_all: Table, of_group: Table, tally: Tally | None = None
    ) -> float:
        """One end of an interval. It allows for the group having been chosen from these decisions.

        Two more failures' worth of variance keeps a handful of failures from deciding.
        """
        tally, log = tally or self._tally, self.cases.log
        value, variance = tally.estimate(of_all, of_group)
        centred = of_group - tally.subsample_mean(of_group)
        covariance = tally.subsample_mean(IS_ACCEPTED * centred) / len(log)
        variance += log.veto_group.selection_noise * covariance**2 + 2 * tally.one_case
        return value + side * tally.critical_value(self.confidence) * np.sqrt(variance)


# A side of the interval, and what counts as a failure there for the people and for the group.
_EXTREMES = [(-1, IS_FAILED, IS_FAILED + IS_UNKNOWN), (1, IS_FAILED + IS_UNKNOWN, IS_FAILED)]


def _members(cases: Cases) -> Subsample:
    return Subsample(*cases.members(cases.log.veto_group))
