"""Does the audit keep its promises while cases are still open, or where the log was sampled?"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from selective_labels.audit import metrics
from selective_labels.audit.policies.veto import Veto
from selective_labels.audit.results import Audit
from selective_labels.audit.scored import Scored
from selective_labels.core.errors import Unavailable
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.latest_rule import under_latest_rule
from selective_labels.decision_log.options import ASSUMPTIONS
from selective_labels.files.table import Table
from selective_labels.methods.policy import Gain
from selective_labels.methods.selection.method import SELECTION_MODEL
from selective_labels.simulation.bench import draw_bench
from selective_labels.simulation.cases import FIRST_DAY, draw_log
from selective_labels.simulation.world import World
from selective_labels.studies.experiments.coverage import audit_simulated, simulated_options
from selective_labels.studies.experiments.estimates import Measures, holds
from selective_labels.studies.experiments.money import COSTS, EARNS, POOR_EARNINGS, POPULATION
from selective_labels.studies.experiments.study import BENCH, LOTS, REFERENCE, SIMULATE, Study

ONE_IN = 5  # successes are kept, in the sampled log
LEAK = 2  # standard deviations by which fitted noise rises for a failure that it has seen
PRICE_SPREAD = 0.4  # of the log of what a success earns


def live_batch(study: Study, replicates: Iterable[int]) -> pd.DataFrame:
    """A row per replicate. A world that is not `live` is sampled instead."""
    world, rng = study.simulation, study.rng(0, REFERENCE)
    bench = draw_bench(world, study.rng(0, BENCH))
    logs = [draw_log(world, rng, bench) for _ in range(POPULATION // bench.caseload.sum() + 1)]
    truth, rows = Truth(settled(scored(pd.concat(logs, ignore_index=True)))), []
    for replicate in replicates:
        log = scored(draw_log(world, study.rng(replicate, SIMULATE), bench))
        rng = study.rng(replicate, LOTS)
        measures = _live(log, world, truth, rng) if world.live else _sampled(log, truth, rng)
        rows.append({"replicate": replicate, **measures})
    return pd.DataFrame(rows).astype(float).astype({"replicate": int})


def scored(log: pd.DataFrame) -> pd.DataFrame:
    return log.assign(chance=expit(log.get("challenger", log["x"]) - 2.5))


def settled(log: pd.DataFrame) -> pd.DataFrame:
    return log.assign(failed=log["would_fail"].where(log["accepted"] == 1))


def sampled(log: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    weight = np.where(log["failed"] == 0, ONE_IN, 1)
    return log.assign(weight=weight)[rng.random(len(log)) * weight < 1]


def as_it_stands(world: World) -> dict[str, Any]:
    as_of = FIRST_DAY + np.timedelta64((world.days or 0) - 1, "D")
    return {"failed_on": "failed_on", "matures_after": world.failure_lag, "as_of": str(as_of)}


class Truth:
    """The figures of a settled log that is too large for luck to matter."""

    def __init__(self, log: pd.DataFrame) -> None:
        self.figures = _figures(_quick(log))
        today, _ = under_latest_rule(DecisionLog.read(Table(log), _options(log)))
        cases = log.iloc[today.row].assign(accepted=today.decisions.accepted).sort_values("chance")
        amount, failed, accepted = (
            cases[c].to_numpy() for c in ("amount", "would_fail", "accepted")
        )
        profit = amount * np.where(failed, -COSTS, EARNS) / len(cases)
        self._chance, self._everyone = cases["chance"].to_numpy(), np.cumsum(profit)
        self._today = np.cumsum(profit * accepted)
        self.best_overlay = self._today.max() - self._today[-1]
        alone = failed * (np.cumsum(amount) <= amount @ accepted)
        by_score = log["would_fail"].to_numpy()[np.argsort(log["chance"].to_numpy())]
        self.figures["best_estimate"] = Gain(amount @ (failed * accepted - alone) / amount.sum())
        self.figures["auc"] = Gain(metrics.auc(by_score, 1 - by_score))

    def profit(self, rows: pd.DataFrame) -> np.ndarray:
        """What each cut-off adds, for each case."""
        last = np.searchsorted(self._chance, rows["cutoff"], "right") - 1
        kept = np.where(rows["policy"] == "overlay", self._today[last], self._everyone[last])
        return kept - self._today[-1]

    def covered_by(self, audit: Audit, cases: float) -> Measures:
        measures = {
            f"{name}_covers": np.floor(holds(self.figures[name].value, figure.low, figure.high))
            for name, figure in _figures(audit).items()
        }
        for policy in ("overlay", "replace"):
            rows = audit.profit[audit.profit["policy"] == policy]
            _, low, high = Gain.read(rows, "more_profit")
            measures[f"{policy}_band_covers"] = holds(cases * self.profit(rows), low, high) == 1
        return measures

    def kept_by(self, audit: Audit) -> float:
        return (
            self.profit(audit.profit.query("policy == 'overlay' and chosen")).sum()
            / self.best_overlay
        )


def _live(log: pd.DataFrame, world: World, truth: Truth, rng: np.random.Generator) -> Measures:
    live = as_it_stands(world)
    audit = _audit(log, **live)
    measures = truth.covered_by(audit, audit.context.judged_cases or len(log))
    for name, later in _gains(settled(log)).items():
        measures |= {name: _figures(audit)[name].value, f"settled_{name}": later}
    mature = _quick(log, **live | {"failed_on": None})
    measures |= {"profit_kept": truth.kept_by(audit), "kept_by_mature": truth.kept_by(mature)}

    half = log["date"].quantile(0.5)
    leak = LEAK * log["would_fail"] * (log["date"] <= half)
    noise = rng.standard_normal(len(log))
    price = POOR_EARNINGS * log["amount"] * rng.lognormal(0, PRICE_SPREAD, len(log))
    log = log.assign(chance=expit(noise - 2.5), fitted=noise + leak, price=price)
    variants: dict[str, dict[str, Any]] = {
        "noise": {},
        "noise_by_profit": {"rank_by": "profit", "earns": "price"},
        "fitted_noise": {"score": "fitted", "trained_until": half},
    }
    for name, changes in variants.items():
        advice = _quick(log, **live | {"earns": POOR_EARNINGS} | changes).recommendation
        measures[f"{name}_advised"] = advice["policy"].iloc[0] != ""
    return measures


def _sampled(log: pd.DataFrame, truth: Truth, rng: np.random.Generator) -> Measures:
    audit, whole = _audit(sampled(log, rng), weight="weight"), _audit(log)
    measures = truth.covered_by(audit, whole.context.judged_cases or len(log))
    for name in ("failure_rate", "auc"):
        measures[f"{name}_bias"] = _figures(audit)[name].value - _figures(whole)[name].value
    tenth, of_whole = (a.profit["more_profit"].iloc[4] for a in (audit, whole))
    return measures | {"profit_of_tenth": tenth, "unsampled_profit_of_tenth": of_whole}


def _gains(log: pd.DataFrame) -> Measures:
    """Two of `_figures`, without the cost of their intervals."""
    read = DecisionLog.read(Table(log), _options(log))
    found = Scored(read, read.scores["chance"], [SELECTION_MODEL], 0.95)
    people, rate = found.cases.human_failure_rate, np.array([found.cases.acceptance_rate])
    gains = {"best_estimate": people - found.best.curve.at(rate).item()}
    with suppress(Unavailable):
        gains["veto_gain"] = people - Veto.of(found.cases, 0.95).failure_rate(rate).item()
    return gains


def _figures(audit: Audit) -> dict[str, Gain]:
    alone, veto = (audit.policies.iloc[row] for row in (0, 1))
    figures = {
        "failure_rate": audit.verdicts.iloc[0][["human_failure_rate", "human_low", "human_high"]],
        "veto_gain": Gain.read(veto, "fewer_failures"),
        "best_estimate": alone[["fewer_failures", "estimate_low", "estimate_high"]],
        "auc": audit.metrics.iloc[0][["estimate", "ci_low", "ci_high"]],
    }
    if len(audit.overlay):
        figures["overlay_gain"] = Gain.read(audit.overlay, "fewer_failures")
    return {name: Gain(*figure) for name, figure in figures.items()}


_MONEY = {
    "score": "chance",
    "amount": "amount",
    "earns": EARNS,
    "costs": COSTS,
    "date": "date",
    "period": "year",
}


def _options(log: pd.DataFrame) -> Any:
    return simulated_options(log, **_MONEY, assume=[*ASSUMPTIONS])


def _audit(log: pd.DataFrame, **changes: Any) -> Audit:
    quick = {"methods": ["selection_model"], "odds_ratios": [2], "rates": [0.5]}
    return audit_simulated(log, **_MONEY | quick | {"assume": [*ASSUMPTIONS]} | changes)


def _quick(log: pd.DataFrame, **changes: Any) -> Audit:
    return _audit(log, methods=["lower_bound"], **changes)
