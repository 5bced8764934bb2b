"""Contraction and the two bounds, all read from the lenient group's cases."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selective_labels.log.cases import Cases
from selective_labels.log.decisions import STATES
from selective_labels.log.ranking import Ranking
from selective_labels.methods.curve import Curve, Interval
from selective_labels.methods.method import Method
from selective_labels.methods.uncertainty import Sample, critical_value, share_interval


def contraction(cases: Cases, rates: np.ndarray) -> Curve:
    """Of the cases that the lenient group accepted, keep the lowest-risk r·N_q."""
    rates = rates[rates <= lenient_rate(cases) + 1e-9]
    if len(rates) == 0 or not cases.lenient.accepted.any():
        return Curve.undefined()
    return contracted(cases.lenient, rates).curve()


CONTRACTION = Method.of(contraction, "Contraction", default=True, needs_people=True, precedence=1)


def lower_bound(cases: Cases, rates: np.ndarray) -> Curve:
    """The model decides the lenient group's cases, and every unseen outcome is a success."""
    return redecided(cases.lenient, rates, cases.lenient.failed).curve()


def upper_bound(cases: Cases, rates: np.ndarray) -> Curve:
    """The model decides the lenient group's cases, and every unseen outcome is a failure."""
    return redecided(cases.lenient, rates, cases.lenient.failed | ~cases.lenient.observed).curve()


def envelope(cases: Cases, rates: np.ndarray, confidence: float) -> tuple[Curve, Curve]:
    """The model's best and worst case: the bounds, widened by their sampling error."""
    return (
        Curve(rates, lower_bound(cases, rates).limits(confidence)[0]),
        Curve(rates, upper_bound(cases, rates).limits(confidence)[1]),
    )


def lenient_rate(cases: Cases) -> float:
    return cases.lenient.acceptance_rate


def agreement_rate(cases: Cases) -> float:
    """The share of the lenient group's k rejections that are among the model's k riskiest."""
    rejected = 1 - lenient_rate(cases)
    return max(1 - error_bound(cases) / rejected, 0.0) if rejected > 1e-12 else 1.0


def error_bound(cases: Cases) -> float:
    """(1 − agreement)·k / N_q: the most that contraction can err on the group's own cases."""
    group = cases.lenient
    return float(group.failure_rate(~group.accepted, np.array([lenient_rate(cases)]))[0])


@dataclass(frozen=True)
class Redecision:
    """The model accepts the lowest-risk of the `eligible` cases, r·N_q of them in all."""

    group: Cases
    eligible: np.ndarray
    failed: np.ndarray
    rates: np.ndarray

    @cached_property
    def size(self) -> float:
        return float(self.group.weights.sum())

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.group.score[self.eligible], self.group.weights[self.eligible])

    @cached_property
    def failure_rate(self) -> np.ndarray:
        return self._failures(self.rates * self.size) / self.size

    def curve(self) -> Curve:
        return Curve(self.rates, self.failure_rate, self._interval)

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Each case's cell, and the fraction of each cell accepted at each rate."""
        band, kept = self.ranking.bands(self.rates * self.size)
        case_band = np.full(len(self.group), len(kept))
        case_band[self.eligible] = band
        kept = np.vstack([kept, np.zeros(len(self.rates))])
        return case_band * STATES + self.group.state, np.repeat(kept, STATES, axis=0)

    def influence(self) -> np.ndarray:
        """How a unit of weight in each cell moves the failure rate at each rate.

        An accepted case adds its own outcome, and displaces one case at the threshold.
        """
        cell, kept = self.cells
        weight = self.group.weights
        failures = np.bincount(cell, weight * self.failed, len(kept))
        failed = failures / np.maximum(np.bincount(cell, weight, len(kept)), 1e-300)
        marginal = self._marginal_failure_rate()
        own = kept * (failed[:, None] - marginal)
        return (own + marginal * self.rates - self.failure_rate) / self.size

    def _failures(self, amounts: np.ndarray) -> np.ndarray:
        return self.ranking.total(self.failed[self.eligible], amounts)

    def _marginal_failure_rate(self) -> np.ndarray:
        window = self.ranking.size * min(0.5, self.eligible.sum() ** (-1 / 3))
        around = self.rates * self.size + np.array([[-window], [window]])
        below, above = ends = np.clip(around, 0, self.ranking.size)
        return np.diff(self._failures(ends), axis=0)[0] / (above - below)

    def _interval(self, confidence: float) -> Interval:
        group, (cell, _), influence = self.group, self.cells, self.influence()
        sample = Sample(cell, group.weights, group.cluster)
        accepted = np.bincount(cell, sample.weight * group.accepted, len(influence))
        covariance = accepted @ influence / len(group.log)
        variance = (
            sample.variance(influence) + group.log.lenient_group.selection_noise * covariance**2
        )
        critical = critical_value(confidence, sample.effective_size())
        return share_interval(
            self.failure_rate, self.rates, variance, critical, sample.effective_cases()
        )


def contracted(group: Cases, rates: np.ndarray) -> Redecision:
    return Redecision(group, group.accepted, group.expected_failed, rates)


def redecided(group: Cases, rates: np.ndarray, failed: np.ndarray) -> Redecision:
    return Redecision(group, np.ones(len(group), dtype=bool), failed, rates)
