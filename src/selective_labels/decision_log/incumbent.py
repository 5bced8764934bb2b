"""The score that was in use: its direction, its scale, and the cut-offs that were set on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from selective_labels.decision_log.book import Book
from selective_labels.decision_log.columns import Score, as_score
from selective_labels.decision_log.cutoff_history import ACCEPTS, REFERS, REJECTS, CutoffHistory
from selective_labels.decision_log.grades import read_grades
from selective_labels.decision_log.keys import paired, rows_of_each
from selective_labels.decision_log.options import LogOptions
from selective_labels.decision_log.ranking import percentiles_within, sorted_with_order
from selective_labels.decision_log.second_cutoff import has_second_cutoff
from selective_labels.terms.special_codes import special_code_note

MOST_UNEXPLAINED = 0.01  # of the automatic decisions
STRATUM_COSTS = 2  # decisions that a stratum's own cut-off must explain, beyond luck
# Each with its cases' positions in the book, in order of risk.
Histories = list[tuple[np.ndarray, CutoffHistory]]


@dataclass(frozen=True, eq=False)
class Incumbent:
    name: str
    score: Score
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
        found = cls(str(name), _facing(score, book), grades, book.decisions.stratum)
        return found._with_cutoffs(book, since) if book.automatic.any() else (found, [])

    @property
    def explains(self) -> bool:
        return self.unexplained <= MOST_UNEXPLAINED

    @cached_property
    def ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """The order of the cases, and their risks in it."""
        return sorted_with_order(np.asarray(self.score.risk, dtype=float))

    @cached_property
    def normal_score(self) -> np.ndarray:
        """Of each case's rank on its own scale."""
        order, risk = self.ranked
        normal = np.empty(len(order), np.float32)
        normal[order] = ndtri(percentiles_within(risk, self.scale[order]))
        return normal

    def in_own_terms(self, risk: np.ndarray) -> np.ndarray:
        """As the user's column would hold them."""
        values = self.score.converted(risk)
        if self.grades is None:
            return values
        return np.array([self.grades[int(v)] if np.isfinite(v) else v for v in values], object)

    def take(self, rows: np.ndarray | slice) -> Self:
        if isinstance(rows, slice):
            return self
        return replace(self, score=self.score.take(rows), scale=self.scale[rows])

    def _with_cutoffs(self, book: Book, since: int | None) -> tuple[Self, Histories]:
        """One history serves all strata if that does as well, since a small stratum can't show a
        change by itself. Cases with no score have a rule of their own, and so a history.
        """
        order, risk = self.ranked
        made = treatments_made(book)[order]
        day = np.zeros(len(order), np.int32) if book.day is None else book.day[order]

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
        vars(found)["ranked"] = order, risk  # spares a sort
        return found, [(order[rows], history) for rows, history in fits]


def treatments_made(book: Book) -> np.ndarray:
    by_rule = np.where(book.decisions.accepted, np.int8(ACCEPTS), np.int8(REJECTS))
    return np.where(book.automatic, by_rule, np.int8(REFERS))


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
        sides = [values[rows][(scored[rows] & side[rows])] for side in (riskier, safer)]
        if weight := min(map(len, sides)):
            # Means within the middle of its range, so that a code such as 9999 can't turn it.
            low, high = sorted(np.median(side) for side in sides)
            if low < high:
                sides = [side.clip(low, high) for side in sides]
            votes += weight * np.sign(sides[0].mean() - sides[1].mean())
    if votes >= 0:
        return score
    return replace(score, risk=np.where(scored, -values, values), higher_is_safer=True)
