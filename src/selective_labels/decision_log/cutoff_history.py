"""Recover one scorecard's cut-offs, and the days on which they changed, from its decisions.

The decisions are summed by period and level of the score. Neighbouring periods are then joined
for as long as the same cut-offs explain both.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selective_labels.core.keys import (
    band_numbers,
    intervals_of,
    paired,
    renumber,
    rows_of_each,
    sums_by,
)
from selective_labels.decision_log.ranking import equal_bands

# What a rule does with a case, from the safest scores to the riskiest; and the lack of a change.
ACCEPTS, REFERS, REJECTS, AS_DECIDED = range(TREATMENTS := 4)
LEVELS, MOST_PERIODS, FEWEST_CASES = 256, 64, 50  # the last is for a period
CHANGE_COSTS = 4  # a change must explain more decisions than this,
BEYOND_LUCK = 6  # and this many times the root of those that go against it
# Where people's cases lie is weaker evidence of a cut-off: some may be referred at any score.
REFERRAL_WEIGHT = 0.25
# A last spell may be an outage or a weekend if it has this share of the cases, or that in a week.
BRIEF, BRIEF_IN_A_WEEK = 0.01, 0.1


@dataclass(frozen=True)
class CutoffHistory:
    """A *spell* is a stretch of days under the same cut-offs."""

    starts: np.ndarray  # the first day of each spell but the first
    latest: int  # the last spell that is not brief
    spell: np.ndarray  # these three are of each case
    then: np.ndarray  # its treatment by its own spell's cut-offs
    now: np.ndarray  # and by the latest
    beyond: np.ndarray  # whether the cut-off that best explains the rule's own decisions rejects it
    cost: float  # the decisions left unexplained, and the price of the changes

    @classmethod
    def fit(cls, risk: np.ndarray, made: np.ndarray, day: np.ndarray, since: int | None) -> Self:
        """The cases come in order of `risk`. The last spell starts on `since`, if that is given."""
        votes = _votes(made)
        searched = slice(None) if since is None else day < since
        starts = _changes(risk[searched], made[searched], day[searched], votes)
        if since is not None and day.min() < since <= day.max():
            starts = np.append(starts, since)
        spell = intervals_of(day, starts)
        cutoffs = _cutoffs(risk, made, spell, votes)
        latest = len(starts) if since is not None else _last_lasting(spell, starts, day)
        refers, rejects, alone = (_beyond(risk, own, spell) for own in cutoffs.T)
        then = now = _treatment(refers, rejects)
        if len(starts):
            now = _treatment(risk >= cutoffs[latest, 0], risk >= cutoffs[latest, 1])
        errors = sums_by(made[then != made], size=3) @ np.abs(votes[0])
        return cls(starts, latest, spell, then, now, alone, errors + CHANGE_COSTS * len(starts))


def _votes(made: np.ndarray) -> np.ndarray:
    """Cut-offs × treatments: the evidence that a case lies beyond the cut-off, or short of it.

    The first cut-off starts the referrals, the second the rejections, and the third heeds the
    rule's own decisions alone. Referrals never outvote the rule by their mere number.
    """
    referred = np.count_nonzero(made == REFERS)
    weight = min(REFERRAL_WEIGHT, (len(made) - referred + 1) / (2 * referred + 1))
    return np.array([[-1, weight, 1], [-1, -weight, 1], [-1, 0, 1]])


def _beyond(risk: np.ndarray, cutoffs: np.ndarray, spell: np.ndarray) -> np.ndarray:
    """Whether each case reaches its spell's cut-off. Only those between the extremes can differ."""
    places = np.searchsorted(risk, cutoffs)
    first, last = places.min(), places.max()
    beyond = np.zeros(len(risk), bool)
    beyond[first:last], beyond[last:] = np.arange(first, last) >= places[spell[first:last]], True
    return beyond


def _treatment(referred: np.ndarray, rejected: np.ndarray) -> np.ndarray:
    return np.where(rejected, np.int8(REJECTS), referred.astype(np.int8))


def _cutoffs(
    risk: np.ndarray, made: np.ndarray, spell: np.ndarray, votes: np.ndarray
) -> np.ndarray:
    """Spells × cut-offs: the lowest risk beyond each. If none is, NaN, which no risk reaches."""
    found = []
    for rows in rows_of_each(spell):
        own = risk[rows]
        edges = np.flatnonzero(np.concatenate([[True], own[1:] != own[:-1], [True]]))
        counts = sums_by(paired(band_numbers(edges) + 1, made[rows], 3), size=3 * len(edges))
        best = _best(counts.reshape(-1, 3).cumsum(0), votes)
        found.append(np.append(own[edges[:-1]], np.nan)[best])
    return np.array(found)


