"""Test whether decision-makers in the same stratum got different kinds of case."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from selective_labels.log.decisions import Decisions
from selective_labels.log.keys import paired, renumber


@dataclass(frozen=True)
class Imbalance:
    p_value: float
    explained: float  # share of the variance that lies between decision-makers, beyond chance


def imbalance(
    values: np.ndarray, decisions: Decisions, caseload: np.ndarray, cluster: np.ndarray | None
) -> Imbalance | None:
    """One-way analysis of variance inside each stratum; None if there is nothing to compare.

    The statistic is referred to a chi-square with the mean and variance that it has under
    permutation. So small caseloads and 0/1 values don't distort it. `caseload` and `cluster` are
    in the same order as `values`.
    """
    caseload_stratum = decisions.caseloads.stratum
    if cluster is not None and decisions.clusters_split_caseloads:
        clusters = int(cluster.max()) + 1
        keys, unit = renumber(paired(caseload, cluster, clusters))
        caseload, values = keys // clusters, np.bincount(unit, values) / np.bincount(unit)

    def by_stratum(per_caseload: np.ndarray) -> np.ndarray:
        return np.bincount(caseload_stratum, per_caseload)

    size = np.bincount(caseload)
    n, k = by_stratum(size), np.bincount(caseload_stratum)
    power = (-by_stratum(np.bincount(caseload, values)) / n)[caseload_stratum][caseload]
    power += values  # the centred values, which are then squared in place, twice
    between = by_stratum(np.bincount(caseload, power) ** 2 / size)
    second = by_stratum(np.bincount(caseload, np.square(power, out=power)))
    fourth = by_stratum(np.bincount(caseload, np.square(power, out=power)))
    usable = (k > 1) & (n > k) & (n > 3) & (second > 1e-12 * n)
    if not usable.any():
        return None
    n, k, between, second, fourth, inverse_caseloads = (
        v[usable] for v in (n, k, between, second, fourth, by_stratum(1 / size))
    )

    statistic, mean = np.sum((n - 1) * between / second), np.sum(k - 1)
    kurtosis = (n - 1) * ((n + 1) * n * fourth / second**2 - 3 * (n - 1)) / ((n - 2) * (n - 3))
    if_normal = 2 * (k - 1) * (n - k) / (n + 1)
    variance = np.sum(if_normal + kurtosis * (inverse_caseloads - k**2 / n - if_normal / n))
    if variance < 1e-9:
        return None
    p_value = chdtrc(2 * mean**2 / variance, 2 * mean * statistic / variance)
    return Imbalance(float(p_value), float(max(statistic - mean, 0) / np.sum(n - k)))
