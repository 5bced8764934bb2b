from pathlib import Path
from typing import Annotated

import typer

from selective_labels.cli.common import column, option, plain_errors, progress_display
from selective_labels.cli.flags import with_flags
from selective_labels.cli.log_flags import Log


def train(
    context: typer.Context,
    log: Log,
    features: Annotated[list[str], column("Train on this. Repeat for each.")],
    out: Annotated[Path, option("For the scores, the tables and report.html.", metavar="FOLDER")],
    new_cases: Annotated[
        Path | None, option("Score this file too. It needs only the features.", metavar="FILE")
    ] = None,
    model: Annotated[
        str, option("logistic, gradient_boosting, random_forest or file.py:name.")
    ] = "logistic",
) -> None:
    """Train a risk model for rejected cases too. Score every row, and audit the result."""
    from selective_labels.api.training import train_file
    from selective_labels.audit.options import AuditOptions

    with plain_errors(), progress_display() as progress:
        own = {"features": features, "model": model, "train_on": "both"}
        options = AuditOptions.checked(context.obj | own)
        summary = train_file(log, options, out, new_cases, progress)
    typer.echo(f"{with_flags(summary)}\n\nFull report: {out / 'report.html'}")