def _best(below: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """From the counts `below` each level, the highest level at which each cut-off costs least."""
    return len(below) - 1 - np.argmin((votes @ below[::-1].T).round(6), axis=1)


def _changes(risk: np.ndarray, made: np.ndarray, day: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The first day of each spell but the first."""
    if len(day) < 2 * CHANGE_COSTS or day.min() == day.max():
        return np.array([], int)
    starts, level = _periods(day), band_numbers(equal_bands(risk, LEVELS)) + 1
    width = int(level[-1]) + 1
    cell = paired(paired(intervals_of(day, starts), level, width), made, 3)
    counts = sums_by(cell, size=(len(starts) + 1) * width * 3).reshape(-1, width, 3)
    below, kept = list(counts.cumsum(axis=1)), list(starts)
    evidence = [_evidence(below[i], below[i + 1], votes) for i in range(len(kept))]
    while kept and min(evidence) <= 1:
        i = int(np.argmin(evidence))
        below[i : i + 2] = [below[i] + below[i + 1]]
        del kept[i], evidence[i]
        for j in range(max(i - 1, 0), min(i + 1, len(kept))):
            evidence[j] = _evidence(below[j], below[j + 1], votes)
    return _to_the_day(np.array(kept, int), risk, made, day, votes)


def _periods(day: np.ndarray) -> np.ndarray:
    """The first days of all but the first. Whole weeks, so that a weekend's rule is no change.

    The last period is cut ever finer, since a change in it is today's rule.
    """
    first, end = int(day.min()), int(day.max()) + 1
    wanted = np.clip(len(day) // FEWEST_CASES, 2, MOST_PERIODS)
    length = 7 * -(-(end - first) // (7 * wanted))
    finer = [back for back in (1, 2, 4, 7, 14, 28, 56) if back < length]
    starts = end - np.array([*finer, *range(length, end - first, length)])[::-1]
    used = _days_used(day)
    return np.unique(used[np.searchsorted(used, starts[starts > first])])


def _days_used(day: np.ndarray) -> np.ndarray:
    return renumber(day - day.min())[0] + day.min()


def _evidence(earlier: np.ndarray, later: np.ndarray, votes: np.ndarray) -> float:
    """Above 1 if each of two periods clearly prefers a cut-off of its own to the other's."""
    pair, votes = np.array([earlier, later]), votes[:2]
    first, second = _best(earlier, votes), _best(later, votes)
    between = np.abs(pair[:, first] - pair[:, second]) * votes  # periods × cut-offs × treatments
    against = np.minimum(between.clip(0).sum(axis=2), -between.clip(None, 0).sum(axis=2))
    clearness = np.abs(between.sum(axis=2)) / (CHANGE_COSTS + BEYOND_LUCK * np.sqrt(against))
    return float(clearness.min(axis=0).max())


def _to_the_day(
    starts: np.ndarray, risk: np.ndarray, made: np.ndarray, day: np.ndarray, votes: np.ndarray
) -> np.ndarray:
    """Move each change to the day that best explains the cases between its two cut-offs."""
    if not len(starts):
        return starts
    cutoffs = _cutoffs(risk, made, intervals_of(day, starts), votes)
    places = np.searchsorted(risk, cutoffs[:, :2])
    edges = [int(day.min()), *starts, int(day.max()) + 1]
    for i in range(len(starts)):
        first, days = edges[i], edges[i + 2] - edges[i]
        for_later = np.zeros(days)
        for vote, old, new in zip(votes, places[i], places[i + 1], strict=False):
            moved = slice(min(old, new), max(old, new))
            inside = (day[moved] >= first) & (day[moved] < first + days)
            evidence = np.sign(old - new) * vote[made[moved][inside]]
            for_later += np.bincount(day[moved][inside] - first, evidence, days)
        so_far = np.cumsum(for_later)[:-1].round(6)
        edges[i + 1] = first + len(so_far) - int(np.argmin(so_far[::-1]))
    used = _days_used(day)
    return np.unique(used[np.searchsorted(used, edges[1:-1])])


def _last_lasting(spell: np.ndarray, starts: np.ndarray, day: np.ndarray) -> int:
    share = sums_by(spell) / len(spell)
    used = _days_used(day)
    step = np.diff(used).min() if len(starts) else 1  # a date may stand for its whole month
    in_last_week = np.append(False, day.max() + step - starts <= 7)
    lasting = share >= np.minimum(np.where(in_last_week, BRIEF_IN_A_WEEK, BRIEF), share.max())
    return int(np.flatnonzero(lasting)[-1])
