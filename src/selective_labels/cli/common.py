"""What the commands share: options for reading files, errors and progress."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from selective_labels.errors import InputError

QUIET_SECONDS = 2

Encoding = Annotated[str, typer.Option(help="The file's text encoding, such as cp1252.")]
Decimal = Annotated[
    str | None,
    typer.Option(help="The decimal mark, '.' or ',', where the file leaves it in doubt."),
]


def column(help: str) -> Any:
    return typer.Option(help=help, metavar="COLUMN")


def pairs(form: str, help: str) -> Any:
    return typer.Option(help=f"{help} Repeat.", metavar=form)


def assignments(given: list[str] | None, typed: bool = False) -> dict[str, Any]:
    """KEY=VALUE options. If `typed`, each value is read as in config.yaml."""
    import yaml

    found = {}
    for pair in given or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{pair!r} must have the form KEY=VALUE.")
        try:
            found[key] = yaml.safe_load(value) if typed else value
        except yaml.YAMLError:
            raise InputError(f"The value in {pair!r} can't be read.") from None
    return found


@contextmanager
def plain_errors() -> Iterator[None]:
    """Report what the user can put right, without a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


@contextmanager
def progress_display() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal. Elsewhere, a line per step once the work has proved long."""
    from rich.console import Console
    from rich.text import Text

    console, start = Console(stderr=True), time.monotonic()
    if console.is_terminal:
        with console.status("Starting") as status:
            yield lambda step: status.update(Text(step))
        return

    def show(step: str) -> None:
        if (elapsed := time.monotonic() - start) > QUIET_SECONDS:
            typer.echo(f"[{elapsed:.0f} s] {step}", err=True)

    yield show
