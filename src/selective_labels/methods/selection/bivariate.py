"""The mathematics of a bivariate probit of acceptance and failure.

A case is accepted if U < a, and would fail if V > −f. U, the reasons to reject it, and V, its
hidden risk, are standard normal with correlation ρ. So, with indices a, f and atanh ρ,

    P(rejected) = 1 − Φ(a)        P(accepted and fails) = Φ₂(a, f; −ρ),

and the likelihood is multinomial over these and the rest. A rejected case fails with chance
(Φ(f) − Φ₂) / (1 − Φ(a)).

Each index is a design matrix times coefficients with standard normal priors, so a column's scale
is the prior standard deviation of its effect. A row is one case, or a cell of like cases.
Derivatives are kept by index, not by coefficient, so that many rows need little memory.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr, owens_t

LARGEST_CORRELATION = 0.995
MOST_STEPS = 300
TINY = 1e-9

Designs = Sequence[np.ndarray]  # one for each index
Probabilities = tuple[np.ndarray, np.ndarray]  # with their derivatives, on an added last axis


class NotConverged(ArithmeticError):
    pass


def indices(designs: Designs, coefficients: np.ndarray) -> list[np.ndarray]:
    parts = np.split(coefficients, np.cumsum([design.shape[1] for design in designs])[:-1])
    return [design @ part for design, part in zip(designs, parts, strict=True)]


def by_coefficient(designs: Designs, slope: np.ndarray) -> np.ndarray:
    """Derivatives by index as derivatives by coefficient. Large: for cells, not cases."""
    parts = [np.einsum("r...,rk->r...k", slope[..., i], d) for i, d in enumerate(designs)]
    return np.concatenate(parts, axis=-1)


def one_probit(index: np.ndarray) -> Probabilities:
    """The chances of no and yes."""
    index, sign = index[:, None], np.array([-1, 1])
    return ndtr(sign * index) + TINY, (sign * density(index))[..., None]


def seen_states(accept: np.ndarray, fail: np.ndarray, link: np.ndarray) -> Probabilities:
    """The chances of being rejected, accepted to succeed, and accepted to fail."""
    accepted, _, both = _events(accept, fail, link)
    stacked = np.stack([-accepted, accepted - both, both], axis=1)
    stacked[:, 0, 0] += 1
    return np.maximum(stacked[..., 0], 0) + TINY, stacked[..., 1:]


def rejected_risk(accept: np.ndarray, fail: np.ndarray, link: np.ndarray) -> Probabilities:
    """The chance that a rejected case would have failed."""
    accepted, fails, both = _events(accept, fail, link)
    rejected, hidden = 1 - accepted[:, :1] + TINY, fails - both
    risk = np.clip(hidden[:, :1] / rejected, 0, 1)
    return risk[:, 0], (hidden[:, 1:] + risk * accepted[:, 1:]) / rejected


def _events(accept: np.ndarray, fail: np.ndarray, link: np.ndarray) -> tuple[np.ndarray, ...]:
    """P(accepted), P(would fail) and P(both): the value in column 0, then its derivatives."""
    rho = LARGEST_CORRELATION * np.tanh(link)
    spread = np.sqrt(1 - rho**2)
    fail_at_margin = (fail + rho * accept) / spread
    zero, rho_slope = np.zeros_like(rho), LARGEST_CORRELATION * (1 - np.tanh(link) ** 2)
    # ∂Φ₂(h, k; r)/∂h = φ(h)·Φ((k − r·h) / √(1 − r²)), and ∂Φ₂/∂r is the joint density.
    both = [
        bivariate_normal_cdf(accept, fail, -rho),
        density(accept) * ndtr(fail_at_margin),
        density(fail) * ndtr((accept + rho * fail) / spread),
        -density(accept) * density(fail_at_margin) / spread * rho_slope,
    ]
    return (
        np.column_stack([ndtr(accept), density(accept), zero, zero]),
        np.column_stack([ndtr(fail), zero, density(fail), zero]),
        np.column_stack(both),
    )


def bivariate_normal_cdf(h: np.ndarray, k: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """By Owen's T function."""
    h, k = np.where(h == 0, TINY, h), np.where(k == 0, TINY, k)
    spread = np.sqrt(1 - rho**2)
    wedges = owens_t(h, (k / h - rho) / spread) + owens_t(k, (h / k - rho) / spread)
    return (ndtr(h) + ndtr(k) - (h * k < 0)) / 2 - wedges


def density(x: np.ndarray) -> np.ndarray:
    return np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)


def information(counts: np.ndarray, designs: Designs, chances: Probabilities) -> np.ndarray:
    """Fisher's Σ n·∇p·∇pᵀ / p over rows and states, plus the unit priors' identity."""
    chance, slope = chances
    scaled = slope * (counts.sum(axis=1, keepdims=True) / chance)[..., None]
    weight = np.einsum("rsi,rsj->ijr", scaled, slope, optimize=True)
    blocks: list[list[np.ndarray]] = []
    for i, left in enumerate(designs):
        upper = [(left.T * weight[i, j]) @ designs[j] for j in range(i, len(designs))]
        blocks.append([row[i].T for row in blocks] + upper)
    total = np.block(blocks)
    return total + np.eye(len(total))


def maximise(
    counts: np.ndarray,
    designs: Designs,
    states: Callable[..., Probabilities],
    start: np.ndarray,
    tolerance: float = 1e-3,
) -> np.ndarray:
    """The posterior mode of a multinomial model, by Fisher scoring with step halving.

    It maximises Σ counts·log p − |coefficients|² / 2, where `states` turns the indices into p.
    `tolerance` is the squared distance from the top, in standard errors, at which it stops.
    """
    coefficients = start
    chance, slope = states(*indices(designs, start))
    for _ in range(MOST_STEPS):
        scores = np.einsum("rs,rsi->ir", counts / chance, slope)  # Σ n·(∂p/∂index) / p, by row
        gradient = np.concatenate([s @ d for s, d in zip(scores, designs, strict=True)])
        gradient -= coefficients
        step = np.linalg.solve(information(counts, designs, (chance, slope)), gradient)
        if gradient @ step < tolerance:
            return coefficients
        for trial in coefficients + step * 0.5 ** np.arange(25)[:, None]:
            new_chance, new_slope = states(*indices(designs, trial))
            prior_gain = (coefficients @ coefficients - trial @ trial) / 2
            if np.sum(counts * np.log(new_chance / chance)) + prior_gain > 0:
                coefficients, chance, slope = trial, new_chance, new_slope
                break
        else:
            break
    raise NotConverged
