"""Random folds that depend on what the rows hold, and not on where they stand in a table.

Rows are put in an order that their content settles, and only then shuffled. The shuffle is
uniform, so neither that order nor a target among the content has any bearing on a row's fold.
Identical rows are dealt separately, and it can't matter which of them goes where.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.sorting import sorted_with_order

FOLDS = 5
Content = Iterable[np.ndarray | pd.Categorical]  # one column or more; each breaks earlier ties
Seed = int | np.random.Generator


def draw_folds(
    content: Content, seed: Seed, clusters: np.ndarray | None = None, folds: int = FOLDS
) -> np.ndarray:
    """Each row's fold. A cluster, given as a code for each row, stays whole."""
    return shuffled_places(content, seed, clusters) % folds


def shuffled_places(content: Content, seed: Seed, clusters: np.ndarray | None = None) -> np.ndarray:
    """The place of each row, or of its cluster, in a random order: 0, 1, 2 and so on."""
    keys = sort_keys(content)
    unit = _places(keys) if clusters is None else _renumbered(clusters, keys)
    return np.random.default_rng(seed).permutation(unit.max() + 1)[unit]


def deal_cases(copies: np.ndarray, place: np.ndarray, seed: Seed) -> np.ndarray:
    """For rows that count cases, how many of each row's fall into each fold."""
    in_turn = np.rint(copies).astype(np.int64)[np.argsort(place)]
    return np.random.default_rng(seed).multinomial(in_turn, [1 / FOLDS] * FOLDS)[place]


def drawn_labels(chance: np.ndarray, seed: int) -> np.ndarray:
    """By systematic sampling: cases of like chance get their share of failures, to within one."""
    unsure = np.flatnonzero((chance > 0) & (chance < 1))
    order = unsure[sorted_with_order(chance[unsure])[0]]
    running = np.random.default_rng(seed).random() + np.cumsum(chance[order])
    label = chance.astype(int)
    label[order] = np.diff(np.floor(running), prepend=0) > 0
    return label


def by_name(columns: Mapping[str, Any] | pd.DataFrame) -> list[Any]:
    """Columns as content, however they were listed. Numbers lead, since they tell levels apart."""
    names = sorted(columns, key=lambda name: (columns[name].dtype == "category", name))
    return [columns[name] for name in names]


def sort_keys(content: Content) -> np.ndarray:
    """A whole number for each row. Only ranks count, so a column's unit plays no part."""
    keys = np.zeros(1, np.int64)
    for column in content:
        if column.dtype == "category":
            ranks = _renumbered(pd.Categorical(column).codes, keys)
        else:
            ranks = _ranks(column)
        size = int(ranks.max()) + 1
        if int(keys.max()) * size > 2**62:
            keys = _ranks(keys)
        keys = keys * size + ranks
        if size == len(keys):  # no tie is left to break
            break
    return keys


def _renumbered(codes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Levels or clusters, numbered by the rows that they hold. Their names only break ties."""
    codes = _ranks(codes)
    fingerprint = np.zeros(codes.max() + 1, np.uint64)
    np.add.at(fingerprint, codes, pd.util.hash_array(keys + 1))
    return _places(fingerprint)[codes]


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share a rank, and gaps come last."""
    return pd.factorize(values, sort=True, use_na_sentinel=False)[0]


def _places(keys: np.ndarray) -> np.ndarray:
    """Equal keys get a place each."""
    places = np.empty(len(keys), np.intp)
    places[np.argsort(keys, kind="stable")] = np.arange(len(keys))
    return places
