"""The `selective-labels` command: arguments and messages only."""

import typer

from selective_labels.cli import offsets
from selective_labels.cli.evaluate import evaluate
from selective_labels.cli.reproduce import reproduce
from selective_labels.cli.simulate import simulate

app = typer.Typer(
    help="Evaluate risk models honestly on logs of human decisions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(no_args_is_help=True)(evaluate)
app.command(no_args_is_help=True)(simulate)
app.command(no_args_is_help=True)(reproduce)
app.add_typer(offsets.app, name="offsets")
