"""Do the veto, the sensitivity table and trials keep their promises, against a known truth?"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.audit.people import shares
from selective_labels.audit.policies.tables import Policies
from selective_labels.audit.verdicts import BestEstimate, verdicts
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.files.table import Table
from selective_labels.methods.curve import Curve
from selective_labels.simulation.bench import Bench, draw_bench
from selective_labels.simulation.cases import draw_log
from selective_labels.simulation.population import Population
from selective_labels.studies.experiments.coverage import simulated_options
from selective_labels.studies.experiments.estimates import Measures, holds
from selective_labels.studies.experiments.study import (
    BENCH,
    LOTS,
    NEXT_LOG,
    REFERENCE,
    SIMULATE,
    Study,
)

NO_GAIN = 1e-6  # a true gain below this is the rounding of 0


def decisions_batch(study: Study, replicates: Iterable[int]) -> pd.DataFrame:
    """A row per replicate. A measure is missing where the audit offers no such answer."""
    population = Population(study.simulation, study.rng(0, REFERENCE))
    rows = [{"replicate": i, **_replicate(study, i, population)} for i in replicates]
    return pd.DataFrame(rows).astype(float).astype({"replicate": int})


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
    found, replace, veto = _policies(log, odds_ratios=[np.nan_to_num(ratio, nan=1)])
    lenient = population.accepted_by(bench, _veto_shares(found.cases.log, bench))
    veto_gain = lenient.gain_over(people)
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
    measures["sensitivity_covers"] = _covers(found.sensitivity().iloc[0], gain)
    plan = found.trial().iloc[0]
    if np.isnan(plan["chance"]):
        return measures
    next_log = draw_log(world, study.rng(replicate, NEXT_LOG), bench)
    return measures | _trial(with_trial(next_log, plan, study.rng(replicate, LOTS)), plan, gain)


def _trial(log: pd.DataFrame, plan: pd.Series, gain: float) -> Measures:
    """Only swap-ins inform it, so a draw from all rejects needs the same chance for its power."""
    _, result, _ = _policies(log, trial_chance="chance", trial_drawn="drawn")
    return {
        "trial_decides": result["verdict"] == ("model_better" if gain > 0 else "humans_better"),
        "trial_covers": _covers(result, gain),
        "planned_approvals": plan["approvals"],
        "trial_approvals": log["drawn"].sum(),
        "planned_failures": plan["expected_failures"],
        "trial_failures": log.loc[log["drawn"], "failed"].sum(),
        "approvals_from_all_rejects": plan["chance"] * (log["accepted"] == 0).sum(),
    }


def _policies(log: pd.DataFrame, **changes: Any) -> tuple[Policies, pd.Series, pd.Series]:
    """Just this part of an audit, for speed, and its rows for both policies."""
    options = simulated_options(log, amount="amount" if "amount" in log else None, **changes)
    prepared = DecisionLog.read(Table(log), options)
    score = prepared.scores["x"]
    cases = Cases.ranked(prepared, score.risk)
    unused = BestEstimate(None, None, Curve.undefined())
    policies = Policies.of(cases, score, unused, options)
    rows = policies.policies(verdicts(cases, unused, options.level).iloc[0])
    return policies, rows.iloc[0], rows.iloc[1]


def _veto_shares(log: DecisionLog, bench: Bench) -> np.ndarray:
    judge = np.array(log.decision_makers).astype(int)
    return np.bincount(judge, shares(log, log.veto_group), len(bench.rate))


def _wins(policy: pd.Series) -> bool:
    return policy["verdict"] == "model_better"


def _covers(row: pd.Series, truth: float) -> float:
    return holds(truth, row["fewer_failures_low"], row["fewer_failures_high"])
