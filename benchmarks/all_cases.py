"""`metrics` and `excess_failures` against the truth: python benchmarks/all_cases.py [LOGS]"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from selective_labels.audit.results import Audit
from selective_labels.experiments.coverage import audit_simulated
from selective_labels.simulation.bench import Bench, draw_bench
from selective_labels.simulation.cases import draw_log
from selective_labels.simulation.world import World

CONFIG = yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text())
WORLDS = {name: CONFIG["decisions"]["worlds"][name] for name in ("paper", "lender", "sharp_lender")}
BENCHES = {
    "100 people": {},
    "5 people": {"judges": 5, "decision_rule": "threshold"},
    "courts": CONFIG["decisions"]["worlds"]["courts"] | {"judges": 60},
}
MIXED_SKILL = {"noise_sd": 0.03, "noise_sd_range": 0.47}


def audits(
    changes: dict[str, Any], logs: int, method: str
) -> Iterator[tuple[pd.DataFrame, Bench, Audit]]:
    world = World(**changes)
    for replicate in range(logs):
        bench = draw_bench(world, rng := np.random.default_rng([CONFIG["seed"], replicate]))
        log = draw_log(world, rng, bench)
        yield log, bench, audit_simulated(log, methods=[method], rates=[0.5], odds_ratios=[1])


def auc_errors(log: pd.DataFrame, audit: Audit) -> dict[str, float]:
    truth, auc = roc_auc_score(log["would_fail"], log["x"]), audit.metrics.iloc[0]
    errors = {name: abs(auc[name] - truth) for name in ("estimate", "accepted_only")}
    return errors | {"covered": auc["ci_low"] <= truth <= auc["ci_high"]}


def rank_correlation(bench: Bench, people: pd.DataFrame) -> float:
    carelessness = bench.noise_sd[people["decision_maker"].astype(int)]
    return spearmanr(people["excess_failures"], carelessness).statistic


def singles_out(people: pd.DataFrame) -> bool:
    return (people["excess_failures_low"] * people["excess_failures_high"] > 0).any()


def main(logs: int = 100) -> None:
    for name, world in WORLDS.items():
        rows = [auc_errors(log, a) for log, _, a in audits(world, logs, "selection_model")]
        print(f"AUC in {name}:", pd.DataFrame(rows).mean().round(4).to_dict())
    for name, changes in BENCHES.items():
        equal = changes | {"cases_per_judge": 1000}
        alarms = [singles_out(a.decision_makers) for *_, a in audits(equal, logs, "human")]
        mixed = audits(equal | MIXED_SKILL, logs // 4, "human")
        rho = np.mean([rank_correlation(bench, a.decision_makers) for _, bench, a in mixed])
        print(f"{name}: equals singled out in {np.mean(alarms):.1%} of logs; Spearman {rho:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
