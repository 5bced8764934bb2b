"""A bivariate probit on single cases, in two stages: who is accepted, then who of those fails.

`methods.selection.bivariate` defines the indices a, f and atanh ρ. With x the features, L held-out
leniency, and a₀ the acceptance index that ignores who decided:

    a₀       = lines in x + the booster of acceptance
    a        = the same + a curve in L + L·x + L·a₀
    f        = lines in x + the booster of failure + a curve in a₀
    atanh ρ  = a level + lines in x and a₀

The booster and the curve soak up any bend in accepted cases' risk that the lines and ρ would fit
badly. So where the model's form and the comparison of lenient with strict people disagree about ρ,
the comparison wins.

Cases that a rule accepted were picked on no hunch, so their a is at its largest. They share f's
lines, and so show what risk the people's cases had before people picked among them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import ndtr

from selective_labels.methods.selection import bivariate
from selective_labels.methods.selection.bivariate import TINY, Probabilities, density
from selective_labels.training.predictors import Columns, TrainingSample

LARGEST_INDEX = 4  # beyond it, a ratio of two normal tails is mostly rounding
REFERRAL_SHIFT = 0.05  # the prior's sd for a step in f between a rule's cases and people's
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
    """Like a probit, with priors that tighten around effects that the log does not show."""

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


@dataclass(frozen=True)
class Acceptance:
    by_features: Regression
    with_leniency: Regression

    @classmethod
    def fit(cls, columns: Columns, sample: TrainingSample) -> Self:
        counts = _counts(sample.accepted, sample.weight)
        by_features = Regression.fit(counts, [_usual_terms(columns)], bivariate.one_probit)
        terms = _leniency_terms(columns, *by_features.indices([_usual_terms(columns)]))
        return cls(by_features, Regression.fit(counts, [terms], bivariate.one_probit))

    def indices(self, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        """a₀ and a."""
        (usual,) = self.by_features.indices([_usual_terms(columns)])
        (own,) = self.with_leniency.indices([_leniency_terms(columns, usual)])
        usual, own = np.clip([usual, own], -LARGEST_INDEX, LARGEST_INDEX)
        if columns.ruled is not None:
            own[columns.ruled] = LARGEST_INDEX
        return usual, own

    def correlation_error(self, columns: Columns, sample: TrainingSample) -> float:
        """The standard error that leniency alone gives ρ, near ρ = 0.

        There, selection moves an accepted case's failure index by −ρ·φ(a) / Φ(a). So this is the
        error of a probit's slope on the part of that ratio which is due to who decided.
        """
        usual, own = self.indices(columns)
        if (own - usual) @ columns.leniency <= 0:
            return np.inf
        seen = sample.observed
        weight = sample.weight[sample.observed]
        terms = [[Block(3, np.ones(seen.sum())), Block(1, columns.boosted_failure[seen])]]
        counts = _counts(sample.chance[seen], weight)
        (risk,) = Regression.fit(counts, terms, bivariate.one_probit).indices(terms)
        weight = weight * density(risk) ** 2 / (ndtr(risk) * ndtr(-risk) + TINY)
        moved = (density(own) / ndtr(own) - density(usual) / ndtr(usual))[seen]
        moved -= np.average(moved, weights=weight)
        return float((weight @ moved**2 + TINY) ** -0.5)


@dataclass(frozen=True)
class Failure:
    acceptance: Acceptance
    regression: Regression

    @classmethod
    def fit(cls, columns: Columns, sample: TrainingSample, acceptance: Acceptance) -> Self:
        usual, own = acceptance.indices(columns)
        seen = sample.observed
        terms = [[block.take(seen) for block in index] for index in _failure_terms(columns, usual)]
        counts = _counts(sample.chance[seen], sample.weight[seen])
        return cls(acceptance, Regression.fit(counts, terms, partial(once_accepted, own[seen])))

    def chance(self, columns: Columns, accepted: np.ndarray, error: float) -> np.ndarray:
        """The chance that each case fails, given its decision.

        People seldom reject the safer of two like cases. So where ρ is negative, but not clearly
        so for its standard `error`, a rejected case is given an accepted one's chance.
        """
        usual, own = self.acceptance.indices(columns)
        fail, link = self.regression.indices(_failure_terms(columns, usual))
        doubtful = (link < 0) & (link > -CLEAR_EFFECT * error)
        # A rejection is an acceptance with the signs of U, and so of a and ρ, reversed.
        sign = np.where(accepted | doubtful, 1, -1)
        return np.clip(once_accepted(sign * own, fail, sign * link)[0][:, 1], 0, 1)


def once_accepted(accept: np.ndarray, fail: np.ndarray, link: np.ndarray) -> Probabilities:
    """An accepted case's chances of success and failure, with derivatives by `fail` and `link`."""
    chance, slope = bivariate.seen_states(accept, fail, link)
    accepted = chance[:, 1:].sum(axis=1, keepdims=True)
    return chance[:, 1:] / accepted, slope[:, 1:, 1:] / accepted[..., None]


def _usual_terms(columns: Columns) -> list[Block]:
    return [
        Block(3, np.ones(len(columns.lines))),
        Block(1, columns.boosted_acceptance),
        Block(1, columns.lines, adapts=True),
    ]


def _leniency_terms(columns: Columns, usual: np.ndarray) -> list[Block]:
    leniency = columns.leniency
    return [
        *_usual_terms(columns),
        Block(1, leniency),
        Block(0.3, _radial_basis(leniency), adapts=True),
        Block(0.1, leniency[:, None] * _modifiers(columns, usual), adapts=True),
    ]


def _failure_terms(columns: Columns, usual: np.ndarray) -> list[list[Block]]:
    ones = np.ones(len(usual))
    fail = [
        Block(3, ones),
        Block(1, columns.boosted_failure, adapts=True),
        Block(1, columns.lines, adapts=True),
        Block(0.5, usual, adapts=True),
        Block(0.5, _radial_basis(usual), adapts=True),
    ]
    if (ruled := columns.ruled) is not None:
        level, boosted, lines, *curve = fail
        step = Block(REFERRAL_SHIFT, 1.0 * ruled)
        fail = [level, lines, step, *(block.only(~ruled) for block in (boosted, *curve))]
    link = [Block(0.7, ones, adapts=True), Block(0.4, _modifiers(columns, usual), adapts=True)]
    return [fail, link]


def _modifiers(columns: Columns, usual: np.ndarray) -> np.ndarray:
    return np.column_stack([columns.modifiers, 2 * ndtr(usual) - 1])


def _radial_basis(x: np.ndarray) -> np.ndarray:
    """Columns for a smooth curve, which die away where cases run out."""
    return np.exp(-((x[:, None] - np.arange(-2, 3)) ** 2) / 2)


def _counts(yes: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - yes, yes]) * weight[:, None]
