"""Does `evaluate` keep its promises? Its intervals, verdicts and checks against a known truth."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from selective_labels.audit.options import AuditOptions
from selective_labels.audit.results import Audit
from selective_labels.audit.run import run_audit
from selective_labels.files.table import Table
from selective_labels.simulation.bench import draw_bench
from selective_labels.simulation.population import Population, is_known
from selective_labels.simulation.rule import AUTOMATIC
from selective_labels.simulation.world import World
from selective_labels.studies.experiments.estimates import estimate_measures, overlay_measures
from selective_labels.studies.experiments.replicate import simulate_cases, stack
from selective_labels.studies.experiments.study import LOTS, REFERENCE, SIMULATE, Study
from selective_labels.studies.experiments.study_tables import QUIET_CHECKS

BOUNDS = ["lower_bound", "upper_bound"]
REFERENCE_BENCH = {"judges": 400, "cases_per_judge": 2500, "caseload_spread": 0}


def coverage_batch(study: Study, replicates: Iterable[int]) -> pd.DataFrame:
    """A row per replicate and rate. The whole simulated log is audited."""
    world = study.simulation
    lead = None if world.rule_cutoffs else _true_lead(study)
    population = Population(world, study.rng(0, REFERENCE)) if is_known(world) else None
    return stack({i: _replicate(study, i, lead, population) for i in replicates})


def audit_simulated(log: pd.DataFrame, **changes: Any) -> Audit:
    return run_audit(Table(log), simulated_options(log, **changes), lambda step: None)


def simulated_options(log: pd.DataFrame, **changes: Any) -> AuditOptions:
    """With any courts as strata. The score is X or, under a rule, the challenger."""
    options: dict[str, Any] = {
        "decision_maker": "judge",
        "decision": "accepted",
        "outcome": "failed",
        "score": "x",
        "strata": "court" if "court" in log else None,
        "assume": ["out_of_sample", "unsampled"],
    }
    if "incumbent" in log:
        ruled = (log["judge"] == AUTOMATIC).any()
        options |= {
            "score": "challenger",
            "incumbent": "incumbent",
            "automatic": AUTOMATIC if ruled else None,
            "date": "date" if "date" in log else None,
        }
    return AuditOptions.checked(options | changes)


def _audit(log: pd.DataFrame, **changes: Any) -> Audit:
    quick = {"truth": "would_fail", "methods": BOUNDS, "odds_ratios": [2]}
    return audit_simulated(log, **quick | changes)


def _true_failure_rate(log: pd.DataFrame, rates: pd.Series) -> np.ndarray:
    score = "challenger" if "challenger" in log else "x"
    by_score = log.groupby(score)["would_fail"].agg(["size", "sum"]).cumsum() / len(log)
    return np.interp(rates, [0, *by_score["size"]], [0, *by_score["sum"]])


def _true_lead(study: Study) -> pd.DataFrame:
    """Model less human failure rate by leniency, from caseloads too large for luck to matter."""
    courts = min(study.simulation.courts, 10)  # so that each has judges at every rate
    world = World.checked(study.simulation.model_dump() | REFERENCE_BENCH | {"courts": courts})
    log = simulate_cases(study.model_copy(update={"simulation": world}), 0)
    groups = _audit(log).verdicts
    groups = groups.iloc[1:] if len(groups) > 1 else groups
    model = _true_failure_rate(log, groups["acceptance_rate"])
    return groups.assign(lead=model - groups["human_failure_rate"])


def _replicate(
    study: Study, replicate: int, true_lead: pd.DataFrame | None, population: Population | None
) -> pd.DataFrame:
    world = study.simulation
    log = simulate_cases(study, replicate)
    bench = draw_bench(world, study.rng(replicate, SIMULATE).spawn(1)[0])  # the log's own
    score = "challenger" if world.rule_cutoffs else "x"
    audit = _audit(
        log.assign(chance=expit(log[score])), score="chance", methods=[*BOUNDS, "selection_model"]
    )
    measures = estimate_measures(audit, population, bench) if population else {}
    if world.rule_cutoffs:
        measures |= overlay_measures(log, simulated_options, study.rng(replicate, LOTS))
    curves = audit.curves.set_index(["method", "acceptance_rate"])
    low, high = curves.loc["lower_bound", "ci_low"], curves.loc["upper_bound", "ci_high"]
    truth = curves.loc["truth", "failure_rate"]
    intervals = pd.DataFrame(
        {"covered": truth.between(low - 1e-12, high + 1e-12), "width": high - low}
    )

    verdicts = audit.verdicts
    rate = verdicts["acceptance_rate"]
    if true_lead is None:  # under a rule, only today's decisions have a known truth
        verdicts, lead = verdicts[:1], -np.array([measures.get("true_gain", np.nan)])
    else:
        lead = np.interp(rate, true_lead["acceptance_rate"], true_lead["lead"])
        lead[0] = _true_failure_rate(log, rate[:1])[0] - verdicts["human_failure_rate"].iloc[0]
    right = np.where(lead > 0, "humans_better", "model_better")
    wrong = (verdicts["verdict"] != "undecided") & (verdicts["verdict"] != right)
    judged = verdicts[["comparison", "acceptance_rate", "verdict"]].assign(wrong=wrong)

    pooled = _audit(log, strata=None) if "court" in log else audit
    p_values = {"assignment_p": _assignment_p(audit), "pooled_assignment_p": _assignment_p(pooled)}
    alarms = audit.checks.set_index("check").loc[QUIET_CHECKS, "status"] == "warning"
    rows = pd.concat([intervals.reset_index(), judged], ignore_index=True)
    return rows.assign(**p_values, **alarms, **measures)


def _assignment_p(audit: Audit) -> float:
    return audit.checks.set_index("check").loc["random_assignment", "statistic"]
