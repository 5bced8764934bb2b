"""The score that was in use: its direction, its scale, and the cut-offs that were set on it.

It may come as grades, such as A1 to G5. With no dates, a cut-off that has moved must be told from
knock-out rules and overrides. Those leave a share of exceptions that changes smoothly with the
score. An earlier cut-off leaves a second step in the share rejected.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri, xlogy

from selective_labels.core.errors import InputError, listing
from selective_labels.core.keys import compact, paired, renumber, rows_of_each, sums_by
from selective_labels.core.settings import Column
from selective_labels.core.sorting import levels_of, sorted_keys
from selective_labels.core.text import MISSING, folded
from selective_labels.decision_log.book import Book
from selective_labels.decision_log.columns import Score, as_score
from selective_labels.decision_log.cutoff_history import ACCEPTS, REFERS, REJECTS, CutoffHistory
from selective_labels.decision_log.options import LogOptions
from selective_labels.decision_log.ranking import (
    Ranking,
    equal_bands,
    percentiles_within,
)
from selective_labels.files.table import Table
from selective_labels.terms.special_codes import special_code_note

MOST_UNEXPLAINED = 0.01  # of the automatic decisions
STRATUM_COSTS = 2  # decisions that a stratum's own cut-off must explain, beyond luck
# Each with its cases' positions in the book, in order of risk.
Histories = list[tuple[np.ndarray, CutoffHistory]]
# As in B, B2, BBB+ and Baa1. More letters come first, and a plus before a minus.
_LETTERED = re.compile(r"(?P<letters>([a-z])(?:\2{0,2}|a{1,2})) ?(?P<number>\d*)(?P<sign>[-+]?)")
_NUMBERED = re.compile(r"(?P<word>[a-z][a-z _-]*)(?P<number>\d+)")
BANDS = 64
STEEPEST = 5  # log-odds for each standard deviation of the score, in a trend that is still smooth
CLEARLY_BETTER = 10  # in log-likelihood
LEAST_MOVED = 0.01  # of the decisions


class Steps(NamedTuple):
    """The scores that occur on each scale, in order."""

    scale: np.ndarray
    risk: np.ndarray
    of_case: np.ndarray


@dataclass(frozen=True, eq=False)
class Incumbent:
    name: str
    distinct: Score  # each risk that occurs, in order
    level: np.ndarray  # of each case: its place among those
    grades: list[Any] | None  # if it is no number: the grades that its scores count from 0
    scale: np.ndarray  # of each case: its stratum, or 0 if one cut-off shows that they share one
    unexplained: float = np.nan  # the share of automatic decisions that no cut-off explains
    has_second_cutoff: bool = False  # and no dates to show which is today's

    @classmethod
    def read(cls, book: Book, options: LogOptions, since: int | None) -> tuple[Self, Histories]:
        """With the histories of its cut-offs, if a rule decided any case."""
        name, table = options.incumbent, book.table
        assert name is not None
        values, grades = read_grades(table, name)
        score = as_score(table, name, values, False, options.missing_score)
        if note := special_code_note(str(name), score.risk):
            table.notes.append(note)
        score = _facing(score, book)
        risks, level = levels_of(score.risk)
        found = cls(
            str(name), replace(score, risk=risks), compact(level), grades, book.decisions.stratum
        )
        return found._with_cutoffs(book, since) if book.automatic.any() else (found, [])

    @property
    def explains(self) -> bool:
        return self.unexplained <= MOST_UNEXPLAINED

    @property
    def score(self) -> Score:
        return self.distinct.take(self.level)

    @cached_property
    def steps(self) -> Steps:
        levels = len(self.distinct.risk)
        keys, of_case = renumber(paired(self.scale, self.level, levels))
        return Steps(keys // levels, self.distinct.risk[keys % levels], of_case)

    @cached_property
    def normal_score(self) -> np.ndarray:
        """Of each case's rank on its own scale."""
        scale, risk, of_case = self.steps
        return ndtri(percentiles_within(risk, scale, sums_by(of_case))).astype(np.float32)[of_case]

    def in_own_terms(self, risk: np.ndarray) -> np.ndarray:
        """As the user's column would hold them."""
        values = self.distinct.converted(risk)
        if self.grades is None:
            return values
        return np.array([self.grades[int(v)] if np.isfinite(v) else v for v in values], object)

    def take(self, rows: np.ndarray | slice) -> Self:
        if isinstance(rows, slice):
            return self
        return replace(self, level=self.level[rows], scale=self.scale[rows])

    def _with_cutoffs(self, book: Book, since: int | None) -> tuple[Self, Histories]:
        """One history serves all strata if that does as well, since a small stratum can't show a
        change by itself. Cases with no score have a rule of their own, and so a history.
        """
        order, level = sorted_keys(self.level)
        risk = self.distinct.risk[level]
        made = treatments_made(book)[order]
        day = np.zeros(len(order), np.int32) if book.day is None else book.day.take(order)

        def fit(scale: np.ndarray) -> tuple[list[tuple[Any, CutoffHistory]], float]:
            parts = rows_of_each(paired(scale[order], np.isinf(risk), 2))
            fits = [(r, CutoffHistory.fit(risk[r], made[r], day[r], since)) for r in parts]
            return fits, sum(history.cost for _, history in fits)

        scale, others = np.zeros(len(order), np.int8), int(self.scale.max())
        fits, cost = fit(scale)
        if others and cost > STRATUM_COSTS * others:
            own, own_cost = fit(self.scale)
            if cost - own_cost > STRATUM_COSTS * others + np.sqrt(others * own_cost):
                fits, scale = own, self.scale
        by_rule = [(made[r] == REJECTS, h.beyond, made[r] != REFERS) for r, h in fits]
        wrong = sum(np.count_nonzero((seen != fitted) & own) for seen, fitted, own in by_rule)
        found = replace(self, unexplained=wrong / book.automatic.sum())
        if found.explains:
            found = replace(found, scale=scale)
        elif book.day is None:
            twice = any(has_second_cutoff(risk[r], made[r], h.beyond) for r, h in fits)
            found = replace(found, has_second_cutoff=twice)
        return found, [(order[rows], history) for rows, history in fits]


