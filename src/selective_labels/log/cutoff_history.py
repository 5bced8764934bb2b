"""Recover a rule's cut-offs from its decisions. Each stratum's may change on any day."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selective_labels.log.keys import paired, renumber
from selective_labels.log.ranking import band_numbers, equal_bands

LEVELS = 256  # of the score, while the days of change are sought
CHANGE_COSTS = 4  # a change must explain more decisions than this
BEYOND_LUCK = 3  # and this many standard deviations of those that nothing explains
BRIEF = 0.01  # of a stratum's cases. A spell with fewer may be an outage, and is not today's rule


@dataclass(frozen=True)
class CutoffHistory:
    """A *spell* is a stratum's stretch of days under one cut-off."""

    spell: np.ndarray  # of each case
    cutoff: np.ndarray  # of each spell: the lowest score that lies beyond it
    latest: np.ndarray  # of each spell: its stratum's last that was not brief

    @classmethod
    def simplest(
        cls, score: np.ndarray, beyond: np.ndarray, stratum: np.ndarray, day: np.ndarray
    ) -> Self:
        """One history for all strata if that does as well, since a small stratum can't show a
        change by itself. Cases with no score have a rule of their own, and so a history.
        """
        unscored = np.isinf(score)
        own = cls.fit(score, beyond, renumber(paired(stratum, unscored, 2))[1], day)
        if not stratum.any():
            return own
        shared = cls.fit(score, beyond, renumber(unscored.astype(int))[1], day)
        return min(shared, own, key=lambda history: history._cost(score, beyond))

    @classmethod
    def fit(
        cls, score: np.ndarray, beyond: np.ndarray, stratum: np.ndarray, day: np.ndarray | None
    ) -> Self:
        """The cases come in order of `score`.

        `beyond` is positive for a case that should lie beyond the cut-off and negative for one that
        should not. Its size is the cost of being wrong.

        Where something else decides too, a cut-off that moves explains more by luck alone. So any
        changes are sought again, at a price that grows with the errors that a change crosses.
        """
        if day is None:
            return cls._of(stratum, score, beyond, stratum)
        level = band_numbers(equal_bands(score, LEVELS))
        price = np.full(int(stratum.max()) + 1, float(CHANGE_COSTS))
        found = cls._of(_spells(level, beyond, stratum, day, price), score, beyond, stratum)
        if not found.earlier.any():
            return found
        wrong = beyond * found._crossed(score) * ((score >= found.then) != (beyond > 0))
        if not wrong.any():
            return found
        price += BEYOND_LUCK * np.sqrt(np.bincount(stratum, wrong**2))
        return cls._of(_spells(level, beyond, stratum, day, price), score, beyond, stratum)

    @classmethod
    def _of(
        cls, spell: np.ndarray, score: np.ndarray, beyond: np.ndarray, stratum: np.ndarray
    ) -> Self:
        spell = renumber(spell)[1]
        cutoff = np.array([_best(score[rows], beyond[rows]) for rows in _rows_of_each(spell)])
        of_spell = np.zeros(len(cutoff), int)
        of_spell[spell] = stratum
        size = np.bincount(spell)
        enough = np.minimum(BRIEF * np.bincount(of_spell, size), _most(of_spell, size))
        lasting = np.flatnonzero(size >= enough[of_spell])
        return cls(spell, cutoff, _most(of_spell[lasting], lasting)[of_spell])

    def changes(self, day: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The days on which a stratum's cut-off changed: up to its latest, and briefly since."""
        first = -_most(self.spell, -day)
        spell = np.flatnonzero(self.latest[1:] == self.latest[:-1]) + 1
        lasting = spell <= self.latest[spell]
        return np.unique(first[spell[lasting]]), np.unique(first[spell[~lasting]])

    def _cost(self, score: np.ndarray, beyond: np.ndarray) -> float:
        errors = np.abs(beyond) @ ((score >= self.then) != (beyond > 0))
        return errors + CHANGE_COSTS * (len(self.latest) - len(set(self.latest)))

    def _crossed(self, score: np.ndarray) -> np.ndarray:
        """Whether each case lies between its stratum's lowest cut-off and its highest."""
        cutoff = np.where(np.isnan(self.cutoff), np.inf, self.cutoff)
        _, first, stratum = np.unique(self.latest, return_index=True, return_inverse=True)
        low, high = (end.reduceat(cutoff, first)[stratum] for end in (np.minimum, np.maximum))
        return (score >= low[self.spell]) & (score <= high[self.spell])

    @property
    def then(self) -> np.ndarray:
        """Each case's own cut-off."""
        return self.cutoff[self.spell]

    @property
    def now(self) -> np.ndarray:
        return self.cutoff[self.latest][self.spell]

    @property
    def earlier(self) -> np.ndarray:
        return (self.latest != np.arange(len(self.latest)))[self.spell]


def _most(key: np.ndarray, values: np.ndarray) -> np.ndarray:
    most = np.full(int(key.max()) + 1, values.min())
    np.maximum.at(most, key, values)
    return most


def _best(score: np.ndarray, beyond: np.ndarray) -> float:
    """The cut-off that costs least. If none lies beyond, it is NaN, which no score reaches."""
    starts = np.flatnonzero(np.concatenate([[True], score[1:] != score[:-1], [True]]))
    cost = np.append(0, np.cumsum(beyond))[starts]
    place = starts[len(cost) - 1 - np.argmin(cost[::-1].round(6))]
    return score[place] if place < len(score) else np.nan


def _spells(
    level: np.ndarray, beyond: np.ndarray, stratum: np.ndarray, day: np.ndarray, price: np.ndarray
) -> np.ndarray:
    """Viterbi's algorithm, over days. For a cut-off k, on day d:

    cost(d, k) = that day's errors at k + min(cost(d − 1, k), minⱼ cost(d − 1, j) + price).
    """
    days, day = renumber(day)
    strata, width = int(stratum.max()) + 1, int(level.max()) + 2
    cost, since = np.zeros((strata, width)), np.zeros((strata, width), int)
    began = np.zeros((len(days), strata), np.int32)  # the day on which the best last spell began
    for today, rows in enumerate(_rows_of_each(day)):
        present, place = np.unique(stratum[rows], return_inverse=True)
        errors = np.bincount(
            paired(place, level[rows] + 1, width), beyond[rows], len(present) * width
        )
        afresh = cost[present].min(axis=1, keepdims=True) + price[present, None]
        since[present] = np.where(afresh < cost[present], today, since[present])
        cost[present] = np.minimum(afresh, cost[present]) + errors.reshape(-1, width).cumsum(axis=1)
        began[today] = began[today - 1]
        began[today, present] = since[present, cost[present].argmin(axis=1)]
    changes = np.zeros(began.shape, bool)
    for column, start in enumerate(began[-1]):
        while start > 0:
            changes[start, column] = True
            start = began[start - 1, column]
    return paired(stratum, changes.cumsum(axis=0)[day, stratum], len(days))


def _rows_of_each(key: np.ndarray) -> list[np.ndarray]:
    if not key.any():
        return [np.arange(len(key))]
    return np.split(np.argsort(key, kind="stable"), np.cumsum(np.bincount(key))[:-1])
