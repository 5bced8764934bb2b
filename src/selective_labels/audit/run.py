"""Run an audit from a table to its results."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.audit import assumptions, checks
from selective_labels.audit.differences import paired_differences
from selective_labels.audit.findings import Findings
from selective_labels.audit.fitting import OwnModel, fit_models
from selective_labels.audit.monitoring import FollowUp
from selective_labels.audit.options import AuditOptions
from selective_labels.audit.people import decision_makers
from selective_labels.audit.policies import cutoffs
from selective_labels.audit.policies.case_table import case_table
from selective_labels.audit.policies.cutoffs import Rule
from selective_labels.audit.policies.prices import checked_prices, probability_of
from selective_labels.audit.policies.totals import Effects
from selective_labels.audit.recommendation import as_table, strongest_first
from selective_labels.audit.results import Audit, Context
from selective_labels.audit.scored import Scored
from selective_labels.audit.vintages import OpenBook, vintages, whole_term
from selective_labels.core.notes import Note
from selective_labels.core.threads import blas_threads
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import UNKNOWN
from selective_labels.decision_log.latest_rule import under_latest_rule
from selective_labels.decision_log.truth import read_truth
from selective_labels.files.table import Table
from selective_labels.methods.method import Method
from selective_labels.methods.open_cases.projection import Projection
from selective_labels.methods.registry import displaced, own_names, resolve, true_method
from selective_labels.training.folds import Folds

Progress = Callable[[str], None]


def run_audit(
    table: Table, options: AuditOptions, progress: Progress, origin: Callable[[], str] = str
) -> Audit:
    progress("Checking the log")
    log = DecisionLog.read(table, options, tiebreak=options.truth)
    would_fail = None if options.truth is None else read_truth(table, log, options.truth, options)
    own = fit_models(Folds(log, options.seed), options, progress)
    return audit_log(table, log, would_fail, own, options, progress, origin)


@blas_threads(1)
def audit_log(
    table: Table,
    log: DecisionLog,
    would_fail: np.ndarray | None,
    own: Mapping[str, OwnModel],
    options: AuditOptions,
    progress: Progress,
    origin: Callable[[], str],
) -> Audit:
    scores = risks = log.scores | {name: model.score for name, model in own.items()}
    known = [risks[name].risk for name in sorted(risks)]
    if by_profit := options.rank_by == "profit":
        prices = checked_prices(table, log, options)
        scores = {name: prices.expected_loss(probability_of(name, risks[name])) for name in risks}
        known += prices
    projection = None
    if log.live:
        progress("Projecting the open cases")
        projection = Projection.of(log, known)
        log = projection.completed()
    today, kept = log.once(under_latest_rule)
    methods = _methods(None if would_fail is None else would_fail[kept], options)
    book = OpenBook.of(log, today)
    log.notes.extend(book.notes() if book else [])
    log.notes.extend([*_notes_on_named_group(today), *displaced(options.methods)])

    given = cutoffs.by_model(options.cutoffs, list(scores))
    scored = {
        model: Scored(log, score, methods, options.level, risks[model] if by_profit else None)
        for model, score in scores.items()
    }
    found: dict[str, Findings] = {}
    for model, score in scores.items():
        progress(f"Evaluating {model}")
        young = log.young.risks.get(model) if log.young else None
        found[model] = Findings.of(scored[model], options, given[model], young)
        if len(scored) > 1:  # many models' fits would not fit in memory together
            scored[model] = replace(scored[model])
        log.notes.extend(cutoffs.range_notes(given[model], model, score))

    progress("Running the checks")
    banded = [
        name for name in log.features if own and all(m.knows_codes(name) for m in own.values())
    ]
    every_check = checks.of_log(log, {model: f.evidence for model, f in found.items()}, banded)
    every_check += [c._replace(model=model) for model, f in found.items() for c in f.checks]
    every_check += [c._replace(model=name) for name, model in own.items() for c in model.checks]
    tables = _stacked({model: findings.tables for model, findings in found.items()})
    questions, advised = assumptions.of_log(table, log, options), {}
    if projection and log.money and "whole_term" not in options.assume:
        questions += whole_term(projection)
    for model, findings in found.items():
        is_given = model in log.scores
        asked = [*(assumptions.of_score(model, options) if is_given else []), *questions]
        advised[model] = findings.recommendation(model, every_check, asked, is_given)

    def warnings(model: str, basis: str = "bounds") -> str:
        awaiting = [question.name for question in advised[model].awaiting]
        return ", ".join([*checks.failed(every_check, model, basis), *awaiting])

    verdicts, policies = tables["verdicts"], tables["policies"]
    verdicts["warnings"] = list(map(warnings, verdicts["model"]))
    policies["warnings"] = list(map(warnings, policies["model"], policies["basis"]))
    advice = strongest_first(advised.values())
    by_model, totals, by_age = {}, {}, vintages(projection, log, options.level)
    for model, findings in found.items():
        chosen = advised[model].chosen
        after = FollowUp(scored[model], advised[model].followed, findings.record)
        effects = Effects(scored[model], chosen.offer if chosen else None)
        scored[model] = replace(scored[model])
        every_check += [check._replace(model=model) for check in after.checks()]
        by_model[model] = {
            "periods": after.periods(),
            "groups": effects.on_groups(findings.tables["groups"]),
            "vintages": by_age,
        }
        totals[model] = effects.side_by_side(advised[model].estimates_hold)
    tables |= _stacked(by_model)
    compared_at = np.union1d(options.rates, verdicts["acceptance_rate"].iloc[:1])
    lenient = {model: findings.lenient for model, findings in found.items()}
    at_todays_rate = {model: findings.cutoff for model, findings in found.items()}
    context = Context(
        advice=advice,
        options=options.given,
        own_methods=own_names(options.methods),
        lenient_people=today.lenient_people,
        judged_cases=len(today) if len(today) < len(log) else None,
        is_ruled=log.is_ruled,
        unknown_outcomes=bool(log.caseloads.counts[:, UNKNOWN].any()),
        open_book=book,
        months=today.periods.span if today.periods else None,
        totals=totals,
        rules={m: partial(Rule.of, score, log.decisions.weights) for m, score in scores.items()},
        case_columns=partial(case_table, log, scored, at_todays_rate),
        origin=origin,
    )
    return Audit(
        **tables,
        recommendation=as_table(advice),
        checks=pd.DataFrame(every_check),
        differences=partial(paired_differences, lenient, compared_at, options.level),
        decision_makers=decision_makers(log, options.level, every_check),
        notes=log.notes.distinct(),
        confidence=options.level,
        columns=options.roles,
        amount=None if options.amount is None else str(options.amount),
        safety_scores=[model for model, score in risks.items() if score.higher_is_safer],
        rows=_row_counts(log),
        context=context,
    )


def _methods(would_fail: np.ndarray | None, options: AuditOptions) -> list[Method]:
    methods = [resolve(method) for method in options.methods]
    if would_fail is None:
        return methods
    return [true_method(would_fail), *(method for method in methods if method.role != "truth")]


def _notes_on_named_group(log: DecisionLog) -> Iterator[Note]:
    if len(log.named_lenient) == 0:
        return
    yield (
        Note(
            "lenient_named",
            "The lenient group was named, not chosen from the data. If it was picked for its "
            "acceptance rate in this same log, it may have had easy cases, which flatters the "
            "model.",
        )
    )
    parts = log.held_out
    unnamed = ~np.isin(parts.decision_maker, log.named_lenient)
    standing_in = unnamed & log.peoples_parts & (log.lenient_group.weight > 0)
    if stand_ins := int(parts.cases[standing_in].sum()):
        yield (
            Note(
                "lenient_absent",
                f"{stand_ins:,} cases lie in strata where none of the lenient group worked; "
                "there, everyone's decisions were used.",
            )
        )


def _row_counts(log: DecisionLog) -> pd.DataFrame:
    """Every row of the user's table is counted once."""
    is_open = log.live.lives.is_open if log.live else np.False_
    unscored = np.sum(np.any([np.isinf(s.risk) for s in log.scores.values()], axis=0) & ~is_open)
    counts = {
        "used": len(log) - unscored - is_open.sum(),
        "unscored": unscored,
        "ignored": log.ignored.sum(),
        "too_young": log.too_young.sum(),
    }
    if log.in_training.any():
        counts["in_training"] = log.in_training.sum()
    if log.live:
        counts["open"] = is_open.sum()
    return pd.DataFrame({"status": list(counts), "rows": list(counts.values())})


def _stacked(by_model: dict[str, dict[str, pd.DataFrame]]) -> dict[str, Any]:
    """Each table, with every model's rows under a column `model`."""
    stacked = {}
    for name in next(iter(by_model.values())):
        parts = [tables[name] for tables in by_model.values()]
        stacked[name] = table = pd.concat(parts, ignore_index=True)
        table.insert(0, "model", np.repeat(list(by_model), [len(part) for part in parts]))
    return stacked
