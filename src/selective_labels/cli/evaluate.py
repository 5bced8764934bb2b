from pathlib import Path
from typing import Annotated

import typer

import selective_labels as sl
from selective_labels.cli import log_flags as flags
from selective_labels.cli.common import (
    Decimal,
    Encoding,
    column,
    option,
    plain_errors,
    progress_display,
)
from selective_labels.cli.flags import with_flags
from selective_labels.cli.log_flags import TRIALS, Names

MODELS = "Other scores, and models to fit"
RESULTS = "What to report"


def evaluate(
    log: flags.Log,
    decision: flags.Decision,
    outcome: flags.Outcome,
    out: Annotated[Path, option("For the tables, figures and report.html.", metavar="FOLDER")],
    decision_maker: flags.DecisionMaker = None,
    score: Annotated[Names, column("A model's risk score. Repeat for several.")] = None,
    safety_score: Annotated[Names, column("A score where higher is safer. Repeat.", MODELS)] = None,
    higher_is_safer: Annotated[
        bool, option("Every --score rises with safety.", "--higher-is-safer", group=MODELS)
    ] = False,
    missing_score: Annotated[
        str, option("For unscored cases: refuse, or rank as riskiest or safest.", group=MODELS)
    ] = "refuse",
    features: Annotated[Names, column("Fit a model on this. Repeat for each.", MODELS)] = None,
    model: Annotated[
        Names,
        option(
            "logistic (default), gradient_boosting, random_forest or file.py:name. Repeat.",
            group=MODELS,
        ),
    ] = None,
    train_on: Annotated[
        str, option("accepted cases; all, with estimates for rejected ones; or both.", group=MODELS)
    ] = "accepted",
    seed: Annotated[int, option("Seeds the models fitted from --features.", group=MODELS)] = 0,
    accepted: flags.Accepted = None,
    rejected: flags.Rejected = None,
    ignore_decisions: flags.IgnoreDecisions = None,
    failure: flags.Failure = None,
    missing_outcome: flags.MissingOutcome = "refuse",
    truth: flags.Truth = None,
    strata: flags.Strata = None,
    cluster: flags.Cluster = None,
    amount: flags.Amount = None,
    lenient: flags.Lenient = None,
    date: flags.Date = None,
    date_order: flags.DateOrder = None,
    period: flags.Period = None,
    matures_after: flags.MaturesAfter = None,
    as_of: flags.AsOf = None,
    cutoffs: Annotated[
        Names,
        option(
            "Give swap sets at this value too; score=value for one score. Repeat.", group=TRIALS
        ),
    ] = None,
    odds_ratios: Annotated[
        list[float] | None,
        option(
            "Rejects' odds of failing over like accepted cases'. Repeat. Default: 1 to 8.",
            group=TRIALS,
        ),
    ] = None,
    trial_chance: flags.TrialChance = None,
    trial_drawn: flags.TrialDrawn = None,
    cases: Annotated[
        Path | None,
        option("Write the log's rows with their swap sets here.", group=TRIALS, metavar="FILE"),
    ] = None,
    group: Annotated[Names, column("Subgroups to report on.", RESULTS)] = None,
    rates: Annotated[
        list[float] | None,
        option("An acceptance rate. Repeat. Default: steps of 0.05.", group=RESULTS),
    ] = None,
    methods: Annotated[
        Names, option("A method to run, or your own as file.py:name. Repeat.", group=RESULTS)
    ] = None,
    confidence: Annotated[
        str, option("The intervals' level, or 'none' to skip them.", group=RESULTS, metavar="LEVEL")
    ] = "0.95",
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Audit a decision log. Would a risk model beat its people, and can the log tell?"""
    options = {name: value for name, value in locals().items() if name not in ("out", "cases")}
    from selective_labels.api import evaluation

    if confidence.lower() == "none":
        options["confidence"] = None
    with plain_errors(), progress_display() as progress:
        evaluation.RESULTS.check(out, keep=[log])
        if cases:
            evaluation.check_cases_file(cases, log, out)
        result = sl.evaluate(**options, progress=progress)
        progress("Writing the report")
        result.save(out)
        if cases:
            evaluation.write_cases(result, cases)
    typer.echo(f"{with_flags(result)}\n\nFull report: {out / 'report.html'}")
