"""The recommended policy, followed into each subgroup and each period."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from selective_labels.audit.checks import Check
from selective_labels.audit.monitoring.checks import GainsByTime, stability
from selective_labels.audit.monitoring.record import COLUMNS, Record
from selective_labels.audit.policies.offer import Offer
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.columns import Score
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.latest_rule import under_latest_rule
from selective_labels.methods.policy import Gain
from selective_labels.methods.selection.method import SELECTION_MODEL, SelectionFit

GAIN = list(Gain().columns("fewer_failures"))


@dataclass(frozen=True)
class FollowUp:
    log: DecisionLog
    score: Score
    offer: Offer
    record: Record | None
    confidence: float

    def acceptance_changes(self) -> list[float]:
        """In the order of the table `groups`."""
        subgroups = self._cases.subgroups() if self.log.groups else []
        return [self.offer.effect_on(members, self.confidence)[0] for *_, members in subgroups]

    def periods(self) -> pd.DataFrame:
        if (periods := self.log.periods) is None or self.record is None:
            return pd.DataFrame(columns=[*COLUMNS, *GAIN, "policy", "possibly_immature"])
        ends = np.cumsum(np.bincount(self._period, None, len(self.record.names)))
        members = np.split(np.argsort(self._period, kind="stable"), ends[:-1])
        gains = pd.DataFrame(map(self._gain, members)).set_axis(GAIN, axis=1)
        table = self.record.table().join(gains)
        policy = self.offer.name if self.offer.policy else None
        immature = pd.Series(periods.possibly_immature).reindex(table.index, fill_value=False)
        return table.assign(policy=policy, possibly_immature=immature)

    def checks(self) -> list[Check]:
        if self.log.periods is None or self.record is None:
            return []
        return [stability(self.record, self._gains(self.record.latest), self.confidence)]

    def _gains(self, latest: list[np.ndarray]) -> GainsByTime | None:
        if not latest or self.offer.policy is None:
            return None
        late = latest[0][self._period]
        gains = (self._gain(np.flatnonzero(cases)) for cases in (late, ~late))
        return GainsByTime(self.offer.name, *gains)

    def _gain(self, positions: np.ndarray) -> Gain:
        members, policy = self._cases.take(positions), self.offer.policy
        if policy is None or not members.accepted.any():
            return Gain()
        gain = self.offer.effect_on(members, self.confidence)[1]
        if self.offer.name == "replace" and policy.cutoff and self._risk is not None:
            failures = members.mean(policy.cutoff.kept(members.score) * self._risk[positions])
            estimate = np.clip(members.human_failure_rate - failures, gain.low, gain.high)
            return gain._replace(value=estimate)
        return gain

    @cached_property
    def _cases(self) -> Cases:
        today, kept = self.log.once(under_latest_rule)
        return Cases.ranked(today, self.score.risk[kept])

    @cached_property
    def _period(self) -> np.ndarray:
        assert self.log.periods is not None
        _, kept = self.log.once(under_latest_rule)
        return self.log.periods.number[kept][self._cases.row]

    @cached_property
    def _risk(self) -> np.ndarray | None:
        fit = SELECTION_MODEL.fit(self._cases) if SELECTION_MODEL.suits(self.log) else None
        return fit.risk() if isinstance(fit, SelectionFit) else None
