import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from selective_labels.cli.common import plain_errors
from selective_labels.pipeline.layout import lay_out


def reproduce(
    folder: Annotated[Path, typer.Argument(help="Where to put the pipeline and its results.")],
    snakemake: Annotated[
        list[str] | None, typer.Argument(help="After '--': targets and options for Snakemake.")
    ] = None,
    cores: Annotated[str, typer.Option(help="How many cores to use.", metavar="N")] = "all",
    quick: Annotated[bool, typer.Option("--quick", help="A rough run of about a minute.")] = False,
) -> None:
    """Lay out the pipeline in a folder, keeping any edits there, and run it."""
    with plain_errors():
        edited = lay_out(folder)
    if edited:
        typer.echo(f"Kept your edits to {', '.join(edited)}.")
    command = [sys.executable, "-m", "snakemake", *(snakemake or []), "--cores", cores]
    command += ["--configfile", "workflow/configs/quick.yaml"] if quick else []
    if status := subprocess.call(command, cwd=folder):
        raise typer.Exit(status)
    typer.echo(
        f"Results are in {folder / 'results'}. To change them, edit {folder / 'config.yaml'}."
    )
