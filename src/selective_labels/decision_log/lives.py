"""How long each case of a live log has been at risk, and when it failed."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from selective_labels.core.errors import InputError, count
from selective_labels.decision_log.options import LogOptions
from selective_labels.decision_log.periods import day_name
from selective_labels.decision_log.rows import Rows, dates_or_gaps, given_day, read_counts
from selective_labels.files.table import Table

NEVER = np.iinfo(np.int32).max
FEWEST_MATURE = 200  # accepted cases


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
        failed, missing = table.aside().answers(options.outcome, options.failure, "failure", tried)
        failed = failed & tried
        dates = dates_or_gaps(table, column, options, tried)
        dated, failed_on = ~np.isnat(dates), dates.astype(np.int64)
        problems = {
            f"leaves a failure in {options.outcome!r} with no day.": failed & ~dated,
            f"is a day of failure, but {options.outcome!r} does not say that this case failed. "
            "Check `failure`. For any other case, leave the cell empty.": dated & ~failed,
            f"is before the decision, in {options.date!r}.": dated & (failed_on < day),
            f"is after `as_of`, {day_name(as_of)}. Correct that or, if the failure was not known "
            "then, empty this cell and its outcome.": dated & (failed_on > as_of),
        }
        for problem, rows in problems.items():
            if rows.any():
                table.refuse(column, rows, problem)
        age, failed_at = as_of - day, np.where(failed, failed_on - day, NEVER).astype(np.int32)
        at_risk = tried & (~missing | (age < horizon))
        weights = read_counts(table, options)
        weights = np.ones(len(day)) if weights is None else weights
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
        return replace(self, **{name: getattr(self, name)[rows] for name in _PER_CASE})

    @property
    def failed(self) -> np.ndarray:
        return self.failed_at <= self.horizon

    @property
    def failed_late(self) -> np.ndarray:
        return ~self.failed & (self.failed_at != NEVER)

    @property
    def is_open(self) -> np.ndarray:
        return self.at_risk & ~self.failed & (self.age < self.horizon)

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


_PER_CASE = "age", "failed_at", "at_risk", "count"
