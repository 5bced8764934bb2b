from pathlib import Path
from typing import Annotated

import typer

import selective_labels as sl
from selective_labels.cli.common import Figures, option, plain_errors, progress_display
from selective_labels.cli.flags import with_flags
from selective_labels.cli.log_flags import Log


def evaluate(
    context: typer.Context,
    log: Log,
    out: Annotated[Path, option("For the tables and report.html.", metavar="FOLDER")],
    cases: Annotated[
        Path | None,
        option(
            "Write the log's rows with their swap sets here.",
            group="What to report",
            metavar="FILE",
        ),
    ] = None,
    figures: Figures = False,
) -> None:
    """Audit a decision log. Would a risk model beat its people, and can the log tell?"""
    from selective_labels.audit import evaluation

    options = context.obj
    if options.get("confidence", "").lower() == "none":
        options["confidence"] = None
    with plain_errors(), progress_display() as progress:
        evaluation.RESULTS.check(out, keep=[log])
        if cases:
            evaluation.check_cases_file(cases, log, out)
        result = sl.evaluate(log, **options, progress=progress)
        progress("Writing the report")
        result.save(out, figures)
        if cases:
            evaluation.write_cases(result, cases)
    typer.echo(f"{with_flags(result)}\n\nFull report: {out / 'report.html'}")
