from pathlib import Path
from typing import Annotated, Any

import typer

from selective_labels.cli.common import (
    Decimal,
    Encoding,
    Names,
    column,
    option,
    plain_errors,
    progress_display,
)
from selective_labels.cli.flags import with_flags
from selective_labels.cli.offsets import FAMILY, PREMIUM, DataFile


def check(
    model: Annotated[
        Path, typer.Argument(help="The folder that `fit` wrote, a model.json or a tariff.")
    ],
    data: DataFile,
    out: Annotated[Path, option("For the tables and report.html.", metavar="FOLDER")],
    target: Annotated[
        str | None,
        column("What happened: for a premium, the amount. Without it, only shifts are checked."),
    ] = None,
    by: Annotated[Names, column("Check along this, beside the model's columns. Repeat.")] = None,
    categorical: Annotated[
        Names, column("Check along this too, with a row for each value. Repeat.")
    ] = None,
    weight: Annotated[str | None, column("Sample weights.")] = None,
    family: Annotated[
        str | None,
        option("poisson, gamma or tweedie. Default: the model's, or by the target.", group=FAMILY),
    ] = None,
    power: Annotated[float | None, option("Tweedie's power.", group=FAMILY)] = None,
    event: Annotated[
        str | None, option("A binary target's event. Default: the model's.", group=FAMILY)
    ] = None,
    claims: Annotated[
        str | None, column("For a premium's tariff, the policies' number of claims.", PREMIUM)
    ] = None,
    claims_file: Annotated[
        str | None,
        option("Has a row for each claim, and holds the target.", group=PREMIUM, metavar="FILE"),
    ] = None,
    policy_id: Annotated[str | None, column("Links the two files.", PREMIUM)] = None,
    missing_amounts: Annotated[
        str | None, option("zero or unknown: what a claim with no amount cost.", group=PREMIUM)
    ] = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Check a model or a tariff against what happened, or for shifts."""
    given: dict[str, Any] = {
        name: value
        for name, value in locals().items()
        if name not in ("model", "data", "out", "by") and value is not None
    }
    from selective_labels.offsets.jobs.check import check_file

    with plain_errors(), progress_display() as progress:
        summary = check_file(model, data, given, by or [], out, progress)
    typer.echo(f"{with_flags(summary)}\n\nFull report: {out / 'report.html'}")
