from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import curve, evaluate, status
from scipy.optimize import approx_fprime
from scipy.special import ndtr, ndtri
from scipy.stats import multivariate_normal
from sklearn.metrics import roc_auc_score

import selective_labels as sl
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.options import LogOptions
from selective_labels.files.table import Table
from selective_labels.methods.selection import bivariate, prior, probit
from selective_labels.methods.selection.cells import Cells
from selective_labels.studies.experiments.replicate import run_batch
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.experiments.summaries import errors_by_method


def probit_log(rho, size=200_000, seed=0):
    """A world of exactly the model's form. Half of all cases would fail."""
    rng = np.random.default_rng(seed)
    x, hunch, rest = rng.standard_normal((3, size))
    judge = rng.integers(0, 20, size)
    accepted = 0.8 * x + hunch < np.linspace(-0.8, 0.8, 20)[judge]
    would_fail = x + rho * hunch + np.sqrt(1 - rho**2) * rest > 0
    columns = {"judge": judge, "x": x, "accepted": accepted, "would_fail": would_fail}
    return pd.DataFrame(columns).assign(failed=np.where(accepted, would_fail, np.nan))


def message(result):
    return result.checks.set_index("check").loc["selection_model_fit", "message"]


def test_bivariate_normal_agrees_with_scipy():
    points = np.array([[0, 0, 0.5], [0, 1, -0.3], [-1, 0, 0.9], [1.5, -2, -0.99], [-1, -2, 0.2]])
    expected = [multivariate_normal(cov=[[1, r], [r, 1]]).cdf([h, k]) for h, k, r in points]
    assert bivariate.bivariate_normal_cdf(*points.T) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("quantity", ["states", "rejected_risk"])
def test_derivatives_agree_with_finite_differences(quantity):
    rng = np.random.default_rng(0)
    counts, designs = rng.uniform(1, 9, (6, 4)), tuple(rng.normal(0, 0.5, (3, 6, 2)))

    cells = SimpleNamespace(counts=counts, by_person=np.ones(6, bool))

    def at(coefficients):
        fit = probit.Probit(cells, designs, coefficients, np.eye(6), coefficients, np.ones(3))
        return getattr(fit, quantity)

    point = rng.standard_normal(6)
    expected = approx_fprime(point, lambda b: at(b)[0].ravel(), 1e-7)
    assert at(point)[1].reshape(-1, 6) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("rho", [-0.5, 0, 0.8])
def test_recovers_the_closed_form_up_to_a_rate_of_one(rho):
    result = evaluate(probit_log(rho))
    estimate = curve(result, "selection_model")
    rates, joint = estimate.index.to_numpy(), multivariate_normal(cov=[[2, 1], [1, 1]])
    expected = rates - joint.cdf(np.column_stack([0 * rates, ndtri(rates).clip(max=9)]))
    assert rates[-1] == 1
    assert estimate.to_numpy() == pytest.approx(expected, abs=0.01)
    assert status(result, "selection_model_fit") == "ok"


@pytest.mark.parametrize(
    ("world", "times_lower"), [({}, 3), ({"beta_z": 3}, 5), ({"z_distribution": "exponential"}, 1)]
)
def test_beats_contraction_and_covers_the_truth(world, times_lower):
    study = Study(simulation=world, methods=["contraction", "selection_model"], confidence=0.95)
    old, new = errors_by_method(run_batch(study, range(25))).itertuples()
    assert old.mae > times_lower * new.mae
    if not world:
        assert new.coverage >= 0.9
        assert new.warned <= 0.1


def test_intervals_allow_for_a_form_that_is_not_quite_right():
    """Here almost none of the safest cases fail, where a probit always expects a few to."""
    study = Study(simulation={"interaction": 1}, methods=["selection_model"], confidence=0.95)
    assert errors_by_method(run_batch(study, range(15)))["coverage"].item() >= 0.9


@pytest.mark.parametrize(
    ("world", "options"),
    [
        ({"judges": 4, "cases_per_judge": 3000}, {}),
        ({"caseload_spread": 2}, {}),
        ({"x_levels": 2}, {}),
        ({"judges": 2500, "cases_per_judge": 10}, {}),
        ({"courts": 10, "court_risk_shift": 1, "court_rate_shift": 0.2}, {"strata": "court"}),
        ({}, {"cluster": "judge"}),
    ],
)
def test_awkward_logs_get_a_rising_curve_inside_the_bounds(world, options):
    log = sl.simulate(decision_rule="threshold", **world)
    result = evaluate(log, truth="would_fail", rates=np.arange(101) / 100, **options)
    estimate = curve(result, "selection_model")
    assert estimate.is_monotonic_increasing
    assert (estimate >= curve(result, "lower_bound", "ci_low") - 1e-12).all()
    assert (estimate <= curve(result, "upper_bound", "ci_high") + 1e-12).all()
    assert (estimate - curve(result, "truth")).abs().mean() < 0.01


def test_small_caseloads_decided_by_quota_are_not_held_out():
    result = evaluate(sl.simulate(judges=2500, cases_per_judge=10), truth="would_fail")
    assert (curve(result, "selection_model") - curve(result, "truth")).abs().mean() < 0.006


