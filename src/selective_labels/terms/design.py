"""Features and their interactions, as the columns of a linear model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from selective_labels.terms.categories import Levelled
from selective_labels.terms.features import Feature
from selective_labels.terms.numbers import PER_UNIT

WIDEST = 5  # deviations, for a smooth learner's inputs


@dataclass(frozen=True)
class Interaction:
    """Each column of one feature times each of another's.

    Numbers are not centred, so a main effect is the effect where the other is 0 or at its base.
    """

    first: Feature
    second: Feature
    columns: tuple[int, int]  # of `x`

    reference = None

    @property
    def name(self) -> str:
        return f"{self.first.name} * {self.second.name}"

    @property
    def labels(self) -> list[str]:
        pairs = product(_free_labels(self.first), _free_labels(self.second))
        return [" * ".join(pair) for pair in pairs]

    @property
    def free(self) -> list[int]:
        return list(range(len(self.first.free) * len(self.second.free)))

    @property
    def centre(self) -> np.ndarray:
        return np.zeros(len(self.free))

    @property
    def units(self) -> np.ndarray:
        return np.kron(self.first.units, self.second.units)

    @property
    def gaps_in_full(self) -> np.ndarray:
        return np.kron(self.first.gaps_in_full, self.second.gaps_in_full)

    def groups(self, x: np.ndarray) -> np.ndarray:
        """The label that each row counts towards, or −1 if either feature is at its base."""
        first, second = (
            pd.Index(feature.free).get_indexer(feature.groups(x[:, column]))
            for feature, column in zip((self.first, self.second), self.columns, strict=True)
        )
        return np.where((first < 0) | (second < 0), -1, first * len(self.second.free) + second)

    def sides(self, x: np.ndarray, centred: bool = False) -> list[Any]:
        """Each feature's own columns."""
        sides = []
        for feature, column in zip((self.first, self.second), self.columns, strict=True):
            basis = feature.basis(x[:, column])
            sides.append(basis if centred or feature.levels else basis + feature.centre)
        return sides

    def basis(self, x: np.ndarray, centred: bool = False) -> Any:
        first, second = map(sparse.csr_array, self.sides(x, centred))
        # Each entry of `first` meets only the entries of `second` in its own row.
        met = second[np.repeat(np.arange(len(x)), np.diff(first.indptr))]
        meetings = np.diff(met.indptr)
        products = np.repeat(first.data, meetings) * met.data
        columns = np.repeat(first.indices, meetings) * second.shape[1] + met.indices
        # glum and scikit-learn need 32-bit indices.
        entries = products, columns.astype(np.int32), met.indptr[first.indptr].astype(np.int32)
        return sparse.csr_array(entries, (len(x), len(self.free)))

    def grid(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients.reshape(len(self.first.free), len(self.second.free))


Term = Feature | Interaction


class Coded(NamedTuple):
    """A category's part of a design matrix."""

    codes: np.ndarray  # each row's level, where 0 is the base
    places: np.ndarray  # the column of each other level

    @property
    def size(self) -> int:
        return len(self.places) + 1


class Blocks(NamedTuple):
    """A design matrix."""

    shape: tuple[int, int]
    plain: list[tuple[Any, np.ndarray]]  # dense or sparse columns, and their places
    categories: list[Coded]


class Design:
    """The intercept, then each feature's basis, then each interaction's."""

    def __init__(self, features: Sequence[Feature]) -> None:
        place = {feature.name: column for column, feature in enumerate(features)}
        self.features = features
        self.interactions = [
            Interaction(feature, features[place[partner]], (column, place[partner]))
            for column, feature in enumerate(features)
            for partner in feature.partners
            if partner in place and feature.free and features[place[partner]].free
        ]
        self.terms: list[Term] = [*features, *self.interactions]
        self._starts = np.cumsum([1, *(len(term.free) for term in self.terms)]).tolist()
        self.size = self._starts[-1]

    @property
    def names(self) -> list[str]:
        return ["(intercept)"] + [
            term.name if label == PER_UNIT else f"{term.name}: {label}"
            for term in self.terms
            for label in _free_labels(term)
        ]

    @property
    def owners(self) -> np.ndarray:
        return np.array(["", *(term.name for term in self.terms for _ in term.free)])

    @property
    def units(self) -> np.ndarray:
        return np.concatenate([[1], *(term.units for term in self.terms)])

    @property
    def origin(self) -> np.ndarray:
        """The row for base levels, and numbers or their logarithms at 0."""
        return np.concatenate([[1], *(-term.centre for term in self.terms)])

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """One value for each column, as an array for each term."""
        return [values[start:end] for start, end in pairwise(self._starts)]

    @property
    def uncentring(self) -> Any:
        """N, such that the bases side by side are `matrix` · (I + N). Its square is 0."""
        places = self.split(np.arange(self.size))
        shift = sparse.lil_array((self.size, self.size))
        for term, own in zip(self.interactions, places[len(self.features) :], strict=True):
            i, j = term.columns
            first = term.first.centre
            second = term.second.centre
            shift[0, own] = np.kron(first, second)
            shift[np.repeat(places[i], len(second)), own] = np.tile(second, len(first))
            shift[np.tile(places[j], len(first)), own] = np.repeat(first, len(second))
        return shift.tocsr()

    def matrix(self, x: np.ndarray) -> Blocks:
        """Interactions are centred here: with a year, one would all but repeat a main effect."""
        numbers, number_places = [np.ones((len(x), 1))], [0]
        categories = []
        places = self.split(np.arange(self.size))
        for feature, values, own in zip(self.features, x.T, places, strict=False):
            if not feature.levels:
                numbers.append(feature.basis(values))
                number_places += own.tolist()
            elif len(own):
                base_first = np.argsort([feature.base, *feature.free])
                categories.append(Coded(base_first[feature.groups(values)], own))
        plain = [(np.hstack(numbers), np.array(number_places))]
        if crossed := [term.basis(x, centred=True) for term in self.interactions]:
            plain.append((sparse.hstack(crossed, "csr"), np.hstack(places[len(self.features) :])))
        return Blocks((len(x), self.size), plain, categories)

    def sparse_matrix(self, x: np.ndarray) -> Any:
        """The columns of `matrix`."""
        own = [feature.basis(values) for feature, values in zip(self.features, x.T, strict=True)]
        crossed = [term.basis(x, centred=True) for term in self.interactions]
        blocks = map(sparse.csr_array, [np.ones((len(x), 1)), *own, *crossed])
        return sparse.hstack(list(blocks), format="csr")

    def effects(self, coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
        """A column for each term."""
        effects = np.empty((len(x), len(self.terms)), order="F")
        for column, own in enumerate(self.split(coefficients)):
            effects[:, column] = self.effect(column, own, x)
        return effects

    def effect(self, place: int, own: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Of one term, given its own coefficients."""
        term = self.terms[place]
        if isinstance(term, Interaction):
            return term.basis(x) @ own
        if term.levels:
            return np.insert(own, term.base, 0)[term.groups(x[:, place])]
        return term.basis(x[:, place]).dot(own)

    def interaction_shares(
        self, coefficients: np.ndarray, means: np.ndarray, x: np.ndarray
    ) -> np.ndarray:
        """SHAP values of the interactions, given each column's mean: per feature, then the base.

        Of f(a, b), a gets half of f(a, b) − E f(·, b) + E f(a, ·) − E f, and b likewise.
        """
        shares = np.zeros((len(x), len(self.features) + 1))
        own, mean = self.split(coefficients), self.split(means)
        for place, term in enumerate(self.interactions, len(self.features)):
            i, j = term.columns
            first, second = term.sides(x)
            grid = term.grid(own[place])
            average = mean[place] @ own[place]
            joint = term.basis(x) @ own[place] - average
            lead = first @ (grid @ (mean[j] + term.second.centre))
            lead -= second @ ((mean[i] + term.first.centre) @ grid)
            shares[:, i] += (joint + lead) / 2
            shares[:, j] += (joint - lead) / 2
            shares[:, -1] += average
        return shares


def _free_labels(term: Term) -> list[str]:
    labels = term.labels
    return [labels[place] for place in term.free]


def one_hot(features: Sequence[Feature], x: np.ndarray) -> Any:
    """Inputs for a smooth learner: a column per level, and numbers within ± 5 deviations."""
    numbers, blocks = [np.empty((len(x), 0))], []
    for feature, values in zip(features, x.T, strict=True):
        if isinstance(feature, Levelled):
            blocks.append(feature.indicators(values))
        else:
            numbers.append(feature.basis(values))
    for interaction in Design(features).interactions:
        blocks.append(interaction.basis(x, centred=True))
        blocks[-1].data = np.clip(blocks[-1].data, -WIDEST, WIDEST)
    dense = np.clip(np.hstack(numbers), -WIDEST, WIDEST)
    return sparse.hstack([sparse.csr_array(dense), *blocks], format="csr") if blocks else dense
