"""Test whether decision-makers in the same stratum got different kinds of case."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from selective_labels.core.keys import paired, renumber, sums_by
from selective_labels.core.sorting import levels_of
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import Decisions

LEVEL = 0.01
# Rarer values are too lumpy for the test's approximation. With many levels, a smaller p-value is
# needed, which leans on the approximation harder.
FEWEST_UNITS, SMALLEST_SHARE = 20, 0.02
MANY_LEVELS, FEWEST_UNITS_OF_MANY = 10, 80
LUMPY_TAIL = 2  # even common values' small p-values run low, by up to this factor
REMEDY = (
    "If cases are assigned at random only inside a court, branch or month, name that column as "
    "`strata`, or give `date`."
)


@dataclass(frozen=True)
class Imbalance:
    p_value: float
    explained: float  # share of the variance that lies between decision-makers, beyond chance


@dataclass(frozen=True)
class Assignment:
    """The test of all that a log records of its cases before the decision."""

    p_value: float  # the smallest, times the number of columns tested
    finding: str

    @classmethod
    def of(cls, log: DecisionLog, scores: Mapping[str, Imbalance | None]) -> Self | None:
        """`scores` holds the test of each score. None if there is nothing to compare."""
        results = dict(_of_columns(log)) | {repr(name): found for name, found in scores.items()}
        if not (tested := {name: found for name, found in results.items() if found}):
            return None
        worst = min(tested, key=lambda name: tested[name].p_value)
        p_value = min(1.0, tested[worst].p_value * len(tested))
        within = " within strata" if log.decisions.stratum.any() else ""
        if p_value >= LEVEL:
            return cls(p_value, f"Decision-makers' cases look alike{within}")
        return cls(
            p_value,
            f"Decision-makers' cases differ{within}, most clearly in {worst}: who decided "
            f"explains {tested[worst].explained:.2%} of its variation",
        )

    @property
    def looks_random(self) -> bool:
        return self.p_value >= LEVEL


def imbalance(
    values: np.ndarray, decisions: Decisions, caseload: np.ndarray, cluster: np.ndarray | None
) -> Imbalance | None:
    """Of one number. `caseload` and `cluster` are in the same order as `values`."""
    return _Units.of(decisions, caseload, cluster).test_number(values)


def _of_columns(log: DecisionLog) -> Iterator[tuple[str, Imbalance | None]]:
    """Of the features, the amount and the groups, each under its name in a sentence."""
    log, _ = log.thinned
    decisions = log.decisions
    # A report by decision-maker says nothing of how cases were dealt.
    categories = {
        name: group
        for name, group in log.groups.items()
        if not np.array_equal(group.codes, decisions.decision_maker)
    }
    numbers = {} if decisions.amount is None else {"the amount asked for": decisions.amount}
    if log.incumbent:
        numbers[repr(log.incumbent.name)] = log.incumbent.level
    for name, column in log.features.items():
        if column.dtype == "category":
            categories.setdefault(str(name), column.array)
        elif column.hasnans:
            numbers[repr(name)] = column.fillna(column.median()).to_numpy()
            numbers[repr(f"{name} (missing)")] = column.isna().to_numpy(float)
        else:
            numbers[repr(name)] = column.to_numpy()
    if not numbers and not categories:
        return

    units = _Units.of(decisions, log.caseloads.of_case, decisions.cluster)
    per_unit, common = len(log) / len(units.caseload), SMALLEST_SHARE * len(log)
    for name, values in numbers.items():
        level = levels_of(values)[1]
        sizes = sums_by(level)
        up_to = np.cumsum(sizes)
        unusual = len(log) - sizes[up_to.searchsorted(len(log) // 2, "right")]
        if unusual >= max(FEWEST_UNITS * per_unit, common * (len(sizes) == 2)):
            found = units.test_number(((up_to - sizes / 2) / len(log))[level])
            yield name, _of_lumps(found) if 2 * unusual <= len(log) else found
    for name, category in categories.items():
        fewest = FEWEST_UNITS_OF_MANY if len(category.categories) > MANY_LEVELS else FEWEST_UNITS
        codes, labels = _common_levels(category, max(fewest * per_unit, common))
        results = list(units.test_levels(codes, len(labels)))
        # Of two levels, either says it all.
        for label, found in zip(labels[: 1 if len(labels) == 2 else None], results, strict=False):
            yield repr(f"{name}: {label}"), _of_lumps(found)


def _of_lumps(found: Imbalance | None) -> Imbalance | None:
    return found and replace(found, p_value=LUMPY_TAIL * found.p_value)


def _common_levels(category: pd.Categorical, fewest: float) -> tuple[np.ndarray, list[str]]:
    """Each case's level and the levels' labels, with rare ones pooled to hold `fewest` cases."""
    codes, names = category.codes.astype(np.intp) + 1, ["(missing)", *map(str, category.categories)]
    uses = np.bincount(codes, minlength=len(names))
    pool, labels, held = np.zeros(len(names), dtype=np.intp), [], fewest
    for level in np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]:
        if held >= fewest:
            labels.append(names[level])
            held = 0
        else:
            labels[-1] = labels[-1].removesuffix(", ...") + ", ..."
        pool[level], held = len(labels) - 1, held + uses[level]
    if held < fewest and len(labels) > 1:  # what is left over joins the last full pool
        labels[-2:] = [labels[-2].removesuffix(", ...") + ", ..."]
    return np.minimum(pool, len(labels) - 1)[codes], labels


@dataclass(frozen=True)
class _Units:
    """What is dealt out: a case or, where there are clusters, a cluster's cases in one caseload."""

    of_case: np.ndarray | None  # None: each case is a unit
    caseload: np.ndarray  # of each unit
    size: np.ndarray  # of each caseload, in units
    stratum: np.ndarray  # of each caseload

    @classmethod
    def of(cls, decisions: Decisions, caseload: np.ndarray, cluster: np.ndarray | None) -> Self:
        unit = None
        if cluster is not None and decisions.clusters_split_caseloads:
            clusters = int(cluster.max()) + 1
            keys, unit = renumber(paired(caseload, cluster, clusters))
            caseload = keys // clusters
        return cls(unit, caseload, sums_by(caseload), decisions.caseloads.stratum)

    def test_number(self, values: np.ndarray) -> Imbalance | None:
        if self.of_case is not None:
            values = np.bincount(self.of_case, values) / np.bincount(self.of_case)
        caseload = self.caseload
        mean = self._by_stratum(sums_by(caseload, values)) / self._by_stratum(self.size)
        power = -mean[self.stratum][caseload]
        power += values  # the centred values, which are then squared in place, twice
        between = self._by_stratum(sums_by(caseload, power) ** 2 / self.size)
        second = self._by_stratum(sums_by(caseload, np.square(power, out=power)))
        fourth = self._by_stratum(sums_by(caseload, np.square(power, out=power)))
        return self._test(between, second, fourth)

    def test_levels(self, codes: np.ndarray, levels: int) -> Iterator[Imbalance | None]:
        """`test_number` of each level's indicator, in one pass over the cases."""
        caseload, share = self.caseload, None
        if self.of_case is not None:
            keys, cell = renumber(paired(self.of_case, codes, levels))
            unit, codes = np.divmod(keys, levels)
            caseload, share = caseload[unit], np.bincount(cell) / np.bincount(self.of_case)[unit]
        cell, cells = paired(codes, caseload, len(self.size)), levels * len(self.size)
        if share is None:
            sums = [np.bincount(cell, minlength=cells)] * 4
        else:
            sums = [np.bincount(cell, share**power, cells) for power in range(1, 5)]
        n = self._by_stratum(self.size)
        for powers in zip(*(total.reshape(levels, -1) for total in sums), strict=True):
            mean, m2, m3, m4 = (self._by_stratum(total) / n for total in powers)
            yield self._test(
                self._by_stratum((powers[0] - self.size * mean[self.stratum]) ** 2 / self.size),
                n * (m2 - mean**2),
                n * (m4 - 4 * mean * m3 + 6 * mean**2 * m2 - 3 * mean**4),
            )

    def _by_stratum(self, per_caseload: np.ndarray) -> np.ndarray:
        return np.bincount(self.stratum, per_caseload)

    def _test(
        self, between: np.ndarray, second: np.ndarray, fourth: np.ndarray
    ) -> Imbalance | None:
        """One-way analysis of variance, from each stratum's sums of centred powers.

        The statistic is referred to a chi-square with the mean and variance that it has under
        permutation. So small caseloads and 0/1 values don't distort it.
        """
        n, k = self._by_stratum(self.size), np.bincount(self.stratum)
        usable = (k > 1) & (n > k) & (n > 3) & (second > 1e-12 * n)
        if not usable.any():
            return None
        n, k, between, second, fourth, inverse_caseloads = (
            v[usable] for v in (n, k, between, second, fourth, self._by_stratum(1 / self.size))
        )

        statistic, mean = np.sum((n - 1) * between / second), np.sum(k - 1)
        kurtosis = (n - 1) * ((n + 1) * n * fourth / second**2 - 3 * (n - 1)) / ((n - 2) * (n - 3))
        if_normal = 2 * (k - 1) * (n - k) / (n + 1)
        variance = np.sum(if_normal + kurtosis * (inverse_caseloads - k**2 / n - if_normal / n))
        if variance < 1e-9:
            return None
        p_value = chdtrc(2 * mean**2 / variance, 2 * mean * statistic / variance)
        return Imbalance(float(p_value), float(max(statistic - mean, 0) / np.sum(n - k)))
