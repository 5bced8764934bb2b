"""Orders, found by sorting whole numbers that carry their own positions in their last bits.

NumPy sorts those about eight times as fast as `argsort` finds an order.
"""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd

SAMPLE = 200_000


def sorted_with_order(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.argsort(values, kind="stable")`, and the values in that order.

    A merge sort mends any neighbours that differed only in the bits that gave way.
    """
    values = np.asarray(values, dtype=float)
    order = (values + 0.0).view(np.int64)  # −0 becomes 0
    if order.min(initial=0) < 0:
        backwards = order >> 63  # as a negative number's bits run
        backwards &= np.iinfo(np.int64).max
        order ^= backwards
    last_bits = (1 << len(values).bit_length()) - 1
    order &= ~last_bits
    _sort_with_positions(order)
    order &= last_bits
    nearly = values.take(order)
    if np.all(nearly[1:] >= nearly[:-1]):
        return order, nearly
    mended = np.argsort(nearly, kind="stable")
    return order[mended], nearly[mended]


def sorted_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same, of whole numbers from 0."""
    shift = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + shift > 63:
        order = np.argsort(keys, kind="stable")
        return order, keys[order]
    packed = np.left_shift(keys, shift, dtype=np.int64)
    _sort_with_positions(packed)
    order = packed & ((1 << shift) - 1)
    packed >>= shift
    return order, packed


def _sort_with_positions(key: np.ndarray) -> None:
    key |= np.arange(len(key), dtype=np.min_scalar_type(len(key)))
    key.sort()


def lexical_order(columns: Iterable[np.ndarray]) -> np.ndarray:
    """By the first column, then the second, and so on. Later ones are read only where rows tie."""
    columns = iter(columns)
    key = _ranks(next(columns)).astype(np.int64)
    for column in columns:
        ranks = _ranks(column)
        key *= int(ranks.max()) + 1
        key += ranks
        if key.max() > 64 * len(key):  # so many keys that most rows are probably told apart
            break
    else:
        return sorted_keys(key)[0]
    order, key = sorted_keys(key)
    same = np.concatenate([[False], key[1:] == key[:-1], [False]])
    if len(tied := np.flatnonzero(same[:-1] | same[1:])):
        rows, run = order[tied], np.cumsum(~same[tied])
        order[tied] = rows[lexical_order(chain([run], (later[rows] for later in columns)))]
    return order


def _ranks(values: np.ndarray) -> np.ndarray:
    """Small whole numbers in the values' order. Gaps are equal, and come last."""
    if values.dtype.kind != "f" and int(values.max()) - int(values.min()) < len(values):
        return np.subtract(values, values.min(), dtype=np.int32)
    return levels_of(values)[1]


def levels_of(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(values, return_inverse=True)`. A hash is the quicker where values repeat."""
    if 2 * len(pd.unique(sample := values[:: 1 + len(values) // SAMPLE])) < len(sample):
        level, distinct = pd.factorize(values, sort=True, use_na_sentinel=False)
        return distinct, level
    gaps = np.isnan(values)
    order, ordered = sorted_with_order(np.where(gaps, np.nan, values) if gaps.any() else values)
    rises = np.append(True, (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1]))
    level = np.empty(len(values), np.int32)
    level[order] = np.cumsum(rises, dtype=np.int32) - 1
    return ordered.compress(rises), level
