"""Which pairs of levels an interaction met in training. It says nothing of the others."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from selective_labels.core.errors import count, listing
from selective_labels.terms.design import Design, Interaction
from selective_labels.terms.doubts import Doubt
from selective_labels.terms.features import Feature


def seen_combinations(features: Sequence[Feature], x: np.ndarray) -> dict[str, list[int]]:
    return {term.name: np.unique(cells).tolist() for term, cells in _cells(features, x)}


def doubt_combinations(
    features: Sequence[Feature], seen: Mapping[str, list[int]], x: np.ndarray
) -> Iterator[Doubt]:
    for term, cells in _cells(features, x):
        if term.name not in seen:  # a tariff has a price for each
            continue
        if (new := ~np.isin(cells, seen[term.name])).any():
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
