from pathlib import Path
from typing import Annotated

import typer

import selective_labels as sl
from selective_labels.cli.common import assignments, plain_errors


def simulate(
    out: Annotated[Path, typer.Option(help="File to write: .csv, .tsv, .parquet or .xlsx.")],
    seed: Annotated[int, typer.Option(help="The same seed gives the same log.")] = 0,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Change the world: --set beta_z=3. Repeat."
        ),
    ] = None,
) -> None:
    """Write a simulated decision log whose truth is known."""
    from selective_labels.tables.writing import write_table

    with plain_errors():
        if "seed" in (parameters := assignments(changes)):
            raise sl.InputError("Give the seed with --seed, not with --set.")
        log = sl.simulate(seed, **parameters)
        write_table(log, out, digits=17)
    typer.echo(f"Wrote {len(log):,} cases to {out}")
