"""What the people did, and the model would do, to each subgroup."""

import numpy as np
import pandas as pd

from selective_labels.log.cases import Cases
from selective_labels.methods.contraction import lower_bound, upper_bound

COLUMNS = [
    *("column", "group", "cases", "human_acceptance_rate", "human_failure_rate"),
    *("model_acceptance_rate", "lower_bound", "upper_bound", "model_low", "model_high"),
]


def subgroups(cases: Cases, confidence: float) -> pd.DataFrame:
    """The model uses one threshold for everyone, set to accept as many cases as the people did."""
    rows = []
    for column, group in cases.log.groups.items():
        band, kept = cases.ranking.bands(np.array([cases.total(cases.accepted)]))
        codes = group.codes[cases.row]
        for code, name in enumerate(group.categories):
            members = cases.take(positions := np.flatnonzero(codes == code))
            rate = members.mean(kept[band[positions], 0])
            people = members.mean(members.accepted), members.mean(members.expected_failed)
            bounds = _bounds(members, rate, confidence)
            rows.append((column, name, len(members), *people, rate, *bounds))
    return pd.DataFrame(rows, columns=COLUMNS)


def _bounds(cases: Cases, rate: float, confidence: float) -> tuple[float, ...]:
    if len(cases.lenient) == 0:
        return 0.0, rate, 0.0, rate
    lower, upper = (bound(cases, np.array([rate])) for bound in (lower_bound, upper_bound))
    low, high = lower.limits(confidence)[0], upper.limits(confidence)[1]
    return lower.failure_rate[0], upper.failure_rate[0], low[0], high[0]
