from pathlib import Path
from typing import Annotated

import typer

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
from selective_labels.cli.log_flags import Names

AUDIT = "For the report only"


def train(
    log: flags.Log,
    decision: flags.Decision,
    outcome: flags.Outcome,
    features: Annotated[list[str], column("Train on this. Repeat for each.")],
    out: Annotated[Path, option("For the scores, the tables and report.html.", metavar="FOLDER")],
    decision_maker: flags.DecisionMaker = None,
    new_cases: Annotated[
        Path | None, option("Score this file too. It needs only the features.", metavar="FILE")
    ] = None,
    model: Annotated[
        str, option("logistic, gradient_boosting, random_forest or file.py:name.")
    ] = "logistic",
    seed: Annotated[int, option("Seeds the folds and the model.")] = 0,
    accepted: flags.Accepted = None,
    rejected: flags.Rejected = None,
    ignore_decisions: flags.IgnoreDecisions = None,
    failure: flags.Failure = None,
    missing_outcome: flags.MissingOutcome = "refuse",
    truth: flags.Truth = None,
    strata: flags.Strata = None,
    cluster: flags.Cluster = None,
    date: flags.Date = None,
    date_order: flags.DateOrder = None,
    period: flags.Period = None,
    matures_after: flags.MaturesAfter = None,
    as_of: flags.AsOf = None,
    trial_chance: flags.TrialChance = None,
    trial_drawn: flags.TrialDrawn = None,
    score: Annotated[Names, column("A risk score to compare with. Repeat.", AUDIT)] = None,
    safety_score: Annotated[Names, column("The same, where higher is safer.", AUDIT)] = None,
    missing_score: Annotated[
        str, option("For unscored cases: refuse, or rank as riskiest or safest.", group=AUDIT)
    ] = "refuse",
    amount: Annotated[str | None, column("What each case asked for.", AUDIT)] = None,
    group: Annotated[Names, column("Subgroups to report on.", AUDIT)] = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Train a risk model for rejected cases too. Score every row, and audit the result."""
    given = {k: v for k, v in locals().items() if k not in ("log", "out", "new_cases")}
    from selective_labels.api.training import train_file
    from selective_labels.audit.options import AuditOptions

    with plain_errors(), progress_display() as progress:
        options = AuditOptions.checked(given | {"train_on": "both"})
        summary = train_file(log, options, out, new_cases, progress)
    typer.echo(f"{with_flags(summary)}\n\nFull report: {out / 'report.html'}")
