"""What the people did, and the model would do, to each subgroup."""

import numpy as np
import pandas as pd

from selective_labels.audit.policies.veto import Veto
from selective_labels.decision_log.cases import Cases
from selective_labels.methods.contraction import lower_bound, upper_bound
from selective_labels.methods.policy import Gain

COLUMNS = [
    *("human_acceptance_rate", "human_failure_rate"),
    *("model_acceptance_rate", "lower_bound", "upper_bound", "model_low", "model_high"),
]
VETO_COLUMNS = ["veto_acceptance_rate", "veto_failure_rate", *Gain().columns("veto_fewer_failures")]


def subgroups(cases: Cases, veto: Veto | None, confidence: float) -> pd.DataFrame:
    """Each policy uses one cut-off for everyone, set to accept as much in all as the people did."""
    rows = [
        {"column": column, "group": name, "cases": round(members.counts.sum())}
        | (_figures(members, veto, confidence) if len(members) else {})
        for column, name, members in cases.subgroups()
    ]
    return pd.DataFrame(rows, columns=["column", "group", "cases", *COLUMNS, *VETO_COLUMNS])


def _figures(members: Cases, veto: Veto | None, confidence: float) -> dict[str, float]:
    assert members.subgroup_of is not None
    rate = members.mean(members.subgroup_of.peoples_cutoff.kept(members.score))
    people = members.acceptance_rate, members.human_failure_rate
    figures = dict(zip(COLUMNS, (*people, rate, *_bounds(members, rate, confidence)), strict=True))
    return figures | (veto.effect_on(members) if veto else {})


def _bounds(cases: Cases, rate: float, confidence: float) -> tuple[float, ...]:
    if len(cases.lenient) == 0:
        return 0.0, rate, 0.0, rate
    lower, upper = (bound(cases, np.array([rate])) for bound in (lower_bound, upper_bound))
    low, high = lower.limits(confidence)[0], upper.limits(confidence)[1]
    return lower.failure_rate[0], upper.failure_rate[0], low[0], high[0]
