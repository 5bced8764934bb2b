"""Checks that concern the log, whatever the model."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc

from selective_labels.audit.checks.check import Check, judged, p_text, without_people
from selective_labels.audit.checks.repeats import MOST_REPEATS_PER_ROW, repeats_per_row
from selective_labels.core.errors import count
from selective_labels.core.keys import paired, renumber
from selective_labels.decision_log.assignment import REMEDY, Assignment, Imbalance, imbalance
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import CellSums
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import FAILED, REJECTED, STATES, SUCCEEDED
from selective_labels.decision_log.latest_rule import rule_remedies, under_latest_rule
from selective_labels.decision_log.periods import Periods, day_name, month_name
from selective_labels.decision_log.todays_rule import TodaysRule
from selective_labels.terms.special_codes import special_code_note

FEWEST_LENIENT_CASES = 500
FEWEST_LENIENT_CLUSTERS = 30
LARGEST_UNCOMPARED_SHARE = 0.05
SPANS = 8  # of time. The message calls them eighths
DRIFT_LEVEL = 0.01


@dataclass(frozen=True)
class Evidence:
    """What one model's ranking shows about the log itself."""

    imbalance: Imbalance | None
    repeats: float

    @classmethod
    def of(cls, cases: Cases) -> Self:
        even = cases.thinned
        return cls(
            imbalance(even.percentile, even.log.decisions, even.caseload, even.cluster),
            repeats_per_row(cases) if cases.cluster is None else 0.0,
        )


def of_log(
    log: DecisionLog, evidence: Mapping[str, Evidence], banded: Collection[str] = ()
) -> list[Check]:
    """People are checked on the cases under the latest rule, which the `evidence` is of too.

    Every model gives the special codes of the `banded` features their own bands.
    """
    found = of_people(log.once(under_latest_rule)[0], evidence)
    if log.is_ruled or log.incumbent:
        found.append(rule_explains(log))
    if log.todays_rule and log.todays_rule.since is not None:
        found.append(latest_rule(log, log.todays_rule))
    if log.incumbent and log.incumbent.has_second_cutoff:
        found.append(undated_rule(log.incumbent.name))
    if log.periods:
        found.append(drift(log, log.periods))
    return [*found, repeated_cases(log, evidence), special_codes(log, banded)]


def of_people(log: DecisionLog, evidence: Mapping[str, Evidence]) -> list[Check]:
    names = ["random_assignment", "leniency_spread", "lenient_caseload"]
    if not log.people_decided:
        return [without_people(name, log) for name in names]
    found = [random_assignment(log, evidence), leniency_spread(log), lenient_caseload(log)]
    if np.ptp(log.held_out.stratum[log.peoples_parts]):
        found.append(strata_comparison(log))
    return found


def random_assignment(log: DecisionLog, evidence: Mapping[str, Evidence]) -> Check:
    """`statistic` is the smallest p-value, times the number of columns tested."""
    found = Assignment.of(log, {name: evidence[name].imbalance for name in log.scores})
    verdict = "A verdict on a veto" + ("" if log.trial else ", or on the model alone,")
    if found is None:
        message = (
            "No stratum has enough cases and decision-makers to compare. "
            f"{verdict} assumes random assignment, untested."
        )
        return Check("random_assignment", "not_run", message)
    return judged(
        "random_assignment",
        found.looks_random,
        f"{found.finding} ({p_text(found.p_value)}).",
        f"{verdict} assumes random assignment, and the log gives no reason to doubt it.",
        f"{verdict} assumes random assignment, so it may be wrong. {REMEDY}",
        found.p_value,
    )


