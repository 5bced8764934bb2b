"""Linear algebra on a design's information matrix, X'WX, in little time for a long category.

A row has one level, so a category's own block of that matrix is diagonal. With the longest
category's levels first,

    X'WX = [D B; B' A]  and its inverse is  [D⁻¹ 0; 0 0] + U·S⁻¹·U',

where U = [−D⁻¹B; I] and S = A − B'D⁻¹B. Only S, which is small, has to be factorised.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

REDUNDANT = 1e-10  # the share of a column's square that other columns leave unexplained
ROUNDING = 1e-16
NO_PART = 1e-8  # of a column in a relation, where the redundant column has 1


class Information:
    """Of the `kept` columns of a design, plus `ridge`: a matrix, or its diagonal.

    The design has the products of a `Packed`, and each category's columns as `indices`.
    """

    def __init__(
        self, design: Any, weight: np.ndarray, kept: np.ndarray, ridge: np.ndarray | float = 0
    ) -> None:
        matrix = design.sandwich(weight)
        in_category = np.isin(np.arange(len(kept)), max(design.indices, key=len, default=[]))
        if np.ndim(ridge) == 2:
            matrix = matrix + ridge
            in_category &= np.count_nonzero(ridge, axis=0) < 2  # those that it ties to no other
            ridge = 0
        diagonal = np.diag(matrix) + ridge
        levels = np.flatnonzero(kept & in_category)
        rest = np.flatnonzero(kept & ~in_category)
        self._levels = levels
        self._rest = rest
        self._diagonal = diagonal
        self._least = max(ROUNDING * diagonal.max(), np.finfo(float).tiny)
        self._variances = 1 / np.maximum(diagonal[levels], self._least)
        cross, corner = matrix[np.ix_(levels, rest)], matrix[np.ix_(rest, rest)]
        np.fill_diagonal(corner, diagonal[rest])
        self._shift = -self._variances[:, None] * cross
        self._schur = corner + cross.T @ self._shift
        try:
            self._factor = linalg.cho_factor(self._schur)
        except linalg.LinAlgError:
            self._factor = None

    @property
    def has_full_rank(self) -> bool:
        """By a wide margin, so that rounding can't have decided."""
        if self._factor is None or not self._diagonal[self._levels].all():
            return False
        unexplained = np.diag(self._factor[0]) ** 2 / self._diagonal[self._rest]
        return bool((unexplained > np.sqrt(REDUNDANT)).all())

    def solve(self, vector: np.ndarray) -> np.ndarray:
        result = np.zeros(len(vector))
        own = vector[self._levels]
        result[self._rest] = rest = self._solve_schur(vector[self._rest] + own @ self._shift)
        result[self._levels] = self._variances * own + self._shift @ rest
        return result

    def inverse(self) -> np.ndarray:
        """Zero for the columns that were not kept."""
        u, solved = self._outer_factors
        inverse = u @ solved.T
        inverse[self._levels, self._levels] += self._variances
        return inverse

    def variances(self, rows: Any) -> np.ndarray:
        """x' · inverse · x for each x of the sparse `rows`, through `width` dense columns."""
        u, solved = self._outer_factors
        own = np.zeros(len(u))
        own[self._levels] = self._variances
        return rows @ own + np.einsum("ij,ij->i", rows @ u, rows @ solved)

    @property
    def width(self) -> int:
        return len(self._rest)

    @cached_property
    def _outer_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """U and U·S⁻¹."""
        u = np.zeros((len(self._diagonal), self.width))
        u[self._levels], u[self._rest] = self._shift, np.eye(self.width)
        return u, self._solve_schur(u.T).T

    def _solve_schur(self, right: np.ndarray) -> np.ndarray:
        """A direction with no information gets a huge variance; a pseudo-inverse gives it none."""
        if not len(right):
            return right
        if self._factor is not None:
            return linalg.cho_solve(self._factor, right)
        values, vectors = np.linalg.eigh(self._schur)
        return vectors / np.maximum(values, self._least) @ (vectors.T @ right)


def redundant_columns(design: Any, penalty: np.ndarray | None = None) -> dict[int, np.ndarray]:
    """Each column that is a combination of earlier ones, by a Cholesky that skips such columns.

    With it comes that relation: a vector v such that |row · v| ≤ 1 for every row of the design,
    and far more for a row that breaks the relation. A column that `penalty` settles is not one.
    """
    weight = np.ones(design.shape[0])
    every = np.ones(design.shape[1], dtype=bool)
    ridge = 0 if penalty is None else penalty
    if Information(design, weight, every, ridge).has_full_rank:
        return {}
    gram = design.sandwich(weight) + ridge
    factor = np.zeros_like(gram)
    for j in range(len(gram)):
        left = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        if left[0] > REDUNDANT * gram[j, j]:
            factor[j:, j] = left / np.sqrt(left[0])
    redundant = np.flatnonzero(np.diag(factor) == 0)
    factor[redundant, redundant] = 1
    own = np.equal.outer(np.arange(len(gram)), redundant).astype(float)
    relations = linalg.solve_triangular(factor, own, lower=True, trans="T")
    relations[np.abs(relations) < NO_PART] = 0
    relations /= np.sqrt(REDUNDANT * np.maximum(np.diag(gram)[redundant], 1))
    return dict(zip(redundant.tolist(), relations.T, strict=True))
