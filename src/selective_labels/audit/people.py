"""A row for each decision-maker, with their failures beyond those of colleagues as lenient.

A raw failure rate mostly shows leniency. So each caseload is compared with a parabola in leniency,
fitted to the nearest other caseloads in its stratum and read at its own person's leniency. That
fit is a weighted sum of their failure rates, which gives the comparison's variance.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import lsq_linear
from scipy.special import ndtri

from selective_labels.audit.checks import Check
from selective_labels.core.keys import paired, renumber
from selective_labels.decision_log.cell_sums import as_evidence, design_effect
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import FAILED, IS_OBSERVED, REJECTED
from selective_labels.decision_log.latest_rule import under_latest_rule
from selective_labels.decision_log.leniency import LenientGroup

NEIGHBOURS = 24
# Prior standard deviations of the parabola's terms, where failures are common. The failure rate
# climbs with the acceptance rate at a slope between 0 and 1, so it can't bend much more.
SLOPE_AND_BEND = np.array([1, 2])
ROUGHNESS = 0.2  # how far the true curve may stray from a parabola, as a share of that bend
LIKELY_SKILL = 0.1  # people's spread, as a share of the failure rate; it only weights colleagues
KNOTS = 1 - np.linspace(0, 1, 21)[1:] ** 1.5  # quantiles of leniency, densest among the lenient
COLUMNS = [
    *("excess_failures", "excess_failures_low", "excess_failures_high"),
    *("unshrunk_excess", "excess_margin"),
]


def decision_makers(log: DecisionLog, confidence: float, checks: list[Check]) -> pd.DataFrame:
    decisions, caseloads, amounts = log.decisions, log.caseloads, log.caseloads.amounts
    by_person = partial(np.bincount, caseloads.decision_maker)
    amount = by_person(amounts.sum(axis=1))
    columns = {
        "cases": by_person(np.bincount(caseloads.of_case, decisions.count)).round().astype(int),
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


def excess_failures(log: DecisionLog, confidence: float) -> pd.DataFrame:
    """Shares of a person's cases. The intervals hold for everyone at once, by Bonferroni."""
    table = pd.DataFrame(np.nan, range(len(log.decision_makers)), COLUMNS)
    records = _Records.of(log)
    if not records.failed.any():
        return table
    people, excess, variance = _compare(log, records)
    spread = _true_variance(excess, variance)
    shrunk = excess * spread / (spread + variance)
    margin = -ndtri((1 - confidence) / 2 / len(people)) * np.sqrt(variance)
    low, high = np.minimum(excess - margin, shrunk), np.maximum(excess + margin, shrunk)
    table.loc[people] = np.column_stack([shrunk, low, high, excess, margin])
    return table.div(_arrived(log)[: len(table)], axis="index")


def _arrived(log: DecisionLog) -> np.ndarray:
    """People are compared on their failures so far, which are this share of each one's all."""
    decisions = log.decisions
    if log.arrived is None:
        return np.ones(len(log.decision_makers))
    by_person = partial(np.bincount, decisions.decision_maker, minlength=len(log.decision_makers))
    due = by_person(log.arrived * decisions.observed)
    return np.where(due > 0, due, np.nan) / np.maximum(by_person(decisions.observed), 1)


