import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal, norm, skew

import selective_labels as sl
from selective_labels.studies.experiments.replicate import (
    TRAIN,
    run_batch,
    simulate_cases,
    split_cases,
)
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.experiments.summaries import mean_curves

RATES = np.arange(1, 9) / 10
# Means of 100 replicates of an independent prototype.
REFERENCE = {
    "human": [0, 0.0003, 0.003, 0.0163, 0.0511, 0.1153, 0.2015, 0.3002],
    "contraction": [0.0051, 0.0197, 0.0444, 0.0786, 0.1223, 0.1751, 0.2381, 0.3117],
    "propensity_weighting": [0.0025, 0.0097, 0.0222, 0.0404, 0.0647, 0.0961, 0.1354, 0.1844],
    "labeled_only": [0.0014, 0.0055, 0.0129, 0.0238, 0.0389, 0.0587, 0.0843, 0.1172],
}


@pytest.fixture(scope="module")
def curves():
    study = Study(methods=["truth", *REFERENCE])
    return mean_curves(run_batch(study, range(100))).set_index("method")


@pytest.mark.slow
def test_mean_truth_matches_the_closed_form(curves):
    rho = 1 / np.sqrt(1 + 1 + 0.2**2)
    joint = multivariate_normal(cov=[[1, rho], [rho, 1]])
    expected = [rate - joint.cdf([norm.ppf(rate), 0]) for rate in RATES]
    assert list(curves.loc["truth", "failure_rate"]) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("method", REFERENCE)
def test_curves_match_the_reference_within_monte_carlo_error(curves, method):
    rows = curves.loc[method]
    both_errors = np.sqrt(2) * rows["se"]
    assert (np.abs(rows["failure_rate"] - REFERENCE[method]) < 3 * both_errors + 5e-5).all()


def test_log_follows_the_papers_rules(paper_log):
    log = paper_log
    assert list(log) == ["judge", "x", "z", "w", "accepted", "failed", "would_fail"]
    assert (log["would_fail"] == (log["x"] + log["z"] + 0.2 * log["w"] >= 0)).all()
    assert (log["failed"].isna() == (log["accepted"] == 0)).all()
    assert set(log.groupby("judge")["accepted"].sum()) == set(range(50, 451, 50))


def test_lenient_group_can_be_set():
    study = Study(simulation={"lenient_rate": 0.55, "lenient_cases": 400, "lenient_angle": 0})
    log = split_cases(study, 0, simulate_cases(study, 0))
    q = log[log["lenient"]]
    assert (len(q), q[TRAIN].sum(), q["accepted"].mean()) == (400, 200, 0.55)
    assert log.groupby("judge")["accepted"].mean().max() == 0.55
    assert q.query("accepted == 1")["x"].max() < q.query("accepted == 0")["x"].min()


def test_other_worlds_are_what_they_say():
    assert skew(sl.simulate(z_distribution="exponential")["z"]) == pytest.approx(2, abs=0.15)
    family = sl.simulate(z_distribution="binary")
    assert family["z"].mul(family["x"]).mean() == pytest.approx(0.53, abs=0.02)  # E[X tanh(.75 X)]
    assert sl.simulate(x_levels=10)["x"].nunique() == 10
    rare = sl.simulate(outcome_rule="random", intercept=-2.5, beta_w=0)
    expected = (1 / (1 + np.exp(2.5 - rare["x"] - rare["z"]))).mean()
    assert rare["would_fail"].mean() == pytest.approx(expected, abs=0.005)


def test_dates_and_amounts_leave_the_other_columns_alone():
    log = sl.simulate(days=366, desks=20, amount_spread=0.8, amount_risk=0.3)
    pd.testing.assert_frame_equal(log.drop(columns=["date", "amount"]), sl.simulate())
    assert set(log["date"]) == set(pd.date_range("2021-01-01", "2022-01-01"))
    assert np.log(log["amount"]).std() == pytest.approx(0.8, abs=0.01)
    assert np.log(log["amount"]).corr(log["x"]) == pytest.approx(0.3, abs=0.015)


@pytest.mark.parametrize("caseload_spread", [0, 1])
def test_panels_see_the_same_cases_and_decide_alone(caseload_spread):
    world = {"outcome_rule": "random", "z_distribution": "binary", "amount_spread": 1}
    log = sl.simulate(judges=10, judges_per_case=5, caseload_spread=caseload_spread, **world)
    cases = log.assign(panel=log["judge"] // 5).groupby("case")
    assert cases[["x", "z", "w", "would_fail", "amount", "panel"]].nunique().eq(1).all(axis=None)
    assert cases["judge"].nunique().max() == cases.size().max() == 5
    assert cases["accepted"].nunique().max() == 2
    assert cases["x"].first().is_unique


def test_applicants_drift():
    log = sl.simulate(days=1000, drift_x=0.5, drift_z=-1, drift_w=0.2)
    trend = (log["date"] - log["date"].min()).dt.days / 500 - 1
    slopes = np.polyfit(trend, log[["x", "z", "w"]], 1)[0]
    assert list(slopes) == pytest.approx([0.5, -1, 0.2], abs=0.025)


def test_judges_succeed_each_other_and_grow_lenient():
    log = sl.simulate(days=1000, desks=20, drift_rate=0.3, min_rate=0.5, max_rate=0.5)
    log["time"] = (log["date"] - log["date"].min()).dt.days / 1000
    judges = log.groupby("judge")
    first, last = judges["time"].min().to_numpy(), judges["time"].max().to_numpy()
    assert (first[20:] >= last[:-20]).all()
    expected = 0.5 + 0.3 * (first + last - 1)
    assert list(judges["accepted"].mean()) == pytest.approx(expected, abs=0.055)  # steps of 0.1


def test_young_cases_have_not_all_failed_yet():
    log = sl.simulate(days=200, failure_lag=100)
    assert (log["failed"].isna() == (log["accepted"] == 0)).all()
    assert not (log["failed"] > log["would_fail"]).any()
    doomed = log.query("accepted == 1 and would_fail == 1")
    age = (log["date"].max() - doomed["date"]).dt.days
    assert doomed["failed"][age >= 100].all()
    assert doomed["failed"][age < 50].mean() == pytest.approx(0.245, abs=0.035)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"betaz": 1}, "Did you mean 'beta_z'"),
        ({"noise_sd": -1}, "noise_sd"),
        ({"min_rate": 0.9, "max_rate": 0.2}, "min_rate 0.9 is above"),
        ({"judges": 10**9}, "the limit is"),
        ({"drift_z": 1}, "no effect without days"),
        ({"judges_per_case": 2, "courts": 2}, "can't share cases"),
        ({"days": 100, "desks": 101}, "101 desks"),
        ({"extract": "lendr"}, "Did you mean 'lender'"),
        ({"extract": "lender", "amount_spread": None, "amount_risk": 0}, "dates and amounts"),
    ],
)
def test_impossible_worlds_are_refused(parameters, message):
    with pytest.raises(sl.InputError, match=message):
        sl.simulate(**parameters)