def treatments_made(book: Book) -> np.ndarray:
    made = np.array([REFERS, REFERS, REJECTS, ACCEPTS], np.int8)
    return made[paired(book.automatic, book.decisions.accepted, 2)]


def _facing(score: Score, book: Book) -> Score:
    """Its direction shows in the rule's decisions, or else in anyone's, or else in the outcomes.

    Each stratum has its say, since they may have scales of their own. An unscored case stays put.
    """
    decisions, values, scored = book.decisions, score.risk, np.isfinite(score.risk)
    accepted, failed = decisions.accepted, decisions.failed
    pairs = [(book.automatic & ~accepted, book.automatic & accepted), (~accepted, accepted)]
    by_outcome = failed, decisions.observed & ~failed
    riskier, safer = next((pair for pair in pairs if all(map(np.any, pair))), by_outcome)
    votes = 0
    for rows in rows_of_each(decisions.stratum):
        sides = [values[rows].compress(scored[rows] & side[rows]) for side in (riskier, safer)]
        if weight := min(map(len, sides)):
            # Means within the middle of its range, so that a code such as 9999 can't turn it.
            low, high = sorted(np.median(side) for side in sides)
            if low < high:
                sides = [side.clip(low, high) for side in sides]
            votes += weight * np.sign(sides[0].mean() - sides[1].mean())
    if votes >= 0:
        return score
    return replace(score, risk=np.where(scored, -values, values), higher_is_safer=True)


