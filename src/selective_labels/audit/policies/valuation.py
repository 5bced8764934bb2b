"""One policy's profit over another's, with a band that holds at every cut-off at once.

Amounts are skewed, so it is a score interval: were the truth d further out, the log would have held
more large sums of some size w, and the variance would be V + w·d. Solving d = z·√(V + w·d),

    d = z²·w / 2 + z·√(V + z²·w² / 4).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decisions import FAILED, REJECTED, UNKNOWN
from selective_labels.decision_log.money import Money, typical
from selective_labels.methods.policy import PEOPLE, Gain, Mean, Policy, Tally
from selective_labels.methods.uncertainty import critical_value

LOOKS = 8  # 25 nested cut-offs stray about as far as this many independent ones
Values = dict[str, np.ndarray]


@dataclass(frozen=True)
class Valuation:
    cases: Cases
    money: Money  # in the order of `cases`
    risk: np.ndarray  # each case's outcome or, if that is unseen, its chance of failing
    confidence: float

    def values(self, valued: np.ndarray) -> Values:
        """Each case's profit as expected and, if any is unseen, at its least and its most."""
        values = {"expected": self.money.profit(self.risk)}
        if np.any(unseen := valued & ~self.cases.observed):
            either = np.sort([self.money.earns, -self.money.costs], axis=0)
            values["least"], values["most"] = np.where(unseen, either, values["expected"])
        return {name: np.where(valued, value, 0) for name, value in values.items()}

    def by_trial(self, values: Values) -> Values:
        """A drawn case stands for 1 / chance of those that had a chance (Horvitz and Thompson)."""
        trial, rows = self.cases.log.trial, self.cases.row
        assert trial is not None
        chance, outcome = trial.chance[rows], trial.outcome[rows]
        seen = self.money.profit(outcome == FAILED)
        weight = (outcome != REJECTED) / np.maximum(chance, 1e-300)
        return {
            name: np.where(chance > 0, weight * np.where(outcome == UNKNOWN, value, seen), value)
            for name, value in values.items()
        }

    def more(self, tally: Tally, policy: Policy, baseline: Policy = PEOPLE) -> Gain:
        """With unseen outcomes set against each limit."""
        added = tally.added(policy, baseline)

        def extreme(side: int) -> list[Mean]:
            return [
                Mean(share * (sign * share > 0), among, name if tally.holds(name) else "expected")
                for share, among, _ in added
                for sign, name in ((side, "most"), (-side, "least"))
            ]

        # A policy that only removes cases can disappoint only by the gains that it forgoes.
        only_removes = baseline is PEOPLE and len(added) == 1 and np.all(added[0].table <= 0)
        scale = 1.0 if policy.among is None else typical(policy.among.weight[self.cases.part])
        largest = scale * max(self.typical_gain, self.typical_loss)
        expected = [Mean(share, among, "expected") for share, among, _ in added]
        return Gain(
            self.total * tally.value(expected),
            self.limit(tally, extreme(-1), -1, self.typical_gain if only_removes else largest),
            self.limit(tally, extreme(1), 1, largest),
        )

    def limit(self, tally: Tally, means: list[Mean], side: int, size: float) -> np.ndarray:
        units = min(tally.size(mean.among)[1] for mean in means)
        z = critical_value(1 - (1 - self.confidence) / LOOKS, units)
        variance = self.total**2 * tally.variance(means)
        margin = z**2 * size / 2 + z * np.sqrt(variance + (z * size) ** 2 / 4)
        return self.total * tally.value(means) + side * margin

    @cached_property
    def total(self) -> float:
        return float(self.cases.weights.sum())

    @cached_property
    def typical_gain(self) -> float:
        return typical(self._seen_profits)

    @cached_property
    def typical_loss(self) -> float:
        """As it would be, if none has been seen."""
        return typical(-self._seen_profits) or typical(self.money.costs)

    @property
    def _seen_profits(self) -> np.ndarray:
        return self.money.profit(self.cases.failed)[self.cases.observed]
