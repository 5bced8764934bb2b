"""One score's record in each period. It counts cases, whatever their amounts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.log.cases import Cases
from selective_labels.log.cell_sums import design_effect
from selective_labels.log.columns import Score
from selective_labels.log.keys import paired
from selective_labels.log.ranking import band_numbers, equal_bands

BANDS = 10  # of the score, for the stability index
FIRST_SHARE = 0.25  # of the cases: the periods that later ones are compared with
LATEST_SHARES = (1 / 6, 1 / 3)
COLUMNS = [
    *("period", "cases", "acceptance_rate"),
    *("predicted", "actual", "stability_index", "failures"),
]


@dataclass(frozen=True)
class Record:
    """Arrays have an entry for each period. With no dates, the log is one period."""

    names: list[str]
    by_band: np.ndarray  # periods × bands, of all cases
    accepted: np.ndarray
    seen: np.ndarray  # these three are of accepted cases with a score and an outcome
    failures: np.ndarray
    expected: np.ndarray  # by the score if it is a probability, and else by each band's own rate
    is_probability: bool
    mean_score: float  # of all scored cases, as a probability
    clustering: float  # the design effect on failures
    repeats: float  # that on scores

    @classmethod
    def of(cls, cases: Cases, score: Score) -> Self | None:
        """None if there is nothing to follow: no dates, and a score that is no probability."""
        is_probability = score.is_probability
        if not is_probability and cases.log.periods is None:
            return None
        scored = np.isfinite(cases.score)
        risk = cases.score[scored] + score.higher_is_safer
        names, period = [""], np.zeros(len(cases), np.int8)
        if periods := cases.log.periods:
            names, period = periods.names, periods.number[cases.row]
        edges = equal_bands(cases.score, BANDS)
        band, bands = band_numbers(edges), len(edges) - 1
        seen = cases.observed & scored
        failed = cases.failed[seen]
        if is_probability:
            chance = risk[seen[scored]]
        else:
            own = band[seen]
            chance = np.bincount(own, failed)[own] / np.bincount(own)[own]
        clustering = repeats = 1.0
        if cases.cluster is not None and seen.any():
            clustering = design_effect(failed - chance, cases.cluster[seen])
            repeats = design_effect(band - band.mean(), cases.cluster)
        cell, when = paired(period, band, bands), period[seen]
        return cls(
            names=names,
            by_band=np.bincount(cell, None, len(names) * bands).reshape(len(names), -1),
            accepted=np.bincount(period, cases.accepted, len(names)),
            seen=np.bincount(when, None, len(names)),
            failures=np.bincount(when, failed, len(names)),
            expected=np.bincount(when, chance, len(names)),
            is_probability=is_probability,
            mean_score=float(risk.mean()),
            clustering=clustering,
            repeats=repeats,
        )

    @cached_property
    def cases(self) -> np.ndarray:
        return self.by_band.sum(axis=1)

    @cached_property
    def first(self) -> np.ndarray:
        return np.cumsum(self.cases) - self.cases < FIRST_SHARE * self.cases.sum()

    @cached_property
    def latest(self) -> list[np.ndarray]:
        """Whole periods, as near as may be to the last sixth and the last third of the cases."""
        if len(self.cases) < 2:
            return []
        after = 1 - np.cumsum(self.cases)[:-1] / self.cases.sum()
        starts = dict.fromkeys(np.abs(after - share).argmin() + 1 for share in LATEST_SHARES)
        return [np.arange(len(self.cases)) >= start for start in starts]

    def span(self, periods: np.ndarray) -> str:
        return f"since {self.names[np.argmax(periods)]}"

    def stability_index(self, counts: np.ndarray) -> np.ndarray:
        """Σ (p − q)·ln(p / q) over the bands, where q are the first periods' shares."""
        p, q = counts + 0.5, self.by_band[self.first].sum(axis=0) + 0.5
        p, q = p / p.sum(axis=-1, keepdims=True), q / q.sum()
        return np.sum((p - q) * np.log(p / q), axis=-1)

    def table(self) -> pd.DataFrame:
        seen = np.where(self.seen > 0, self.seen, np.nan)
        columns = {
            "period": self.names,
            "cases": self.cases,
            "acceptance_rate": self.accepted / self.cases,
            "predicted": self.expected / seen if self.is_probability else np.nan,
            "actual": self.failures / seen,
            "stability_index": self.stability_index(self.by_band),
            "failures": self.failures.astype(int),
        }
        return pd.DataFrame(columns)[COLUMNS]
