"""Do `date`, `amount` and `matures_after` keep their promises? Takes about five minutes."""

from functools import partial

import numpy as np
import pandas as pd
from timing import keep

import selective_labels as sl

SEEDS = range(1000, 1100)
LENDER = {
    **{"judges": 30, "cases_per_judge": 2000, "min_rate": 0.5, "max_rate": 0.8, "rate_step": 0.01},
    **{"intercept": -3, "outcome_rule": "random", "decision_rule": "threshold", "noise_sd": 0.05},
}
evaluate = partial(
    sl.evaluate,
    decision_maker="judge",
    decision="accepted",
    outcome="failed",
    score="x",
    truth="would_fail",
    methods=["lower_bound", "upper_bound"],
    odds_ratios=[2],
    assume="settled",  # even where it is not, to show the harm
)


def drift(seed: int) -> dict[str, float]:
    """The people are truly better."""
    log = sl.simulate(seed, **LENDER, days=1461, desks=6, drift_z=-1, drift_rate=0.25)
    blind, dated = (evaluate(log, date=date).verdicts["verdict"] for date in (None, "date"))
    return {
        "false model_better, without date": blind[0] == "model_better",
        "false model_better, with date": dated[0] == "model_better",
    }


def amounts(seed: int) -> dict[str, float]:
    """Where the lenient accept nearly all, the bounds have no slack to hide a short interval."""
    found = {}
    for name, rate in (("lender", 0.8), ("bolder lender", 0.98)):
        log = sl.simulate(seed, **LENDER | {"max_rate": rate}, amount_spread=1.2, amount_risk=0.5)
        result = evaluate(log, score=["x", "amount"], amount="amount")
        curves = result.curves.set_index(["model", "method", "acceptance_rate"]).sort_index()
        low, high = curves.loc["x", "lower_bound"], curves.loc["x", "upper_bound"]
        truth = curves.loc["x", "truth"]["failure_rate"]
        found[f"coverage, {name}"] = truth.between(low["ci_low"], high["ci_high"]).mean()
        by_size = result.verdicts.query("model == 'amount'")["verdict"]
        found[f"loan size wins, {name}"] = by_size.iloc[0] == "model_better"
    return found


def maturing(seed: int) -> dict[str, float]:
    log = sl.simulate(seed, **LENDER, days=1461, failure_lag=180)
    true_rate = np.mean(log["accepted"] * log["would_fail"])
    found = {"true failures per 100": 100 * true_rate}
    for name, days in (("without", None), ("with", 180)):
        people = evaluate(log, date="date", matures_after=days).verdicts["human_failure_rate"][0]
        found[f"error per 100, {name} matures_after"] = 100 * (people - true_rate)
    return found


if __name__ == "__main__":
    found = pd.DataFrame([drift(seed) | amounts(seed) | maturing(seed) for seed in SEEDS])
    keep("lender_columns", found.astype(float).agg(["mean", "sem"]).to_dict())
