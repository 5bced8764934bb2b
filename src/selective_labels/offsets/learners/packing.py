"""A quick way to fit a large, unpenalised GLM with many categories.

A Newton step tabulates every pair of categories. Packing small ones into one, whose levels are
their combinations, leaves a few pairs where there were dozens, and the result is the same.
"""

from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from selective_labels.offsets.learners.problem import Problem

MOST_COMBINATIONS = 200
FEWEST_ROWS = 10_000  # below this, there is no time to be saved
MOST_STEPS = 20
LONGEST_MOVE = 5  # of any margin, in one step
CONVERGED = 1e-8  # the largest change in a coefficient


class Packed:
    """A tabmat design X, held as Z·T, where Z has the packed categories and T unpacks them."""

    def __init__(self, design: Any) -> None:
        import tabmat

        parts = list(zip(design.matrices, design.indices, strict=True))
        categories = [part for part in parts if isinstance(part[0], tabmat.CategoricalMatrix)]
        others = [part for part in parts if not isinstance(part[0], tabmat.CategoricalMatrix)]
        identity = sparse.eye_array(design.shape[1], format="csr")
        blocks, unpack = [block for block, _ in others], [identity[places] for _, places in others]
        for group in _groups(categories):
            sizes = [len(places) + 1 for _, places in group]
            codes = np.ravel_multi_index([block.indices for block, _ in group], sizes)
            combinations = pd.Categorical.from_codes(codes, range(prod(sizes)))
            blocks.append(tabmat.CategoricalMatrix(combinations))
            levels = np.unravel_index(np.arange(prod(sizes)), sizes)
            unpack.append(
                sum(  # level 0 is the base, which has no column
                    sparse.eye_array(size, size - 1, k=-1, format="csr")[level] @ identity[places]
                    for (_, places), size, level in zip(group, sizes, levels, strict=True)
                )
            )
        self.shape = design.shape
        self._packed, self._unpack = tabmat.SplitMatrix(blocks), sparse.vstack(unpack, "csr")

    def sandwich(self, weight: np.ndarray) -> np.ndarray:
        return self._unpack.T @ self._packed.sandwich(weight) @ self._unpack

    def matvec(self, coefficients: np.ndarray) -> np.ndarray:
        return self._packed.matvec(self._unpack @ coefficients)

    def transpose_matvec(self, values: np.ndarray) -> np.ndarray:
        return self._unpack.T @ self._packed.transpose_matvec(values)


def _groups(categories: list[tuple[Any, np.ndarray]]) -> list[list[tuple[Any, np.ndarray]]]:
    """Largest first, each into the first group that has room."""
    groups: list[list[tuple[Any, np.ndarray]]] = []
    for category in sorted(categories, key=lambda category: -len(category[1])):
        for group in groups:
            if prod(len(places) + 1 for _, places in [*group, category]) <= MOST_COMBINATIONS:
                group.append(category)
                break
        else:
            groups.append([category])
    return groups


def newton(design: Packed, problem: Problem, estimable: np.ndarray) -> np.ndarray | None:
    """The coefficients, by Fisher scoring. None leaves a hard case, such as separation, to glum."""
    family, coefficients, margin = problem.family, np.zeros(len(estimable)), problem.offset
    for _ in range(MOST_STEPS):
        with np.errstate(all="ignore"):
            gradient, curvature = family.derivatives(problem.y, margin)
        information = design.sandwich(problem.weight * curvature)[np.ix_(estimable, estimable)]
        slope = design.transpose_matvec(problem.weight * gradient)[estimable]
        try:
            step = cho_solve(cho_factor(information), slope)
        except (LinAlgError, ValueError):  # singular, or not finite
            return None
        change = np.zeros(len(estimable))
        change[estimable] = -step
        moves = design.matvec(change)
        # A full step overshoots where a row's mean is far below its target.
        length = 1 if family.link == "identity" else LONGEST_MOVE / max(LONGEST_MOVE, moves.max())
        coefficients, margin = coefficients + length * change, margin + length * moves
        if np.abs(step).max() < CONVERGED:
            return coefficients
    return None
