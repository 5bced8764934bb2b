"""Fill in rejected cases from two logistic models that share a hidden risk.

It follows the idea of Laine, Hyttinen and Mathioudakis (2020). For a case with the score s and a
hidden standard normal z, before person j in stratum t:

    logit P(rejected) = k·u + b·z        u = u₀ + u₁·s + uₜ + uⱼ
    logit P(fails)    = k·v + b·z        v = v₀ + v₁·s + vₜ

One loading b > 0 serves both, because a log shows little but the correlation that two would imply.
The factor k = √(1 + 0.346·b²) only changes units: it makes u and v about the log-odds that the log
shows, whatever b is. Normal priors shrink the intercepts of people and strata. The fit is the
posterior's mode, on cells of score band, caseload and state.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import logit, softmax

from selective_labels.core.keys import band_numbers, paired
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import CellSums, filled_cells
from selective_labels.decision_log.decisions import (
    IS_ACCEPTED,
    IS_FAILED,
    IS_OBSERVED,
    IS_SUCCEEDED,
    REJECTED,
    STATES,
)
from selective_labels.decision_log.ranking import equal_bands
from selective_labels.methods.curve import Curve, Interval, critical_value
from selective_labels.methods.human import short_records

SCORE_BANDS = 30
NODES = np.linspace(-4, 4, 25)  # of z
NODE_WEIGHTS = softmax(-(NODES**2) / 2)
FLATTENING = 0.346  # (16·√3 / 15π)², of Zeger, Liang and Albert's approximation
VAGUE, STRATUM_SD, LOG_LOADING_SD = 10.0, 1.0, 1.0  # the priors' standard deviations
MOST_STEPS = 100
MOST_SOLVED_AT_ONCE = 1000  # coefficients
# Each state's decision and outcome: +1 for rejected or failed, −1 for the reverse, 0 for unseen.
DECISION_SIGN, OUTCOME_SIGN = 1 - 2 * IS_ACCEPTED, IS_FAILED - IS_SUCCEEDED


def latent_logit(cases: Cases, rates: np.ndarray) -> Curve:
    """A rejected case fails with the chance P(rejected and fails) / P(rejected), over z."""
    if not 0 < cases.failed.sum() < cases.observed.sum():
        return Curve.undefined("The latent logit gives no estimate: it needs both outcomes.")
    if (fit := cases.once(_fit)) is None:
        return Curve.undefined("The latent logit gives no estimate: its fit did not converge.")
    failure_rate = cases.failure_rate(fit.risk, rates)
    interval = partial(fit.interval, rates, failure_rate)
    return Curve(rates, failure_rate, interval, short_records(cases.log, "The latent logit"))


@dataclass(frozen=True)
class _Cells:
    cases: Cases
    sums: CellSums
    band: np.ndarray
    state: np.ndarray
    designs: list[sparse.csr_array]  # of u, v and log b, in units of their priors

    @classmethod
    def of(cls, cases: Cases) -> Self:
        loads = cases.log.caseloads
        edges = equal_bands(cases.score, SCORE_BANDS)
        case_band = band_numbers(edges)
        place = paired(case_band, cases.caseload, len(loads.cases))
        keys, cell = filled_cells(paired(place, cases.state, STATES), cases.open)
        band, caseload = np.divmod(keys // STATES, len(loads.cases))
        score = (np.bincount(case_band, _standardised(cases.score)) / np.diff(edges))[band]

        rate = np.clip(cases.acceptance_rate, 0.01, 0.99)
        person_sd = cases.log.leniency.spread / (rate * (1 - rate))
        shared = [VAGUE * np.column_stack([np.ones(len(keys)), score])]
        shared.append(STRATUM_SD * _indicators(loads.stratum[caseload]))
        people = person_sd * _indicators(loads.decision_maker[caseload])
        loading = sparse.csr_array(np.full((len(keys), 1), LOG_LOADING_SD))
        designs = [sparse.hstack(blocks, "csr") for blocks in ([*shared, people], shared)]
        # Amounts are scaled to total Kish's effective number of cases.
        weight = cases.weights * cases.weights.sum() / np.sum(cases.weights**2)
        sums = CellSums(cell, len(keys), cases.cluster, weight, pending=cases.open)
        return cls(cases, sums, band, keys % STATES, [*designs, loading])

    @property
    def counts(self) -> np.ndarray:
        return self.sums.totals[0]

    def likelihood(
        self, coefficients: np.ndarray, outcome_sign: np.ndarray
    ) -> tuple[np.ndarray, sparse.csr_array]:
        """The chance of each cell's decision with this outcome, and the gradient of its log."""
        blocks = np.split(coefficients, np.cumsum([d.shape[1] for d in self.designs[:-1]]))
        u, v, log_b = (design @ block for design, block in zip(self.designs, blocks, strict=True))
        b = np.exp(log_b[0])
        k = np.sqrt(1 + FLATTENING * b**2)
        decision, decision_slope = _logistic(k * u, b * NODES, DECISION_SIGN[self.state])
        outcome, outcome_slope = _logistic(k * v, b * NODES, outcome_sign)
        joint = decision * outcome * NODE_WEIGHTS
        chance = np.maximum(joint.sum(axis=1), 1e-300)
        # Each derivative is a mean over z's posterior.
        by_u, by_v = (
            np.einsum("cz,cz->c", joint, s) / chance for s in (decision_slope, outcome_slope)
        )
        by_b = (joint * (decision_slope + outcome_slope)) @ NODES / chance
        by_b += (by_u * u + by_v * v) * FLATTENING * b / k
        slopes = zip(self.designs, [k * by_u, k * by_v, b * by_b], strict=True)
        gradient = sparse.hstack([sparse.diags_array(slope) @ d for d, slope in slopes], "csr")
        return chance * np.where(outcome_sign == 0, 2, 1), gradient  # an unseen outcome gave ½

    def solve(self, scores: sparse.csr_array, right: np.ndarray) -> np.ndarray:
        """Information⁻¹ · `right`. That is the scores' outer product, plus the priors' own."""
        from scipy.sparse.linalg import cg  # slow to load

        outer = scores.T @ sparse.diags_array(self.counts) @ scores
        information = outer + sparse.eye_array(len(right))
        if len(right) <= MOST_SOLVED_AT_ONCE:
            return np.linalg.solve(information.toarray(), right)
        scaling = sparse.diags_array(1 / information.diagonal())
        return np.apply_along_axis(lambda column: cg(information, column, M=scaling)[0], 0, right)


