"""The outcomes at each score: seen, unseen, and expected by the best estimate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.ranking import equal_bands
from selective_labels.methods.method import Fit
from selective_labels.methods.selection.cells import Cells
from selective_labels.methods.selection.draws import Completed, Draws
from selective_labels.methods.selection.method import SelectionFit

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
    expected: np.ndarray  # all failures, seen or not, if there are `draws`
    draws: Draws | None

    @classmethod
    def of(cls, cases: Cases, fit: Fit | None, confidence: float) -> Self:
        starts = _starts(cases.score)
        size = np.diff(starts, append=len(cases)).astype(float)

        def total(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values, starts, dtype=float)

        failures = total(cases.failed)
        successes = total(cases.observed) - failures
        expected, draws = failures, None
        if cases.accepted.all():
            expected, draws = total(cases.expected_failed), Draws.of(Cells.of(cases), None)
        elif isinstance(fit, SelectionFit):
            expected, draws = total(fit.risk()), fit.draws
        return cls(cases, confidence, starts, size, failures, successes, expected, draws)

    @property
    def unseen(self) -> np.ndarray:
        return self.size - self.failures - self.successes

    def with_interval(
        self, estimate: float, figure: Callable[[Completed], np.ndarray], cases: float
    ) -> dict[str, float]:
        """By the rule of three, a figure made of so many `cases` is never surer than 3 / cases."""
        assert self.draws is not None
        below, above = np.hypot(self.draws.margins(figure, self.confidence), 3 / cases)
        limits = {"ci_low": max(estimate - below, 0), "ci_high": min(estimate + above, 1)}
        return {"estimate": estimate, **limits}


def _starts(sorted_score: np.ndarray) -> np.ndarray:
    rises = sorted_score[1:] != sorted_score[:-1]
    if np.count_nonzero(rises) < MOST_SCORES:
        return np.append(0, np.flatnonzero(rises) + 1)
    return equal_bands(sorted_score, MOST_SCORES)[:-1]
