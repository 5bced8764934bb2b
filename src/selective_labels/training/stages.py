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

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import ndtr

from selective_labels.methods.selection import bivariate
from selective_labels.methods.selection.bivariate import TINY, Probabilities, density
from selective_labels.training.predictors import Columns
from selective_labels.training.regression import CLEAR_EFFECT, Block, Regression
from selective_labels.training.sample import TrainingSample

LARGEST_INDEX = 4  # beyond it, a ratio of two normal tails is mostly rounding
REFERRAL_SHIFT = 0.05  # the prior's sd for a step in f between a rule's cases and people's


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
        counts = _counts(sample.failed[seen], weight)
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
        counts = _counts(sample.failed[seen], sample.weight[seen])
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
    return np.column_stack([~yes, yes]) * weight[:, None]
