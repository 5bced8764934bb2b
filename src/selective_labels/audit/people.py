"""A row for each decision-maker."""

from functools import partial

import numpy as np
import pandas as pd

from selective_labels.audit.checks import Check
from selective_labels.audit.skill import excess_failures
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import FAILED, REJECTED
from selective_labels.decision_log.latest_rule import under_latest_rule
from selective_labels.decision_log.lenient_group import LenientGroup


def decision_makers(log: DecisionLog, confidence: float, checks: list[Check]) -> pd.DataFrame:
    caseloads, amounts = log.caseloads, log.caseloads.amounts
    by_person = partial(np.bincount, caseloads.decision_maker)
    amount = by_person(amounts.sum(axis=1))
    columns = {
        "cases": by_person(caseloads.cases).astype(int),
        "acceptance_rate": (amount - by_person(amounts[:, REJECTED])) / amount,
        "failure_rate": by_person(amounts[:, FAILED]) / amount,
    }
    table = pd.DataFrame(columns)[: len(log.decision_makers)]
    today, _ = log.once(under_latest_rule)
    table.insert(0, "decision_maker", log.decision_makers)
    table["lenient_share"] = shares(today, today.lenient_group)
    table["veto_share"] = shares(today, today.veto_group)
    skill = excess_failures(log, confidence)
    # Someone who is dealt the hard cases, or the same one many times, would be blamed for them.
    if {"random_assignment", "repeated_cases"} & {c.check for c in checks if c.status == "warning"}:
        skill[:] = np.nan
    table = table.join(skill)
    return table.sort_values("acceptance_rate", ascending=False, kind="stable", ignore_index=True)


def shares(log: DecisionLog, group: LenientGroup) -> np.ndarray:
    """Each person's part of a group."""
    parts, people = log.held_out, len(log.decision_makers)
    weight = np.bincount(parts.decision_maker, parts.cases * group.weight, people)[:people]
    return np.round(weight / (weight.sum() or 1), 9)
