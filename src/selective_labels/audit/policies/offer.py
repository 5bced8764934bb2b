"""A policy at one cut-off, as the recommendation may take it up."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selective_labels.audit.policies.removal import Tightening
from selective_labels.decision_log.cases import Cases
from selective_labels.methods.policy import PEOPLE, Gain, Policy, Tally


@dataclass(frozen=True)
class Offer:
    name: str  # replace, veto or overlay
    row: pd.Series  # its figures, with its `verdict` before any check
    basis: str  # what its gain rests on, which says which checks bear on it
    policy: Policy | None = None  # None if the log can't judge it
    against: Tightening | None = None  # its baseline, if that is not today's decisions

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
