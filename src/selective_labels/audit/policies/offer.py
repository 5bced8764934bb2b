"""A policy at one cut-off, as the recommendation may take it up."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selective_labels.audit.policies.removal import Tightening
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decisions import STATES
from selective_labels.decision_log.leniency import LenientGroup
from selective_labels.methods.policy import PEOPLE, Gain, Policy, Tally


@dataclass(frozen=True)
class Offer:
    name: str  # replace, veto or overlay
    row: pd.Series  # its figures, with its `verdict` before any check
    basis: str  # what its gain rests on, which says which checks bear on it
    policy: Policy | None = None  # None if the log can't judge it
    against: Tightening | None = None  # its baseline, if that is not today's decisions

    @property
    def stand_ins(self) -> LenientGroup | None:
        """Whose acceptances it starts from, if not today's. The model alone starts from none."""
        return self.policy.among if self.policy and self.name != "replace" else None

    def keeps(self, cases: Cases) -> np.ndarray:
        """Each case's chance of being accepted. Only those of any `stand_ins` count."""
        assert self.policy is not None and self.policy.cutoff is not None
        eligible = (self.policy.eligible * np.ones(STATES))[cases.state]
        return eligible * self.policy.cutoff.kept(cases.score)

    def effect_on(self, members: Cases, confidence: float) -> tuple[float, Gain]:
        """The change in some cases' acceptance rate, and their fewer failures."""
        if self.policy is None or not len(members):
            return np.nan, Gain()
        policy = replace(self.policy, matches=None)
        if policy.among and not members.weights_in(policy.among).any():
            return np.nan, Gain()
        tally, baseline = Tally(members, [policy]), PEOPLE
        if self.against:
            tally, baseline = self.against.tally(members, [policy]), self.against.policy
        gain = tally.gain(policy, baseline, confidence).only().at_most(1)
        if self.name == "replace":  # it accepts rejected cases, so it has only its bounds
            gain = gain._replace(value=np.nan)
            policy = replace(policy, among=None)
        return float(np.squeeze(tally.acceptance_rate(policy))) - members.acceptance_rate, gain
