"""The `selective-labels` command: arguments and messages only."""

from selective_labels.cli import offsets
from selective_labels.cli.check import check
from selective_labels.cli.common import Commands
from selective_labels.cli.evaluate import evaluate
from selective_labels.cli.log_flags import LogCommand
from selective_labels.cli.reproduce import reproduce
from selective_labels.cli.simulate import simulate
from selective_labels.cli.train import train

app = Commands(
    help="Evaluate risk models honestly on logs of human decisions.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(cls=LogCommand)(evaluate)
app.command(cls=LogCommand)(train)
app.command()(simulate)
app.command()(reproduce)
offsets.app.command()(check)
app.add_typer(offsets.app, name="offsets")
