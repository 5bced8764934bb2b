"""Probit-like regressions whose priors tighten around effects that the log does not show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from selective_labels.methods.selection import bivariate
from selective_labels.methods.selection.bivariate import Probabilities

TOLERANCE = 0.1  # a third of a standard error from the top, in all coefficients together
SHRINKAGES = 0.5 ** np.arange(9)
CLEAR_EFFECT = 3  # standard errors; such a coefficient keeps its wide prior, whatever its block's


@dataclass(frozen=True)
class Block:
    """Columns whose coefficients share a normal prior, centred on 0."""

    sd: float
    columns: np.ndarray
    adapts: bool = False  # `sd` is then only a ceiling

    @property
    def width(self) -> int:
        return 1 if self.columns.ndim == 1 else self.columns.shape[1]

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return self.columns.reshape(-1, self.width) @ (self.sd * coefficients)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, columns=self.columns[rows])

    def only(self, marked: np.ndarray) -> Self:
        """With no effect on the rows that are not `marked`."""
        return replace(self, columns=(self.columns.T * marked).T)


Terms = Sequence[Sequence[Block]]  # the blocks of each index


@dataclass(frozen=True)
class Regression:
    coefficients: np.ndarray  # in units of their blocks' `sd`

    @classmethod
    def fit(cls, counts: np.ndarray, terms: Terms, states: Callable[..., Probabilities]) -> Self:
        """Fit with the widest priors, narrow them by empirical Bayes, and fit again."""
        designs = _designs(terms)
        start = np.zeros(sum(design.shape[1] for design in designs))
        wide = bivariate.maximise(counts, designs, states, start, TOLERANCE)
        blocks = [block for index in terms for block in index]
        if not any(block.adapts for block in blocks):
            return cls(wide)
        precision = bivariate.information(
            counts, designs, states(*bivariate.indices(designs, wide))
        )
        shrinkage, start = _narrow(blocks, wide, precision)
        parts = np.split(shrinkage, np.cumsum([design.shape[1] for design in designs])[:-1])
        designs = [design * part for design, part in zip(designs, parts, strict=True)]
        narrow = bivariate.maximise(counts, designs, states, start / shrinkage, TOLERANCE)
        return cls(shrinkage * narrow)

    def indices(self, terms: Terms) -> list[np.ndarray]:
        ends = np.cumsum([block.width for index in terms for block in index])
        parts = iter(np.split(self.coefficients, ends[:-1]))
        return [np.sum([block.times(next(parts)) for block in index], axis=0) for index in terms]


def _designs(terms: Terms) -> list[np.ndarray]:
    return [np.column_stack([block.sd * block.columns for block in index]) for index in terms]


def _narrow(
    blocks: list[Block], mode: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The factors on the priors' sds that make the data likeliest, and the mode under them.

    The likelihood is taken as normal, with information H = `precision` − I, and score at zero
    b = precision·mode. With factors s and P = H + diag(1 / s²), twice the log evidence is
    bᵀP⁻¹b − log|P| − Σ log s².
    """
    score, information = precision @ mode, precision - np.eye(len(mode))
    block_of = np.repeat(np.arange(len(blocks)), [block.width for block in blocks])
    block_of[mode**2 > CLEAR_EFFECT**2 * np.diag(np.linalg.inv(precision))] = -1

    def evidence(factors: np.ndarray) -> float:
        total = information + np.diag(factors**-2)
        fit = score @ np.linalg.solve(total, score)
        return float(fit - np.linalg.slogdet(total)[1] - 2 * np.log(factors).sum())

    factors = np.ones(len(mode))
    for i in 2 * [i for i, block in enumerate(blocks) if block.adapts][::-1]:
        factors = max((np.where(block_of == i, s, factors) for s in SHRINKAGES), key=evidence)
    return factors, np.linalg.solve(information + np.diag(factors**-2), score)
