"""The flags of `evaluate` and `train`, made from the options' own declarations."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from selective_labels.cli.common import FILE_FORMATS, Command, Flag, option
from selective_labels.cli.terms import term_flags
from selective_labels.core.errors import MENTION

Log = Annotated[Path, typer.Argument(help=f"{FILE_FORMATS}; a row per case.")]


class LogCommand(Command):
    def declared(self) -> Iterator[Flag]:
        yield from _log_flags({p.name for p in self.params}, self.name == "train")
        if self.name == "train":
            yield from term_flags()


def _log_flags(own: set[str | None], for_train: bool) -> Iterator[Flag]:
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
        yield Flag(name, kind, flag, field.is_required())


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
