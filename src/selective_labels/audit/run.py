"""Run an audit from a table to its results."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from selective_labels.audit import checks, fitting
from selective_labels.audit.differences import paired_differences
from selective_labels.audit.log import Log
from selective_labels.audit.options import AuditOptions
from selective_labels.audit.subgroups import subgroups
from selective_labels.audit.verdicts import human_benchmarks, verdicts
from selective_labels.estimators.cases import FAILED, Cases
from selective_labels.estimators.contraction import contraction
from selective_labels.estimators.curve import FINE_RATES, Curve
from selective_labels.estimators.leniency import LenientGroup
from selective_labels.estimators.registry import METHODS, TRUTH, true_curve
from selective_labels.estimators.selection.method import selection_model
from selective_labels.tables.table import Table

Progress = Callable[[str], None]
# A verdict always allows for sampling error, even when the curves' intervals are switched off.
USUAL_CONFIDENCE = 0.95


@dataclass(frozen=True, repr=False)
class Audit:
    curves: pd.DataFrame
    verdicts: pd.DataFrame
    checks: pd.DataFrame
    differences: pd.DataFrame
    groups: pd.DataFrame
    decision_makers: pd.DataFrame
    notes: list[str]
    confidence: float
    columns: dict[str, str] = field(default_factory=dict)  # the column given for each role


def run_audit(table: Table, options: AuditOptions, progress: Progress) -> Audit:
    progress("Checking the log")
    log = Log.read(table, options)
    confidence = options.confidence or USUAL_CONFIDENCE
    encoded = fitting.encode(log.features, table.notes) if options.features else pd.DataFrame()
    scores = log.scores | _fitted_scores(log, encoded, options, table.notes, progress)
    lenient = _lenient_group(log, options, table.notes)

    features = encoded.to_numpy() if options.features else None
    scored, curves, judged, found = {}, [], [], []
    for model, score in scores.items():
        progress(f"Evaluating {model}")
        cases = Cases.ranked(log.decisions, score, lenient, features)
        scored[model] = cases
        estimates = _best_estimates(cases, options)
        by_method = _curves(cases, log, options, estimates)
        curves.append(_curve_table(by_method, options).assign(model=model))
        people = human_benchmarks(cases, confidence)
        judged.append(verdicts(cases, people, estimates, confidence).assign(model=model))
        own_checks = [
            checks.agreement(cases),
            checks.score_direction(cases),
            checks.score_leakage(cases),
            checks.selection_model_fit(estimates.get("selection_model")),
            *checks.method_warnings(by_method),
        ]
        found += [check._replace(model=model) for check in own_checks]

    progress("Running the checks")
    found = [
        checks.random_assignment(
            {name: scored[name] for name in log.scores}, encoded, log.decisions
        ),
        checks.leniency_spread(log.decisions),
        checks.lenient_caseload(cases),
        *([checks.strata_comparison(log.decisions)] if options.strata else []),
        checks.repeated_cases(scored, encoded),
        checks.special_codes(_numbers_as_given(log, options)),
        *found,
    ]
    verdict_table = _stacked(judged)
    verdict_table["warnings"] = [_failed(found, model) for model in verdict_table["model"]]
    compared_at = np.union1d(options.rates, people["acceptance_rate"].iloc[:1])
    return Audit(
        curves=_stacked(curves),
        verdicts=verdict_table,
        checks=pd.DataFrame(found),
        differences=paired_differences(scored, compared_at, confidence),
        groups=subgroups(scored, log.groups, confidence),
        decision_makers=_decision_makers(log, lenient),
        notes=list(dict.fromkeys(table.notes)),
        confidence=confidence,
        columns=options.roles,
    )


def _fitted_scores(
    log: Log, encoded: pd.DataFrame, options: AuditOptions, notes: list[str], progress: Progress
) -> dict[str, np.ndarray]:
    scores: dict[str, np.ndarray] = {}
    for model in (options.model or ["logistic"]) if options.features else []:
        name = fitting.model_name(model)
        while name in scores or name in log.scores:
            name += "+"
        progress(f"Fitting {name}")
        scores[name] = fitting.out_of_sample_scores(
            model, log.features, encoded, log.decisions, options.seed
        )
        notes.append(
            f"The model {name!r} was fitted here on accepted cases, in {fitting.FOLDS} folds: "
            "no case was scored by a fit that had seen it."
        )
    return scores


def _numbers_as_given(log: Log, options: AuditOptions) -> dict[str, np.ndarray]:
    as_given = np.negative if options.higher_is_safer else np.asarray
    features = log.features.select_dtypes("number").items()
    return {name: as_given(score) for name, score in log.scores.items()} | {
        str(name): column.to_numpy() for name, column in features
    }


def _lenient_group(log: Log, options: AuditOptions, notes: list[str]) -> LenientGroup:
    if not options.lenient:
        return LenientGroup.chosen(log.decisions)
    member = log.cases_of(options.lenient)
    group = LenientGroup.given(log.decisions, member)
    notes.append(
        "The lenient group was named, not chosen from the data. If it was picked for its "
        "acceptance rate in this same log, it may have had easy cases, which flatters the model."
    )
    if stand_ins := int(np.count_nonzero(group.weight) - member.sum()):
        notes.append(
            f"{stand_ins:,} cases lie in strata where none of the lenient group worked; "
            "there, everyone's decisions were used."
        )
    return group


def _best_estimates(cases: Cases, options: AuditOptions) -> dict[str, Curve]:
    """Whole curves, the most accurate first."""
    estimates = {"contraction": contraction(cases, FINE_RATES)}
    if "selection_model" not in options.methods:
        return estimates
    rates = np.union1d(FINE_RATES, options.rates)
    return {"selection_model": selection_model(cases, rates)} | estimates


def _curves(
    cases: Cases, log: Log, options: AuditOptions, estimates: dict[str, Curve]
) -> dict[str, Curve]:
    rates = np.array(options.rates)
    curves: dict[str, Curve] = {}
    if log.would_fail is not None:
        curves[TRUTH] = true_curve(cases, log.would_fail, rates)
    for method in options.methods:
        if method == "selection_model":  # fitted already
            curves[method] = estimates[method].only(rates)
        elif method != TRUTH:
            curves[method] = METHODS[method].estimate(cases, rates)
    return curves


def _curve_table(curves: dict[str, Curve], options: AuditOptions) -> pd.DataFrame:
    tables = []
    for method, curve in curves.items():
        low, high = curve.limits(options.confidence)
        values = {"acceptance_rate": curve.acceptance_rate, "failure_rate": curve.failure_rate}
        tables.append(pd.DataFrame({"method": method, **values, "ci_low": low, "ci_high": high}))
    return pd.concat(tables, ignore_index=True)


def _decision_makers(log: Log, lenient: LenientGroup) -> pd.DataFrame:
    postings = log.decisions.postings
    cases, accepted, failed = (
        np.bincount(postings.decision_maker, total)
        for total in (postings.cases, postings.accepted, postings.counts[:, FAILED])
    )
    weight = np.bincount(log.decisions.decision_maker, lenient.weight)
    columns = {
        "decision_maker": log.decision_makers,
        "cases": cases.astype(int),
        "acceptance_rate": accepted / cases,
        "failure_rate": failed / cases,
        "lenient_share": np.round(weight / weight.sum(), 9),
    }
    table = pd.DataFrame(columns)
    return table.sort_values("acceptance_rate", ascending=False, kind="stable", ignore_index=True)


def _failed(found: list[checks.Check], model: str) -> str:
    return ", ".join(c.check for c in found if c.status == "warning" and c.model in (None, model))


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True)
    return table[["model", *table.columns.drop("model")]]
