"""Give each open case its chance of failing: 1 − exp(−its hazard over the days that remain).

The fit's own error is not the whole doubt, because the future is never quite like the past. So the
hazard still to come may also be off by a common factor, and by a tilt toward the riskier cases.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import pdtr

from selective_labels.core.errors import InputError
from selective_labels.core.folds import drawn_labels
from selective_labels.core.keys import sums_by
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.lives import NEVER, Lives
from selective_labels.decision_log.pending import Pending
from selective_labels.decision_log.periods import day_name
from selective_labels.methods.open_cases.covariates import Risks
from selective_labels.methods.open_cases.hazard import Hazard

FACTOR, TILT = 0.22, 0.08  # standard deviations, in the log of the hazard
MOST_SAMPLED = 50_000  # open cases, for their errors
MOST_CHECKED = 200_000  # recent cases, for the failures that they lead us to expect
BATCH = 20_000
LAST_DAYS = (183, 122, 91, 61, 30, 14, 7)
FAR_FEWER, LEAST_MISSING, LEVEL = 0.5, 0.03, 1e-4


class Chances(NamedTuple):
    chance: np.ndarray  # as in `Pending`
    arrived: np.ndarray  # as in `DecisionLog`
    to_come: np.ndarray  # bands × periods: accepted cases that are yet to fail, by the band's end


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

    def _days_left(self, rows: np.ndarray) -> np.ndarray:
        return self.hazard.terms.ages.days(self.lives.age[rows] + 1, NEVER)

    @cached_property
    def chances(self) -> Chances:
        lives, log, ages = self.lives, self.log, self.hazard.terms.ages
        assert log.periods is not None
        chance, arrived, periods = np.zeros(len(log)), np.ones(len(log)), len(log.periods.names)
        to_come = np.zeros((len(ages.middles), periods))
        young = np.flatnonzero((lives.at_risk & (lives.age < lives.horizon))[: len(log)])
        for start in range(0, len(young), BATCH):
            rows = young[start : start + BATCH]
            rates, is_open = self.hazard.rates(rows), self.is_open[rows]
            past = np.einsum("br,br->r", rates, ages.days(0, lives.age[rows] + 1))
            left = np.cumsum(rates * self._days_left(rows), axis=0)
            by_age = -np.expm1(-left)
            chance[rows] = by_age[-1] * is_open
            arrived[rows] = np.expm1(-past) / np.expm1(-past - left[-1])
            weight = lives.count[rows] * (is_open & log.decisions.observed[rows])
            period = log.periods.number[rows].astype(int)
            to_come += [sums_by(period, weight * own, periods) for own in by_age]
        return Chances(chance, arrived, to_come)

    def completed(self) -> DecisionLog:
        """The log itself, if no case is open."""
        if not len(rows := np.flatnonzero(self.is_open)):
            return self.log
        chance, arrived, _ = self.chances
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
            drawn=drawn_labels(chance, 0) == 1,
            error_row=error_row,
            errors=(1 - chance[sample, None]) * errors,
            stands_for=len(rows) / len(sample),
            clustering=self.hazard.clustering,
        )
        decisions = replace(self.log.decisions, pending=pending)
        return replace(self.log, decisions=decisions, arrived=arrived)

    def _refuse_delay(self) -> None:
        """Failures that are dated back, or reported late, leave the last days nearly empty."""
        lives = self.lives
        if not self.is_open.any():
            return
        days_ago = (lives.age - lives.failed_at)[lives.failed]
        grain = lives.grain
        spans = [days for days in LAST_DAYS if 2 * grain < days <= lives.horizon]
        recent = np.flatnonzero(lives.at_risk & (lives.age < lives.horizon + max(LAST_DAYS)))
        step = 1 + len(recent) // MOST_CHECKED
        rows, counts = recent[::step], lives.count[lives.failed]
        rates, age = self.hazard.rates(rows) * step * lives.count[rows], lives.age[rows]
        end = 1 + np.minimum(age, lives.failed_at[rows])
        for days in spans:
            due = np.vdot(rates, self.hazard.terms.ages.days(1 + age - days, end))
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
