import numpy as np
import pytest

from selective_labels.core.keys import intervals_of, paired, renumber, sums_by
from selective_labels.core.sorting import levels_of, lexical_order, sorted_keys


@pytest.mark.parametrize("firsts", [1, 2, 63, 64, 127, 128, 129, 32767, 32768])
@pytest.mark.parametrize("size", [1, 2, 127, 128, 256, 2**31])
def test_narrow_keys_never_overflow(firsts, size):
    first = renumber(np.arange(firsts))[1]
    key = paired(first, np.full(firsts, size - 1), size)
    assert key.tolist() == [(place + 1) * size - 1 for place in range(firsts)]
    assert key.max() + 1 == firsts * size


def test_sums_and_intervals_agree_with_numpy():
    rng = np.random.default_rng(0)
    key, values = rng.integers(0, 128, 1000).astype(np.int8), rng.normal(size=1000)
    assert sums_by(key).tolist() == np.bincount(key).tolist()
    assert sums_by(key, values, 200) == pytest.approx(np.bincount(key, values, 200))
    assert sums_by(key, values > 0).tolist() == np.bincount(key, values > 0).tolist()
    assert np.array_equal(intervals_of(key, [3, 3, 90]), np.searchsorted([3, 3, 90], key, "right"))


def awkward_column(rng, rows):
    levels = rng.choice([1, 3, rows // 3 + 1, 10 * rows])
    whole = rng.integers(0, levels, rows)
    odd = rng.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0], rows)
    kinds = [whole, whole > 0, whole * 10**9 - 5, -1 + whole * 1e-15, whole / np.float32(7)]
    return [*kinds, np.where(rng.random(rows) < 0.2, odd, whole - 1.5)][rng.integers(6)]


@pytest.mark.parametrize("seed", range(100))
def test_orders_and_levels_agree_with_numpy(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([1, 2, 30, 2000])
    again = rng.integers(0, rows, rows)  # so that whole rows tie, too
    columns = [awkward_column(rng, rows)[again] for _ in range(rng.integers(1, 9))]
    assert np.array_equal(lexical_order(columns), np.lexsort(columns[::-1]))
    for ours, numpys in zip(
        levels_of(columns[0]), np.unique(columns[0], return_inverse=True), strict=True
    ):
        assert np.array_equal(ours, numpys, equal_nan=True)


def test_keys_too_large_to_carry_their_positions_are_sorted_all_the_same():
    order, ordered = sorted_keys(np.array([2**62, 1, 2**62, 0]))
    assert (order.tolist(), ordered.tolist()) == ([3, 1, 0, 2], [0, 1, 2**62, 2**62])
