"""A bivariate probit of acceptance and failure, fitted to a table of cells.

`bivariate` has the mathematics, in the indices a of acceptance, f of failure, and atanh ρ. Leniency
may move a but not f: that exclusion is what reveals ρ.

With s the normal score of a band's rank, and GP a smooth curve in s:

    f        = 3 + 3·s + 0.7·GP                         vague, but for the smoothness
    a        = the same, + 2 + 0.7·s + 0.3·GP by group   any level; slopes and bends mostly shared
    atanh ρ  = 0.7 + 0.3·s + 1.5·sharpness               vague

where each number stands for a coefficient with that standard deviation. The mode under these
priors gives the covariance. The estimate then moves to the mean under `prior`'s beliefs about ρ,
so intervals borrow none of their confidence.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from selective_labels.log.decisions import REJECTED, STATES, UNKNOWN
from selective_labels.methods.selection import bivariate, prior
from selective_labels.methods.selection.bivariate import TINY, Probabilities, density


@dataclass(frozen=True)
class Probit:
    counts: np.ndarray  # bands × groups × states
    designs: tuple[np.ndarray, ...]  # acceptance, failure, correlation; a row per band and group
    mode: np.ndarray  # under the vague priors: for intervals, and for checking the fit
    covariance: np.ndarray
    coefficients: np.ndarray  # the estimate

    @classmethod
    def fit(cls, counts: np.ndarray) -> Self:
        bands, groups, _ = counts.shape
        size = counts.sum(axis=(1, 2))
        score = ndtri((np.cumsum(size) - size / 2) / size.sum())
        ones, everyone = np.ones(bands), np.ones((groups, 1))

        shared = np.column_stack([3 * ones, 3 * score, 0.7 * _smooth_basis(score, length=1)])
        own = np.column_stack(
            [2 * ones, 0.7 * score, 0.3 * _smooth_basis(score, length=1.5, least=0.03)]
        )
        acceptance = np.hstack([np.kron(shared, everyone), np.kron(own, np.eye(groups))])
        start = _fit_acceptance(counts, acceptance)
        sharpness = _sharpness(counts, score, (acceptance @ start).reshape(bands, groups))
        terms = [np.ones(bands * groups), score.repeat(groups), np.tile(sharpness, bands)]
        correlation = np.column_stack(terms) * prior.VAGUE
        designs = (acceptance, np.kron(shared, everyone), correlation)

        start = np.append(start, np.zeros(shared.shape[1] + len(terms)))
        cells, states = counts.reshape(-1, STATES), partial(_states, counts)
        mode = bivariate.maximise(cells, designs, states, start)
        chances = states(*bivariate.indices(designs, mode))
        covariance = np.linalg.inv(bivariate.information(cells, designs, chances))
        return cls(counts, designs, mode, covariance, prior.posterior_mean(mode, covariance))

    @property
    def hunch_evidence(self) -> float:
        """The standard errors by which the log alone puts ρ above 0."""
        level = -len(prior.VAGUE)
        return float(self.mode[level] / np.sqrt(self.covariance[level, level]))

    @cached_property
    def states(self) -> Probabilities:
        """The probability of each cell's states at the mode, and its derivatives by coefficient."""
        chance, slope = _states(self.counts, *bivariate.indices(self.designs, self.mode))
        return chance, bivariate.by_coefficient(self.designs, slope)

    @cached_property
    def rejected_risk(self) -> Probabilities:
        """The chance that a rejected case in each band would have failed, and its derivatives."""
        risk, slope = bivariate.rejected_risk(*bivariate.indices(self.designs, self.coefficients))
        stacked = np.column_stack([risk, bivariate.by_coefficient(self.designs, slope)])
        weight = self.counts[..., REJECTED] + TINY
        weight /= weight.sum(axis=1, keepdims=True)
        by_band = np.einsum("bg,bgk->bk", weight, stacked.reshape(*weight.shape, -1))
        return by_band[:, 0], by_band[:, 1:]


def _states(counts: np.ndarray, *indices: np.ndarray) -> Probabilities:
    """The log's four states: an accepted case's outcome goes unrecorded at random."""
    unknown = counts[..., UNKNOWN].sum() / counts[..., UNKNOWN:].sum()
    known = 1 - unknown
    shares = np.array([[1, 0, 0], [0, unknown, unknown], [0, known, 0], [0, 0, known]])
    chance, slope = bivariate.seen_states(*indices)
    return np.maximum(chance @ shares.T, TINY), shares @ slope


def _smooth_basis(x: np.ndarray, length: float, least: float = 0.001) -> np.ndarray:
    """Columns for a smooth function of `x`: the main components of a Gaussian process."""
    variance, shapes = np.linalg.eigh(np.exp(-(((x[:, None] - x) / length) ** 2) / 2))
    main = variance > least * variance.max()
    return shapes[:, main] * np.sqrt(variance[main])


def _fit_acceptance(counts: np.ndarray, design: np.ndarray) -> np.ndarray:
    decided = np.add.reduceat(counts, [REJECTED, UNKNOWN], axis=2).reshape(-1, 2)
    return bivariate.maximise(decided, [design], bivariate.one_probit, np.zeros(design.shape[1]))


def _sharpness(counts: np.ndarray, score: np.ndarray, index: np.ndarray) -> np.ndarray:
    """How much more steeply than average each group's acceptance `index` follows the score.

    A group that adds noise to a shared view of risk has its slope on the score and its ρ shrunk by
    the same factor, so the first, which is seen, predicts the second.
    """
    weight = counts.sum(axis=2) * density(index) ** 2 / (ndtr(index) * ndtr(-index) + TINY) + TINY
    centred = score[:, None] - score @ weight / weight.sum(axis=0)
    slope = np.sum(weight * centred * index, axis=0) / (np.sum(weight * centred**2, axis=0) + TINY)
    mean = np.average(slope, weights=counts.sum(axis=(0, 2)))
    return (slope - mean) / np.copysign(max(abs(mean), 0.2), mean)
