"""Does `evaluate` keep its promises? Its intervals, verdicts and checks against a known truth."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.audit.options import AuditOptions
from selective_labels.audit.results import Audit
from selective_labels.audit.run import run_audit
from selective_labels.experiments.replicate import simulate_cases, stack
from selective_labels.experiments.study import Study
from selective_labels.experiments.study_tables import QUIET_CHECKS
from selective_labels.simulation.world import World
from selective_labels.tables.table import Table

REFERENCE_BENCH = {"judges": 400, "cases_per_judge": 2500, "caseload_spread": 0}


def coverage_batch(study: Study, replicates: Iterable[int]) -> pd.DataFrame:
    """A row per replicate and rate. The whole simulated log is audited, with X as the score."""
    lead = _true_lead(study)
    return stack({i: _replicate(study, i, lead) for i in replicates})


def audit_simulated(log: pd.DataFrame, **changes: Any) -> Audit:
    return run_audit(Table(log), simulated_options(log, **changes), lambda step: None)


def simulated_options(log: pd.DataFrame, **changes: Any) -> AuditOptions:
    """With X as the score, and any courts as strata."""
    options = {
        "decision_maker": "judge",
        "decision": "accepted",
        "outcome": "failed",
        "score": "x",
        "strata": "court" if "court" in log else None,
    }
    return AuditOptions.checked(options | changes)


def _audit(log: pd.DataFrame, **changes: Any) -> Audit:
    methods = ["lower_bound", "upper_bound"]
    return audit_simulated(log, truth="would_fail", methods=methods, **changes)


def _true_failure_rate(log: pd.DataFrame, rates: pd.Series) -> np.ndarray:
    by_score = log.groupby("x")["would_fail"].agg(["size", "sum"]).cumsum() / len(log)
    return np.interp(rates, [0, *by_score["size"]], [0, *by_score["sum"]])


def _true_lead(study: Study) -> pd.DataFrame:
    """Model less human failure rate by leniency, from caseloads too large for luck to matter."""
    world = World.checked(study.simulation.model_dump() | REFERENCE_BENCH | _few_courts(study))
    log = simulate_cases(study.model_copy(update={"simulation": world}), 0)
    groups = _audit(log).verdicts
    groups = groups.iloc[1:] if len(groups) > 1 else groups
    model = _true_failure_rate(log, groups["acceptance_rate"])
    return groups.assign(lead=model - groups["human_failure_rate"])


def _few_courts(study: Study) -> dict[str, int]:
    """The reference bench must be able to fill every rate group in every court."""
    return {"courts": min(study.simulation.courts, 10)}


def _replicate(study: Study, replicate: int, true_lead: pd.DataFrame) -> pd.DataFrame:
    log = simulate_cases(study, replicate)
    audit = _audit(log)
    curves = audit.curves.set_index(["method", "acceptance_rate"])
    low, high = curves.loc["lower_bound", "ci_low"], curves.loc["upper_bound", "ci_high"]
    truth = curves.loc["truth", "failure_rate"]
    intervals = pd.DataFrame(
        {"covered": truth.between(low - 1e-12, high + 1e-12), "width": high - low}
    )

    verdicts = audit.verdicts
    rate = verdicts["acceptance_rate"]
    lead = np.interp(rate, true_lead["acceptance_rate"], true_lead["lead"])
    lead[0] = _true_failure_rate(log, rate[:1])[0] - verdicts["human_failure_rate"].iloc[0]
    right = np.where(lead > 0, "humans_better", "model_better")
    wrong = (verdicts["verdict"] != "undecided") & (verdicts["verdict"] != right)
    judged = verdicts[["comparison", "acceptance_rate", "verdict"]].assign(wrong=wrong)

    pooled = _audit(log, strata=None) if "court" in log else audit
    p_values = {"assignment_p": _assignment_p(audit), "pooled_assignment_p": _assignment_p(pooled)}
    alarms = audit.checks.set_index("check").loc[QUIET_CHECKS, "status"] == "warning"
    rows = pd.concat([intervals.reset_index(), judged], ignore_index=True)
    return rows.assign(**p_values, **alarms)


def _assignment_p(audit: Audit) -> float:
    return audit.checks.set_index("check").loc["random_assignment", "statistic"]
