"""The flags for terms, as the options that the library takes."""

import csv
from collections.abc import Callable, Iterator
from typing import Any

from selective_labels.cli.common import Flag, assignments, option, pairs
from selective_labels.core.errors import InputError

GROUP = "Terms of a tariff or scorecard"
# Those that apply to any kind of term: each one's form, and its help.
OTHERS = {
    "base_levels": ("COLUMN=LEVEL", "Default: the most exposure, or the most cases."),
    "caps": ("COLUMN=LOW,HIGH", "Clip first, as in age=,90. Any numeric column."),
    "codes": ("COLUMN=CODE,...", "Special codes. Default: found. COLUMN= means none."),
    "merge": ("COLUMN=NAME:LEVEL,...", "Join these levels as one."),
    "interactions": ("COLUMN,COLUMN", "Beside their main effects."),
    "fixed": ("COLUMN=FILE", "Imposed factors: a file, or LEVEL:FACTOR,... in full."),
}


def term_flags() -> Iterator[Flag]:
    from selective_labels.terms.options import TERMS  # too slow for the top-level help

    kinds = {name: (term.form, term.help) for name, term in TERMS.items()}
    for name, (form, help) in (kinds | OTHERS).items():
        yield Flag(name, list[str] | None, pairs(form, help, GROUP))
    pool = option("Pool the levels with a smaller share, such as 0.01.", group=GROUP)
    yield Flag("min_level_share", float | None, pool)


def term_options(flags: dict[str, Any]) -> dict[str, Any]:
    """Takes the flags for terms out of `flags`."""
    from selective_labels.terms.options import TERMS

    readers: dict[str, Callable[[Any], Any]] = {
        name: _lists if term.setting else list for name, term in TERMS.items()
    }
    readers |= {
        "splines": lambda given: _lists([text if "=" in text else f"{text}=" for text in given]),
        "base_levels": assignments,
        "caps": lambda given: {name: _cap(name, ends) for name, ends in _lists(given).items()},
        "codes": _lists,
        "merge": _merges,
        "interactions": lambda given: list(map(_items, given)),
        "fixed": lambda given: {name: _fixed(text) for name, text in assignments(given).items()},
        "min_level_share": float,
    }
    return {name: read(flags.pop(name)) for name, read in readers.items() if name in flags}


def credible_columns(given: list[str]) -> str | list[str]:
    return "auto" if given == ["auto"] else [c for c in given if c not in ("", "[]", "none")]


def _items(text: str) -> list[str]:
    """Parted by commas, with any brackets around them. Double quotes protect a comma."""
    inside = text[1:-1] if text[:1] + text[-1:] == "[]" else text
    return [item.strip() for item in next(csv.reader([inside], skipinitialspace=True), [])]


def _merges(given: list[str]) -> dict[str, dict[str, list[str]]]:
    """Each flag is one merged level, so a column may come several times."""
    groups: dict[str, list[str]] = {}
    for text in given:
        feature, _, group = text.partition("=")
        name, colon, levels = group.partition(":")
        if not colon:
            raise InputError(f"`merge` needs the form zone=north:N1,N2, not {text!r}.")
        groups.setdefault(feature, []).append(f"{name}={levels}")
    return {feature: _lists(own) for feature, own in groups.items()}


def _lists(given: list[str] | None) -> dict[str, list[str]]:
    return {key: _items(text) for key, text in assignments(given).items()}


def _cap(column: str, ends: list[str]) -> list[str | None]:
    if len(ends) != 2:
        raise InputError(
            f"`caps` needs both ends for {column!r}, as in age=18,90. Leave one empty to keep it "
            "open, as in age=,90."
        )
    return [None if end.casefold() in ("", "none", "null") else end for end in ends]


def _fixed(text: str) -> str | dict[str, str]:
    """A file's path, or else the table itself."""
    rows = [item.rpartition(":") for item in _items(text.removeprefix("{").removesuffix("}"))]
    if len(rows) < 2 or not all(colon for _, colon, _ in rows):
        return text
    return assignments([f"{level}={factor}" for level, _, factor in rows])