@dataclass(frozen=True)
class _Fit:
    cells: _Cells
    scores: sparse.csr_array
    rejected_risk: np.ndarray  # of each cell, if it holds rejected cases
    risk_gradient: sparse.csr_array

    @cached_property
    def risk(self) -> np.ndarray:
        cases, cell = self.cells.cases, self.cells.sums.cell
        return np.where(cases.accepted, cases.expected_failed, self.rejected_risk[cell])

    def interval(self, rates: np.ndarray, failure_rate: np.ndarray, confidence: float) -> Interval:
        """The delta method: a case counts through its own outcome, and through the fit."""
        cells, sums = self.cells, self.cells.sums
        counts, total = cells.counts, cells.counts.sum()
        outcome = sums.sum(sums.weights[0] * self.risk) / np.maximum(counts, 1e-300)
        outcome = np.where(IS_OBSERVED[cells.state], IS_FAILED[cells.state], outcome)
        share = np.bincount(cells.band, counts) / total
        tops = np.cumsum(share)
        kept = np.clip(1 + (rates - tops[:, None]) / share[:, None], 0, 1)[cells.band]
        band_risk = np.bincount(cells.band, counts * outcome) / total / share
        marginal = band_risk[np.searchsorted(tops[:-1], rates)]
        own = (kept * (outcome[:, None] - marginal) + marginal * rates - failure_rate) / total
        rejected = counts * (cells.state == REJECTED) / total
        sensitivity = cells.solve(self.scores, self.risk_gradient.T @ (rejected[:, None] * kept))
        variance = sums.variance((own + self.scores @ sensitivity).T)
        variance += np.sum(sensitivity**2, axis=0)
        margin = critical_value(confidence, sums.effective_units(sums.whole())) * np.sqrt(variance)
        return np.maximum(failure_rate - margin, 0), np.minimum(failure_rate + margin, rates)


def _fit(cases: Cases) -> _Fit | None:
    """Scoring steps (Berndt, Hall, Hall and Hausman), each halved until it gains."""
    cells = _Cells.of(cases)
    seen = OUTCOME_SIGN[cells.state]

    def at(coefficients: np.ndarray) -> tuple[float, np.ndarray, sparse.csr_array]:
        chance, scores = cells.likelihood(coefficients, seen)
        return cells.counts @ np.log(chance) - coefficients @ coefficients / 2, chance, scores

    coefficients = np.zeros(sum(design.shape[1] for design in cells.designs))
    height, chance, scores = at(coefficients)
    for _ in range(MOST_STEPS):
        gradient = scores.T @ cells.counts - coefficients
        step = cells.solve(scores, gradient)
        if step @ gradient < 0.01:  # a tenth of a standard error from the top
            both, both_scores = cells.likelihood(coefficients, np.ones(len(seen)))
            risk = both / chance
            return _Fit(cells, scores, risk, sparse.diags_array(risk) @ (both_scores - scores))
        step /= max(1, abs(step[-1]))
        while (tried := at(coefficients + step))[0] < height:
            step /= 2
        coefficients = coefficients + step
        height, chance, scores = tried
    return None


def _logistic(
    index: np.ndarray, shift: np.ndarray, sign: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """σ(sign·(index + shift)) for each cell and node, and the derivative of its logarithm."""
    sign = sign[:, None]
    chance = (1 + np.tanh(sign / 2 * (index[:, None] + shift))) / 2  # quicker than expit
    return chance, sign * (1 - chance)


def _standardised(score: np.ndarray) -> np.ndarray:
    """A probability is taken by its log-odds, and an outlier or a gap as the last thousandth."""
    scored = score[np.isfinite(score)]
    score = np.clip(score, *np.quantile(scored, [0.001, 0.999]))
    if scored[0] >= 0 and scored[-1] <= 1:
        score = logit(np.clip(score, 1e-9, 1 - 1e-9))
    return (score - score.mean()) / (score.std() or 1)


def _indicators(codes: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
