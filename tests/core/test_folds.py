"""Folds follow from what the rows hold, and are as random as a plain shuffle's."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from selective_labels.core.folds import by_name, draw_folds, sort_keys


def table(seed, size=300):
    rng = np.random.default_rng(seed)
    columns = {
        "y": rng.integers(0, 2, size),
        "age": rng.choice([20, 30, 45.5, np.nan], size),
        "area": pd.Categorical(rng.choice(["farm", "town", "city", None], size)),
        "family": pd.Categorical(rng.integers(0, 25, size)),
    }
    return pd.DataFrame(columns)


def folds_of(rows, clustered):
    clusters = rows["family"].cat.codes.to_numpy() if clustered else None
    return draw_folds(by_name(rows.drop(columns="family")), 0, clusters)


@given(st.integers(0, 999), st.booleans())
def test_each_fold_holds_the_same_rows_in_any_order_of_rows_and_columns(seed, clustered):
    rows = table(seed)
    first, second = (
        each.assign(fold=folds_of(each, clustered))[["fold", "y", "age", "area"]]
        for each in (rows, rows.sample(frac=1, random_state=seed).iloc[:, ::-1])
    )
    assert sorted(map(str, first.to_numpy())) == sorted(map(str, second.to_numpy()))


@given(st.integers(0, 999), st.booleans())
def test_units_and_the_names_of_levels_and_clusters_play_no_part(seed, clustered):
    rows = table(seed)
    renamed = rows.assign(
        age=rows["age"] * 12,
        area=pd.Categorical(
            rows["area"].astype(object).map({"farm": "a", "town": "b", "city": "c"})
        ),
        family=pd.Categorical(100 - rows["family"].astype(int)),
    )
    assert np.array_equal(folds_of(rows, clustered), folds_of(renamed, clustered))


def test_folds_are_even_and_keep_clusters_whole():
    rows = table(0)
    assert np.bincount(folds_of(rows, False)).tolist() == [60] * 5
    by_family = pd.Series(folds_of(rows, True)).groupby(rows["family"], observed=True)
    assert by_family.nunique().max() == 1
    assert np.bincount(by_family.first()).tolist() == [5] * 5


def test_identical_rows_sorted_by_their_target_are_dealt_as_by_lot():
    """Dealing them together would widen the spread, and dealing them in turn would remove it."""
    y, draws = np.repeat([0, 1], [170, 30]), 2000
    events = np.array([y[draw_folds([y], seed) == 0].sum() for seed in range(draws)])
    by_lot = hypergeom(200, 30, 40)
    assert events.mean() == pytest.approx(by_lot.mean(), abs=3 * by_lot.std() / draws**0.5)
    assert events.var() == pytest.approx(by_lot.var(), rel=3 * (2 / draws) ** 0.5)


def test_more_combinations_than_an_integer_holds_are_still_in_order():
    columns = np.random.default_rng(0).integers(0, 40, (30, 500))
    columns[:20, 250:] = columns[:20, :250]
    assert np.array_equal(np.argsort(sort_keys(columns), kind="stable"), np.lexsort(columns[::-1]))
