"""When two typed values are the same value."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np

from selective_labels.core.notes import Note

BLANKS = frozenset({"", "n/a", "#n/a", "n.a.", "nan", "null", "<na>", "-", "–", "—", "?", "."})
# Missing among numbers and yes/no answers, but possibly initials or a country among names.
MISSING = BLANKS | {"na"}

_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")
_GUARD = re.compile(r"^' ?(?=[=+\-@])")
_DATE = r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b"
_YES = ("true", "yes", "y", "t", "1")
_NO = ("false", "no", "n", "f", "0")


class FailedFormula(str):
    """A spreadsheet's error, such as #DIV/0!, or a formula that was saved without its value."""


def spelled(value: Any) -> str:
    """A value as text, without stray spaces. The number 7.0 is '7'."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return " ".join(unicodedata.normalize("NFC", str(value)).replace("\ufeff", "").split())


def folded(value: Any) -> str:
    """The same for spellings that differ only in spaces, letter case or the shape of quotes.

    Nor does the apostrophe count that keeps a spreadsheet from running a cell as a formula.
    """
    text = spelled(value).casefold().translate(_PLAIN_PUNCTUATION)
    return _GUARD.sub("", text) if text.startswith("'") else text


def are_dates(levels: Collection[str]) -> bool:
    return len(levels) > 0 and all(re.match(_DATE, level) for level in levels)


def look_alike_notes(name: Any, levels: Collection[str]) -> list[Note]:
    """On levels that differ only in a final full stop, or in the width of their letters."""
    first: dict[str, str] = {}
    for level in levels:
        key = unicodedata.normalize("NFKC", folded(level)).rstrip(".")
        if (other := first.setdefault(key, level)) != level:
            return [
                Note(
                    "names_look_alike",
                    f"In {name!r}, {other!r} and {level!r} look alike, but are separate levels. "
                    "If they are one, write it in one way.",
                    name,
                )
            ]
    return []


def answer(value: Any) -> str:
    """Like `folded`, but every spelling of yes is '1' and every spelling of no is '0'."""
    text = unicodedata.normalize("NFKC", folded(value))
    whole, _, decimals = text.replace(",", ".").partition(".")
    if whole.removeprefix("-").isdigit() and not decimals.strip("0"):
        text = whole
    return "1" if text in _YES else "0" if text in _NO else text
