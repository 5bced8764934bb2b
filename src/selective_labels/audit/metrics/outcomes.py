"""The outcomes at each score: seen, unseen, and expected by the best estimate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selective_labels.log.cases import Cases
from selective_labels.log.cell_sums import design_effect
from selective_labels.log.ranking import equal_bands
from selective_labels.methods.method import Fit
from selective_labels.methods.uncertainty import critical_value

MOST_SCORES = 2**16  # beyond this, neighbours count as tied, which moves a metric by about 1e-5


@dataclass(frozen=True)
class Outcomes:
    """Arrays have an entry for each distinct score. They count cases, whatever their amounts."""

    cases: Cases
    confidence: float
    starts: np.ndarray  # each score's first position
    size: np.ndarray
    failures: np.ndarray
    successes: np.ndarray
    expected: list[np.ndarray]  # all failures: at best guess, low and high; empty if unknown

    @classmethod
    def of(cls, cases: Cases, fit: Fit | None, confidence: float) -> Self:
        starts = _starts(cases.score)
        size = np.diff(starts, append=len(cases)).astype(float)

        def total(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values, starts, dtype=float)

        failures, observed, expected = total(cases.failed), total(cases.observed), []
        accepted, accepted_failures = observed, failures
        if np.count_nonzero(cases.accepted) > observed.sum():
            accepted, accepted_failures = total(cases.accepted), total(cases.expected_failed)
        if cases.accepted.all():
            expected = [accepted_failures] * 3
        elif fit is not None and fit.has_risk:
            risk = fit.risk_if_rejected(starts, confidence)
            expected = list(accepted_failures + (size - accepted) * risk)
        successes = observed - failures
        return cls(cases, confidence, starts, size, failures, successes, expected)

    @property
    def unseen(self) -> np.ndarray:
        return self.size - self.failures - self.successes

    def margin(self, of_failure: np.ndarray, of_success: np.ndarray) -> float:
        """The sampling error of a figure, from the influence of each outcome at each score.

        An unseen case counts as if its outcome were drawn. Clusters may add to the variance.
        """
        failures = self.expected[0]
        variance = failures @ of_failure**2 + (self.size - failures) @ of_success**2
        if (cluster := self.cases.cluster) is None:
            return float(critical_value(self.confidence, len(self.cases)) * np.sqrt(variance))
        repeats = self.size.astype(int)
        if_unseen = np.repeat((failures - self.failures) / np.maximum(self.unseen, 1), repeats)
        failed = np.where(self.cases.observed, self.cases.failed, if_unseen)
        influence = failed * np.repeat(of_failure, repeats)
        influence += (1 - failed) * np.repeat(of_success, repeats)
        units = len(cluster) ** 2 / np.sum(np.bincount(cluster) ** 2.0)
        variance *= design_effect(influence, cluster)
        return float(critical_value(self.confidence, units) * np.sqrt(variance))


def with_interval(values: list[float], margin: float) -> dict[str, float]:
    """Add a figure's sampling error and the fit's own, from its three values, in quadrature."""
    estimate = values[0]
    below, above = np.hypot(margin, [estimate - min(values), max(values) - estimate])
    return {
        "estimate": estimate,
        "ci_low": max(estimate - below, 0),
        "ci_high": min(estimate + above, 1),
    }


def _starts(sorted_score: np.ndarray) -> np.ndarray:
    rises = sorted_score[1:] != sorted_score[:-1]
    if np.count_nonzero(rises) < MOST_SCORES:
        return np.append(0, np.flatnonzero(rises) + 1)
    return equal_bands(sorted_score, MOST_SCORES)[:-1]
