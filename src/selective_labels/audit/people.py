"""A row for each decision-maker."""

import numpy as np
import pandas as pd

from selective_labels.audit.skill import excess_failures
from selective_labels.log.decision_log import DecisionLog
from selective_labels.log.decisions import FAILED, REJECTED
from selective_labels.log.lenient_group import LenientGroup


def decision_makers(log: DecisionLog, confidence: float) -> pd.DataFrame:
    caseloads, amounts = log.caseloads, log.caseloads.amounts
    cases, amount, rejected, failed = (
        np.bincount(caseloads.decision_maker, total)
        for total in (
            caseloads.cases,
            amounts.sum(axis=1),
            amounts[:, REJECTED],
            amounts[:, FAILED],
        )
    )
    columns = {
        "decision_maker": log.decision_makers or "",
        "cases": cases.astype(int),
        "acceptance_rate": (amount - rejected) / amount,
        "failure_rate": failed / amount,
        "lenient_share": shares(log, log.lenient_group),
        "veto_share": shares(log, log.veto_group),
    }
    table = pd.DataFrame(columns, index=range(len(cases)))[: len(log.decision_makers)]
    table = table.join(excess_failures(log, confidence))
    return table.sort_values("acceptance_rate", ascending=False, kind="stable", ignore_index=True)


def shares(log: DecisionLog, group: LenientGroup) -> np.ndarray:
    """Each person's part of a group."""
    weight = np.bincount(log.held_out.decision_maker, log.held_out.cases * group.weight)
    return np.round(weight / weight.sum(), 9)
