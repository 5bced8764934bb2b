"""The error for input that its author can correct, and helpers that word it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice

# A message names an option in backticks: `ignore` or `decimal=","`. It quotes users' text, so a
# quotation is matched whole, and nothing inside it counts.
_QUOTATION = r"""(?<!\w)(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
MENTION = re.compile(rf"{_QUOTATION}|`(?P<name>\w+)(?:=(?P<value>[^`\n]+))?`")


class InputError(ValueError):
    """A file, column, option or config value that cannot be used. The message names the cause."""


class Unavailable(Exception):
    """A part of the answer can't be had from this log. The message says why."""


@contextmanager
def prefixed(words: str) -> Iterator[None]:
    """Put `words`, which say where, before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{words} {error}") from error


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values."""
    shown = [repr(str(value)) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_folded = {str(option).casefold(): str(option) for option in known}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), most=20)}."


def require_choice(what: str, name: object, known: Iterable[str]) -> None:
    options = list(known)
    if name not in options:
        raise InputError(f"Unknown {what} {name!r}. {suggestion(name, options)}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
