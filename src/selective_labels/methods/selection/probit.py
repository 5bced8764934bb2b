"""A bivariate probit of acceptance and failure, fitted to a table of cells.

`bivariate` has the mathematics, in the indices a of acceptance, f of failure, and atanh ρ. Leniency
may move a but not f: that exclusion is what reveals ρ.

With s and t the normal scores of a case's rank by the score and by any incumbent, and GP a smooth
curve in s:

    f        = 3 + 3·s + 0.7·GP + 3·t                    vague, but for the smoothness
    a        = the same, + 2 + 0.7·s + 0.3·GP by group   any level; slopes and bends mostly shared
    atanh ρ  = 0.7 + 0.3·s + 1.5·sharpness               vague

where each number stands for a coefficient with that standard deviation. The mode under these
priors gives the covariance. The estimate then moves to the mean under `prior`'s beliefs about ρ,
but an interval borrows no confidence from them about ρ's level.

A rule knows nothing beyond the incumbent. So its cases have ρ = 0, and their a is not fitted:
each cell has its own share accepted, so that cells with no outcome add no information.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from selective_labels.decision_log.decisions import REJECTED, UNKNOWN
from selective_labels.methods.selection import bivariate, prior
from selective_labels.methods.selection.bivariate import TINY, Probabilities, density
from selective_labels.methods.selection.cells import Cells
from selective_labels.methods.selection.groups import GROUPS

BEND, BEND_BESIDE_INCUMBENT = 0.7, 0.2  # a freer curve would be carried far beyond a cut-off
REFERRED_SHIFT = 0.05  # how far f may differ for people's cases, beyond what both scores explain


@dataclass(frozen=True)
class Probit:
    cells: Cells
    designs: tuple[np.ndarray, ...]  # acceptance, failure, correlation
    mode: np.ndarray  # under the vague priors: for intervals, and for checking the fit
    covariance: np.ndarray
    coefficients: np.ndarray  # the estimate
    term_errors: np.ndarray  # the standard deviations of ρ's three terms, at the estimate

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        counts, score, people = cells.counts, cells.band_score, cells.by_person[:, None]
        ones = np.ones(len(score))
        bend = BEND_BESIDE_INCUMBENT if cells.cases.log.incumbent else BEND
        shared = np.column_stack([3 * ones, 3 * score, bend * _smooth_basis(score, 1)])[cells.band]
        own = np.column_stack([2 * ones, 0.7 * score, 0.3 * _smooth_basis(score, 1.5, 0.03)])
        by_group = own[cells.band, :, None] * np.eye(GROUPS)[cells.group, None]
        if cells.cases.log.incumbent is None:
            failure = shared * people  # without it, a rule's cases say nothing of the others
        else:
            shared = np.column_stack([shared, 3 * cells.kinds.incumbent[cells.kind]])
            failure = np.column_stack([shared, REFERRED_SHIFT * people])
        acceptance = np.hstack([shared, by_group.reshape(len(counts), -1)]) * people
        start = _fit_acceptance(counts, acceptance)
        sharpness = _sharpness(cells, acceptance @ start)[cells.group]
        terms = [np.ones(len(counts)), score[cells.band], sharpness]
        designs = (acceptance, failure, np.column_stack(terms) * prior.VAGUE * people)

        start = np.append(start, np.zeros(failure.shape[1] + len(terms)))
        states = partial(_states, cells)
        mode = bivariate.maximise(counts, designs, states, start)
        chances = states(*bivariate.indices(designs, mode))
        covariance = np.linalg.inv(bivariate.information(counts, designs, chances))
        return cls(cells, designs, mode, covariance, *prior.posterior(mode, covariance))

    @property
    def hunch_evidence(self) -> float:
        """The standard errors by which the log alone puts ρ above 0."""
        level = -len(prior.VAGUE)
        return float(self.mode[level] / np.sqrt(self.covariance[level, level]))

    @cached_property
    def states(self) -> Probabilities:
        """The probability of each cell's states at the mode, and its derivatives by coefficient."""
        chance, slope = _states(self.cells, *bivariate.indices(self.designs, self.mode))
        return chance, bivariate.by_coefficient(self.designs, slope)

    @cached_property
    def rejected_risk(self) -> Probabilities:
        """The chance that a rejected case in each row would have failed, and its derivatives."""
        risk, slope = bivariate.rejected_risk(*bivariate.indices(self.designs, self.coefficients))
        return risk, bivariate.by_coefficient(self.designs, slope)

    @property
    def failure_index(self) -> np.ndarray:
        return bivariate.indices(self.designs, self.coefficients)[1]

    def moved(self, changes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """How the coefficients would move, by one Newton step, with each change to the entries.

        The priors are drawn as well, so what the log leaves open stays as open as they are.
        """
        chance, slope = self.states
        gradient = changes @ (slope[self.cells.entries] / chance[self.cells.entries][:, None])
        moves = (gradient + rng.standard_normal(gradient.shape)) @ self.covariance
        shape = slice(1 - len(prior.VAGUE), None)  # ρ's terms, but for its level
        vague = self.covariance[shape, shape]
        narrowing = np.minimum(self.term_errors[1:] / np.sqrt(vague.diagonal()), 1) - 1
        spillover = np.linalg.solve(vague, self.covariance[shape])
        return moves + (moves[:, shape] * narrowing) @ spillover


def _states(cells: Cells, accept: np.ndarray, fail: np.ndarray, link: np.ndarray) -> Probabilities:
    """The log's four states: an accepted case's outcome goes unrecorded at random."""
    counts = cells.counts
    by_rule = ndtri(np.clip(1 - counts[:, REJECTED] / counts.sum(axis=1), 1e-4, 1 - 1e-4))
    unknown = counts[..., UNKNOWN].sum() / counts[..., UNKNOWN:].sum()
    known = 1 - unknown
    shares = np.array([[1, 0, 0], [0, unknown, unknown], [0, known, 0], [0, 0, known]])
    chance, slope = bivariate.seen_states(np.where(cells.by_person, accept, by_rule), fail, link)
    return np.maximum(chance @ shares.T, TINY), shares @ slope


def _smooth_basis(x: np.ndarray, length: float, least: float = 0.001) -> np.ndarray:
    """Columns for a smooth function of `x`: the main components of a Gaussian process."""
    variance, shapes = np.linalg.eigh(np.exp(-(((x[:, None] - x) / length) ** 2) / 2))
    main = variance > least * variance.max()
    return shapes[:, main] * np.sqrt(variance[main])


def _fit_acceptance(counts: np.ndarray, design: np.ndarray) -> np.ndarray:
    decided = np.add.reduceat(counts, [REJECTED, UNKNOWN], axis=1)
    return bivariate.maximise(decided, [design], bivariate.one_probit, np.zeros(design.shape[1]))


def _sharpness(cells: Cells, index: np.ndarray) -> np.ndarray:
    """How much more steeply than average each group's acceptance `index` follows the score.

    A group that adds noise to a shared view of risk has its slope on the score and its ρ shrunk by
    the same factor, so the first, which is seen, predicts the second.
    """
    size, score = cells.counts.sum(axis=1) * cells.by_person, cells.band_score[cells.band]
    weight = size * density(index) ** 2 / (ndtr(index) * ndtr(-index) + TINY)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells.group, values, GROUPS)

    centred = score - (total(weight * score) / (total(weight) + 1e-300))[cells.group]
    slope = total(weight * centred * index) / (total(weight * centred**2) + TINY)
    mean = slope @ total(size) / (size.sum() + 1e-300)
    return (slope - mean) / np.copysign(max(abs(mean), 0.2), mean)
