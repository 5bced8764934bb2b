"""The flags for terms, as the options that the library takes."""

import csv
from typing import Annotated, Any

from selective_labels.cli.common import assignments, column, option, pairs
from selective_labels.core.errors import InputError

TERMS = "Terms of a tariff or scorecard"
Names = list[str] | None
Caps = Annotated[
    Names, pairs("COLUMN=LOW,HIGH", "Clip first, as in age=,90. Any numeric column.", TERMS)
]
Bands = Annotated[
    Names,
    pairs("COLUMN=EDGE,...", "A band includes its lower edge. COLUMN=auto learns them.", TERMS),
]
Codes = Annotated[
    Names, pairs("COLUMN=CODE,...", "Special codes. Default: found. COLUMN= means none.", TERMS)
]
Logs = Annotated[Names, column("Take its logarithm. Repeat.", TERMS)]
Splines = Annotated[
    Names, pairs("COLUMN[=KNOT,...]", "A smooth curve, flat beyond the data.", TERMS)
]
Ranks = Annotated[
    Names, pairs("COLUMN=LEVEL,...", "Take these levels as 1, 2, 3 and so on.", TERMS)
]
Interactions = Annotated[Names, pairs("COLUMN,COLUMN", "Beside their main effects.", TERMS)]
Fixed = Annotated[
    Names, pairs("COLUMN=FILE", "Imposed factors: a file, or LEVEL:FACTOR,... in full.", TERMS)
]
Merge = Annotated[Names, pairs("COLUMN=NAME:LEVEL,...", "Join these levels as one.", TERMS)]
MinLevelShare = Annotated[
    float | None, option("Pool the levels with a smaller share, such as 0.01.", group=TERMS)
]


def term_options(flags: dict[str, Any]) -> dict[str, Any]:
    splines = [text if "=" in text else f"{text}=" for text in flags.get("splines", [])]
    return {
        "caps": {name: _cap(name, ends) for name, ends in _lists(flags.get("caps")).items()},
        "bands": _lists(flags.get("bands")),
        "codes": _lists(flags.get("codes")),
        "merge": _merges(flags.get("merge") or []),
        "splines": _lists(splines),
        "ranks": _lists(flags.get("ranks")),
        "interactions": [_items(text) for text in flags.get("interactions", [])],
        "fixed": {name: _fixed(text) for name, text in assignments(flags.get("fixed")).items()},
    }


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
