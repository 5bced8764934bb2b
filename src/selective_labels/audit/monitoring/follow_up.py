"""The recommended policy, followed into each subgroup and each period."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from selective_labels.audit.checks import Check
from selective_labels.audit.monitoring.checks import GainsByTime, stability
from selective_labels.audit.monitoring.record import COLUMNS, Record
from selective_labels.audit.policies.offer import Offer
from selective_labels.audit.scored import Scored
from selective_labels.methods.policy import Gain

GAIN = list(Gain().columns("fewer_failures"))


@dataclass(frozen=True)
class FollowUp:
    scored: Scored
    offer: Offer
    record: Record | None

    def acceptance_changes(self) -> list[float]:
        """In the order of the table `groups`."""
        subgroups = self.scored.cases.subgroups() if self.scored.log.groups else []
        return [
            self.offer.effect_on(members, self.scored.confidence)[0] for *_, members in subgroups
        ]

    def periods(self) -> pd.DataFrame:
        if (periods := self.scored.log.periods) is None or self.record is None:
            return pd.DataFrame(columns=[*COLUMNS, *GAIN, "policy", "possibly_immature"])
        ends = np.cumsum(np.bincount(self._period, None, len(self.record.names)))
        members = np.split(np.argsort(self._period, kind="stable"), ends[:-1])
        gains = pd.DataFrame(map(self._gain, members)).set_axis(GAIN, axis=1)
        table = self.record.table().join(gains)
        policy = self.offer.name if self.offer.policy else None
        immature = pd.Series(periods.possibly_immature).reindex(table.index, fill_value=False)
        return table.assign(policy=policy, possibly_immature=immature)

    def checks(self) -> list[Check]:
        if self.scored.log.periods is None or self.record is None:
            return []
        return [stability(self.record, self._gains(self.record.latest), self.scored.confidence)]

    def _gains(self, latest: list[np.ndarray]) -> GainsByTime | None:
        if not latest or self.offer.policy is None:
            return None
        late = latest[0][self._period]
        gains = (self._gain(np.flatnonzero(cases)) for cases in (late, ~late))
        return GainsByTime(self.offer.name, *gains)

    def _gain(self, positions: np.ndarray) -> Gain:
        members, policy = self.scored.cases.take(positions), self.offer.policy
        if policy is None or not members.accepted.any():
            return Gain()
        gain = self.offer.effect_on(members, self.scored.confidence)[1]
        if self.offer.name == "replace" and policy.cutoff and self._risk is not None:
            failures = members.mean(policy.cutoff.kept(members.score) * self._risk[positions])
            estimate = np.clip(members.human_failure_rate - failures, gain.low, gain.high)
            return gain._replace(value=estimate)
        return gain

    @cached_property
    def _period(self) -> np.ndarray:
        assert self.scored.log.periods is not None
        return self.scored.log.periods.number[self.scored.rows]

    @cached_property
    def _risk(self) -> np.ndarray | None:
        fit = self.scored.latest.selection
        return fit.risk() if fit else None