def rule_explains(log: DecisionLog) -> Check:
    """`statistic` is the share of the automatic decisions that no cut-off explains."""
    if (incumbent := log.incumbent) is None:
        return Check("rule_explains", "not_run", "This needs `incumbent`, the rule's own score.")
    if np.isnan(incumbent.unexplained):
        return Check("rule_explains", "not_run", "No decision-maker is named as `automatic`.")
    changes = log.todays_rule.changes if log.todays_rule else 0
    moved = f", with {count(changes, 'change')} over time," if changes else ""
    side = "low" if incumbent.distinct.higher_is_safer else "high"
    return judged(
        "rule_explains",
        incumbent.explains,
        f"Rejecting {side} values of {incumbent.name!r}{moved} explains "
        f"{1 - incumbent.unexplained:.1%} of the {'automatic ' if log.is_ruled else ''}decisions.",
        "So the rule knew nothing beyond it.",
        f"Something else decided the rest, so a best estimate is in doubt. {rule_remedies(log)}",
        incumbent.unexplained,
    )


def latest_rule(log: DecisionLog, rule: TodaysRule) -> Check:
    """`statistic` is the number of cases that show it."""
    assert rule.since is not None
    today, _ = log.once(under_latest_rule)
    shown = 0 if today is log else len(today)
    return judged(
        "latest_rule",
        shown > 0,
        f"The rule last changed on {day_name(rule.since)}.",
        f"Gains are measured against that rule, on {count(shown, 'case')}.",
        "No outcome shows yet how it performs, so the figures are of the earlier decisions, and "
        "may not hold today. Audit again when its cases have outcomes.",
        shown,
    )


def undated_rule(incumbent: str) -> Check:
    message = (
        f"The share rejected steps up at two values of {incumbent!r}, as when a cut-off has moved. "
        "The log can't show which is today's, so a gain may lie in cases that are no longer "
        "accepted. Give `date` or, if products have cut-offs of their own, `strata`."
    )
    return Check("latest_rule", "warning", message, statistic=0)


def leniency_spread(log: DecisionLog) -> Check:
    leniency = log.leniency
    found = "Acceptance rates differ between colleagues no more than chance would make them."
    if leniency.beyond_chance:
        found = (
            "Beyond chance, acceptance rates differ between colleagues by "
            f"{100 * leniency.spread:.1f} percentage points (standard deviation)."
        )
    if leniency.blurred:
        found += " Most have too few cases to show who is lenient."
    return judged(
        "leniency_spread",
        leniency.beyond_chance and not leniency.narrow and not leniency.blurred,
        found,
        "So lenient decision-makers reveal outcomes that strict ones hide.",
        "So the log shows little of what happens to the cases that people reject: the bounds are "
        "wide, and only a large difference can earn a verdict.",
        leniency.spread,
    )


def lenient_caseload(log: DecisionLog) -> Check:
    parts, cluster = log.held_out, log.decisions.cluster
    weight = log.lenient_group.weight * log.peoples_parts
    size = units = (parts.cases @ weight) ** 2 / (parts.cases @ weight**2)
    if cluster is not None:
        units = CellSums(parts.of_case, len(weight), cluster, None).effective_units(weight)[0]
    members = len(np.unique(parts.decision_maker[weight > 0]))
    rate = np.average(parts.accepted, weights=parts.cases * weight)
    clusters = "" if cluster is None else f" in about {units:,.0f} clusters"
    return judged(
        "lenient_caseload",
        size >= FEWEST_LENIENT_CASES and units >= FEWEST_LENIENT_CLUSTERS,
        f"The lenient group draws on {count(members, 'decision-maker')}, has an effective size "
        f"of {size:,.0f} cases{clusters}, and accepts {rate:.0%} of them.",
        "That is enough to keep sampling error small.",
        "That is few, so intervals are wide and a real difference may be left undecided.",
        size,
    )


def strata_comparison(log: DecisionLog) -> Check:
    caseloads = log.caseloads
    cases = caseloads.cases * (caseloads.decision_maker < len(log.decision_makers))
    alone = int(cases[~caseloads.has_colleagues].sum())
    share = alone / cases.sum()
    return judged(
        "strata_comparison",
        share <= LARGEST_UNCOMPARED_SHARE,
        f"Strata with a single decision-maker, and so no comparison, hold {count(alone, 'case')} "
        f"({share:.1%}).",
        "That hardly affects the verdict.",
        "They are kept, but nobody more lenient saw such cases, which widens the bounds.",
        share,
    )


