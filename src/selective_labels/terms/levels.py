"""The order of levels, which of them each name stands for, and those that share one relativity."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from selective_labels.core.errors import InputError, count, listing
from selective_labels.core.notes import Notes
from selective_labels.core.text import answer, folded, spelled
from selective_labels.files.table import Table

MISSING_LEVEL = "(missing)"
UNLISTED_LEVEL = "(unlisted)"  # stands for the values that have no level of their own
UNSEEN_LEVEL = "(unseen level)"
LETTER_PAIRS = [{"y", "n"}, {"t", "f"}]
WORD_PAIRS = [{"yes", "no"}, {"true", "false"}, {"1", "0"}]
# Part of format 1, so it must not follow changes to what tables take as missing.
LOOSE_MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "n.a.", "nan", "null", "<na>", "-", "?", "."},
)

Key = Callable[[str], object]  # equal for two spellings of one level
OTHER_LEVEL = "(other)"
Joined = dict[str, list[str]]  # a level, and the column's own levels that it stands for


def exact_key(levels: Sequence[str], names: Sequence[str]) -> Key:
    """F is never N. But 1.0 is 1 among numbers, and a column of yes/no may come as TRUE/FALSE."""
    nameless = {MISSING_LEVEL, UNLISTED_LEVEL}
    known, given = ({folded(n) for n in some} - nameless for some in (levels, names))
    if given <= known:
        return folded
    # Two columns of single letters may well be initials.
    pairs = WORD_PAIRS + LETTER_PAIRS if known in WORD_PAIRS[:2] else WORD_PAIRS
    if known in WORD_PAIRS + LETTER_PAIRS and any(given <= pair for pair in pairs):
        return answer
    return _plain_number if len(set(map(_plain_number, known))) == len(known) else folded


def _plain_number(name: str) -> str:
    """A whole number loses its '.0', which a column gains on the way through floats."""
    return answer(name) if folded(name).lstrip("-")[:1].isdigit() else folded(name)


def loose_key(levels: Sequence[str]) -> Key:
    """Format 1: where every level is a whole number, yes or no, any spelling of it will do."""
    answers = {answer(level) for level in levels if answer(level).isdigit()}
    return answer if len(answers) == len(set(levels) - {MISSING_LEVEL}) else folded


def loose_names(table: Table, name: str) -> pd.Categorical:
    """Format 1: NA is missing, even in a category."""
    column = table.column(name)
    blanks = [value for value in column.dropna().unique() if folded(value) in LOOSE_MISSING]
    masked = replace(table, frame=column.mask(column.isin(blanks)).to_frame(name))
    return masked.names(name, allow_missing=True)


def code_level(code: float) -> str:
    return f"code {spelled(code)}"


def as_number(level: object) -> float | None:
    """The number that a level spells, with either decimal mark."""
    text = folded(level).replace(",", ".")
    return float(text) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", text) else None


def in_natural_order(levels: Sequence[str]) -> list[str]:
    """Numbers by value, so −2 before −1 and 0.25 before 0.5, and then words."""

    def key(level: str) -> tuple[Any, ...]:
        number = as_number(level)
        return number is None, number or 0, text_order(level)

    return sorted(levels, key=key)


def text_order(level: str) -> tuple[list[Any], str]:
    """B2 before B10."""
    parts = re.split(r"([0-9]+)", level.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], level


def joined_levels(
    name: str,
    volumes: Mapping[str, float],
    merge: Mapping[str, Sequence[str]],
    least_share: float | None,
    notes: Notes,
) -> Joined:
    """`volumes` has the column's own levels. Those that stay by themselves are not listed."""
    members = _merged(name, list(volumes), merge, notes)
    totals = {level: sum(volumes.get(each, 0) for each in own) for level, own in members.items()}
    members = {level: own for level, own in members.items() if totals[level]}
    if least_share:
        _pool(name, members, totals, least_share, notes)
    return {level: own for level, own in members.items() if own != [level]}


def _merged(
    name: str, levels: list[str], merge: Mapping[str, Sequence[str]], notes: Notes
) -> Joined:
    """Every level. One that has the name of a group belongs to it, unless another lists it."""
    listed = [level for group in merge.values() for level in group]
    key = exact_key(levels, listed)
    if len(set(map(key, listed))) < len(listed):
        raise InputError(f"`merge` lists one level of {name!r} twice, in two spellings.")
    left = {key(level): level for level in levels}
    if absent := [level for level in listed if key(level) not in left]:
        notes.add(
            "absent_value",
            f"`merge` lists {listing(absent)} for {name!r}, which no training row has. "
            "Check the spelling.",
            name,
        )
    members = {group: [left.pop(key(each), each) for each in own] for group, own in merge.items()}
    groups = {folded(group): group for group in merge}
    for level in left.values():
        members.setdefault(groups.get(folded(level), level), []).append(level)
    return members


def _pool(
    name: str, members: Joined, totals: Mapping[str, float], least_share: float, notes: Notes
) -> None:
    """In place. Gaps are never pooled: a gap says something that no level does."""
    least = least_share * sum(totals.values()) * (1 - 1e-9)  # so that rounding breaks no tie
    named = sorted((level for level in members if level != MISSING_LEVEL), key=folded)
    if not (rare := [level for level in named if totals[level] < least]):
        return
    pool = next((level for level in named if folded(level) == OTHER_LEVEL), OTHER_LEVEL)
    pooled = {*rare, pool}
    common = [level for level in named if level not in rare]
    if common and sum(totals.get(level, 0) for level in pooled) < least:
        pool = max(common, key=totals.__getitem__)
    moved = [each for level in rare for each in members.pop(level)]
    members[pool] = members.get(pool, []) + moved
    notes.add(
        "levels_pooled",
        f"{name!r} has {count(len(rare), 'level')} with a share under {100 * least_share:g}%, "
        f"now part of {pool!r}: {listing(rare)}.",
        name,
    )
