"""The test of whether counts vary more than Poisson's do."""

import numpy as np
from scipy.special import chdtrc

HARMLESS_DISPERSION = 1.2  # 95% limits still cover 93%
LEVEL = 0.025


def overdispersion(
    total: np.ndarray,
    expected: np.ndarray,
    case_weight: np.ndarray,
    copies: np.ndarray,
    parameters: int,
) -> float | None:
    """The counts' variance as a multiple of their mean, if it is harmful and beyond chance.

    `total` and `expected` are each row's count and its mean, times the row's weight.

    Under Poisson, (y − μ)² − y has mean 0, variance 2μ² and third cumulant 8μ³ + 4μ². Dividing by
    1 + μ gives Pearson's statistic for large counts and Dean and Lawless's for rare ones, where
    one claim on a short exposure would swamp Pearson's.
    """
    if (fitted := parameters / copies.sum()) >= 1:
        return None
    weight = case_weight * copies
    y, mean = total / weight, expected / weight
    share = mean / (1 + mean)
    due = weight @ share
    # Each parameter takes up one row's worth of the spread.
    excess = weight @ (((y - mean) ** 2 - y) / (1 + mean)) + fitted * due
    if (dispersion := 1 + excess / (due * (1 - fitted))) <= HARMLESS_DISPERSION:
        return None
    each = case_weight * share
    variance = copies @ (2 * each**2)
    third = copies @ (each**2 * case_weight * (8 * mean + 4) / (1 + mean))
    # A chi-square with the same three moments, since a few large terms skew the sum.
    freedom = 8 * variance * (variance / third) ** 2
    p_value = chdtrc(freedom, max(freedom + excess * np.sqrt(2 * freedom / variance), 0))
    return dispersion if p_value < LEVEL else None
