"""The library names options, and the command spells them as flags."""

import ast
import re
import warnings
from pathlib import Path
from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

import selective_labels
from selective_labels.cli import app
from selective_labels.cli.common import Commands, plain_errors
from selective_labels.cli.flags import with_flags
from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notice

PACKAGE = Path(selective_labels.__file__).parent
# The pipeline's launcher reads and writes Snakemake's own flags.
MAY_SPELL_FLAGS = ("cli/", "studies/launch.py")


def shown(message):
    """The message as a summary, a notice and an error."""
    commands = Commands(help="")

    @commands.command(no_args_is_help=False)
    def command(
        data: Annotated[str, typer.Argument()] = "",
        missing_outcome: str = "",
        decimal: str = "",
        params: list[str] | None = None,
        drop_zero: Annotated[bool, typer.Option("--drop-zero")] = False,
        offset: Annotated[bool, typer.Option("--with-offset/--without-offset")] = True,
    ):
        typer.echo(with_flags(message))
        with plain_errors():
            warnings.simplefilter("always")
            warnings.warn(message, Notice, stacklevel=1)
            raise InputError(message)

    return CliRunner().invoke(commands, []).output.splitlines()


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("It can't use `missing_outcome`'s value", "It can't use --missing-outcome's value"),
        ('`missing_outcome="unknown"`', "--missing-outcome unknown"),
        ('`decimal=","` or `decimal="."`', '--decimal "," or --decimal "."'),
        ("`drop_zero=True`, `offset=False`", "--drop-zero, --without-offset"),
        ('`params={"a": 1, "b": "c"}`', "--params a=1 --params b=c"),
        ('`params=["$x"]`', "--params '$x'"),
        ("Column 'a `decimal` b' needs `decimal`", "Column 'a `decimal` b' needs --decimal"),
        ('Column "it\'s `decimal`"', None),
        ("decimal, `data`, `other=1`, `decimal=?`, `drop_zero=False`", None),
    ],
)
def test_options_of_the_running_command_become_flags(message, expected):
    expected = expected or message
    assert shown(message) == [expected, f"Note. {expected}", f"Error: {expected}"]


def test_only_an_error_starts_with_an_option():
    assert shown("decimal: 3") == ["decimal: 3", "Note. decimal: 3", "Error: --decimal: 3"]


def test_a_validation_error_names_the_flag(tmp_path):
    flags = ["--target", "y", "--power", "3", "--out", str(tmp_path)]
    assert "Error: --power: " in CliRunner().invoke(app, ["offsets", "fit", "a.csv", *flags]).stderr


def test_help_lists_options_under_headings():
    text = CliRunner().invoke(app, ["offsets", "fit", "--help"]).stdout
    assert re.search(r"Arguments:.*Stata.*Options:.*--target.*Two stages:\s+--stage", text, re.S)


@pytest.mark.parametrize("group", [[], ["offsets"]])
def test_no_commands_summary_is_cut_short(group):
    text = CliRunner().invoke(app, [*group, "--help"], terminal_width=80).stdout
    assert "..." not in text.partition("Commands:")[2]


@pytest.mark.parametrize("command", ["evaluate", "train", "offsets fit"])
def test_help_does_not_suggest_that_a_repeated_flag_takes_a_list(command):
    assert "list[" not in CliRunner().invoke(app, [*command.split(), "--help"]).stdout


def test_no_string_below_the_command_spells_a_flag():
    spelled = []
    for path in PACKAGE.rglob("*.py"):
        if path.relative_to(PACKAGE).as_posix().startswith(MAY_SPELL_FLAGS):
            continue
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        spelled += [
            f"{path.name}:{node.lineno}"
            for node in nodes
            if isinstance(node, ast.Constant)
            and node not in docstrings
            and re.search(r"(?<![\w-])--[a-z]| --$", str(node.value))
        ]
    assert spelled == []
