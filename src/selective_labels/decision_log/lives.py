"""How long each case of a live log has been at risk, and when it failed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from selective_labels.core.errors import InputError, count
from selective_labels.decision_log.options import LogOptions
from selective_labels.decision_log.periods import day_name
from selective_labels.decision_log.rows import (
    Rows,
    dates_or_gaps,
    given_day,
    read_counts,
    read_failures,
)
from selective_labels.files.table import Table

NEVER = np.iinfo(np.int32).max
FEWEST_MATURE = 200  # accepted cases
LEAST_BATCH = 3  # failures on each day that has any, if they are booked in batches
FEW_BLANK, MANY_BLANK = 0.02, 0.1  # of the mature cases' outcomes


@dataclass(frozen=True)
class Lives:
    """Arrays have an entry for each case. Ages are in days."""

    age: np.ndarray  # on the day of the extract; negative if it was decided later
    failed_at: np.ndarray  # its age, even if that is beyond the horizon; or NEVER
    at_risk: np.ndarray  # it went ahead, and its outcome so far is known
    count: np.ndarray
    horizon: int
    as_of: int  # counted from 1 January 1970

    @classmethod
    def read(cls, table: Table, options: LogOptions, day: np.ndarray, tried: np.ndarray) -> Self:
        """`tried` marks the cases that were accepted, or drawn in a trial."""
        column, horizon = options.failed_on, options.matures_after
        assert horizon is not None
        as_of = int(given_day(options, "as_of").astype(int))
        failed, missing = read_failures(table.aside(), options, tried)
        failed = failed & tried
        dates = dates_or_gaps(table, column, options, tried)
        dated, failed_on = ~np.isnat(dates), dates.astype(np.int64)
        problems = {
            f"leaves a failure in {options.outcome!r} with no day. Give one, or check "
            "`failure`.": failed & ~dated,
            f"is a day of failure, but {options.outcome!r} does not say that this case failed. "
            "Check `failure`. For any other case, leave the cell empty.": dated & ~failed,
            f"is before the decision, in {options.date!r}. If it names only a month, give that "
            "month's last day.": dated & (failed_on < day),
            f"is after `as_of`, {day_name(as_of)}. Correct that or, if the failure was not known "
            "then, empty this cell and its outcome.": dated & (failed_on > as_of),
        }
        for problem, rows in problems.items():
            if rows.any():
                table.refuse(column, rows, problem)
        age, failed_at = as_of - day, np.where(failed, failed_on - day, NEVER).astype(np.int32)
        is_young = age < horizon
        at_risk = tried & (~missing | is_young)
        if options.missing_outcome == "unknown":
            blanks = missing[tried & ~is_young], missing[tried & is_young]
            at_risk &= ~missing | _blank_means_open(*blanks, options)
        weights = read_counts(table, options)
        weights = np.broadcast_to(1.0, len(day)) if weights is None else weights
        return cls(age, failed_at, at_risk, weights, horizon, as_of)

    @classmethod
    def earlier(cls, rows: Rows, options: LogOptions) -> Self | None:
        """The accepted rows that a score was fitted on, in an order that their content settles."""
        if rows.every is None or rows.every.day is None or not rows.in_training.any():
            return None
        tried = rows.every.accepted & rows.in_training[~rows.ignored]
        lives = cls.read(rows.every.table.aside(), options, rows.every.day, tried)
        lives = lives.take(np.flatnonzero(lives.at_risk))
        return lives.take(np.lexsort((lives.count, lives.failed_at, lives.age)))

    def __add__(self, other: Self) -> Self:
        joined: dict[str, Any] = {
            name: np.append(getattr(self, name), getattr(other, name)) for name in _PER_CASE
        }
        return replace(self, **joined)

    def take(self, rows: np.ndarray) -> Self:
        names = _PER_CASE if self.count.strides[0] else _PER_CASE[:-1]  # ones take no memory
        taken: dict[str, Any] = {name: getattr(self, name)[rows] for name in names}
        taken.setdefault("count", np.broadcast_to(1.0, len(taken["age"])))
        return replace(self, **taken)

    @cached_property
    def failed(self) -> np.ndarray:
        return self.failed_at <= self.horizon

    @property
    def failed_late(self) -> np.ndarray:
        return ~self.failed & (self.failed_at != NEVER)

    @cached_property
    def is_open(self) -> np.ndarray:
        return self.at_risk & ~self.failed & (self.age < self.horizon)

    @cached_property
    def grain(self) -> float:
        """The days from one booking of failures to the next, such as 30 for each month's end."""
        days_ago = (self.age - self.failed_at)[self.at_risk & self.failed]
        booked = np.unique(days_ago)
        is_batched = 2 < len(booked) <= len(days_ago) / LEAST_BATCH
        return float(np.median(np.diff(booked))) if is_batched else 1.0

    def between_bookings(self) -> Self:
        """With the day of the extract moved to half-way from the last booking to the next.

        Older cases show what is known at each age on an average day. Just after a booking more
        than that is known of the young ones, which would look the riskier for it.
        """
        if (grain := self.grain) <= 1:
            return self
        since = (self.age - self.failed_at)[self.at_risk & self.failed].min()
        shift = int(grain // 2 - since) if since <= grain + 1 else 0
        return replace(self, age=self.age + shift, as_of=self.as_of + shift)

    def require_mature(self) -> None:
        """Only cases that have reached the horizon show how the others will age."""
        ages = self.age[self.at_risk]
        if (mature := int(np.sum(ages >= self.horizon))) >= FEWEST_MATURE:
            return
        remedy = "Audit it again when it is longer."
        if len(ages) >= FEWEST_MATURE and (longest := np.sort(ages)[-FEWEST_MATURE]) > 0:
            remedy = f"The longest that this log can support is `matures_after={longest}`."
        raise InputError(
            f"Only {count(mature, 'accepted case')} had reached {self.horizon:,} days by "
            f"{day_name(self.as_of)}, and it takes {FEWEST_MATURE} to show how the open ones will "
            f"age. {remedy}"
        )


def _blank_means_open(mature: np.ndarray, young: np.ndarray, options: LogOptions) -> bool:
    """Each marks the blank outcomes. A young one is unknown if old ones are blank as often."""
    if not (len(mature) and young.any()) or (lost := mature.mean()) <= FEW_BLANK:
        return True
    if young.mean() < min(2 * lost, 0.5):
        return False
    if lost > MANY_BLANK:
        raise InputError(
            f"Column {options.outcome!r} is blank for {lost:.0%} of the mature cases, so on a "
            "young one a blank may mean either unknown or still running. Write a success for every "
            "case that is known not to have failed, and leave only the others blank."
        )
    return True


_PER_CASE = "age", "failed_at", "at_risk", "count"
