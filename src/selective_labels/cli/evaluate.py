from pathlib import Path
from typing import Annotated

import typer

import selective_labels as sl
from selective_labels.cli.common import Decimal, Encoding, column, plain_errors, progress_display
from selective_labels.cli.flags import with_flags


def evaluate(
    log: Annotated[Path, typer.Argument(help="CSV, TSV, gzip, Parquet or xlsx; a row per case.")],
    decision_maker: Annotated[str, column("Who decided.")],
    decision: Annotated[str, column("Whether the case was accepted.")],
    outcome: Annotated[str, column("Whether an accepted case failed.")],
    out: Annotated[Path, typer.Option(help="Folder for the tables, figures and report.html.")],
    score: Annotated[list[str] | None, column("A model's risk score. Repeat for several.")] = None,
    features: Annotated[list[str] | None, column("Fit a model on this. Repeat for each.")] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(help="What to fit: logistic (default), gradient_boosting or random_forest."),
    ] = None,
    higher_is_safer: Annotated[
        bool, typer.Option("--higher-is-safer", help="Scores rise with safety, like credit scores.")
    ] = False,
    accepted: Annotated[
        list[str] | None,
        typer.Option(help="A decision that means accepted. Repeat. Default: true, 1 or yes."),
    ] = None,
    failure: Annotated[
        list[str] | None,
        typer.Option(help="An outcome that means failed. Repeat. Default: true, 1 or yes."),
    ] = None,
    truth: Annotated[str | None, column("Every case's outcome, if you have it.")] = None,
    missing_outcome: Annotated[
        str, typer.Option(help="For accepted cases with no outcome: refuse, or count as unknown.")
    ] = "refuse",
    rates: Annotated[
        list[float] | None, typer.Option(help="An acceptance rate. Repeat. Default: steps of 0.05.")
    ] = None,
    methods: Annotated[list[str] | None, typer.Option(help="A method to run. Repeat.")] = None,
    lenient: Annotated[
        list[str] | None,
        typer.Option(help="A member of the lenient group. Repeat. Default: chosen from the data."),
    ] = None,
    strata: Annotated[list[str] | None, column("Assignment is random only inside these.")] = None,
    cluster: Annotated[str | None, column("Cases that share this are not independent.")] = None,
    group: Annotated[list[str] | None, column("Subgroups to report on.")] = None,
    confidence: Annotated[
        str, typer.Option(help="The intervals' level, or 'none' to skip them.", metavar="LEVEL")
    ] = "0.95",
    seed: Annotated[int, typer.Option(help="Seeds the models fitted from --features.")] = 0,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Would a risk model beat the people in this decision log, and can the log tell?"""
    options = {name: value for name, value in locals().items() if name != "out"}
    from selective_labels.api.evaluation import RESULTS

    if confidence.lower() == "none":
        options["confidence"] = None
    with plain_errors(), progress_display() as progress:
        RESULTS.check(out, keep=[log])
        result = sl.evaluate(**options, progress=progress)
        progress("Writing the report")
        result.save(out)
    typer.echo(f"{with_flags(result)}\n\nFull report: {out / 'report.html'}")
