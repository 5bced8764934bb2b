"""Logs whose cases are still running, and the same logs once they have ended."""

import numpy as np
import pandas as pd

import selective_labels as sl

AS_OF, HORIZON = pd.Timestamp("2024-12-31"), 730
LIVE = {"date": "date", "failed_on": "failed_on", "as_of": "2024-12-31", "matures_after": HORIZON}
WORLD = {
    **{"judges": 12, "cases_per_judge": 1000, "min_rate": 0.5, "max_rate": 0.9, "rate_step": 0.01},
    **{"intercept": -2, "outcome_rule": "random", "decision_rule": "threshold", "noise_sd": 0.3},
    **{"days": 1461, "amount_spread": 0.5, "live": True, "failure_lag": HORIZON},
    "failure_peak": 0.3,
}


def live_log(seed=0, **changes):
    return sl.simulate(seed, **WORLD | changes)


def settled(log):
    return log.assign(failed=log["would_fail"].where(log["accepted"] == 1))


def is_open(log):
    return (log["failed"] == 0) & ((AS_OF - log["date"]).dt.days < HORIZON)


def one_success_in_five(log, seed=0):
    weight = np.where(log["failed"] == 0, 5, 1)
    return log.assign(weight=weight)[np.random.default_rng(seed).random(len(log)) * weight < 1]
