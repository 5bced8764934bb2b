"""What the people did, and the model would do, to each subgroup."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from selective_labels.estimators.cases import Cases
from selective_labels.estimators.contraction import lower_bound, upper_bound

COLUMNS = [
    *("model", "column", "group", "cases", "human_acceptance_rate", "human_failure_rate"),
    *("model_acceptance_rate", "lower_bound", "upper_bound", "model_low", "model_high"),
]


def subgroups(
    scored: Mapping[str, Cases], groups: Mapping[str, pd.Categorical], confidence: float
) -> pd.DataFrame:
    """The model uses one threshold for everyone, set to accept as many cases as the people did."""
    rows = []
    for model, cases in scored.items():
        for column, group in groups.items():
            band, kept = cases.ranking.bands(np.array([cases.decisions.accepted.sum()]))
            codes = group.codes[cases.row]
            for code, name in enumerate(group.categories):
                members = np.flatnonzero(codes == code)
                rate = kept[band[members]].mean()
                people = cases.decisions.accepted[members], cases.expected_failed[members]
                bounds = _bounds(cases.take(members), rate, confidence)
                rows.append((model, column, name, len(members), *np.mean(people, 1), rate, *bounds))
    return pd.DataFrame(rows, columns=COLUMNS)


def _bounds(cases: Cases, rate: float, confidence: float) -> tuple[float, ...]:
    if not cases.lenient_weight.any():
        return 0.0, rate, 0.0, rate
    lower, upper = (bound(cases, np.array([rate])) for bound in (lower_bound, upper_bound))
    low, high = lower.limits(confidence)[0], upper.limits(confidence)[1]
    return lower.failure_rate[0], upper.failure_rate[0], low[0], high[0]
