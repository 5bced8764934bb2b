"""Do the best estimates' intervals hold the population's values, and does noise win an overlay?"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from selective_labels.audit import metrics
from selective_labels.audit.options import AuditOptions
from selective_labels.audit.policies.overlay import overlays
from selective_labels.audit.results import Audit
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.columns import Score
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.latest_rule import under_latest_rule
from selective_labels.files.table import Table
from selective_labels.simulation.bench import Bench
from selective_labels.simulation.population import Population

Measures = dict[str, float]
COPY_NOISE = 0.3  # of a score that only repeats the incumbent


def estimate_measures(audit: Audit, population: Population, bench: Bench) -> Measures:
    """A measure is missing where the audit drew no estimate."""
    everyone, today = population.everyone(bench), population.accepted_by(bench, bench.caseload)
    outcomes = everyone.failures, everyone.share - everyone.failures
    gain = everyone.gain_over(today)
    replace, swaps, table = audit.policies.iloc[0], audit.swaps.iloc[0], audit.metrics
    auc, ks = (table[table["metric"] == name].iloc[0] for name in ("auc", "ks"))
    warned = audit.checks.loc[audit.checks["status"] == "warning", "check"]
    measures = {"true_gain": gain, "rule_explains_alarms": float("rule_explains" in set(warned))}
    if np.isnan(auc["estimate"]):
        return measures

    true_auc, drawn = metrics.auc(*outcomes), ["ci_low", "ci_high"]
    tenths = np.append(0, audit.calibration["cases"].cumsum()) / audit.calibration["cases"].sum()
    failures = [everyone.kept(rate) @ everyone.failures for rate in tenths]
    true_rates = np.diff(failures) / np.diff(tenths)
    return measures | {
        "gain_coverage": holds(gain, *replace[["estimate_low", "estimate_high"]]),
        "auc_coverage": holds(true_auc, *auc[drawn]),
        "ks_coverage": holds(metrics.ks(*outcomes), *ks[drawn]),
        "calibration_coverage": holds(true_rates, *audit.calibration[drawn].to_numpy().T),
        "odds_coverage": holds(
            everyone.odds_ratio(today), *swaps[["implied_odds_low", "implied_odds_high"]]
        ),
        "gain_error": abs(replace["fewer_failures"] - gain),
        "gain_width": replace["estimate_high"] - replace["estimate_low"],
        "auc_error": abs(auc["estimate"] - true_auc),
        "accepted_only_auc_error": abs(auc["accepted_only"] - true_auc),
        "auc_width": auc["ci_high"] - auc["ci_low"],
    }


def overlay_measures(
    log: pd.DataFrame, options_of: Callable[[pd.DataFrame], AuditOptions], rng: np.random.Generator
) -> Measures:
    today, _ = under_latest_rule(DecisionLog.read(Table(log), options_of(log)))
    assert today.incumbent is not None
    noise = rng.standard_normal(len(today))
    scores = {
        "challenger": today.scores["challenger"].risk,
        "noise": noise,
        "noisy_copy": today.incumbent.score.risk + COPY_NOISE * noise,
    }
    tables = {n: overlays(Cases.ranked(today, s), Score(s), 0.95)[0] for n, s in scores.items()}
    return {
        f"overlay_{n}_wins": float(any(t["verdict"] == "model_better")) for n, t in tables.items()
    }


def holds(truth: np.ndarray | float, low: np.ndarray | float, high: np.ndarray | float) -> float:
    """The share of the intervals that hold the truth. Missing if any of either is."""
    if np.isnan(truth).any() or np.isnan(low).any():
        return np.nan
    return float(np.mean((low <= truth) & (truth <= high)))
