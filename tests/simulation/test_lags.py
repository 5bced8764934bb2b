import numpy as np
import pandas as pd
import pytest
from live_logs import live_log
from scipy.stats import triang

import selective_labels as sl

EVERYONE = {"min_rate": 1, "max_rate": 1, "cases_per_judge": 10_000}


def lags(log):
    old = log[log["date"] < "2022-12-31"]
    return (old["failed_on"] - old["date"]).dt.days.dropna(), old.dropna(subset="failed_on")


def test_the_live_extract_is_the_scorecards_as_it_stands_on_its_last_day():
    live, ended = (
        sl.simulate(3, extract=kind, cases_per_judge=300) for kind in ("live", "scorecard")
    )
    outcomes = ["defaulted", "defaulted_on"]
    pd.testing.assert_frame_equal(live.drop(columns=outcomes), ended.drop(columns="defaulted"))
    assert live["defaulted_on"].notna().equals(live["defaulted"] == 1)
    assert live["defaulted_on"].max() <= pd.Timestamp("2024-12-31")
    old = live["date"] <= "2023-01-01"
    assert live["defaulted"][old].equals(ended["defaulted"][old])
    assert 0 < live["defaulted"][~old].sum() < ended["defaulted"][~old].sum()


def test_lags_are_triangular_and_shorter_for_riskier_cases_in_haste():
    lag, _ = lags(live_log(**EVERYONE))
    quartiles = triang.ppf([0.25, 0.5, 0.75], 0.3, scale=730)
    assert list(lag.quantile([0.25, 0.5, 0.75])) == pytest.approx(quartiles, rel=0.03)
    lag, failures = lags(live_log(**EVERYONE, failure_haste=0.5))
    assert lag.corr(failures["x"]) < -0.3


def test_a_recession_multiplies_the_hazard_from_its_day_and_changes_nothing_before():
    alike = EVERYONE | {"beta_x": 0, "beta_z": 0, "beta_w": 0}
    calm, hit = live_log(**alike), live_log(**alike, recession=1, recession_day=730)
    start = pd.Timestamp("2023-01-01")
    before = (log["failed_on"].where(log["failed_on"] <= start) for log in (calm, hit))
    pd.testing.assert_series_equal(*before)
    spared, after = (1 - log.loc[log["date"] >= start, "would_fail"].mean() for log in (calm, hit))
    assert after == pytest.approx(spared**2, abs=0.005)


def test_a_book_grows_and_its_vintages_differ_as_asked():
    late = live_log(**EVERYONE, growth=2)["date"] >= "2023"
    assert late.mean() == pytest.approx(np.e / (1 + np.e), abs=0.005)
    log = live_log(**EVERYONE, days=18_300, vintage_spread=0.5, beta_x=0, beta_z=0, beta_w=0)
    rate = log.groupby((log["date"] - log["date"].min()).dt.days // 183)["would_fail"].mean()
    assert np.log(rate / (1 - rate)).std() == pytest.approx(0.5, rel=0.2)
