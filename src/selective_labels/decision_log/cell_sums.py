"""Sums over cells of cases, and the sampling variance of any figure made from them.

A figure's *influence* is how far one more unit of weight in a cell would move it. To first order,
its error is then Σ weight·influence over the cases, whose variance is

    Σ over independent units of (the unit's Σ weight·influence)².

Cases in one cell have one influence, so that needs only small tables, however large the log.
"""

from functools import cached_property
from itertools import product

import numpy as np
from scipy import sparse

from selective_labels.decision_log.keys import compact

Weight = np.ndarray | None  # of each case; None: all count alike


class CellSums:
    """Each of the `weights` is a layer: the cases, their amounts or their money, or a group's.

    An influence has a row for each figure, and then an entry for each layer and cell.
    """

    def __init__(
        self, cell: np.ndarray, cells: int, cluster: np.ndarray | None, *weights: Weight
    ) -> None:
        self.cluster, self.weights = cluster, weights
        self.totals = np.array([np.bincount(cell, weight, cells) for weight in weights], float)
        self.cell, self.cells = compact(cell), cells
        self._products: dict[tuple[int, int], np.ndarray] = {}

    def sum(self, values: Weight) -> np.ndarray:
        return np.bincount(self.cell, values, self.cells)

    def variance(self, influence: np.ndarray) -> np.ndarray:
        """With clusters as the units, but never less than with cases.

        A fit to few clusters absorbs their residuals, so their variance alone can be too small.
        """
        by_case = self.independent_variance(influence)
        if self.cluster is None:
            return by_case
        rows = np.reshape(influence, (-1, self.totals.size))
        return np.maximum(by_case, np.einsum("fc,cf->f", rows, self._cluster_products @ rows.T))

    def independent_variance(self, influence: np.ndarray) -> np.ndarray:
        rows = np.reshape(influence, (-1, *self.totals.shape))
        layers = [layer for layer in range(len(self.weights)) if rows[:, layer].any()] or [0]
        terms = (
            (rows[:, i] * rows[:, j]) @ self.products(i, j) for i, j in product(layers, layers)
        )
        return np.maximum(sum(terms), 0)

    def products(self, i: int, j: int) -> np.ndarray:
        """Each cell's sum, over its cases, of their weight in one layer times that in another."""
        first, second = self.weights[i], self.weights[j]
        if first is None or second is None:
            return self.totals[j if first is None else i]
        if (pair := (min(i, j), max(i, j))) not in self._products:
            self._products[pair] = self.sum(first * second)
        return self._products[pair]

    def effective_cases(self, weight: np.ndarray) -> np.ndarray:
        """Kish's number of equal cases, where each layer and cell has this further `weight`."""
        return self._total(weight) ** 2 / self.independent_variance(weight)

    def effective_units(self, weight: np.ndarray) -> np.ndarray:
        """The same, of clusters."""
        return self._total(weight) ** 2 / self.variance(weight)

    def whole(self, layer: int = 0) -> np.ndarray:
        """The weight that picks out one layer."""
        return np.outer(np.arange(len(self.weights)) == layer, np.ones(self.cells))

    def _total(self, weight: np.ndarray) -> np.ndarray:
        return np.reshape(weight, (-1, self.totals.size)) @ self.totals.ravel()

    @cached_property
    def _cluster_products(self) -> sparse.csr_array:
        assert self.cluster is not None
        totals = self.by(self.cluster)
        return totals.T @ totals

    def by(self, unit: np.ndarray) -> sparse.csr_array:
        """Each unit's total in each layer and cell."""
        shape, ones = (int(unit.max()) + 1, self.cells), np.ones(len(unit))
        layers = [np.array(ones if weight is None else weight, float) for weight in self.weights]
        blocks = [sparse.csr_array((weight, (unit, self.cell)), shape) for weight in layers]
        return sparse.hstack(blocks, format="csr")


def design_effect(influence: np.ndarray, cluster: np.ndarray | None) -> float:
    """How many times clusters raise the variance of a sum of these values, one for each case."""
    sums, one = CellSums(np.zeros(len(influence), int), 1, cluster, influence), np.ones(1)
    return float(max(sums.variance(one)[0] / (sums.independent_variance(one)[0] + 1e-300), 1))
