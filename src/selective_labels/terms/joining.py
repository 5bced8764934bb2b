"""Levels that share one relativity: those merged by name, and the rare ones pooled."""

from collections.abc import Mapping, Sequence

from selective_labels.core.errors import InputError, count, listing
from selective_labels.core.notes import Notes
from selective_labels.core.text import folded
from selective_labels.terms.levels import MISSING_LEVEL, exact_key

OTHER_LEVEL = "(other)"
Joined = dict[str, list[str]]  # a level, and the column's own levels that it stands for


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
