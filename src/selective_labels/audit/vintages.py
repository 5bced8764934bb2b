"""Failures by age for each period of a live log, and what to say of its open cases."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from selective_labels.audit.assumptions import Question
from selective_labels.core.errors import count
from selective_labels.core.keys import paired, sums_by
from selective_labels.core.notes import Note
from selective_labels.decision_log.cell_sums import CellSums
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import FAILED
from selective_labels.decision_log.periods import day_name
from selective_labels.methods.open_cases.projection import Projection
from selective_labels.methods.policy import Gain

COLUMNS = ["period", "age", "cases", "failed_so_far", *Gain().columns("projected")]
MOST_LATE, STILL_HIGH = 0.1, 0.5


class OpenBook(NamedTuple):
    as_of: str
    horizon: int
    open_rows: int
    projected: float  # the share of the verdicts' failures that is still to come

    @classmethod
    def of(cls, log: DecisionLog, today: DecisionLog) -> Self | None:
        if log.live is None:
            return None
        lives, judged = log.live.lives, today.decisions
        seen, every = (
            np.average(y, weights=judged.count) for y in (judged.state == FAILED, judged.outcome)
        )
        share = 1 - seen / every if every else 0.0
        return cls(day_name(lives.as_of), lives.horizon, int(lives.is_open.sum()), share)

    def notes(self) -> Iterator[Note]:
        if self.open_rows:
            yield Note(
                "open_cases",
                f"On {self.as_of}, {count(self.open_rows, 'case')} had yet to reach "
                f"{self.horizon:,} days. They are projected, and supply {self.projected:.0%} of "
                "the failures behind the verdicts.",
            )


def vintages(projection: Projection | None, log: DecisionLog, confidence: float) -> pd.DataFrame:
    """Shares of each period's accepted cases. The band is for those cases, and not for others."""
    if projection is None or log.periods is None or log.live is None:
        return pd.DataFrame(columns=COLUMNS)
    lives, period, names = log.live.lives, log.periods.number, log.periods.names
    weight, ages = lives.count * log.decisions.observed, projection.hazard.terms.ages.edges[1:] - 1

    cases, failed = sums_by(period, weight, len(names)), np.flatnonzero(lives.failed)
    cell = paired(np.searchsorted(ages, lives.failed_at[failed]), period[failed], len(names))
    so_far = sums_by(cell, weight[failed], len(ages) * len(names)).reshape(len(ages), -1).cumsum(0)
    low = high = to_come = projection.chances.to_come
    if pending := log.decisions.open:
        sums = CellSums(period, len(names), None, weight, pending=pending, stakes=[weight])
        error, z = sums.forecast_error, ndtri((1 + confidence) / 2)
        whole = np.maximum(to_come[-1], 1e-300)
        factor = np.exp(z * np.linalg.norm(error.of_fit, axis=1) / whole)
        luck = z * np.sqrt(error.of_luck.diagonal() / 2 * to_come / whole)
        low = np.maximum(to_come - np.hypot(to_come * (1 - 1 / factor), luck), 0)
        high = to_come + np.hypot(to_come * (factor - 1), luck)
    shares = np.minimum(so_far + np.array([0 * low, to_come, low, high]), cases) / np.maximum(
        cases, 1e-300
    )
    columns = np.repeat(names, len(ages)), np.tile(ages.astype(int), len(names))
    values = [*columns, cases.round().astype(int).repeat(len(ages)), *(s.T.ravel() for s in shares)]
    table = pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
    return table[(cases > 0).repeat(len(ages))].reset_index(drop=True)


def whole_term(projection: Projection) -> Iterator[Question]:
    """Failures after the horizon count as successes, and so earn. That can reverse a profit."""
    lives = projection.lives
    older = lives.count * (lives.at_risk & (lives.age >= lives.horizon))
    late, in_time = older @ lives.failed_late, older @ lives.failed
    some = np.flatnonzero(lives.at_risk)
    hazard = projection.hazard.rates(some[:: 1 + len(some) // 10_000]).mean(axis=1)
    if late > MOST_LATE * (late + in_time):
        sign = f"Of the older cases' failures, {late / (late + in_time):.0%} came later"
    elif in_time and hazard[-1] > STILL_HIGH * hazard.max():
        sign = f"At that age cases still fail at {hazard[-1] / hazard.max():.0%} of their peak rate"
    else:
        return
    yield Question(
        "whole_term",
        f"Do `earns` and `costs` cover just the first {lives.horizon:,} days? {sign}, and a later "
        "failure counts as a success. If they cover the whole term, lengthen `matures_after`.",
    )
