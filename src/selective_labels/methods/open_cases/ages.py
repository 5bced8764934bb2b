"""Bands of age, and the time that a case spends at risk in each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from selective_labels.core.keys import sums_by
from selective_labels.decision_log.lives import Lives

BANDS = 8
STEP = 0.4  # the prior's standard deviation in log hazard, for a step of 1 in log age
CLEAR = 5  # variances by which a step's square must exceed luck, to loosen that prior
EVEN = 3  # failures' worth of belief that a band's come evenly


@dataclass(frozen=True)
class Ages:
    """A case is at risk from the start of day 0 to the end of the horizon's day.

    Inside a band, time passes as failures come, by Nelson and Aalen's estimate. None may come in
    the first months, and the rest only on days when payments fall due. Counted in plain days, the
    youngest cases would then look safer or riskier than they are.
    """

    edges: np.ndarray
    clock: np.ndarray  # the time at the start of each day
    steps: np.ndarray  # the prior's standard deviations, from each band to the next

    @classmethod
    def of(cls, lives: Lives) -> Self:
        lives = lives.take(np.flatnonzero(lives.at_risk & (lives.age >= 0)))
        days = lives.horizon + 1
        edges = np.unique(np.linspace(0, days, BANDS + 1).round())
        band = np.searchsorted(edges, np.arange(days), "right") - 1
        last = np.minimum(np.minimum(lives.age, lives.failed_at), lives.horizon)
        at_risk = np.cumsum(sums_by(last, lives.count, days)[::-1])[::-1] + 1e-9
        hazard = sums_by(last[lives.failed], lives.count[lives.failed], days) / at_risk
        mean = np.bincount(band, hazard) / np.diff(edges)
        failures = sums_by(band[last[lives.failed]], size=len(mean))
        pace = (failures[band] * hazard / (mean[band] + 1e-300) + EVEN) / (failures[band] + EVEN)

        crude = np.log(mean + 0.5 * lives.count.min() / np.bincount(band, at_risk))
        luck = 1 / (failures[1:] + 0.5) + 1 / (failures[:-1] + 0.5)
        usual = STEP * np.diff(np.log(edges[1:] + edges[:-1]))
        steps = np.sqrt(usual**2 + np.maximum(np.diff(crude) ** 2 - CLEAR * luck, 0))
        return cls(edges, np.append(0, np.cumsum(pace)), steps)

    @property
    def middles(self) -> np.ndarray:
        return (self.edges[1:] + self.edges[:-1]) / 2

    def days(self, start: Any, end: Any) -> np.ndarray:
        """Bands × cases: the time between these ages."""
        start, end = (self._elapsed.take(np.ravel(age), 1, mode="clip") for age in (start, end))
        return np.maximum(end - start, 0)

    @cached_property
    def _elapsed(self) -> np.ndarray:
        return self.clock.clip(self.edges[:-1, None], self.edges[1:, None])
