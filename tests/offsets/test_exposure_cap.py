"""A cap on the exposure cleans the rows that a model is fitted and checked on, and no quote."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from selective_labels.offsets import FrequencySeverity, Notice, OffsetRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

ROWS = pd.DataFrame({"years": [0.1, 0.5, 1.0, 4.0], "claims": [0, 1, 2, 3]})
PAID = ROWS["claims"].rename("paid") * 100.0
RATE = 6 / (0.5 + 0.5 + 1 + 1)
QUOTES = pd.DataFrame({"years": [0.25, 1.0, 3.0]})


def frequency():
    return OffsetRegressor(family="poisson", exposure="years", caps={"years": [0.5, 1]})


def fitted(premium=False):
    if premium:
        return FrequencySeverity(frequency(), OffsetRegressor(), "claims").fit(ROWS, PAID)
    return frequency().fit(ROWS[["years"]], ROWS["claims"])


@pytest.mark.parametrize(("premium", "price"), [(False, RATE), (True, 100 * RATE)])
def test_a_quote_is_for_its_whole_term_in_every_form_of_the_model(premium, price, tmp_path):
    model, expected = fitted(premium), price * QUOTES["years"].to_numpy()
    model.save(tmp_path)
    model.tariff().to_csv(tmp_path / "tariff.csv", index=False)
    for each in (model, load(tmp_path), load(tmp_path / "tariff.csv")):
        assert each.predict(QUOTES, strict=True) == pytest.approx(expected)
        in_sql = duckdb.from_df(QUOTES).project(each.to_sql()).fetchall()
        assert np.ravel(in_sql) == pytest.approx(expected)


def test_a_check_applies_the_cap_and_says_so():
    with pytest.warns(Notice, match="'years' was capped in 2 rows"):
        summary = fitted().diagnostics(ROWS, ROWS["claims"]).summary
    assert summary["expected"] == pytest.approx(6)
    with pytest.warns(Notice, match="Frequency: 'years' was capped in 2 rows"):
        fitted(premium=True).score(ROWS, PAID)


def test_no_exposure_costs_nothing_where_a_floor_kept_such_rows_in_the_fit():
    assert fitted().predict(pd.DataFrame({"years": [0.0]})).tolist() == [0]


def test_a_tariff_obeys_a_cap_that_it_states_also_once_saved(tmp_path):
    tariff = fitted().tariff()
    tariff.loc[tariff["role"] == "exposure", "cap"] = 2
    for columns in ({}, {"family": "tweedie"}):
        tariff.assign(**columns).to_csv(tmp_path / "tariff.csv", index=False)
        (model := load(tmp_path / "tariff.csv")).save(tmp_path)
        for each in (model, load(tmp_path)):
            assert each.predict(QUOTES) == pytest.approx(RATE * np.array([0.25, 1, 2]))
            assert each.tariff()["cap"].max() == 2
