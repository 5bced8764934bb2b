"""The covariance of a GLM's coefficients, on which every limit and test of them rests."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from selective_labels.offsets.learners.information import Information
from selective_labels.offsets.learners.problem import Problem
from selective_labels.terms.design import Design

RUNAWAY_VARIANCE = 1e3  # on a `Problem`'s scale
FULL_LEVERAGE = 1 - 1e-6
BLOCK_CELLS = 2**22
RUN = 2**14  # rows
HARMLESS_DISPERSION = 1.2  # 95% limits still cover 93%
LEVEL = 0.025  # of the test for overdispersion


@dataclass(frozen=True)
class Covariance:
    """With interactions centred, and 0 for a column that was not kept."""

    problem: Problem
    merged: Problem
    row: np.ndarray  # each of the problem's rows' place in `merged`
    design: Any  # of `merged`
    margin: np.ndarray  # likewise
    kept: np.ndarray  # the design's columns that were estimated
    asked: str  # the setting `standard_errors`
    penalty: np.ndarray | None = None  # of credibility, whose priors count as information

    @cached_property
    def inverse(self) -> np.ndarray:
        """Of the information."""
        return self._information.inverse()

    @cached_property
    def kind(self) -> str:
        """Under "auto", the family's own errors give way to HC3 where they would mislead."""
        if self.asked != "auto":
            return self.asked
        return "model" if self._varies_as_assumed() else "HC3"

    @property
    def residual_freedom(self) -> float | None:
        """For an F test. It is None where a chi-square applies."""
        known = self.kind == "model" and self.problem.family.fixed_dispersion
        return None if known or self.kind == "robust" else self._freedom

    def matrix(self) -> np.ndarray:
        problem = self.problem
        if not self.kept.any():
            return self.inverse
        if self.kind == "model" and problem.family.fixed_dispersion:
            # Asked for by name, it takes every unit of weight as a case, as R does.
            return self.inverse * (self._unit if self.asked == "auto" else problem.weight_unit)
        if self.kind in ("model", "quasi"):
            return self.inverse * self._dispersion
        squares = (problem.weight * self._derivatives[0]) ** 2 / problem.copies
        if self.kind == "robust":  # HC1
            return self._sandwich(squares * (problem.copies.sum() / self._freedom))
        sandwich = self._sandwich(self._as_if_left_out(squares))
        if self._weights_differ:
            return sandwich
        # A small level's few counts may agree by chance. That can't make it surer than Poisson's.
        shortfall = np.diag(self.inverse) * self._unit - np.diag(sandwich)
        return sandwich + np.diag(np.maximum(shortfall, 0))

    def _varies_as_assumed(self) -> bool:
        problem, family = self.problem, self.problem.family
        if self._weights_differ:
            return False
        if family.name not in ("poisson", "binomial"):
            return True
        mean = family.mean(self.margin + self.merged.offset)[self.row]
        rows = problem.y, mean, problem.weight / problem.weight_unit
        cases = problem.case_weight, problem.copies
        return not overdispersion(*rows, *cases, self._parameters, problem.trials)

    def _as_if_left_out(self, squares: np.ndarray) -> np.ndarray:
        """A row that sets a coefficient alone has no residual, so it varies as the others do."""
        problem = self.problem
        information = problem.weight * self._derivatives[1]
        leverage = information / problem.copies * self._margin_variances()[self.row]
        alone = leverage > FULL_LEVERAGE
        typical = information * self._dispersion
        return np.where(alone, typical, squares / np.where(alone, 1, 1 - leverage) ** 2)

    def _margin_variances(self) -> np.ndarray:
        terms, x, known = Design(self.merged.features), self.merged.x, self._information
        if self.penalty is not None:  # its diagonal is near enough, and keeps a long category quick
            known = self._information_with(np.diag(self.penalty))
        blocks = np.array_split(x, 1 + len(x) * known.width // BLOCK_CELLS)
        return np.concatenate([known.variances(terms.sparse_matrix(b)) for b in blocks])

    def _sandwich(self, squares: np.ndarray) -> np.ndarray:
        inverse = self.inverse
        filling = self.design.sandwich(np.bincount(self.row, squares))
        if self.penalty is not None:
            information = self.problem.weight @ self._derivatives[1]
            filling = filling + self.penalty * squares.sum() / information
        sandwich = inverse @ filling @ inverse
        # Residuals vanish in a separated level, which would make its runaway estimate look exact.
        unknown = np.diag(inverse) > RUNAWAY_VARIANCE
        return np.where(np.outer(unknown, unknown), inverse, sandwich)

    @cached_property
    def _information(self) -> Information:
        return self._information_with(0 if self.penalty is None else self.penalty)

    def _information_with(self, ridge: np.ndarray | float) -> Information:
        merged = self.merged
        curvature = merged.family.derivatives(merged.y, self.margin + merged.offset)[1]
        return Information(self.design, curvature * merged.weight, self.kept, ridge)

    @cached_property
    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        problem = self.problem
        return problem.family.derivatives(problem.y, self.margin[self.row] + problem.offset)

    @property
    def _dispersion(self) -> float:
        return self.problem.pearson(self.margin[self.row]).sum() / self._freedom

    @cached_property
    def _parameters(self) -> float:
        """A shrunk level counts for its credibility."""
        return self.kept.sum() - (
            0 if self.penalty is None else np.sum(self.inverse * self.penalty)
        )

    @property
    def _freedom(self) -> float:
        left = self.problem.copies.sum() - self._parameters
        return left if left > 0 else np.nan

    @property
    def _weights_differ(self) -> bool:
        return bool(np.ptp(self.problem.case_weight))

    @property
    def _unit(self) -> float:
        """The weight of one case, where all weigh the same."""
        return self.problem.weight_unit * self.problem.case_weight[0]


def overdispersion(
    y: np.ndarray,
    mean: np.ndarray,
    weight: np.ndarray,
    case_weight: np.ndarray,
    copies: np.ndarray,
    parameters: float,
    trials: np.ndarray | None = None,
) -> float | None:
    """The counts' variance as a multiple of the family's, if it is harmful and beyond chance.

    Times `weight`, `y` and `mean` are the weighted totals of a row's cases.

    Under Poisson, (y − μ)² − y has mean 0, variance 2μ² and third cumulant 8μ³ + 4μ². Dividing by
    1 + μ gives Pearson's statistic for large counts and Dean and Lawless's for rare ones, where
    one claim on a short exposure would swamp Pearson's. Among n `trials`, y(n − y) / (n − 1) is
    taken off in place of y, and a single trial shows nothing.
    """
    from scipy.special import chdtrc  # slow to load, and no prediction needs it

    if (fitted := parameters / copies.sum()) >= 1:
        return None
    rows = y, mean, weight, case_weight, copies, *([] if trials is None else [trials])
    # In runs that fit in the processor's cache, which takes half the time.
    runs = ([each[start : start + RUN] for each in rows] for start in range(0, len(y), RUN))
    due, excess, second, third = np.sum([_spread_sums(*run) for run in runs], axis=0)
    if not due:
        return None
    excess += fitted * due  # each parameter takes up one row's worth of the spread
    if (dispersion := 1 + excess / (due * (1 - fitted))) <= HARMLESS_DISPERSION:
        return None
    # A chi-square with the same three moments, since a few large terms skew the sum.
    freedom = 8 * second * (second / third) ** 2
    p_value = chdtrc(freedom, max(freedom + excess * np.sqrt(2 * freedom / second), 0))
    return dispersion if p_value < LEVEL else None


def _spread_sums(
    y: np.ndarray,
    mean: np.ndarray,
    weight: np.ndarray,
    case_weight: np.ndarray,
    copies: np.ndarray,
    trials: np.ndarray | None = None,
) -> tuple[float, float, float, float]:
    """The spread that is due, the excess over it, and that excess's second and third cumulants."""
    size = weight / (case_weight * copies)
    y, mean = y * size, mean * size
    variance, own = mean, y
    if trials is not None:
        variance = mean * (1 - mean / trials) * (trials > 1)
        own = np.where(trials > 1, y * (trials - y) / np.maximum(trials - 1, 1), (y - mean) ** 2)
    damped = case_weight / (1 + variance)
    each = damped * variance
    squares = copies * each**2
    excess = (copies * damped) @ ((y - mean) ** 2 - own)
    return copies @ each, excess, 2 * squares.sum(), squares @ (damped * (8 * variance + 4))