@dataclass(frozen=True)
class _Records:
    """The caseloads that have colleagues, in order of stratum and then of leniency."""

    person: np.ndarray
    stratum: np.ndarray
    leniency: np.ndarray  # the person's, over all their strata
    cases: np.ndarray
    known: np.ndarray  # as many cases as would tell as much, were no outcome unknown
    accepted: np.ndarray  # these two are rates
    failed: np.ndarray

    @classmethod
    def of(cls, log: DecisionLog) -> Self:
        loads, person = log.caseloads, log.caseloads.decision_maker
        leniency = (log.leniency.excess / np.maximum(log.leniency.cases, 1))[person]
        observed, failures = loads.counts @ IS_OBSERVED, loads.counts[:, FAILED]
        usable = (observed > 0) | (loads.accepted == 0)
        usable &= np.bincount(loads.stratum, usable)[loads.stratum] > 1
        seen_share = np.maximum(observed, 1) / np.maximum(loads.accepted, 1)
        order = np.lexsort((leniency, loads.stratum))
        rows = order[usable[order]]
        return cls(
            person=person[rows],
            stratum=loads.stratum[rows],
            leniency=leniency[rows],
            cases=loads.cases[rows],
            known=(loads.cases * seen_share)[rows],
            accepted=(loads.accepted / loads.cases)[rows],
            failed=(failures / seen_share / loads.cases)[rows],
        )

    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """A window of positions around each caseload, and which of them are its colleagues."""
        first, end = (self.stratum.searchsorted(self.stratum, side) for side in ("left", "right"))
        own, width = np.arange(len(first)), min(NEIGHBOURS + 1, (end - first).max())
        start = np.maximum(np.minimum(own - width // 2, end - width), first)
        window = start[:, None] + np.arange(width)
        return np.minimum(window, own[-1]), (window < end[:, None]) & (window != own[:, None])


def _compare(log: DecisionLog, records: _Records) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The people who can be compared, their excess, and its variance.

    A caseload's excess is y − Σ wₖ·yₖ, where w are its colleagues' weights in the local fit. Its
    variance is var(y) + Σ wₖ²·var(yₖ), plus the square of each part of the curve that w misses.
    """
    people, person = renumber(records.person)
    share = records.cases / np.bincount(person, records.cases)[person]
    window, is_colleague = records.neighbours()
    overall = np.average(records.failed, weights=records.cases)
    bad_rate = overall / np.average(records.accepted, weights=records.cases)
    prior = SLOPE_AND_BEND * min(1, 5 * bad_rate)

    distance = records.leniency[window] - records.leniency[:, None]
    terms = prior * np.stack([distance, distance**2], axis=-1)
    stray = ROUGHNESS * terms[..., 1]
    noise = overall * (1 - overall) * share / records.known + (LIKELY_SKILL * overall) ** 2
    level, slope = _local_fit(terms, is_colleague / (noise[window] + stray**2))
    expected = np.sum(level * records.failed[window], axis=1)
    marginal = np.clip(prior[0] * np.sum(slope * records.failed[window], axis=1), 0, 1)

    # A case moves its person along the curve as well as off it: it counts as failed − m·accepted.
    # Taking the higher of the two failure rates is cautious in both tails.
    rate, accepted = np.clip(np.maximum(records.failed, expected), 0, 1), records.accepted
    per_case = rate * (1 - rate) - 2 * marginal * np.minimum(rate, accepted) * (1 - accepted)
    per_case = np.maximum(per_case + marginal**2 * accepted * (1 - accepted), 0)
    sampling = (per_case + share / records.known) * _design_effect(log) / records.known
    variance = np.bincount(person, share**2 * (sampling + np.sum(level**2 * sampling[window], 1)))
    # What the fit leaves of the curve's shape is the same error in every stratum.
    curve = _convex_curve(records)
    for unmatched in (
        *np.einsum("cn,cnt->tc", level, terms),
        np.sum(np.abs(level) * stray, axis=1),
        curve - np.sum(level * curve[window], axis=1),
    ):
        variance += np.bincount(person, share * unmatched) ** 2
    return people, np.bincount(person, share * (records.failed - expected)), variance


def _convex_curve(records: _Records) -> np.ndarray:
    """Failures by leniency, as equal people would have them: rising, and ever more steeply.

    Sharp people accept the riskiest cases last, so the curve can turn far more tightly than any
    parabola. It is Σ bₖ·max(leniency − knotₖ, 0) with 0 ≤ bₖ ≤ 1, by least squares within strata.
    """
    knots = np.unique(np.quantile(records.leniency, KNOTS, method="lower"))
    hinges = np.maximum(records.leniency[:, None] - knots, 0)
    stratum, weight = renumber(records.stratum)[1], records.cases

    def within(values: np.ndarray) -> np.ndarray:
        mean = np.bincount(stratum, weight * values) / np.bincount(stratum, weight)
        return np.sqrt(weight) * (values - mean[stratum])

    design = np.column_stack([within(hinge) for hinge in hinges.T])
    return hinges @ lsq_linear(design, within(records.failed), (0, 1), "bvls").x


def _local_fit(terms: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Each colleague's weight in a ridge regression's intercept, and in its first coefficient."""
    design = np.concatenate([np.ones((*precision.shape, 1)), terms], axis=-1)
    weighted = np.swapaxes(design * precision[..., None], 1, 2)
    information = weighted @ design + np.diag([0, *np.ones(terms.shape[-1])])
    return np.swapaxes(np.linalg.inv(information)[:, :2] @ weighted, 0, 1)


def _design_effect(log: DecisionLog) -> float:
    """How much a person's failures vary, for their cases' sharing clusters or being sampled."""
    decisions, caseloads, sampling = log.decisions, log.caseloads, 1.0
    if (worth := decisions.evidence) is not None:
        sampling = max(worth[0] / as_evidence(worth, decisions.failed)[0], 1)
    if decisions.cluster is None or not decisions.clusters_split_caseloads:
        return sampling
    stratum_rate = np.bincount(caseloads.stratum, caseloads.counts[:, FAILED])[caseloads.stratum]
    usual = (stratum_rate / caseloads.stratum_cases)[caseloads.of_case]
    surprise = (decisions.state == FAILED) - usual
    _, unit = renumber(
        paired(decisions.cluster, decisions.decision_maker, len(log.decision_makers) + 1)
    )
    return sampling * design_effect(surprise, unit)


def _true_variance(excess: np.ndarray, variance: np.ndarray) -> float:
    """How much people really differ, by DerSimonian and Laird; never less than its own error."""
    surplus = np.sum(excess**2 / variance) - len(excess)
    return float(max(surplus, np.sqrt(2 * len(excess))) / np.sum(1 / variance))
