"""Whole-number keys, for counting without sorting.

A key has the narrowest type that holds the number of keys, since a large log's time goes on moving
memory. So combine keys with `paired`: plain multiplication could overflow.
"""

from typing import Any

import numpy as np


def key_type(keys: int) -> np.dtype:
    return np.min_scalar_type(-int(keys) - 1)


def paired(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """One key for each pair of whole numbers, the second below `size`."""
    key = first.astype(key_type((int(first.max(initial=0)) + 1) * int(size)))
    key *= int(size)
    key += second
    return key


def sums_by(key: np.ndarray, values: Any = None, size: int = 0) -> np.ndarray:
    """`np.bincount`, which would first copy the keys into a wide type."""
    sums = np.zeros(size or int(key.max(initial=-1)) + 1, int if values is None else float)
    np.add.at(sums, key, 1 if values is None else np.asarray(values, float))
    return sums


def renumber(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct non-negative integer keys, and each key's position among them."""
    if keys.max() > 4 * len(keys):
        return np.unique(keys.astype(np.int64), return_inverse=True)
    present = np.zeros(int(keys.max()) + 1, bool)  # dense keys need no sort
    present[keys] = True
    position = compact(np.cumsum(present) - 1)
    return np.flatnonzero(present), compact(keys) if present.all() else position[keys]


def compact(keys: np.ndarray) -> np.ndarray:
    return keys.astype(key_type(int(keys.max()) + 1), copy=False)


def intervals_of(values: np.ndarray, starts: Any) -> np.ndarray:
    """How many of the `starts` each of some whole numbers, such as days, has reached."""
    first, end = int(values.min()), int(values.max()) + 1
    edges = np.concatenate([[first], starts, [end]]).clip(first, end).astype(int)
    return band_numbers(edges)[values - first]


def band_numbers(edges: np.ndarray) -> np.ndarray:
    """Each case's band, from 0, where bands are runs between these positions."""
    return np.repeat(np.arange(len(edges) - 1, dtype=key_type(len(edges) - 1)), np.diff(edges))


def rows_of_each(key: np.ndarray) -> list[np.ndarray | slice]:
    """The positions that hold each key that occurs, in order."""
    if key.min() == key.max():
        return [slice(None)]
    if key.max() < 8:  # a few passes are quicker than a sort
        return [rows for own in range(key.max() + 1) if len(rows := np.flatnonzero(key == own))]
    sizes = sums_by(key)
    return [*np.split(np.argsort(compact(key), kind="stable"), np.cumsum(sizes[sizes > 0])[:-1])]
