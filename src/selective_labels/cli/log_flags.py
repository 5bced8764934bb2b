"""The flags of `evaluate` and `train`, made from the options' own declarations."""

from collections.abc import Iterator
from functools import cached_property
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from selective_labels.cli.common import FILE_FORMATS, Command, option
from selective_labels.core.errors import MENTION

Log = Annotated[Path, typer.Argument(help=f"{FILE_FORMATS}; a row per case.")]


class LogCommand(Command):
    """Its function finds the options that were given in `context.obj`."""

    def get_params(self, ctx: Any) -> list[Any]:
        if self._declared[0] not in self.params:
            self.params[1:1] = self._declared
        return super().get_params(ctx)

    def invoke(self, ctx: Any) -> Any:
        given = {flag.name: ctx.params.pop(flag.name) for flag in self._declared}
        ctx.obj = {name: value for name, value in given.items() if value not in (None, (), [])}
        return super().invoke(ctx)

    @cached_property
    def _declared(self) -> list[Any]:
        """Typer reads flags from a signature, so it is handed one."""

        def holder() -> None: ...

        parameters = list(_parameters({p.name for p in self.params}, self.name == "train"))
        holder.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        holder.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app = typer.Typer(add_completion=False)
        app.command()(holder)
        return typer.main.get_command(app).params


def _parameters(own: set[str | None], for_train: bool) -> Iterator[Parameter]:
    """Values are passed on as text, and the options check them."""
    from selective_labels.audit.options import AuditOptions  # too slow for the top-level help

    for name, about in AuditOptions.declared().items():
        if name in own or (for_train and not about.in_train):
            continue
        field = AuditOptions.model_fields[name]
        meaning = MENTION.sub(lambda m: _flag(m["name"]) if m["name"] else m[0], about.meaning)
        kind: Any = bool if field.annotation is bool else str | None
        if get_origin(field.annotation) is list:
            kind, meaning = list[str] | None, f"{meaning} Repeat for several."
        flag = option(meaning, _flag(name), group=about.heading, metavar=about.value)
        default = Parameter.empty if field.is_required() else None
        yield Parameter(
            name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, flag]
        )


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
