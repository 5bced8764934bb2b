"""Do the veto, the sensitivity table and trials keep their promises, against a known truth?"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.audit.results import Audit
from selective_labels.experiments.coverage import audit_simulated
from selective_labels.experiments.study import BENCH, LOTS, NEXT_LOG, REFERENCE, SIMULATE, Study
from selective_labels.simulation.bench import Bench, draw_bench
from selective_labels.simulation.cases import draw_log
from selective_labels.simulation.population import Population

Measures = dict[str, float]
NO_GAIN = 1e-6  # a true gain below this is the rounding of 0


def decisions_batch(study: Study, replicates: Iterable[int]) -> pd.DataFrame:
    """A row per replicate. A measure is missing where the audit offers no such answer."""
    population = Population(study.simulation, study.rng(0, REFERENCE))
    rows = [{"replicate": i, **_replicate(study, i, population)} for i in replicates]
    return pd.DataFrame(rows).astype(float).astype({"replicate": int})


def decisions_table(worlds: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat(worlds, names=["world"]).reset_index(0).drop(columns="replicate")
    values = rows.melt("world", var_name="measure").groupby(["measure", "world"], sort=False)
    table = values["value"].agg(mean="mean", se="sem", logs="count").reset_index()
    return table[["world", "measure", "mean", "se", "logs"]]


def with_trial(log: pd.DataFrame, plan: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """Approve rejected cases within the plan's cut-off by lot, and see how they fare."""
    chance = plan["chance"] * ((log["accepted"] == 0) & (log["x"] <= plan["cutoff"]))
    drawn = rng.random(len(log)) < chance
    return log.assign(
        chance=chance, drawn=drawn, failed=log["failed"].mask(drawn, log["would_fail"])
    )


def _replicate(study: Study, replicate: int, population: Population) -> Measures:
    world = study.simulation
    bench = draw_bench(world, study.rng(replicate, BENCH))
    people, everyone = population.accepted_by(bench, bench.caseload), population.everyone(bench)
    gain, ratio = everyone.gain_over(people), everyone.odds_ratio(people)

    log = draw_log(world, study.rng(replicate, SIMULATE), bench)
    audit = _audit(log, odds_ratios=[np.nan_to_num(ratio, nan=1)])
    replace, veto = _policy(audit, "replace"), _policy(audit, "veto")
    veto_gain = population.accepted_by(bench, _veto_shares(audit, bench)).gain_over(people)
    measures = {
        "true_gain": gain,
        "true_odds_ratio": ratio,
        "true_veto_gain": veto_gain,
        "replace_wins": _wins(replace),
        "veto_wins": _wins(veto),
        "false_win": (_wins(replace) and gain < NO_GAIN) or (_wins(veto) and veto_gain < NO_GAIN),
        "veto_error": veto["fewer_failures"] - veto_gain,
        "veto_covers": _covers(veto, veto_gain),
    }
    if np.isnan(ratio):
        return measures
    measures["sensitivity_covers"] = _covers(audit.sensitivity.iloc[0], gain)
    if np.isnan((plan := audit.trial.iloc[0])["chance"]):
        return measures
    next_log = draw_log(world, study.rng(replicate, NEXT_LOG), bench)
    return measures | _trial(with_trial(next_log, plan, study.rng(replicate, LOTS)), plan, gain)


def _trial(log: pd.DataFrame, plan: pd.Series, gain: float) -> Measures:
    """Only swap-ins inform it, so a draw from all rejects needs the same chance for its power."""
    result = _policy(_audit(log, trial_chance="chance", trial_drawn="drawn"), "replace")
    return {
        "trial_decides": result["verdict"] == ("model_better" if gain > 0 else "humans_better"),
        "trial_covers": _covers(result, gain),
        "planned_approvals": plan["approvals"],
        "trial_approvals": log["drawn"].sum(),
        "planned_failures": plan["expected_failures"],
        "trial_failures": log.loc[log["drawn"], "failed"].sum(),
        "approvals_from_all_rejects": plan["chance"] * (log["accepted"] == 0).sum(),
    }


def _audit(log: pd.DataFrame, **changes: Any) -> Audit:
    amount = "amount" if "amount" in log else None
    least = {"methods": ["lower_bound"], "rates": [0.5], "odds_ratios": [1]}
    return audit_simulated(log, amount=amount, **least | changes)


def _policy(audit: Audit, name: str) -> pd.Series:
    return audit.policies.set_index("policy").loc[name]


def _veto_shares(audit: Audit, bench: Bench) -> np.ndarray:
    named = audit.decision_makers
    return np.bincount(named["decision_maker"].astype(int), named["veto_share"], len(bench.rate))


def _wins(policy: pd.Series) -> bool:
    return policy["verdict"] == "model_better"


def _covers(row: pd.Series, truth: float) -> float:
    low, high = row["fewer_failures_low"], row["fewer_failures_high"]
    return np.nan if np.isnan(low) else float(low <= truth <= high)
