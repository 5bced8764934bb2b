"""Give each open case its chance of failing: 1 − exp(−its hazard over the days that remain).

The fit's own error is not the whole doubt, because the future is never quite like the past. So the
hazard still to come may also be off by a common factor, and by a tilt toward the riskier cases.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import pdtr

from selective_labels.core.errors import InputError
from selective_labels.core.folds import drawn_labels
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.lives import Lives
from selective_labels.decision_log.pending import Pending
from selective_labels.decision_log.periods import day_name
from selective_labels.methods.open_cases.covariates import Risks
from selective_labels.methods.open_cases.hazard import Hazard

FACTOR, TILT = 0.22, 0.08  # standard deviations, in the log of the hazard
MOST_SAMPLED = 50_000  # open cases, for their errors
BATCH = 50_000
LAST_DAYS = (183, 122, 91, 61, 30, 14, 7)
FAR_FEWER, LEAST_MISSING, LEVEL = 0.5, 0.03, 1e-4


@dataclass(frozen=True)
class Projection:
    log: DecisionLog
    hazard: Hazard

    @classmethod
    def of(cls, log: DecisionLog, risks: Risks, train: np.ndarray | None = None) -> Self:
        """As `Hazard.fit`."""
        found = cls(log, Hazard.fit(log, risks, train))
        if train is None:
            found._refuse_delay()
        return found

    @property
    def lives(self) -> Lives:
        return self.hazard.terms.lives

    @cached_property
    def is_open(self) -> np.ndarray:
        """Those that may yet be booked as failures within the horizon."""
        assert self.log.live is not None
        return self.log.live.lives.is_open & self.lives.is_open[: len(self.log)]

    def to_come(self, rows: np.ndarray) -> np.ndarray:
        """Bands × cases: the hazard that is left."""
        return self.hazard.rates(rows) * self._days_left(rows)

    def _days_left(self, rows: np.ndarray) -> np.ndarray:
        return self.hazard.terms.ages.days(self.lives.age[rows] + 1, np.inf)

    @cached_property
    def chances(self) -> tuple[np.ndarray, np.ndarray]:
        """`Pending`'s `chance` and `arrived`."""
        lives, size, terms = self.lives, len(self.log), self.hazard.terms
        chance, arrived = np.zeros(size), np.ones(size)
        for rows in batches((lives.at_risk & (lives.age < lives.horizon))[:size]):
            rates, now = self.hazard.rates(rows), lives.age[rows] + 1
            past, left = (
                np.sum(rates * terms.ages.days(*span), 0) for span in ((0, now), (now, np.inf))
            )
            chance[rows] = -np.expm1(-left) * self.is_open[rows]
            arrived[rows] = np.expm1(-past) / np.expm1(-past - left)
        return chance, arrived

    def completed(self) -> DecisionLog:
        """The log itself, if no case is open."""
        if not len(rows := np.flatnonzero(self.is_open)):
            return self.log
        chance, arrived = self.chances
        sample = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_SAMPLED])
        error_row = np.full(len(chance), -1, np.int32)
        error_row[sample] = np.arange(len(sample))
        rates = self.hazard.rates(sample)
        left = rates * self._days_left(sample)
        risk = np.log(rates.sum(axis=0))
        risk = (risk - np.average(risk, weights=chance[sample])) / (risk.std() or 1)
        form = left.sum(axis=0) * np.array([np.full(len(risk), FACTOR), TILT * risk])
        errors = np.column_stack([*form, self.hazard.errors(sample, left)])
        pending = Pending(
            chance=chance,
            arrived=arrived,
            drawn=drawn_labels(chance, 0) == 1,
            error_row=error_row,
            errors=(1 - chance[sample, None]) * errors,
            stands_for=len(rows) / len(sample),
            clustering=self.hazard.clustering,
        )
        return replace(self.log, decisions=replace(self.log.decisions, pending=pending))

    def _refuse_delay(self) -> None:
        """Failures that are dated back, or reported late, leave the last days nearly empty."""
        lives = self.lives
        if not self.is_open.any():
            return
        days_ago = (lives.age - lives.failed_at)[lives.failed]
        grain = lives.grain
        spans = [days for days in LAST_DAYS if 2 * grain < days <= lives.horizon]
        expected = np.zeros(len(spans))
        recent = lives.at_risk & (lives.age < lives.horizon + max(LAST_DAYS))
        for rows in batches(recent):
            rates, age = self.hazard.rates(rows), lives.age[rows]
            end = 1 + np.minimum(age, lives.failed_at[rows])
            for place, days in enumerate(spans):
                exposure = self.hazard.terms.ages.days(1 + age - days, end)
                expected[place] += np.sum(rates * exposure, axis=0) @ lives.count[rows]
        counts = lives.count[lives.failed]
        for days, due in zip(spans, expected, strict=True):
            seen, unit = counts @ (days_ago < days), counts.mean() * self.hazard.clustering
            is_large = seen < FAR_FEWER * due and due - seen > LEAST_MISSING * counts.sum()
            if is_large and pdtr(seen / unit, due / unit) < LEVEL:
                raise InputError(
                    f"The last {days} days before `as_of` hold {seen:,.0f} failures, where the "
                    f"earlier ones lead us to expect {due:,.0f}. The latest is dated "
                    f"{day_name(lives.as_of - days_ago.min())}. `failed_on` must be the day on "
                    "which a failure became known. If it is dated back, as to the last payment, or "
                    "is reported late, set `as_of` back by the longest delay, and count any "
                    "failure that is dated after that day as still running."
                )


def batches(marked: np.ndarray) -> Iterator[np.ndarray]:
    rows = np.flatnonzero(marked)
    return (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))