def repeated_cases(log: DecisionLog, evidence: Mapping[str, Evidence]) -> Check:
    """`statistic` is how many other rows a typical row repeats, beyond chance."""
    if log.decisions.cluster is not None:
        return Check("repeated_cases", "ok", "Intervals allow for repeats inside each cluster.")
    repeats = max(found.repeats for found in evidence.values())
    passed = repeats <= MOST_REPEATS_PER_ROW
    return judged(
        "repeated_cases",
        passed,
        f"Rows that look alike share {'a decision-maker or ' if log.has_people else ''}an outcome "
        + ("no more than chance explains." if passed else "far more often than chance explains."),
        "Intervals take each row as a separate case.",
        "The same cases seem to repeat, as when an applicant applies twice. Intervals take each "
        "row as a separate case, so they are too narrow. Name the column that identifies a case "
        "or applicant as `cluster`, or remove the copies.",
        repeats,
    )


def special_codes(log: DecisionLog, banded: Collection[str] = ()) -> Check:
    columns = {name: score.converted(score.risk) for name, score in log.scores.items()}
    amounts = log.features.select_dtypes("number").items()
    columns |= {str(name): column.to_numpy() for name, column in amounts if name not in banded}
    found = [note for name in columns if (note := special_code_note(name, columns[name]))]
    return judged(
        "special_codes",
        not found,
        " ".join(found) or "No special code, such as 9999, was taken as an amount.",
        "So none distorts a score or a feature.",
        "A code distorts a model or its ranking, so the verdict may not be the real model's.",
        len(found),
    )


def drift(log: DecisionLog, periods: Periods) -> Check:
    """`statistic` is the p-value of acceptance and failure rates being the same throughout."""
    first, months = periods.month.min(), np.ptp(periods.month) + 1
    if months == 1:
        return Check("drift", "not_run", "Every case was decided in the same month.")
    _, span = renumber((periods.month - first) * SPANS // months)
    decisions, size = log.decisions, (int(span.max()) + 1) * STATES
    key = paired(span, decisions.state, STATES)
    sums = CellSums(key, size, None, decisions.evidence, pending=decisions.open)
    counts = sums.totals.reshape(-1, STATES)
    cases, seen = counts.sum(axis=1), counts[:, SUCCEEDED:].sum(axis=1)
    accepted, failed = cases - counts[:, REJECTED], counts[:, FAILED]
    p_value = min(1.0, 2 * min(_equal_rates(accepted, cases), _equal_rates(failed, seen)))
    acceptance, failure = accepted / cases, failed / np.maximum(seen, 1)
    length = "month" if months <= SPANS else "eighth"
    compared = f"Cases are compared only within each {periods.length}"
    remedy = " If the latest cases have had less time to fail, give `matures_after`."
    return judged(
        "drift",
        p_value >= DRIFT_LEVEL,
        f"Comparing the first and last {length} of {month_name(first)} to "
        f"{month_name(first + months - 1)}, acceptance went from "
        f"{acceptance[0]:.0%} to {acceptance[-1]:.0%}, and failures among accepted cases from "
        f"{failure[0]:.1%} to {failure[-1]:.1%} ({p_text(p_value)} for no change).",
        f"{compared}.",
        f"{compared}, so the verdict allows for that, but it is an average over time, and today "
        f"may differ.{'' if periods.matured else remedy}",
        p_value,
    )


def _equal_rates(events: np.ndarray, cases: np.ndarray) -> float:
    """Pearson's test."""
    events, cases = events[cases > 0], cases[cases > 0]
    rate = events.sum() / cases.sum()
    if len(cases) < 2 or rate in (0, 1):
        return 1.0
    statistic = np.sum((events - rate * cases) ** 2 / (cases * rate * (1 - rate)))
    return float(chdtrc(len(cases) - 1, statistic))
