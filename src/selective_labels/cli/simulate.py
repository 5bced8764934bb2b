from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import selective_labels as sl
from selective_labels.cli.common import assignments, option, plain_errors, progress_display


def simulate(
    out: Annotated[Path, option("To write: .csv, .tsv, .parquet or .xlsx.", metavar="FILE")],
    extract: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="Write loan applications: lender; scorecard, for a rule first; or live, for that "
            "book with its loans still running.",
        ),
    ] = None,
    seed: Annotated[int, option("The same seed gives the same log.")] = 0,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Change the world: --set beta_z=3. Repeat."
        ),
    ] = None,
) -> None:
    """Write a simulated decision log whose truth is known."""
    from selective_labels.files.writing import write_table

    with plain_errors(), progress_display() as progress:
        parameters = assignments(changes)
        for name in ("seed", "extract"):
            if name in parameters:
                raise sl.InputError(f"Give the {name} with --{name}, not with --set.")
        _check_replaceable(out)
        progress("Simulating")
        log = sl.simulate(seed, extract=extract, **parameters)
        progress(f"Writing {out.name}")
        # An extract's numbers are rounded, and 17 digits would write 0.1 as 0.10000000000000001.
        write_table(log, out, digits=15 if extract else 17)
    typer.echo(f"Wrote {len(log):,} cases to {out}")


def _check_replaceable(path: Path) -> None:
    """Only an earlier simulation may be overwritten, and only if it has gained no column."""
    from selective_labels.files.reading import read_table
    from selective_labels.files.staging import check_writable
    from selective_labels.simulation.cases import COLUMNS, TRUTHS

    if not path.exists():
        return
    check_writable(path)
    for truth in TRUTHS:
        with suppress(sl.InputError):
            if COLUMNS.issuperset(read_table(path, [truth], every_column=True).header):
                return
    raise sl.InputError(
        f"{str(path)!r} exists, and is not a simulated log as it was written. Name another file."
    )