def test_no_number_when_nobody_has_a_record_to_go_by():
    """Each judge sits in one small court, whose cases are held out whole."""
    log = sl.simulate(judges=3000, cases_per_judge=8, courts=1000, decision_rule="threshold")
    result = evaluate(log, strata="court")
    assert curve(result, "selection_model").empty
    assert "too few cases" in message(result)


def test_the_rates_asked_for_do_not_change_the_values(small_log):
    alone, among = (evaluate(small_log, rates=r) for r in ([0.333], [0.1, 0.333, 0.9]))
    assert curve(alone, "selection_model")[0.333] == curve(among, "selection_model")[0.333]


def test_unknown_outcomes_are_not_successes():
    log = probit_log(0.5)
    gappy = log.assign(failed=log["failed"].mask(log.index % 3 == 0))
    estimate = curve(evaluate(gappy, missing_outcome="unknown"), "selection_model")
    assert estimate[1.0] == pytest.approx(0.5, abs=0.015)


def test_no_number_when_leniency_is_chance():
    result = evaluate(sl.simulate(min_rate=0.6, max_rate=0.6, decision_rule="threshold"))
    assert curve(result, "selection_model").empty
    assert "no more than chance" in message(result)
    assert set(result.verdicts["estimate_method"]) == {"contraction"}


def test_no_number_when_the_fit_fails(small_log, monkeypatch):
    monkeypatch.setattr(bivariate, "MOST_STEPS", 1)
    result = evaluate(small_log)
    assert curve(result, "selection_model").empty
    assert "did not converge" in message(result)


def test_warns_when_the_log_contradicts_the_model():
    """Middling judges' cases fail more often than both stricter and more lenient judges' do."""
    log = probit_log(0.5)
    unlucky = log["judge"].between(8, 11) & (np.random.default_rng(1).random(len(log)) < ndtr(-1))
    result = evaluate(log.assign(failed=log["failed"].mask(unlucky & log["accepted"], 1.0)))
    assert status(result, "selection_model_fit") == "warning"
    assert "contradicts" in message(result)


def test_leaving_it_out_changes_no_verdict(small_log):
    without = evaluate(small_log, methods="contraction")
    assert status(without, "selection_model_fit") == "not_run"
    assert without.verdicts["verdict"].equals(evaluate(small_log).verdicts["verdict"])


def ranked(log):
    roles = LogOptions(decision_maker="judge", decision="accepted", outcome="failed", score=["x"])
    read = DecisionLog.read(Table(log), roles)
    return Cases.ranked(read, read.scores["x"].risk)


def test_drawn_intervals_match_a_bootstrap_where_nothing_is_hidden():
    log = sl.simulate(judges=10, judges_per_case=5, min_rate=1, max_rate=1, cases_per_judge=1000)
    cases, rng = log.drop_duplicates("case"), np.random.default_rng(0)
    resamples = (cases.sample(frac=1, replace=True, random_state=rng) for _ in range(400))
    error = np.std([roc_auc_score(rows["failed"], rows["x"]) for rows in resamples])
    for cluster, expected in (("case", error), (None, error / np.sqrt(5))):
        auc = evaluate(log, cluster=cluster).metrics.iloc[0]
        assert auc["ci_high"] - auc["ci_low"] == pytest.approx(3.92 * expected, rel=0.15)


def test_posterior_mean_agrees_with_reweighting_draws_from_the_prior():
    rng = np.random.default_rng(0)
    design, seen = rng.normal(0, 1, (6, 4)), rng.normal(0, 1, 6)  # a regression with unit noise
    covariance = np.linalg.inv(design.T @ design + np.eye(4))
    mode = covariance @ design.T @ seen

    draws = rng.standard_normal((400_000, 4))
    component = rng.choice(len(prior.SHARE), len(draws), p=prior.SHARE)
    draws[:, 1:] = prior.MEAN[component] + prior.DEVIATION[component] * draws[:, 1:]
    likelihood = np.exp(-np.sum((draws @ design.T - seen) ** 2, axis=1) / 2)
    expected = np.average(draws, axis=0, weights=likelihood)
    errors = np.sqrt(np.average((draws - expected) ** 2, axis=0, weights=likelihood))[1:]
    assert np.hstack(prior.posterior(mode, covariance)) == pytest.approx(
        [*expected, *errors], abs=0.01
    )
    assert mode != pytest.approx(expected, abs=0.1)


def test_small_logs_are_not_read_as_showing_backward_hunches():
    """With ρ = 0.1, a prior centred on 0 finds rejected cases the safer in a third of logs."""
    backward = 0
    for seed in range(20):
        cases = ranked(probit_log(0.1, size=1500, seed=seed))
        fit = probit.Probit.fit(Cells.of(cases))
        backward += fit.coefficients[-3] < 0
    assert backward <= 1


@pytest.mark.parametrize(("beta_z", "method"), [(0, "contraction"), (3, "selection_model")])
def test_similar_people_get_an_estimate_only_if_their_hunches_clearly_show(beta_z, method):
    similar = {"min_rate": 0.55, "max_rate": 0.65, "rate_step": 0.01, "decision_rule": "threshold"}
    result = evaluate(sl.simulate(judges=20, cases_per_judge=3000, beta_z=beta_z, **similar))
    assert set(result.verdicts["estimate_method"]) == {method}
    assert ("falls back on contraction" in message(result)) == (method == "contraction")
    replace = result.policies.iloc[0]
    assert (replace["estimate_low"] == replace["fewer_failures_low"]) == (method == "contraction")
