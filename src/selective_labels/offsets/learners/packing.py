"""A quick way to fit a large GLM with many categories.

A Newton step tabulates every pair of categories. Packing small ones into one, whose levels are
their combinations, leaves a few pairs where there were dozens, and the result is the same.
"""

from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

MOST_COMBINATIONS = 200
FEWEST_ROWS = 10_000  # below this, there is no time to be saved


def packed(design: Any) -> Any:
    """A tabmat design, or its equal that is quicker to work with."""
    worth_it = design.shape[0] >= FEWEST_ROWS and any(len(group) > 1 for group in _groups(design))
    return Packed(design) if worth_it else design


class Packed:
    """A tabmat design X, held as Z·T, where Z has the packed categories and T unpacks them."""

    def __init__(self, design: Any) -> None:
        import tabmat

        parts = list(zip(design.matrices, design.indices, strict=True))
        others = [part for part in parts if not isinstance(part[0], tabmat.CategoricalMatrix)]
        identity = sparse.eye_array(design.shape[1], format="csr")
        blocks = [block for block, _ in others]
        unpack = [identity[places] for _, places in others]
        for group in _groups(design):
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
        self.matrices = design.matrices
        self.indices = design.indices
        self._packed = tabmat.SplitMatrix(blocks)
        self._unpack = sparse.vstack(unpack, "csr")

    def sandwich(self, weight: np.ndarray) -> np.ndarray:
        return self._unpack.T @ self._packed.sandwich(weight) @ self._unpack

    def matvec(self, coefficients: np.ndarray) -> np.ndarray:
        return self._packed.matvec(self._unpack @ coefficients)

    def transpose_matvec(self, values: np.ndarray) -> np.ndarray:
        return self._unpack.T @ self._packed.transpose_matvec(values)


def _groups(design: Any) -> list[list[tuple[Any, np.ndarray]]]:
    """Its categories, largest first, each into the first group that has room."""
    import tabmat

    parts = zip(design.matrices, design.indices, strict=True)
    categories = [part for part in parts if isinstance(part[0], tabmat.CategoricalMatrix)]
    groups: list[list[tuple[Any, np.ndarray]]] = []
    for category in sorted(categories, key=lambda category: -len(category[1])):
        for group in groups:
            if prod(len(places) + 1 for _, places in [*group, category]) <= MOST_COMBINATIONS:
                group.append(category)
                break
        else:
            groups.append([category])
    return groups
