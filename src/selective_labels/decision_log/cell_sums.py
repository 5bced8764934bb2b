"""Sums over cells of cases, and the sampling variance of any figure made from them.

A figure's *influence* is how far one more unit of weight in a cell would move it. To first order,
its error is then Σ weight·influence over the cases, whose variance is

    Σ over independent units of (the unit's Σ weight·influence)².

Cases in one cell have one influence, so that needs only small tables, however large the log.

An open case is shared between its own cell, of successes, and the next, of failures. The variance
is then Rubin's: that of the settled log, plus that of the settled figure given what is known now.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from selective_labels.core.keys import compact, paired, renumber, sums_by
from selective_labels.decision_log.pending import Pending

LANES = 8
Weight = np.ndarray | None  # of each case; None: all count alike


class ForecastError(NamedTuple):
    """Of the totals, from open cases. Rows are layers and cells."""

    of_fit: np.ndarray  # times a standard normal vector
    of_luck: sparse.csr_array  # a covariance


class CellSums:
    """Each of the `weights` is a layer: the cases, their amounts or their money, or a group's.

    An influence has a row for each figure, and then an entry for each layer and cell.
    A layer such as money holds each open case's expected value, and so is not shared between cells.
    Its entry in `stakes` says what a failure would add to that value, against a success.
    """

    def __init__(
        self,
        cell: np.ndarray,
        cells: int,
        cluster: np.ndarray | None,
        *weights: Weight,
        pending: Pending | None = None,
        stakes: Sequence[Weight] = (),
    ) -> None:
        self.cluster, self.weights, self.pending = cluster, weights, pending
        self._stakes = stakes or [None] * len(weights)
        self.cell, self.cells = compact(cell), cells
        self.totals = np.array([self._sum(w, layer) for layer, w in enumerate(weights)], float)
        self._products: dict[tuple[int, int], np.ndarray] = {}

    def sum(self, values: Weight) -> np.ndarray:
        """With open cases as they stand."""
        lanes, slot = self._lanes
        return sums_by(slot, values, self.cells * lanes).reshape(-1, lanes).sum(axis=1)

    @cached_property
    def _lanes(self) -> tuple[int, np.ndarray]:
        """Neighbours often share a cell. Given slots of their own, they are added twice as fast."""
        if (size := len(self.cell)) < LANES * 100 * self.cells:
            return 1, self.cell
        lane = np.tile(np.arange(LANES, dtype=np.int8), size // LANES + 1)[:size]
        return LANES, paired(self.cell, lane, LANES)

    def _sum(self, values: Weight, *layers: int) -> np.ndarray:
        if self.pending is None or any(self._stakes[layer] is not None for layer in layers):
            return self.sum(values)
        moved = self.sum(self.pending.chance if values is None else self.pending.chance * values)
        return self.sum(values) - moved + np.roll(moved, 1)

    def variance(self, influence: np.ndarray) -> np.ndarray:
        if self.pending is None:
            return self._sampling_variance(influence)
        luck = self._quadratic(influence, self.forecast_error.of_luck)
        return self._sampling_variance(influence, luck) + luck + self.hazard_variance(influence)

    def _sampling_variance(self, influence: np.ndarray, luck: np.ndarray | float = 0) -> np.ndarray:
        """With clusters as the units, but never less than with cases.

        A fit to few clusters absorbs their residuals, so their variance alone can be too small.
        Their totals hold only what open cases are expected to do, and so lack that `luck`.
        """
        by_case = self.independent_variance(influence)
        if self.cluster is None:
            return by_case
        return np.maximum(by_case, self._quadratic(influence, self._cluster_products) + luck)

    def _quadratic(self, influence: np.ndarray, matrix: sparse.csr_array) -> np.ndarray:
        rows = np.reshape(influence, (-1, self.totals.size))
        return np.einsum("fc,cf->f", rows, matrix @ rows.T)

    def hazard_variance(self, influence: np.ndarray) -> np.ndarray:
        """The part that comes from errors in the open cases' chances."""
        rows, filled = np.reshape(influence, (-1, self.totals.size)), self._with_open_cases
        return np.sum((rows[:, filled] @ self.forecast_error.of_fit[filled]) ** 2, axis=1)

    @cached_property
    def _with_open_cases(self) -> np.ndarray:
        return np.flatnonzero(self.forecast_error.of_fit.any(axis=1))

    @cached_property
    def forecast_error(self) -> ForecastError:
        pending = self.pending
        assert pending is not None
        own, blocks = pending.sample, []
        case, cell = np.arange(len(own)), self.cell[own].astype(int)
        for weight, stake in zip(self.weights, self._stakes, strict=True):
            if stake is None:
                blocks.append(self._moves(case, cell, _at(weight, own), len(own)))
            else:
                blocks.append(sparse.csr_array((stake[own], (case, cell)), (len(own), self.cells)))
        change, chance = sparse.hstack(blocks, format="csr"), pending.chance[own]
        of_fit = pending.stands_for * (change.T @ pending.errors[pending.error_row[own]])
        # An expected value lacks the settled log's own luck as well, so there it counts twice.
        twice = np.repeat(
            [1.0 if stake is None else np.sqrt(2) for stake in self._stakes], self.cells
        )
        spread = np.sqrt(pending.stands_for * pending.clustering * chance * (1 - chance))
        change = sparse.diags_array(spread) @ change @ sparse.diags_array(twice)
        return ForecastError(of_fit, change.T @ change)

    def _moves(
        self, unit: np.ndarray, cell: np.ndarray, weight: np.ndarray, units: int
    ) -> sparse.csr_array:
        """Each weight leaves its cell for the next."""
        places = np.tile(unit, 2), np.append(cell, cell + 1)
        return sparse.csr_array((np.append(-weight, weight), places), (units, self.cells))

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
            self._products[pair] = self._sum(first * second, i, j)
        return self._products[pair]

    def effective_cases(self, weight: np.ndarray) -> np.ndarray:
        """Kish's number of equal cases, where each layer and cell has this further `weight`."""
        return self._total(weight) ** 2 / self.independent_variance(weight)

    def effective_units(self, weight: np.ndarray) -> np.ndarray:
        """The same, of clusters."""
        return self._total(weight) ** 2 / self._sampling_variance(weight)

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
        for layer, stake in enumerate(self._stakes):
            if self.pending is not None and stake is None:
                own = self.pending.positions
                failing = self.pending.chance[own] * layers[layer][own]
                blocks[layer] += self._moves(
                    unit[own], self.cell[own].astype(int), failing, shape[0]
                )
        return sparse.hstack(blocks, format="csr")


def _at(weight: Weight, positions: np.ndarray) -> np.ndarray:
    return np.ones(len(positions)) if weight is None else weight[positions]


def filled_cells(key: np.ndarray, pending: Pending | None) -> tuple[np.ndarray, np.ndarray]:
    """`renumber`, for keys that end in a state. An open case fills that of failure too."""
    keys, cell = renumber(key if pending is None else np.append(key, key[pending.positions] + 1))
    return keys, cell[: len(key)]


def as_evidence(count: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Sampling weights, scaled so that the share `marked` is as sure as if they counted cases."""
    squares = (marked - np.average(marked, weights=count)) ** 2 + 1e-12
    return count * (count @ squares) / (count**2 @ squares)


def design_effect(influence: np.ndarray, cluster: np.ndarray | None) -> float:
    """How many times clusters raise the variance of a sum of these values, one for each case."""
    sums, one = CellSums(np.zeros(len(influence), int), 1, cluster, influence), np.ones(1)
    return float(max(sums.variance(one)[0] / (sums.independent_variance(one)[0] + 1e-300), 1))
