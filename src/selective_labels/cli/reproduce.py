from pathlib import Path
from typing import Annotated

import typer

from selective_labels.cli.common import plain_errors
from selective_labels.pipeline.launch import Launch
from selective_labels.pipeline.layout import lay_out


def reproduce(
    folder: Annotated[Path, typer.Argument(help="Where to put the pipeline and its results.")],
    snakemake: Annotated[
        list[str] | None, typer.Argument(help="After '--': targets and options for Snakemake.")
    ] = None,
    cores: Annotated[
        str | None, typer.Option(help="How many cores to use. Default: all.", metavar="N")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A short, rough run.")] = False,
) -> None:
    """Run the paper's studies, or your own. Lays them out in a folder, and keeps your edits."""
    with plain_errors():
        if edited := lay_out(folder):
            typer.echo(f"Kept your edits to {', '.join(edited)}.")
        launch = Launch.of(folder, snakemake or [], cores, quick)
    status, built = launch.run()
    if status:
        raise typer.Exit(status)
    results = folder / "results"
    if built or not snakemake:
        typer.echo(f"Results are in {results}. To change them, edit {folder / 'config.yaml'}.")
    else:
        typer.echo(f"Nothing was built in {results}.", err=True)
