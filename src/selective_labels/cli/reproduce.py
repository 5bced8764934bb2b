from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from selective_labels.cli.common import plain_errors
from selective_labels.cli.flags import with_flags

if TYPE_CHECKING:
    from selective_labels.studies.launch import Launch


def reproduce(
    folder: Annotated[Path, typer.Argument(help="Where to put the pipeline and its results.")],
    snakemake: Annotated[
        list[str] | None, typer.Argument(help="After '--': targets and options for Snakemake.")
    ] = None,
    cores: Annotated[
        str | None, typer.Option(help="How many cores to use. Default: all.", metavar="N")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A short, rough run.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(help="Just this sweep, study or log. Repeat.", metavar="NAME"),
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show all that Snakemake prints.")
    ] = False,
) -> None:
    """Run the paper's studies, or your own. Lays them out in a folder, and keeps your edits."""
    from selective_labels.studies.launch import Launch, lock
    from selective_labels.studies.layout import lay_out, quick_overlay

    with plain_errors():
        if edited := lay_out(folder):
            typer.echo(f"Kept your edits to {', '.join(edited)}.", err=True)
        overlays = []
        if quick:
            overlay, overridden = quick_overlay(folder)
            overlays.append(overlay)
            typer.echo(with_flags(overridden), err=True)
        launch = Launch.of(folder, snakemake or [], cores, overlays, only or [])
        if launch.only_builds:
            lock(folder).release()  # the workflow would refuse too, but over the other run's log
    before = launch.results()
    if status := _run_quietly(launch) if launch.only_builds and not verbose else launch.run():
        raise typer.Exit(status)
    results, built = folder / "results", launch.built_since(before)
    for line in _listed([file for file in built if not file.is_relative_to(results / "work")]):
        typer.echo(line)
    if built or not snakemake:
        state = "are" if built else "were already up to date"
        typer.echo(f"Results {state} in {results}. To change them, edit {folder / 'config.yaml'}.")
    else:
        typer.echo(f"Nothing was built in {results}.", err=True)


def _run_quietly(launch: "Launch") -> int:
    """A progress bar, and then the jobs' notes. If the run fails, its log."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    from selective_labels.studies.launch import LOG
    from selective_labels.studies.workers import NOTE

    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as progress:
        bar = progress.add_task("Jobs", total=None)
        try:
            status = launch.run_quietly(lambda n, of: progress.update(bar, completed=n, total=of))
        except KeyboardInterrupt:
            progress.stop()
            typer.echo("Stopped. Run the same command to go on from here.", err=True)
            raise
        progress.update(bar, visible=progress.tasks[0].total is not None)
    lines = (launch.folder / LOG).read_text(errors="replace").splitlines()
    shown = lines if status else dict.fromkeys(line for line in lines if line.startswith(NOTE))
    typer.echo("\n".join([*shown, f"Snakemake's log is {launch.folder / LOG}."]), err=True)
    return status


def _listed(files: list[Path]) -> Iterator[str]:
    """A line for each study's files, or for a report and the tables in its folder."""
    reports = {file.parent for file in files if file.name == "report.html"}
    shown = [file for file in files if file.parent not in reports or file.name == "report.html"]
    for _, alike in groupby(shown, lambda file: (file.parent, file.name.partition(".")[0])):
        first, *rest = alike
        endings = [file.name.partition(".")[2] for file in rest]
        yield f"  {first}" + (f" (and .{', .'.join(endings)})" if rest else "")
