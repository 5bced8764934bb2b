"""Would the model beat the people? The bounds decide; the estimates only say by how much."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from selective_labels.estimators.baselines import labeled_only
from selective_labels.estimators.cases import Cases
from selective_labels.estimators.contraction import envelope
from selective_labels.estimators.curve import FINE_RATES, Curve
from selective_labels.estimators.human import human, human_overall


def human_benchmarks(cases: Cases, confidence: float) -> pd.DataFrame:
    """The people's overall point, then each leniency group's unless there is only one."""
    curves = {"overall": human_overall(cases), "leniency_group": human(cases, FINE_RATES)}
    tables = []
    for comparison, curve in curves.items():
        if comparison == "overall" or len(curve.acceptance_rate) > 1:
            low, high = curve.limits(confidence)
            columns = {
                "comparison": comparison,
                "acceptance_rate": curve.acceptance_rate,
                "human_failure_rate": curve.failure_rate,
                "human_low": low,
                "human_high": high,
            }
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def verdicts(
    cases: Cases, people: pd.DataFrame, estimates: Mapping[str, Curve], confidence: float
) -> pd.DataFrame:
    """`estimates` hold `FINE_RATES`, best first; the first with any points is used."""
    rate, failures, human_low, human_high = (
        people[name].to_numpy()
        for name in ("acceptance_rate", "human_failure_rate", "human_low", "human_high")
    )
    best_case, worst_case = envelope(cases, np.union1d(FINE_RATES, rate), confidence)
    low, high = best_case.at(rate), worst_case.at(rate)
    method = next((name for name, c in estimates.items() if len(c.acceptance_rate)), None)
    estimate = estimates[method].only(FINE_RATES) if method else Curve.undefined()
    estimated = np.clip(estimate.at(rate), low, high)
    fewest, most = worst_case.rate_at(human_low), best_case.rate_at(human_high)
    naive = labeled_only(cases, rate).failure_rate

    table = people.assign(
        model_low=low,
        model_high=high,
        estimate=estimated,
        estimate_method=method,
        fewer_failures=failures - estimated,
        fewer_failures_low=human_low - high,
        fewer_failures_high=human_high - low,
        more_acceptances=np.clip(estimate.rate_at(failures), fewest, most) - rate,
        more_acceptances_low=fewest - rate,
        more_acceptances_high=most - rate,
        labeled_only=naive,
        labeled_only_verdict=_winner(naive < failures, naive > failures),
    )
    table.insert(2, "verdict", _winner(high < human_low, low > human_high))
    return table


def _winner(model: np.ndarray, humans: np.ndarray) -> np.ndarray:
    return np.select([model, humans], ["model_better", "humans_better"], "undecided")
