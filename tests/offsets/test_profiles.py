"""A model records how all its training rows fell, in whatever order they came."""

import numpy as np
import pandas as pd
import pytest

from selective_labels.offsets import FrequencySeverity, OffsetRegressor

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")


@pytest.mark.parametrize("is_premium", [False, True])
def test_a_large_tables_shares_are_exact_in_any_order(is_premium):
    rng, size = np.random.default_rng(0), 40_000
    X = pd.DataFrame({"cover": rng.choice(["full", "part"], size), "age": rng.normal(size=size)})
    y = X["claims"] = rng.poisson(np.exp(0.3 * X["age"] - 1))
    model = OffsetRegressor(family="poisson", ignore="claims")
    if is_premium:
        y = y * rng.gamma(2, 100, size)
        model = FrequencySeverity(OffsetRegressor(), OffsetRegressor(), "claims")
    order = np.argsort(X["age"].to_numpy())
    given, in_order = (
        model.fit(X.iloc[rows], y[rows]).saved_.profile for rows in (slice(None), order)
    )
    shares = X["cover"].value_counts(normalize=True).to_dict()
    assert given.features["cover"].shares == pytest.approx(shares)
    assert given.rows == in_order.rows == size
    assert given.features == in_order.features
    assert given.prediction.shares == in_order.prediction.shares
    assert given.prediction.cuts == pytest.approx(in_order.prediction.cuts)
