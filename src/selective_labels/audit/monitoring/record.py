"""One score's record in each period. It counts cases, whatever their amounts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import design_effect
from selective_labels.decision_log.columns import Score
from selective_labels.decision_log.keys import paired
from selective_labels.decision_log.ranking import equal_bands

BANDS = 10  # of the score, for the stability index
FIRST_SHARE = 0.25  # of the cases: the periods that later ones are compared with
LATEST_SHARES = (1 / 6, 1 / 3)
NEWEST_SHARES = (1 / 6, 1 / 12, 1 / 24)  # scores show a change sooner than outcomes do
COLUMNS = [
    *("period", "cases", "acceptance_rate"),
    *("predicted", "actual", "stability_index", "failures", "too_young"),
]


@dataclass(frozen=True)
class Record:
    """Arrays have an entry for each period. With no dates, the log is one period."""

    names: list[str]
    by_band: np.ndarray  # periods × bands, of young rows too. The last band is the unscored
    cases: np.ndarray
    accepted: np.ndarray
    seen: np.ndarray  # these three are of accepted cases with a score and an outcome
    failures: np.ndarray
    expected: np.ndarray  # by the score if it is a probability, and else by each band's own rate
    is_probability: bool
    mean_score: float  # of all scored cases, as a probability
    clustering: float  # the design effect on failures
    repeats: float  # that on scores

    @classmethod
    def of(cls, cases: Cases, score: Score, young: np.ndarray | None = None) -> Self | None:
        """None if there is nothing to follow: no dates, and a score that is no probability."""
        is_probability = score.is_probability
        if not is_probability and cases.log.periods is None:
            return None
        scored = np.isfinite(cases.score)
        risk = cases.score[scored] + score.higher_is_safer
        cuts = cases.score[scored][equal_bands(cases.score[scored], BANDS)[1:-1]]
        band, bands = _band(cuts, cases.score), len(cuts) + 2
        names, period = [""], np.zeros(len(cases), np.int8)
        cell = band
        if periods := cases.log.periods:
            period = periods.number[cases.row]
            cell = paired(period, band, bands)
            if young is not None and cases.log.young:  # they come last, so no number changes
                periods = replace(periods, month=np.append(periods.month, cases.log.young.month))
                late = periods.number[len(cases) :]
                cell = np.append(cell, paired(late, _band(cuts, young), bands))
            names = periods.names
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
        when = period[seen]
        return cls(
            names=names,
            by_band=np.bincount(cell, None, len(names) * bands).reshape(len(names), -1),
            cases=np.bincount(period, None, len(names)),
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
    def rows(self) -> np.ndarray:
        return self.by_band.sum(axis=1)

    @cached_property
    def first(self) -> np.ndarray:
        return np.cumsum(self.cases) - self.cases < FIRST_SHARE * self.cases.sum()

    @cached_property
    def latest(self) -> list[np.ndarray]:
        """The last sixth and the last third of the cases."""
        return _last_periods(self.cases, LATEST_SHARES)

    @cached_property
    def newest(self) -> list[np.ndarray]:
        """The last sixth of the rows, young ones too, and ever less."""
        return _last_periods(self.rows, NEWEST_SHARES)

    def span(self, periods: np.ndarray) -> str:
        return f"since {self.names[np.argmax(periods)]}"

    def stability_index(self, counts: np.ndarray) -> np.ndarray:
        """Σ (p − q)·ln(p / q) over the bands, where q are the first periods' shares."""
        used = self.by_band.any(axis=0)
        p, q = counts[..., used] + 0.5, self.by_band[self.first].sum(axis=0)[used] + 0.5
        p, q = p / p.sum(axis=-1, keepdims=True), q / q.sum()
        return np.sum((p - q) * np.log(p / q), axis=-1)

    def table(self) -> pd.DataFrame:
        seen = np.where(self.seen > 0, self.seen, np.nan)
        columns = {
            "period": self.names,
            "cases": self.cases,
            "acceptance_rate": self.accepted / np.where(self.cases > 0, self.cases, np.nan),
            "predicted": self.expected / seen if self.is_probability else np.nan,
            "actual": self.failures / seen,
            "stability_index": self.stability_index(self.by_band),
            "failures": self.failures.astype(int),
            "too_young": self.rows - self.cases,
        }
        return pd.DataFrame(columns)[COLUMNS]


def _band(cuts: np.ndarray, risk: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(risk), np.searchsorted(cuts, risk, "right"), len(cuts) + 1)


def _last_periods(sizes: np.ndarray, shares: tuple[float, ...]) -> list[np.ndarray]:
    """Whole periods, as near as may be to each of these last shares."""
    if np.count_nonzero(sizes) < 2:
        return []
    after = 1 - np.cumsum(np.trim_zeros(sizes, "b"))[:-1] / sizes.sum()
    starts = dict.fromkeys(np.abs(after - share).argmin() + 1 for share in shares)
    return [np.arange(len(sizes)) >= start for start in starts]
