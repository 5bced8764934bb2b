"""Checks of the method's assumptions. Each message says what it means for the verdict."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from selective_labels.audit.assignment import imbalance
from selective_labels.audit.leakage import Leakage
from selective_labels.audit.repeats import repeats_per_row
from selective_labels.errors import count
from selective_labels.estimators.cases import Cases, Decisions
from selective_labels.estimators.contraction import agreement_rate, error_bound, lenient_rate
from selective_labels.estimators.curve import Curve
from selective_labels.estimators.leniency import Leniency
from selective_labels.estimators.ranking import Ranking
from selective_labels.estimators.uncertainty import Sample
from selective_labels.special_codes import special_code_note

ASSIGNMENT_LEVEL = 0.01
FEWEST_LENIENT_CASES = 500
FEWEST_LENIENT_CLUSTERS = 30
LARGEST_ERROR_BOUND = 0.08
LEAST_AGREEMENT = 0.25
LEAST_RELIABILITY = 0.5
LARGEST_UNCOMPARED_SHARE = 0.05
MOST_REPEATS_PER_ROW = 0.15


class Check(NamedTuple):
    check: str
    status: str
    message: str
    model: str | None = None  # None: it concerns the log, whatever the model
    statistic: float = np.nan


def _judged(name: str, passed: bool, found: str, ok: str, warning: str, statistic: float) -> Check:
    status, meaning = ("ok", ok) if passed else ("warning", warning)
    return Check(name, status, f"{found} {meaning}", statistic=statistic)


def random_assignment(
    scored: Mapping[str, Cases], features: pd.DataFrame, decisions: Decisions
) -> Check:
    """`statistic` is the smallest p-value, times the number of columns tested."""
    results = {name: imbalance(cases.percentile, cases.decisions) for name, cases in scored.items()}
    for name, column in features.items():
        # Indicators of rare values are too lumpy for the test's approximation.
        if column.nunique() > 2 or column.value_counts().min() >= max(20, 0.02 * len(column)):
            results.setdefault(str(name), imbalance(column.rank(pct=True).to_numpy(), decisions))
    tested = {name: result for name, result in results.items() if result}
    if not tested:
        message = (
            "No stratum has enough cases and decision-makers to compare. "
            "The verdict assumes random assignment, untested."
        )
        return Check("random_assignment", "not_run", message)
    worst = min(tested, key=lambda name: tested[name].p_value)
    p_value = min(1.0, tested[worst].p_value * len(tested))
    passed = p_value >= ASSIGNMENT_LEVEL
    within = " within strata" if decisions.stratum.any() else ""
    found = (
        f"Decision-makers' cases look alike{within} ({p_text(p_value)})."
        if passed
        else f"Decision-makers' cases differ{within}, most clearly in {worst!r}: who decided "
        f"explains {tested[worst].explained:.2%} of its variation ({p_text(p_value)})."
    )
    return _judged(
        "random_assignment",
        passed,
        found,
        "The verdict assumes random assignment, and the log gives no reason to doubt it.",
        "The verdict assumes random assignment, so it may be wrong. If cases are dealt at random "
        "only inside a court, branch or month, name that column as strata.",
        p_value,
    )


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def leniency_spread(decisions: Decisions) -> Check:
    leniency = Leniency.of(decisions.postings)
    found = (
        f"Beyond chance, acceptance rates differ between colleagues by {100 * leniency.spread:.1f} "
        "percentage points (standard deviation)."
        if leniency.beyond_chance
        else "Acceptance rates differ between colleagues no more than chance would make them."
    )
    if blurred := leniency.beyond_chance and leniency.reliability < LEAST_RELIABILITY:
        found += " Most have too few cases to show who is lenient."
    return _judged(
        "leniency_spread",
        leniency.beyond_chance and not leniency.narrow and not blurred,
        found,
        "So lenient decision-makers reveal outcomes that strict ones hide.",
        "So the log shows little of what happens to the cases that people reject: the bounds are "
        "wide, and only a large difference can earn a verdict.",
        leniency.spread,
    )


def lenient_caseload(cases: Cases) -> Check:
    group = cases.lenient
    sample = Sample(group.decisions.state, group.lenient_weight, group.decisions.cluster)
    size, units = sample.effective_cases(), sample.effective_size()
    members = len(np.unique(group.decisions.decision_maker))
    clusters = "" if sample.cluster is None else f" in about {units:,.0f} clusters"
    return _judged(
        "lenient_caseload",
        size >= FEWEST_LENIENT_CASES and units >= FEWEST_LENIENT_CLUSTERS,
        f"The lenient group draws on {count(members, 'decision-maker')}, is worth {size:,.0f} "
        f"cases{clusters}, and accepts {lenient_rate(cases):.0%} of them.",
        "That is enough to keep sampling error small.",
        "That is few, so intervals are wide and a real difference may be left undecided.",
        size,
    )


def strata_comparison(decisions: Decisions) -> Check:
    postings = decisions.postings
    alone = int(postings.cases[~postings.has_colleagues].sum())
    share = alone / len(decisions)
    return _judged(
        "strata_comparison",
        share <= LARGEST_UNCOMPARED_SHARE,
        f"Strata with a single decision-maker, and so no comparison, hold {count(alone, 'case')} "
        f"({share:.1%}).",
        "That hardly affects the verdict.",
        "They are kept, but nobody more lenient saw such cases, which widens the bounds.",
        share,
    )


def repeated_cases(scored: Mapping[str, Cases], features: pd.DataFrame) -> Check:
    """`statistic` is how many other rows a typical row repeats, beyond chance."""
    first = next(iter(scored.values()))
    if first.decisions.cluster is not None:
        return Check("repeated_cases", "ok", "Intervals allow for repeats inside each cluster.")
    found = [repeats_per_row(cases, cases.ranking.levels()) for cases in scored.values()]
    if len(features.columns):
        profile = features.groupby(list(features.columns)).ngroup().to_numpy()
        found.append(repeats_per_row(first, profile[first.row]))
    passed = max(found) <= MOST_REPEATS_PER_ROW
    return _judged(
        "repeated_cases",
        passed,
        "Rows that look alike share a decision-maker or an outcome "
        + ("no more than chance explains." if passed else "far more often than chance explains."),
        "Intervals take each row as a separate case.",
        "The same cases seem to repeat, as when an applicant applies twice. Intervals take each "
        "row as a separate case, so they are too narrow. Name the column that identifies a case "
        "or applicant as cluster, or remove the copies.",
        max(found),
    )


def special_codes(columns: Mapping[str, np.ndarray]) -> Check:
    found = [note for name in columns if (note := special_code_note(name, columns[name]))]
    return _judged(
        "special_codes",
        not found,
        " ".join(found) or "No score or feature holds a special code, such as 9999.",
        "Their numbers were taken as amounts.",
        "A code distorts a model or its ranking, so the verdict may not be the real model's.",
        len(found),
    )


def score_leakage(cases: Cases) -> Check:
    """`statistic` is the p-value of the test that compares lenient people with strict ones."""
    if (leakage := Leakage.of(cases)) is None:
        message = "Too few outcomes were seen to tell whether the score was fitted on them."
        return Check("score_leakage", "not_run", message)
    return _judged(
        "score_leakage",
        not leakage.signs,
        f"The score shows signs of leakage: {'; '.join(leakage.signs)}."
        if leakage.signs
        else "The score treats accepted and rejected cases alike, as far as the log shows.",
        "The verdict assumes that it was fitted on other cases; a mild leak can pass unseen.",
        "It seems to have been fitted on these same cases, or on something recorded after the "
        "decision. That flatters the model, so don't trust the verdict. Give scores from a model "
        "that never saw these cases (out of fold, or fitted earlier), or give features to have "
        "one fitted that way here.",
        leakage.spread_p_value,
    )


def agreement(cases: Cases) -> Check:
    rate, bound = agreement_rate(cases), error_bound(cases)
    return _judged(
        "agreement",
        bound <= LARGEST_ERROR_BOUND and (rate >= LEAST_AGREEMENT or bound < 0.02),
        f"Of the cases that the most lenient people rejected, the model would reject {rate:.0%}. "
        "So an estimate from the cases that they accepted ('contraction') can be off by up to "
        f"{100 * bound:.1f} failures per 100, sampling aside.",
        "The verdict rests on the bounds, which allow for this.",
        "It probably flatters the model. Go by the range, as the verdict does.",
        rate,
    )


def selection_model_fit(curve: Curve | None) -> Check:
    if curve is None:
        message = "The selection model was not among the methods. The verdict does not need it."
        return Check("selection_model_fit", "not_run", message)
    return _judged(
        "selection_model_fit",
        not curve.warnings,
        " ".join(curve.warnings)
        or "Failures fall where the selection model expects them, by score and leniency.",
        "That supports the best estimate but can't prove it. The verdict rests on the bounds.",
        "Go by the range and not by the best estimate. The verdict does so already.",
        np.nan,
    )


def method_warnings(curves: Mapping[str, Curve]) -> list[Check]:
    return [
        Check(f"{method}_fit", "warning", " ".join(curve.warnings))
        for method, curve in curves.items()
        if curve.warnings and method != "selection_model"
    ]


def score_direction(cases: Cases) -> Check:
    """`statistic` is the AUC on accepted cases."""
    seen = cases.decisions.observed
    failed = cases.decisions.failed[seen]
    failures, successes = int(failed.sum()), int((~failed).sum())
    if not failures or not successes:
        message = (
            f"{'Every' if failures else 'No'} accepted case failed, so the score's direction "
            "can't be seen. Check the outcome column and --failure before trusting the verdict."
        )
        return Check("score_direction", "warning", message)
    percentile = Ranking(cases.score[seen]).percentiles()
    auc = 0.5 + percentile[failed].mean() - percentile[~failed].mean()
    noise = 2 * percentile.std() * np.sqrt(1 / failures + 1 / successes)
    warning = (
        "The score seems to point the wrong way, which would make the verdict unfair to the model. "
        "Check --higher-is-safer and --failure."
        if auc < 0.5 - noise
        else "That could be chance: the score may carry no signal, or too few failures were seen. "
        "The verdict describes the score as it is."
    )
    return _judged(
        "score_direction",
        auc > 0.5 + noise,
        f"Among accepted cases, a failure is rated riskier than a success {auc:.0%} of the time.",
        "The score points the right way, as the verdict assumes.",
        warning,
        auc,
    )
