"""`excess_failures` against people's true skill: python benchmarks/skill.py [LOGS]"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from scipy.stats import spearmanr
from timing import keep

from selective_labels.simulation.bench import Bench, draw_bench
from selective_labels.simulation.cases import draw_log
from selective_labels.simulation.world import World
from selective_labels.studies.experiments.coverage import audit_simulated

CONFIG = yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text())
BENCHES = {
    "100 people": {},
    "5 people": {"judges": 5, "decision_rule": "threshold"},
    "60 people in five courts": CONFIG["decisions"]["worlds"]["courts"] | {"judges": 60},
}
MIXED_SKILL = {"noise_sd": 0.03, "noise_sd_range": 0.47}


def benches(changes: dict[str, Any], logs: int) -> Iterator[tuple[Bench, pd.DataFrame]]:
    """Each with its audit's table of decision-makers."""
    world = World(**changes)
    for replicate in range(logs):
        bench = draw_bench(world, rng := np.random.default_rng([CONFIG["seed"], replicate]))
        log = draw_log(world, rng, bench)
        audit = audit_simulated(log, methods=["human"], rates=[0.5], odds_ratios=[1])
        yield bench, audit.decision_makers


def rank_correlation(bench: Bench, people: pd.DataFrame) -> float:
    carelessness = bench.noise_sd[people["decision_maker"].astype(int)]
    return spearmanr(people["excess_failures"], carelessness).statistic


def singles_out(people: pd.DataFrame) -> bool:
    return (people["excess_failures_low"] * people["excess_failures_high"] > 0).any()


def main(logs: int = 100) -> None:
    rows = {}
    for name, changes in BENCHES.items():
        equal = changes | {"cases_per_judge": 1000}
        mixed = benches(equal | MIXED_SKILL, logs // 4)
        rows[name] = {
            "singled_out": np.mean([singles_out(people) for _, people in benches(equal, logs)]),
            "spearman": np.mean([rank_correlation(*found) for found in mixed]),
        }
    keep("skill", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
