import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm, skew

import selective_labels as sl
from selective_labels.experiments.replicate import run_batch, simulate_cases, split_cases
from selective_labels.experiments.study import Study
from selective_labels.experiments.summaries import mean_curves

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
    assert (len(q), q["train"].sum(), q["accepted"].mean()) == (400, 200, 0.55)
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


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"betaz": 1}, "Did you mean 'beta_z'"),
        ({"noise_sd": -1}, "noise_sd"),
        ({"min_rate": 0.9, "max_rate": 0.2}, "min_rate 0.9 is above"),
        ({"judges": 10**9}, "the limit is"),
    ],
)
def test_impossible_worlds_are_refused(parameters, message):
    with pytest.raises(sl.InputError, match=message):
        sl.simulate(**parameters)
