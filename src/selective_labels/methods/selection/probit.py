"""A bivariate probit of acceptance and failure, fitted to a table of cells.

A case is accepted if U < a, and would fail if V > −f. U, the reasons to reject it, and V, its
hidden risk, are standard normal with correlation ρ. So, in a cell with indices a, f and ρ,

    P(rejected) = 1 − Φ(a)        P(accepted and fails) = Φ₂(a, f; −ρ),

and the likelihood is multinomial over these and the rest. Leniency may move a but not f: that
exclusion is what reveals ρ. A rejected case fails with chance (Φ(f) − Φ₂) / (1 − Φ(a)).

a, f and atanh ρ are each a design matrix times coefficients with standard normal priors. A
column's scale is therefore the prior standard deviation of its effect. With s the normal score of
a band's rank, and GP a smooth curve in s:

    f        = 3 + 3·s + 0.7·GP                         vague, but for the smoothness
    a        = the same, + 2 + 0.7·s + 0.3·GP by group   any level; slopes and bends mostly shared
    atanh ρ  = 0.7 + 0.2·s + 1.5·sharpness               |ρ| < 0.88 with 95% belief

where each number stands for a coefficient with that standard deviation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri, owens_t

from selective_labels.log.decisions import REJECTED, STATES, UNKNOWN

LARGEST_CORRELATION = 0.995
MOST_STEPS = 300
TINY = 1e-9

# Coefficients -> each cell's probabilities, and their derivatives along an added last axis.
Likelihood = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class NotConverged(ArithmeticError):
    pass


@dataclass(frozen=True)
class Probit:
    counts: np.ndarray  # bands × groups × states
    designs: tuple[np.ndarray, ...]  # acceptance, failure, correlation; a row per band and group
    coefficients: np.ndarray

    @classmethod
    def fit(cls, counts: np.ndarray) -> Self:
        bands, groups, _ = counts.shape
        size = counts.sum(axis=(1, 2))
        score = ndtri((np.cumsum(size) - size / 2) / size.sum())
        ones, everyone = np.ones(bands), np.ones((groups, 1))

        shared = np.column_stack([3 * ones, 3 * score, 0.7 * _bends(score, length=1)])
        own = np.column_stack([2 * ones, 0.7 * score, 0.3 * _bends(score, length=1.5, least=0.03)])
        acceptance = np.hstack([np.kron(shared, everyone), np.kron(own, np.eye(groups))])
        start = _fit_acceptance(counts, acceptance)
        sharpness = _sharpness(counts, score, (acceptance @ start).reshape(bands, groups))
        correlation = np.column_stack(
            [
                np.full(bands * groups, 0.7),
                0.2 * score.repeat(groups),
                1.5 * np.tile(sharpness, bands),
            ]
        )
        designs = (acceptance, np.kron(shared, everyone), correlation)

        start = np.append(start, np.zeros(shared.shape[1] + correlation.shape[1]))
        best = _maximise(
            counts.reshape(-1, STATES), lambda b: cls(counts, designs, b).states, start
        )
        return cls(counts, designs, best)

    @cached_property
    def states(self) -> tuple[np.ndarray, np.ndarray]:
        """The probability of each cell's states, and its derivatives."""
        accepted, _, both = self._chances
        unknown = self.counts[..., UNKNOWN].sum() / self.counts[..., UNKNOWN:].sum()
        known = 1 - unknown
        stacked = np.stack(
            [-accepted, unknown * accepted, known * (accepted - both), known * both], axis=1
        )
        stacked[:, REJECTED, 0] += 1
        return np.maximum(stacked[..., 0], 0) + TINY, stacked[..., 1:]

    @cached_property
    def rejected_risk(self) -> tuple[np.ndarray, np.ndarray]:
        """The chance that a rejected case in each band would have failed, and its derivatives."""
        accepted, fails, both = self._chances
        rejected, hidden = 1 - accepted[:, :1] + TINY, fails - both
        risk = np.clip(hidden[:, :1] / rejected, 0, 1)
        stacked = np.hstack([risk, (hidden[:, 1:] + risk * accepted[:, 1:]) / rejected])
        weight = self.counts[..., REJECTED] + TINY
        weight /= weight.sum(axis=1, keepdims=True)
        by_band = np.einsum("bg,bgk->bk", weight, stacked.reshape(*weight.shape, -1))
        return by_band[:, 0], by_band[:, 1:]

    @cached_property
    def covariance(self) -> np.ndarray:
        return np.linalg.inv(_information(self.counts.reshape(-1, STATES), *self.states))

    @cached_property
    def _chances(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """P(accepted), P(would fail) and P(both): the value in column 0, then its derivatives."""
        ends = np.cumsum([design.shape[1] for design in self.designs])
        parts = np.split(self.coefficients, ends[:-1])
        accept, fail, link = (d @ part for d, part in zip(self.designs, parts, strict=True))
        rho = LARGEST_CORRELATION * np.tanh(link)
        spread = np.sqrt(1 - rho**2)
        fail_at_margin = (fail + rho * accept) / spread

        def with_derivatives(value: np.ndarray, *slopes: np.ndarray) -> np.ndarray:
            by_index = (s[:, None] * d for s, d in zip(slopes, self.designs, strict=True))
            return np.column_stack([value, *by_index])

        # ∂Φ₂(h, k; r)/∂h = φ(h)·Φ((k − r·h) / √(1 − r²)), and ∂Φ₂/∂r is the joint density.
        zero, rho_slope = np.zeros_like(rho), LARGEST_CORRELATION * (1 - np.tanh(link) ** 2)
        return (
            with_derivatives(ndtr(accept), _density(accept), zero, zero),
            with_derivatives(ndtr(fail), zero, _density(fail), zero),
            with_derivatives(
                bivariate_normal_cdf(accept, fail, -rho),
                _density(accept) * ndtr(fail_at_margin),
                _density(fail) * ndtr((accept + rho * fail) / spread),
                -_density(accept) * _density(fail_at_margin) / spread * rho_slope,
            ),
        )


def bivariate_normal_cdf(h: np.ndarray, k: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """By Owen's T function."""
    h, k = np.where(h == 0, TINY, h), np.where(k == 0, TINY, k)
    spread = np.sqrt(1 - rho**2)
    wedges = owens_t(h, (k / h - rho) / spread) + owens_t(k, (h / k - rho) / spread)
    return (ndtr(h) + ndtr(k) - (h * k < 0)) / 2 - wedges


def _density(x: np.ndarray) -> np.ndarray:
    return np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)


def _bends(x: np.ndarray, length: float, least: float = 0.001) -> np.ndarray:
    """Columns for a smooth function of `x`: the main components of a Gaussian process."""
    variance, shapes = np.linalg.eigh(np.exp(-(((x[:, None] - x) / length) ** 2) / 2))
    main = variance > least * variance.max()
    return shapes[:, main] * np.sqrt(variance[main])


def _fit_acceptance(counts: np.ndarray, design: np.ndarray) -> np.ndarray:
    def likelihood(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        index, sign = (design @ coefficients)[:, None], np.array([-1, 1])
        return ndtr(sign * index) + TINY, (sign * _density(index))[..., None] * design[:, None]

    decided = np.add.reduceat(counts, [REJECTED, UNKNOWN], axis=2).reshape(-1, 2)
    return _maximise(decided, likelihood, np.zeros(design.shape[1]))


def _sharpness(counts: np.ndarray, score: np.ndarray, index: np.ndarray) -> np.ndarray:
    """How much more steeply than average each group's acceptance `index` follows the score.

    A group that adds noise to a shared view of risk has its slope on the score and its ρ shrunk by
    the same factor, so the first, which is seen, predicts the second.
    """
    weight = counts.sum(axis=2) * _density(index) ** 2 / (ndtr(index) * ndtr(-index) + TINY) + TINY
    centred = score[:, None] - score @ weight / weight.sum(axis=0)
    slope = np.sum(weight * centred * index, axis=0) / (np.sum(weight * centred**2, axis=0) + TINY)
    mean = np.average(slope, weights=counts.sum(axis=(0, 2)))
    return (slope - mean) / np.copysign(max(abs(mean), 0.2), mean)


def _information(counts: np.ndarray, chance: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Fisher's Σ n·∇p·∇pᵀ / p over cells and states, plus the unit priors' identity."""
    scaled = slope * np.sqrt(counts.sum(axis=1, keepdims=True) / chance)[..., None]
    flat = scaled.reshape(-1, slope.shape[-1])
    return flat.T @ flat + np.eye(flat.shape[1])


def _maximise(counts: np.ndarray, likelihood: Likelihood, start: np.ndarray) -> np.ndarray:
    """The posterior mode of a multinomial model, by Fisher scoring with step halving.

    It maximises Σ counts·log p − |coefficients|² / 2.
    """
    coefficients, (chance, slope) = start, likelihood(start)
    for _ in range(MOST_STEPS):
        gradient = np.tensordot(counts / chance, slope) - coefficients
        step = np.linalg.solve(_information(counts, chance, slope), gradient)
        if gradient @ step < 1e-3:  # a thirtieth of a standard error from the top
            return coefficients
        for trial in coefficients + step * 0.5 ** np.arange(25)[:, None]:
            new_chance, new_slope = likelihood(trial)
            prior_gain = (coefficients @ coefficients - trial @ trial) / 2
            if np.sum(counts * np.log(new_chance / chance)) + prior_gain > 0:
                coefficients, chance, slope = trial, new_chance, new_slope
                break
        else:
            break
    raise NotConverged
