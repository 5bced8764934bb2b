"""Do the profit table, its advice and the monitoring checks keep their promises?"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.audit.results import Audit
from selective_labels.simulation.bench import draw_bench
from selective_labels.simulation.cases import draw_log
from selective_labels.studies.experiments.coverage import BOUNDS, audit_simulated
from selective_labels.studies.experiments.estimates import Measures
from selective_labels.studies.experiments.study import BENCH, LOTS, REFERENCE, SIMULATE, Study

EARNS, COSTS = 0.07, 0.7  # for each unit of the amount
POOR_EARNINGS = 0.02  # with which the book loses
POPULATION = 2_000_000


def money_batch(study: Study, replicates: Iterable[int]) -> pd.DataFrame:
    """A row per replicate. One bench decides them all, so that they share a population."""
    world, rng = study.simulation, study.rng(0, REFERENCE)
    bench = draw_bench(world, study.rng(0, BENCH))
    logs = -(-POPULATION // bench.caseload.sum())
    population = pd.concat([draw_log(world, rng, bench) for _ in range(logs)], ignore_index=True)
    score = "challenger" if world.rule_cutoffs else "x"
    bands = population.groupby(pd.qcut(population[score], 100, duplicates="drop"), observed=True)
    calibration = bands[[score, "would_fail"]].mean().to_numpy().T
    population["chance"] = np.interp(population[score], *calibration)
    truth, rows = _Truth(population.sort_values("chance"), logs), []
    for replicate in replicates:
        log = draw_log(world, study.rng(replicate, SIMULATE), bench)
        log["chance"] = np.interp(log[score], *calibration)
        rows.append({"replicate": replicate, **_replicate(log, truth, study.rng(replicate, LOTS))})
    return pd.DataFrame(rows).astype(float).astype({"replicate": int})


class _Truth:
    """What a cut-off would truly add to the profit of one log."""

    def __init__(self, population: pd.DataFrame, logs: int) -> None:
        self._chance = population["chance"].to_numpy()
        profit = population["amount"] * np.where(population["would_fail"], -COSTS, EARNS) / logs
        self._today = np.cumsum(profit.to_numpy() * population["accepted"].to_numpy())
        self._everyone = np.cumsum(profit.to_numpy())
        self.best_overlay = self._today.max() - self._today[-1]

    def of(self, rows: pd.DataFrame) -> np.ndarray:
        last = np.searchsorted(self._chance, rows["cutoff"], "right") - 1
        kept = np.where(rows["policy"] == "overlay", self._today[last], self._everyone[last])
        return kept - self._today[-1]


def _replicate(log: pd.DataFrame, truth: _Truth, rng: np.random.Generator) -> Measures:
    audit = _audit(log, earns=EARNS, costs=COSTS, methods=[*BOUNDS, "selection_model"])
    overlay, alone = (audit.profit[audit.profit["policy"] == p] for p in ("overlay", "replace"))
    estimated = alone.dropna(subset="more_profit")
    measures = {
        "profit_kept": truth.of(overlay[overlay["chosen"]]).sum() / truth.best_overlay,
        "advised": _advised(audit),
        "overlay_band_covers": _covers(overlay, "more_profit", truth).all(),
        "replace_band_covers": _covers(alone, "more_profit", truth).all(),
        "replace_estimate_covers": _covers(estimated, "estimate", truth).mean(),
    }
    noise = log.drop(columns="date", errors="ignore").assign(chance=rng.random(len(log)))
    for book, earns in (("good", EARNS), ("losing", POOR_EARNINGS)):
        of_noise = _audit(noise, earns=earns, costs=COSTS)
        measures[f"noise_advised_on_{book}_book"] = _advised(of_noise)
    if "date" in log:
        measures["steady_log_warns"] = _warns(audit, "calibration") or _warns(audit, "stability")
        measures["doubling_caught"] = _warns(_audit(_doubled(log, rng)), "calibration")
    return measures


def _doubled(log: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """With twice the failures among the accepted cases of its last sixth."""
    late = log["date"] > log["date"].quantile(5 / 6)
    good = late & (log["failed"] == 0)
    chance = log["chance"] * log.loc[late, "failed"].sum() / log.loc[good, "chance"].sum()
    return log.assign(failed=log["failed"].mask(good & (rng.random(len(log)) < chance), 1))


def _audit(log: pd.DataFrame, **changes: Any) -> Audit:
    options = {"score": "chance", "amount": "amount", "methods": BOUNDS, "odds_ratios": [2]}
    return audit_simulated(log, **options | {"date": "date" if "date" in log else None} | changes)


def _covers(rows: pd.DataFrame, limits: str, truth: _Truth) -> pd.Series:
    return (rows[f"{limits}_low"] <= truth.of(rows)) & (truth.of(rows) <= rows[f"{limits}_high"])


def _advised(audit: Audit) -> bool:
    return audit.recommendation["action"].iloc[0] != "keep"


def _warns(audit: Audit, check: str) -> bool:
    return audit.checks.set_index("check").loc[check, "status"] == "warning"
