"""The score that was in use, and how the rule built on it decided, then and now."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from selective_labels.log.columns import Score, read_decision_makers, read_score, read_strata
from selective_labels.log.cutoff_history import CutoffHistory
from selective_labels.log.decisions import FAILED, REJECTED, SUCCEEDED, UNKNOWN
from selective_labels.log.options import LogOptions
from selective_labels.log.ranking import sorted_with_order
from selective_labels.log.rows import Rows
from selective_labels.special_codes import special_code_note

MOST_UNEXPLAINED = 0.01  # of the automatic decisions
MOST_IN_DOUBT = 0.01  # of a stretch's cases, if it is to show the latest rule
MOST_OVERSHOOT = 0.02  # of its cases, that today's cut-off would reject beyond today's share
# Where people's cases lie is weaker evidence of a cut-off: some may be referred at any score.
REFERRAL_WEIGHT = 0.25
# What the latest rule does with a case.
AS_DECIDED, ACCEPTS, REJECTS, REFERS = range(TREATMENTS := 4)


@dataclass(frozen=True, eq=False)
class Incumbent:
    name: str
    score: Score
    unexplained: float = np.nan  # the share of automatic decisions that no cut-off explains
    changes: int = 0  # the days on which the cut-off changed, in any stratum
    changed_on: np.datetime64 | None = None  # the last of those
    passed_over: np.datetime64 | None = None  # a later change, with too few cases since
    # Of each case, if the cut-off has moved: how it fares today, and whether the stretch of days
    # that it lies in can show the latest rule.
    treatment: np.ndarray | None = None
    shows_latest: np.ndarray | None = None

    @classmethod
    def read(
        cls,
        rows: Rows,
        options: LogOptions,
        state: np.ndarray,
        automatic: np.ndarray,
        stratum: np.ndarray,
    ) -> Self:
        """With no `decision_maker`, every case is tried as `automatic`."""
        assert options.incumbent is not None
        if (every := rows.with_young) is not None:  # the young may be all that shows today's rule
            mature = np.flatnonzero(~rows.too_young[~rows.ignored])
            known = np.where(every.accepted, UNKNOWN, REJECTED)
            known[mature] = state
            unnoted = replace(every.table, notes=[])
            maker, names = read_decision_makers(unnoted, options)
            stratum = read_strata(unnoted, options)
            return cls.read(every, options, known, maker >= len(names), stratum).take(mature)
        score = read_score(rows.table, options.incumbent, False, options.missing_score)
        if note := special_code_note(str(options.incumbent), score.risk):
            rows.table.notes.append(note)
        accepted = state != REJECTED
        # Its direction shows in the rule's decisions, or else in anyone's, or else in the outcomes.
        pairs = [(automatic & ~accepted, automatic & accepted), (~accepted, accepted)]
        by_outcome = state == FAILED, state == SUCCEEDED
        riskier, safer = next((pair for pair in pairs if all(map(np.any, pair))), by_outcome)
        found = cls(str(options.incumbent), _facing(score, riskier, safer))
        if not automatic.any():
            return found
        return found._with_history(accepted, automatic, stratum, rows.date)

    @property
    def explains(self) -> bool:
        return self.unexplained <= MOST_UNEXPLAINED

    @cached_property
    def ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """The order of the cases, and their risks in it."""
        return sorted_with_order(np.asarray(self.score.risk, dtype=float))

    def _with_history(
        self,
        accepted: np.ndarray,
        automatic: np.ndarray,
        stratum: np.ndarray,
        date: np.ndarray | None,
    ) -> Self:
        order, risk = self.ranked
        accepted, automatic, stratum = accepted[order], automatic[order], stratum[order]
        day = None if date is None else date.astype("datetime64[D]").astype(int)[order]
        by_rule = np.where(accepted, -1.0, 1.0) * automatic
        rule = CutoffHistory.fit(risk, by_rule, stratum, day)
        wrong = automatic & ((risk >= rule.then) == accepted)
        found = replace(self, unexplained=wrong.sum() / automatic.sum())
        if day is not None:
            referred = REFERRAL_WEIGHT * ~automatic
            rejecting = referring = CutoffHistory.simplest(risk, by_rule - referred, stratum, day)
            if referred.any():
                referring = CutoffHistory.simplest(risk, by_rule + referred, stratum, day)
            found = found._under_latest(order, risk, accepted, automatic, day, rejecting, referring)
        vars(found)["ranked"] = order, risk  # spares a sort
        return found

    def take(self, rows: np.ndarray) -> Self:
        arrays = {name: getattr(self, name) for name in ("treatment", "shows_latest")}
        taken = {name: values[rows] for name, values in arrays.items() if values is not None}
        return replace(self, score=self.score.take(rows), **taken)

    def _under_latest(
        self,
        order: np.ndarray,
        risk: np.ndarray,
        accepted: np.ndarray,
        automatic: np.ndarray,
        day: np.ndarray,
        rejecting: CutoffHistory,
        referring: CutoffHistory,
    ) -> Self:
        """A case that is now rejected leaves no doubt. Any other that moved does: its outcome may
        be hidden, or nobody knows what people would have made of it.

        Stretches run between changes in any stratum, so that those kept have the log's mix.
        """

        def treatment(rejected_from: np.ndarray, referred_from: np.ndarray) -> np.ndarray:
            return np.select(
                [risk >= rejected_from, risk >= referred_from], [REJECTS, REFERS], ACCEPTS
            )

        now = treatment(rejecting.now, referring.now)
        made = np.select([~automatic, accepted], [REFERS, ACCEPTS], REJECTS)
        moved = (now != treatment(rejecting.then, referring.then)) & (now != made)
        if not moved.any():
            return self
        lasting, brief = zip(rejecting.changes(day), referring.changes(day), strict=True)
        starts = np.unique(np.concatenate([*lasting, *brief]))
        stretch = np.searchsorted(starts, day, "right")
        last = np.searchsorted(starts, np.concatenate(lasting), "right").max(initial=0)
        in_doubt = np.bincount(stretch, moved & (now != REJECTS)) / np.bincount(stretch)
        rescaled = _rescaled(stretch, last, made == REJECTS, moved & (now == REJECTS))
        in_log_order = np.argsort(order)
        return replace(
            self,
            changes=max(map(len, lasting)),
            changed_on=_last(lasting),
            passed_over=_last(brief),
            treatment=np.where(moved, now, AS_DECIDED).astype(np.int8)[in_log_order],
            shows_latest=((in_doubt <= MOST_IN_DOUBT) & ~rescaled)[stretch][in_log_order],
        )


def _rescaled(
    stretch: np.ndarray, last: int, rejected: np.ndarray, newly_rejected: np.ndarray
) -> np.ndarray:
    """Marks the stretches in which today's cut-off would reject a share that is further from
    today's than their own was. The score has then moved with the cut-off, as when it is rescaled.
    """
    size = np.bincount(stretch)
    then, now = (np.bincount(stretch, r) / size for r in (rejected, rejected | newly_rejected))
    luck = 3 * np.sqrt(now * (1 - now) * (1 / size + 1 / size[last]))
    return abs(now - now[last]) > abs(then - now[last]) + MOST_OVERSHOOT + luck


def _last(days: tuple[np.ndarray, ...]) -> np.datetime64 | None:
    return max(np.concatenate(days).astype("datetime64[D]"), default=None)


def _facing(score: Score, riskier: np.ndarray, safer: np.ndarray) -> Score:
    """Turned so that the cases marked as `riskier` rank higher. An unscored case stays put."""
    values, scored = score.risk, np.isfinite(score.risk)
    sides = [values[scored & side] for side in (riskier, safer)]
    if not all(map(len, sides)):
        return score
    # Means within the middle of its range, so that a code such as 9999 can't turn it.
    low, high = sorted(np.median(side) for side in sides)
    if low < high:
        sides = [side.clip(low, high) for side in sides]
    if sides[0].mean() >= sides[1].mean():
        return score
    return replace(score, risk=np.where(scored, -values, values), higher_is_safer=True)
