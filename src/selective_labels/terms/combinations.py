"""Values that are each familiar, but that training never met together.

An interaction says nothing of a pair of levels that it did not see. And if the cover "none" always
came with the excess "nil", a GLM can't say which of the two has the effect: a row that breaks such
a relation gets a price that depends on the order of the columns.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse

from selective_labels.core.errors import count, listing
from selective_labels.terms.categories import Levelled
from selective_labels.terms.design import Design, Interaction
from selective_labels.terms.doubts import Doubt
from selective_labels.terms.features import Feature

# A multiplier for some columns of `Design.matrix`. A row obeys it if their sum is within ± 1.
Relation = dict[int, float]
ROWS_AT_ONCE = 20_000


def seen_combinations(features: Sequence[Feature], x: np.ndarray) -> dict[str, list[int]]:
    return {term.name: np.unique(cells).tolist() for term, cells in _cells(features, x)}


def doubt_combinations(
    features: Sequence[Feature], seen: Mapping[str, list[int]], x: np.ndarray
) -> Iterator[Doubt]:
    for term, cells in _cells(features, x):
        if term.name not in seen:  # a tariff has a price for each
            continue
        new = ~np.isin(cells, seen[term.name])
        for feature, column in zip((term.first, term.second), term.columns, strict=True):
            if isinstance(feature, Levelled) and feature.has_unlisted:  # doubted already
                new &= x[:, column] != feature.stand_in
        if new.any():
            pairs = (divmod(cell, len(term.second.levels)) for cell in np.unique(cells[new]))
            names = (f"{term.first.levels[i]} * {term.second.levels[j]}" for i, j in pairs)
            found = (
                f"{term.name!r} has combinations not seen in training, in "
                f"{count(int(new.sum()), 'row')}: {listing(names)}."
            )
            treatment = "They are predicted from the other combinations."
            yield Doubt(term.name, "unseen level", new, found, treatment)


def _cells(features: Sequence[Feature], x: np.ndarray) -> Iterator[tuple[Interaction, np.ndarray]]:
    """Each interaction of levels with levels, and a number for each row's pair."""
    for term in Design(features).interactions:
        if term.first.levels and term.second.levels:
            first, second = x[:, term.columns].T.astype(int)
            yield term, first * len(term.second.levels) + second


def as_relation(vector: np.ndarray) -> Relation:
    return {int(column): float(vector[column]) for column in np.flatnonzero(vector)}


def doubt_relations(
    design: Design, relations: Sequence[Relation], x: np.ndarray, doubts: list[Doubt]
) -> None:
    """A row that is already doubted for one of a relation's terms is not doubted again."""
    owners = design.owners
    by_terms = dict[tuple[str, ...], list[int]]()
    vectors = sparse.lil_array((len(relations), design.size))
    for place, relation in enumerate(relations):
        vectors[place, list(relation)] = list(relation.values())
        terms = dict.fromkeys(str(owners[column]) for column in sorted(relation) if column)
        by_terms.setdefault(tuple(terms), []).append(place)
    blocks = (x[start : start + ROWS_AT_ONCE] for start in range(0, len(x), ROWS_AT_ONCE))
    broken = sparse.vstack([abs(design.sparse_matrix(b) @ vectors.T) > 1 for b in blocks], "csc")
    for names, places in by_terms.items():
        rows = broken[:, places].sum(axis=1) > 0
        for doubt in doubts:
            if any(doubt.column in (name, *name.split(" * ")) for name in names):
                rows &= ~doubt.rows
        if rows.any():
            found = (
                f"The training rows can't tell apart the effects of {listing(names)}, which "
                f"leaves the prediction undetermined in {count(int(rows.sum()), 'row')}."
            )
            treatment = "The term that comes first was given the whole effect."
            doubts.append(Doubt(" and ".join(names), "undetermined", rows, found, treatment))
