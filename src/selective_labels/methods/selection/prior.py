"""What is believed of the correlation ρ before the log is read, and so what is believed after.

A small log says little about ρ, so the prior decides. One centred on 0 takes people's hunches to be
as often backwards as right, and so flatters the model. Instead, let a hunch follow a signal that
has correlation λ with the hidden risk, and have correlation λ with that signal. With λ uniform,
ρ = λ² is never negative, is under 0.3 half of the time, and may well be 0.9.

Given z = atanh of that ρ, the three terms of atanh ρ are normal:

    level            z ± (0.06 + 0.1·z)
    × score          0 ± (0.1 + 0.2·z)
    × sharpness  0.7·z ± (0.1 + z)         noise shrinks a group's ρ with its slope on the score

So people who know little beyond the score can't differ much in what they know. A small share of
belief stays with the vague prior, which lets a large log show anything, even a negative ρ.
"""

import numpy as np
from scipy.special import softmax

VAGUE = np.array([0.7, 0.3, 1.5])  # standard deviations of the three terms, about 0
VAGUE_SHARE = 0.03
HUNCHES = np.linspace(0.1, 0.96, 30)  # λ


def _mixture() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each normal component's share, and its means and standard deviations in units of `VAGUE`."""
    z = np.arctanh(HUNCHES**2)[:, None]
    mean, deviation = z * [1, 0, 0.7], [0.06, 0.1, 0.1] + z * [0.1, 0.2, 1]
    share = np.append(np.full(len(z), (1 - VAGUE_SHARE) / len(z)), VAGUE_SHARE)
    return share, np.vstack([mean, np.zeros(3)]) / VAGUE, np.vstack([deviation, VAGUE]) / VAGUE


SHARE, MEAN, DEVIATION = _mixture()


def posterior(mode: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients' mean under this prior, and the terms' errors. The terms come last.

    The fit, under the vague prior, is taken as normal. Dividing out its unit prior leaves a normal
    likelihood for the terms, which updates each component in closed form. Other coefficients follow
    by regression.
    """
    terms = slice(-len(VAGUE), None)
    fitted = np.linalg.inv(covariance[terms, terms])
    precision = fitted + np.eye(len(VAGUE)) * (DEVIATION[:, None] ** -2 - 1)
    natural = fitted @ mode[terms] + MEAN / DEVIATION**2  # precision × mean
    means = np.linalg.solve(precision, natural[..., None])[..., 0]
    exponent = np.sum(means * natural - (MEAN / DEVIATION) ** 2, axis=1)
    log_evidence = (exponent - np.linalg.slogdet(precision)[1]) / 2 - np.log(DEVIATION).sum(axis=1)
    share = softmax(np.log(SHARE) + log_evidence)
    mean, within = share @ means, share @ np.linalg.inv(precision).diagonal(0, 1, 2)
    errors = np.sqrt(within + share @ (means - mean) ** 2)
    return mode + covariance[:, terms] @ fitted @ (mean - mode[terms]), errors