def read_grades(table: Table, name: Column) -> tuple[np.ndarray, list[Any] | None]:
    """Each row's number or, with the grades in their order, its grade's place among them."""
    column = table.column(name)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        codes = column.array.codes
        return np.where(codes < 0, np.nan, codes), list(column.cat.categories)
    try:
        return table.numbers(name, allow_missing=True), None
    except InputError:
        names = table.names(name, allow_missing=True)
        known = [grade for grade in names.categories if folded(grade) not in MISSING]
        if np.isfinite(pd.to_numeric(known, errors="coerce")).mean() > 0.5:
            raise
        if (grades := _in_natural_order(known)) is None:
            raise InputError(
                f"{name!r} holds neither numbers nor grades in a natural order, such as A1 to G5: "
                f"{listing(sorted(known, reverse=True))}. Number them, leave the cell empty for no "
                "grade, or give an ordered categorical."
            ) from None
    codes = names.set_categories(grades).codes
    return np.where(codes < 0, np.nan, codes), grades


def _in_natural_order(grades: list[str]) -> list[str] | None:
    keys: dict[str, tuple[Any, ...]] = {}
    for grade in grades:
        if found := _LETTERED.fullmatch(folded(grade)):
            letters, sign = found["letters"], ["+", "", "-"].index(found["sign"])
            keys[grade] = "", letters[0], -len(letters), int(found["number"] or 0), sign
        elif found := _NUMBERED.fullmatch(folded(grade)):
            keys[grade] = found["word"].strip(), int(found["number"])
    one_kind = len(keys) == len(grades) and len({key[0] for key in keys.values()}) == 1
    # A scale may skip a letter, but L, M and H are initials.
    letters = sorted(ord(key[1]) for key in keys.values() if not key[0])
    is_scale = one_kind and np.diff(letters).max(initial=0) <= 2
    return sorted(grades, key=keys.__getitem__) if is_scale else None


def has_second_cutoff(risk: np.ndarray, made: np.ndarray, beyond: np.ndarray) -> bool:
    """The cases come in order of `risk`, and `beyond` marks those past the main cut-off."""
    normal, by_rule = ndtri(Ranking(risk).percentiles()), made != REFERS
    for sign, side in ((1, by_rule & ~beyond), (-1, by_rule & beyond)):
        if not side.any():
            continue
        edges = equal_bands(risk[side], BANDS)
        exception = (made[side] == REJECTS) != beyond[side]
        # From the far end of the side toward the cut-off.
        sums = (np.add.reduceat(v, edges[:-1], dtype=float) for v in (exception, normal[side]))
        exceptions, position, cases = (v[::sign] for v in (*sums, np.diff(edges)))
        if len(cases) > 1 and exceptions.any():
            fit, moved = _step(exceptions, cases)
            is_large = moved > LEAST_MOVED * by_rule.sum()
            if is_large and fit > _trend(exceptions, cases, position / cases) + CLEARLY_BETTER:
                return True
    return False


def _step(events: np.ndarray, cases: np.ndarray) -> tuple[float, float]:
    """The log-likelihood of the best single step, and the events that it adds."""
    before = np.cumsum([events, cases], axis=1)[:, :-1]
    after = np.sum([events, cases], axis=1, keepdims=True) - before
    fits = np.sum([_log_likelihood(k, n, k / n) for k, n in (before, after)], axis=0)
    best = np.argmax(fits)
    return fits[best], after[0, best] - after[1, best] * before[0, best] / before[1, best]


def _trend(events: np.ndarray, cases: np.ndarray, position: np.ndarray) -> float:
    """The log-likelihood of the best logistic trend."""
    from scipy.optimize import minimize  # slow to load

    def loss(line: np.ndarray) -> float:
        chance = expit(line[0] + line[1] * position).clip(1e-12, 1 - 1e-12)
        return -_log_likelihood(events, cases, chance).sum() / cases.sum()

    bounds = [(None, None), (-STEEPEST, STEEPEST)]
    return -minimize(loss, [0, 0], bounds=bounds, tol=1e-12).fun * cases.sum()


def _log_likelihood(events: np.ndarray, cases: np.ndarray, chance: np.ndarray) -> np.ndarray:
    return xlogy(events, chance) + xlogy(cases - events, 1 - chance)
