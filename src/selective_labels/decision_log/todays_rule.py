"""What today's rule would do with each case, and on which days the log can show that."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from selective_labels.core.keys import intervals_of, rows_of_each, sums_by
from selective_labels.decision_log.book import Book
from selective_labels.decision_log.cutoff_history import AS_DECIDED, REFERS, REJECTS, CutoffHistory
from selective_labels.decision_log.incumbent import Histories, treatments_made
from selective_labels.decision_log.options import LogOptions

MOST_IN_DOUBT = 0.01  # of a stretch's cases, if it is to show today's rule
MOST_OVERSHOOT = 0.02  # of its cases, that today's cut-off would reject beyond today's share
FEW_REFERRALS = 0.02  # of the cases that the score would have the rule decide
# A stratum has closed after this many days without a case, in which this many were due.
CLOSED_DAYS, CLOSED_CASES = 30, 20


@dataclass(frozen=True)
class TodaysRule:
    treatment: np.ndarray  # of each case, where that is not as it was decided
    shown: np.ndarray  # whether each case lies among days, and in a stratum, that can show it
    changes: int = 0  # of the cut-offs, in the stratum that had most
    since: int | None = None  # the day on which it began
    passed_over: int | None = None  # that of a later change, with too few cases since
    closed: list[str] = field(default_factory=list)  # strata

    @classmethod
    def of(
        cls, book: Book, histories: Histories, options: LogOptions, since: int | None
    ) -> Self | None:
        """None if every case was decided as it would be today."""
        if book.day is None:
            return None
        found = cls._after_changes(book, book.day, histories)
        closed, names = _closed_strata(book, book.day, options)
        if found is None and not names and (since is None or since <= book.day.min()):
            return None
        found = found or cls(np.full(len(closed), AS_DECIDED, np.int8), np.ones(len(closed), bool))
        if since is not None:
            found = replace(found, shown=book.day >= since, since=since)
        if histories:
            treatment = np.where(closed, np.int8(REJECTS), found.treatment)
            return replace(found, treatment=treatment, closed=names)
        return replace(found, shown=found.shown & ~closed, closed=names)

    @classmethod
    def _after_changes(cls, book: Book, day: np.ndarray, histories: Histories) -> Self | None:
        """Stretches run between changes in any stratum, so that those kept have the log's mix."""
        if not any(len(history.starts) for _, history in histories):
            return None
        made, in_doubt = treatments_made(book), np.zeros(len(day), bool)
        treatment = np.full(len(day), AS_DECIDED, np.int8)
        for rows, history in histories:
            treatment[rows], in_doubt[rows] = _treated_today(history, made[rows])
        lasting = [history.starts[: history.latest] for _, history in histories]
        brief = [history.starts[history.latest :] for _, history in histories]
        since, passed_over = (max(np.concatenate(days), default=None) for days in (lasting, brief))
        starts = np.unique(np.concatenate([*lasting, *brief]))
        stretch = intervals_of(day, starts)
        last = 0 if since is None else int(np.searchsorted(starts, since, "right"))
        size, rejected = sums_by(stretch), made == REJECTS
        doubted, then, newly = (
            sums_by(stretch[np.flatnonzero(marked)], size=len(size)) / size
            for marked in (in_doubt, rejected, ~rejected & (treatment == REJECTS))
        )
        shown = (doubted <= MOST_IN_DOUBT) & ~_rescaled(size, last, then, then + newly)
        return cls(treatment, shown[stretch], max(map(len, lasting)), since, passed_over)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, treatment=self.treatment[rows], shown=self.shown[rows])


def _treated_today(history: CutoffHistory, made: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each case's new treatment, and whether what would follow is in doubt.

    A case that is now rejected leaves no doubt. Any other that moved does: its outcome may be
    hidden, or nobody knows what people would have made of it.
    """
    then, now, referred = history.then, history.now, made == REFERS
    moved = (now != then) & (now != made)
    # People may also see cases whatever their score, such as the largest loans. Outside the band
    # those still go to people. Inside it, the log can't tell them from the rest.
    today = history.spell == history.latest
    cases, referrals = (sums_by(now[today & own], size=3) for own in (True, referred))
    may_still_be = referred & (referrals > FEW_REFERRALS * cases)[now]
    in_doubt = moved & np.where(may_still_be, then == REFERS, now != REJECTS)
    return np.where(moved & ~may_still_be, now, np.int8(AS_DECIDED)), in_doubt


def _rescaled(size: np.ndarray, last: int, then: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Marks the stretches in which today's cut-off would reject a share that is further from
    today's than their own was. The score has then moved with the cut-off, as when it is rescaled.
    """
    luck = 3 * np.sqrt(now * (1 - now).clip(0) * (1 / size + 1 / size[last]))
    return abs(now - now[last]) > abs(then - now[last]) + MOST_OVERSHOOT + luck


def _closed_strata(
    book: Book, day: np.ndarray, options: LogOptions
) -> tuple[np.ndarray, list[str]]:
    """Marks the cases of strata that have ceased, such as a product no longer sold, and names them.

    A stratum whose place new ones took, as one year's follows another's, has not closed.
    """
    closed, names = np.zeros(len(day), bool), list[str]()
    if not options.strata:
        return closed, names
    day, parts = day - day.min(), rows_of_each(book.decisions.stratum)
    up_to = np.append(0, np.cumsum(np.bincount(day)))  # the cases before each day
    days = [np.unique(day[rows], return_counts=True) for rows in parts]
    opened, sizes = np.transpose([(used[0], cases.sum()) for used, cases in days])
    for rows, (used, cases) in zip(parts, days, strict=True):
        first, last = used[[0, -1]]
        due = cases.sum() / (up_to[last + 1] - up_to[first]) * (len(day) - up_to[last + 1])
        usual_gap = 2 * np.diff(used).max(initial=0)
        if day.max() - last <= max(CLOSED_DAYS, usual_gap) or due < CLOSED_CASES:
            continue
        if sizes[opened > max(last - CLOSED_DAYS, first)].sum() < due / 2:
            closed[rows] = True
            cells = (book.table.names(name)[rows][0] for name in options.strata)
            names.append(", ".join(cells))
    return closed, names
