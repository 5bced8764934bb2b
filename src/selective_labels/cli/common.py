"""What the commands share: flags, options for reading files, errors and progress."""

import gc
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from inspect import Parameter, Signature
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperOption

from selective_labels.cli.flags import running_options, with_flags
from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notice

FILE_FORMATS = "CSV, TSV, gzip, Parquet, Feather, Stata or xlsx"
READING = "Reading the file"


class Flag(NamedTuple):
    name: str
    kind: Any
    option: Any
    is_required: bool = False


class Command(TyperCommand):
    """Its function finds in `context.obj` those of the `declared` flags that were given."""

    place = 1  # of those, among its own parameters

    def declared(self) -> Iterable[Flag]:
        """Flags that follow from the library's declarations, and not from the signature."""
        return ()

    @cached_property
    def _declared(self) -> list[Any]:
        """Typer reads flags from a signature, so it is handed one."""

        def holder() -> None: ...

        parameters = [
            Parameter(
                flag.name,
                Parameter.KEYWORD_ONLY,
                default=Parameter.empty if flag.is_required else None,
                annotation=Annotated[flag.kind, flag.option],
            )
            for flag in self.declared()
        ]
        holder.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        holder.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app = typer.Typer(add_completion=False)
        app.command()(holder)
        return typer.main.get_command(app).params

    def get_params(self, ctx: Any) -> list[Any]:
        self.params[self.place : self.place] = [
            flag for flag in self._declared if flag not in self.params
        ]
        return super().get_params(ctx)

    def invoke(self, ctx: Any) -> Any:
        given = {flag.name: ctx.params.pop(flag.name) for flag in self._declared}
        ctx.obj = {name: value for name, value in given.items() if value not in (None, (), [])}
        options = {p.name: p for p in self.params if p.name and isinstance(p, TyperOption)}
        token = running_options.set(options)
        try:
            return super().invoke(ctx)
        finally:
            running_options.reset(token)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Plain text under headings. Typer's own panels load rich, and read help as markup."""
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                is_option = isinstance(parameter, TyperOption)
                group = getattr(parameter, "rich_help_panel", None)
                heading = group or ("Options" if is_option else "Arguments")
                groups.setdefault(heading, []).append(record)
        for heading, records in groups.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated flag that takes one value, where the parser would keep the last."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for flag in given:
            if isinstance(flag, TyperOption) and not flag.multiple and given.count(flag) > 1:
                name = "/".join([*flag.opts, *flag.secondary_opts])
                ctx.fail(f"{name} was given more than once, but takes one value. Give it once.")
        return super().parse_args(ctx, args)


class Commands(typer.Typer):
    """A group of commands that all read their flags in the same way."""

    def __init__(self, help: str, **settings: Any) -> None:
        super().__init__(help=help, no_args_is_help=True, rich_markup_mode=None, **settings)

    def __call__(self, *args: Any, **settings: Any) -> Any:
        """Run as a program, in which nearly all objects are the libraries' own, and stay.

        Left to itself, Python would spend a tenth of a job on searching those for garbage.
        """
        gc.set_threshold(*gc.get_threshold()[:2], 1000)  # young garbage may hold large arrays
        # Once it has freed a block this large, glibc reuses smaller ones. Otherwise it would fetch
        # each of NumPy's temporary arrays from the system afresh. See mallopt(3).
        bytes(31 * 2**20)
        try:
            return super().__call__(*args, **settings)
        finally:
            gc.freeze()  # or it searches them again as it exits

    def command(self, name: str | None = None, **settings: Any) -> Any:
        return super().command(name, **{"cls": Command, "no_args_is_help": True, **settings})


def option(help: str, *flags: str, group: str | None = None, metavar: str = "VALUE") -> Any:
    """An option that `--help` lists under `group`. Typer's own metavar is a Python type."""
    return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel=group)


def column(help: str, group: str | None = None) -> Any:
    return option(help, group=group, metavar="COLUMN")


def pairs(form: str, help: str, group: str | None = None) -> Any:
    return option(f"{help} Repeat.", group=group, metavar=form)


Names = list[str] | None
Figures = Annotated[bool, option("Also write each figure as PNG and PDF.", "--figures")]
Encoding = Annotated[str, option("The file's text encoding, such as cp1252.", group=READING)]
Decimal = Annotated[
    str | None,
    option("The decimal mark, '.' or ',', where the file leaves it in doubt.", group=READING),
]


def assignments(given: list[str] | None, typed: bool = False) -> dict[str, Any]:
    """KEY=VALUE options. If `typed`, each value is read as in config.yaml."""
    import yaml

    found: dict[str, Any] = {}
    for pair in given or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{pair!r} must have the form KEY=VALUE.")
        if key.strip().casefold() in (earlier.strip().casefold() for earlier in found):
            raise InputError(
                f"{key!r} was given more than once, but takes one value. Give it once."
            )
        try:
            found[key] = yaml.safe_load(value) if typed else value
        except yaml.YAMLError:
            raise InputError(f"The value in {pair!r} can't be read.") from None
    return found


@contextmanager
def plain_errors() -> Iterator[None]:
    """Report what the user can put right, and any notice, without a traceback."""
    show_warning = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **named: Any) -> None:
        if issubclass(category, Notice):
            typer.echo(f"Note. {with_flags(str(message))}", err=True)
        else:
            show_warning(message, category, *where, **named)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            yield
    except (InputError, OSError, MemoryError) as error:
        typer.echo(f"Error: {_in_words(error)}", err=True)
        raise typer.Exit(1) from None


def _in_words(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or a larger machine."
    if isinstance(error, OSError) and error.filename:
        return f"Can't use {error.filename!r}: {error.strerror}."
    return with_flags(error)


@contextmanager
def progress_display() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal, and nothing in a pipe or a file."""
    if not sys.stderr.isatty():
        yield lambda step: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        yield lambda step: status.update(Text(step))
