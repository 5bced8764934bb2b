"""Products with a design matrix, without spelling out its categories.

A Newton step tabulates every pair of categories. Packing small ones into one, whose levels are
their combinations, leaves a few pairs where there were dozens, and the result is the same.
"""

from itertools import combinations
from math import isqrt, prod
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from selective_labels.terms.design import Blocks, Coded

MOST_COMBINATIONS = 400


class _Pack(NamedTuple):
    codes: np.ndarray  # each row's combination of levels
    unpack: Any  # combinations × the design's columns, at these `places`
    places: np.ndarray

    @classmethod
    def of(cls, categories: list[Coded]) -> Self:
        sizes = [each.size for each in categories]
        places = np.concatenate([each.places for each in categories])
        codes = categories[0].codes
        for each in categories[1:]:
            codes = codes * each.size + each.codes
        if prod(sizes) > MOST_COMBINATIONS:  # one long category
            return cls(codes, sparse.eye_array(sizes[0], len(places), k=-1, format="csr"), places)
        levels = zip(sizes, np.unravel_index(np.arange(prod(sizes)), sizes), strict=True)
        return cls(codes, np.hstack([np.eye(size)[level, 1:] for size, level in levels]), places)

    @property
    def size(self) -> int:
        return self.unpack.shape[0]

    def crossed(self, other: Self, weight: np.ndarray) -> np.ndarray:
        pairs = self.codes * other.size
        pairs += other.codes
        table = np.bincount(pairs, weight, self.size * other.size).reshape(self.size, other.size)
        return self.unpack.T @ table @ other.unpack


class Packed:
    """A design matrix X."""

    def __init__(self, blocks: Blocks, groups: list[list[Coded]]) -> None:
        self.shape = rows, _ = blocks.shape
        self.indices = [each.places for each in blocks.categories]
        self._plain = blocks.plain
        self._packs = [_Pack.of(group) for group in groups]
        starts = np.cumsum([0, *(pack.size for pack in self._packs)])
        self._spans = list(map(slice, starts, starts[1:]))
        columns = np.empty((rows, len(self._packs)), np.int32)
        for place, pack in enumerate(self._packs):
            columns[:, place] = pack.codes + starts[place]
        row_starts = np.arange(rows + 1, dtype=np.int32) * len(self._packs)
        entries = np.ones(columns.size), columns.ravel(), row_starts
        self._indicators = sparse.csr_array(entries, (rows, starts[-1]))

    def matvec(self, coefficients: np.ndarray) -> np.ndarray:
        """Xb."""
        effects = [pack.unpack @ coefficients[pack.places] for pack in self._packs]
        total = self._indicators @ np.concatenate([[], *effects])
        for block, places in self._plain:
            total += block.dot(coefficients[places])
        return total

    def transpose_matvec(self, values: Any) -> np.ndarray:
        """X'v, for a vector or a matrix."""
        product = np.empty((self.shape[1], *values.shape[1:]))
        totals = _dense(self._indicators.T @ values)
        for pack, span in zip(self._packs, self._spans, strict=True):
            product[pack.places] = pack.unpack.T @ totals[span]
        for block, places in self._plain:
            product[places] = _dense(block.T @ values)
        return product

    def sandwich(self, weight: np.ndarray) -> np.ndarray:
        """X'WX."""
        matrix = np.zeros((self.shape[1], self.shape[1]))
        for block, places in self._plain:
            matrix[:, places] = product = self.transpose_matvec(block * weight[:, None])
            matrix[places] = product.T
        totals = self._indicators.T @ weight
        for (_, unpack, places), span in zip(self._packs, self._spans, strict=True):
            if isinstance(unpack, np.ndarray):
                matrix[places[:, None], places] = (unpack.T * totals[span]) @ unpack
            else:  # the levels of one category never meet
                matrix[places, places] = totals[span][1:]
        for first, second in combinations(self._packs, 2):
            matrix[first.places[:, None], second.places] = table = first.crossed(second, weight)
            matrix[second.places[:, None], first.places] = table.T
        return matrix


def _dense(matrix: Any) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def packed(blocks: Blocks) -> Packed:
    """Its categories go, largest first, each into the first pack that has room."""
    # A table of two packs should have no more cells than the design has rows.
    most = min(isqrt(blocks.shape[0]), MOST_COMBINATIONS)
    groups: list[list[Coded]] = []
    for category in sorted(blocks.categories, key=lambda category: -category.size):
        for group in groups:
            if prod(each.size for each in group) * category.size <= most:
                group.append(category)
                break
        else:
            groups.append([category])
    return Packed(blocks, groups)
