"""Spell as flags the options that the library's messages name.

The library writes an option in backticks, as Python would take it: `ignore` or `decimal=","`.
"""

import ast
import re
import shlex
from contextvars import ContextVar
from typing import Any

from typer.core import TyperOption

from selective_labels.core.errors import MENTION

running_options: ContextVar[dict[str, TyperOption]] = ContextVar("running_options")

_FAULTY_OPTION = re.compile(r"^(?P<name>\w+)(?P<key>\.[^:\n]+?)??(?:\.\d+)?(?=: )", re.MULTILINE)


def with_flags(message: object) -> str:
    """The message, with each option of the running command written as its flag."""
    options = running_options.get({})

    def spell(found: re.Match[str]) -> str:
        if (option := options.get(found["name"])) is None:
            return found[0]
        if found["value"] is None:
            return option.opts[0]
        try:
            return _as_typed(option, ast.literal_eval(found["value"])) or found[0]
        except (SyntaxError, ValueError):
            return found[0]

    def spell_faulty(found: re.Match[str]) -> str:
        if (option := options.get(found["name"])) is None:
            return found[0]
        return option.opts[0] + (found["key"] or "").replace(".", " ", 1)

    text = MENTION.sub(spell, str(message))
    if isinstance(message, Exception):  # each line of a validation error starts with its option
        return _FAULTY_OPTION.sub(spell_faulty, text)
    return text


def _as_typed(option: TyperOption, value: Any) -> str:
    """What to type to give the option this value. Empty if no flag does so."""
    if isinstance(value, bool):
        return next(iter(option.opts if value else option.secondary_opts), "")
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{option.opts[0]} {_word(item)}" for item in values)


def _word(value: Any) -> str:
    text = "none" if value is None else str(value)
    if re.fullmatch(r"\w[\w.,=-]*", text):
        return text
    # Double quotes work in every shell, but don't protect these characters.
    return shlex.quote(text) if re.search(r'["$!\\]', text) else f'"{text}"'
