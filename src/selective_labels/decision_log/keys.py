"""Whole-number keys, for counting without sorting."""

import numpy as np


def paired(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """One key for each pair of whole numbers, the second below `size`."""
    key = np.multiply(first, size, dtype=np.int64)
    key += second
    return key


def renumber(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct non-negative integer keys, and each key's position among them."""
    if keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    keys = keys.astype(np.int64, copy=False)
    present = np.bincount(keys) > 0  # dense keys need no sort
    return np.flatnonzero(present), keys if present.all() else (np.cumsum(present) - 1)[keys]


def compact(keys: np.ndarray) -> np.ndarray:
    """The keys in the narrowest type that holds them, which is the quickest to reorder."""
    return keys.astype(np.min_scalar_type(-int(keys.max()) - 1))


def rows_of_each(key: np.ndarray) -> list[np.ndarray | slice]:
    """The positions that hold each key that occurs, in order."""
    sizes = np.bincount(key)
    if np.count_nonzero(sizes) == 1:
        return [slice(None)]
    return [*np.split(np.argsort(compact(key), kind="stable"), np.cumsum(sizes[sizes > 0])[:-1])]
