from pathlib import Path
from typing import Annotated

import typer

from selective_labels.cli.common import (
    Figures,
    Names,
    assignments,
    column,
    option,
    pairs,
    plain_errors,
    progress_display,
)
from selective_labels.cli.flags import with_flags
from selective_labels.cli.log_flags import Log
from selective_labels.cli.terms import GROUP, term_options


def train(
    context: typer.Context,
    log: Log,
    features: Annotated[list[str], column("Train on this. Repeat for each.")],
    out: Annotated[Path, option("For the model, the scores and report.html.", metavar="FOLDER")],
    new_cases: Annotated[
        Path | None, option("Score this file too. It needs only the features.", metavar="FILE")
    ] = None,
    model: Annotated[
        str, option("logistic, scorecard, gradient_boosting, random_forest or file.py:name.")
    ] = "logistic",
    monotone_constraints: Annotated[
        Names, pairs("COLUMN=1|-1", "Risk must rise with it, or fall.", GROUP)
    ] = None,
    figures: Figures = False,
) -> None:
    """Train a risk model for rejected cases too. Score every row, and audit the result."""
    from selective_labels.methods.risk_models import with_terms
    from selective_labels.training.job.files import train_file
    from selective_labels.training.job.run import TrainOptions

    with plain_errors(), progress_display() as progress:
        given = term_options(context.obj)
        given["monotone_constraints"] = assignments(monotone_constraints, typed=True)
        models = [with_terms(model, given, "model")]
        own = {"features": features, "model": models, "train_on": "both"}
        options = TrainOptions.checked(context.obj | own)
        summary = train_file(log, options, out, new_cases, progress, figures)
    typer.echo(f"{with_flags(summary)}\n\nFull report: {out / 'report.html'}")
