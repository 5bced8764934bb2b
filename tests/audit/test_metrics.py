"""AUC, Gini, KS and calibration over all cases."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, random_log
from sklearn.metrics import roc_auc_score, roc_curve

import selective_labels as sl
from selective_labels.audit.metrics import auc_bounds, ks_bounds


def literal(metric, outcomes, scores):
    if metric == "ks":
        false_alarms, hits, _ = roc_curve(outcomes, scores)
        return np.max(hits - false_alarms)
    area = roc_auc_score(outcomes, scores)
    return area if metric == "auc" else 2 * area - 1


def overall(result):
    return result.metrics[result.metrics["column"].isna()].set_index("metric")


@pytest.fixture(scope="module")
def log():
    log = sl.simulate(seed=5, judges=40)
    return log.assign(side=np.where(np.arange(len(log)) % 2, "odd", "even"))


@pytest.mark.parametrize("seed", range(40))
def test_bounds_are_the_extremes_over_every_completion(seed):
    rng = np.random.default_rng(seed)
    score = rng.integers(0, rng.choice([3, 6, 100]), 14)
    known, hidden = np.array([0, 1, *rng.integers(0, 2, 4)]), 8
    outcomes = np.array([[*known, *rest] for rest in product([0, 1], repeat=hidden)])
    failed, succeeded = (o / o.sum(axis=1, keepdims=True) for o in (outcomes, 1 - outcomes))
    riskier = (np.sign(score[:, None] - score) + 1) / 2
    areas = np.einsum("ci,ij,cj->c", failed, riskier, succeeded)
    gaps = ((succeeded - failed) @ (score[:, None] <= score)).max(axis=1)

    level = np.unique(score, return_inverse=True)[1]
    kinds = np.append(known, np.full(hidden, 2))
    counts = [np.bincount(level, kinds == kind) for kind in (1, 0, 2)]
    assert auc_bounds(*counts) == pytest.approx((areas.min(), areas.max()))
    assert ks_bounds(*counts) == pytest.approx((gaps.min(), gaps.max()), abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_the_usual_figures_match_scikit_learn_and_the_bounds_hold_the_truth(seed):
    log = random_log(seed).assign(amount=lambda log: 1 + log["x"])
    seen = log[log["accepted"]]
    for metric, row in overall(evaluate(log, amount="amount")).iterrows():
        assert row["accepted_only"] == pytest.approx(literal(metric, seen["failed"], seen["x"]))
        truth = literal(metric, log["would_fail"], log["x"])
        assert row["lower_bound"] <= truth <= row["upper_bound"]


def test_the_estimate_is_nearer_the_truth_than_the_usual_figure(log):
    for metric, row in overall(evaluate(log)).iterrows():
        truth = literal(metric, log["would_fail"], log["x"])
        assert abs(row["estimate"] - truth) < abs(row["accepted_only"] - truth) / 2
        assert row["ci_low"] < truth < row["ci_high"]


def test_copies_of_a_case_do_not_narrow_the_interval(log):
    once = log.iloc[::4].assign(case=lambda log: range(len(log)))
    widths = [
        overall(evaluate(rows, cluster="case")).eval("ci_high - ci_low")["auc"]
        for rows in (once, pd.concat([once] * 4))
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.25)


def test_without_people_only_the_estimate_is_missing(log):
    rows = overall(evaluate(log, decision_maker=None))
    assert rows["estimate"].isna().all()
    assert rows["note"].str.contains("can't be estimated").all()
    columns = ["accepted_only", "lower_bound", "upper_bound"]
    pd.testing.assert_frame_equal(rows[columns], overall(evaluate(log))[columns])


def test_each_subgroup_is_measured_on_its_own_cases(log):
    noise = np.random.default_rng(0).normal(0, 1.5, len(log))
    log = log.assign(x=log["x"] + noise * (log["side"] == "odd"))
    rows = evaluate(log, group="side").metrics.query("metric == 'auc'").dropna(subset="group")
    assert list(rows["group"]) == ["even", "odd"]
    truth = [roc_auc_score(side["would_fail"], side["x"]) for _, side in log.groupby("side")]
    error = rows[["estimate", "accepted_only"]].sub(truth, axis="index").abs().mean()
    assert error["estimate"] < error["accepted_only"] / 2


def test_calibration_recovers_the_failure_rate_of_all_cases(log):
    log = log.assign(x=1 / (1 + np.exp(-log["x"])))
    rows = evaluate(log).calibration
    truth = log.groupby(pd.qcut(log["x"], 10), observed=True)[["x", "would_fail"]].mean()
    np.testing.assert_allclose(rows["predicted"], truth["x"], atol=1e-3)
    np.testing.assert_allclose(rows["estimate"], truth["would_fail"], atol=0.035)
    assert np.abs(rows["accepted_only"] - truth["would_fail"].to_numpy()).max() > 0.1

    safety = evaluate(log.assign(x=1 - log["x"]), higher_is_safer=True).calibration
    pd.testing.assert_frame_equal(safety, rows)


@pytest.mark.renders
def test_only_a_probability_gets_a_calibration_plot(log, tmp_path):
    log = log.iloc[::5]
    assert evaluate(log).calibration.empty
    evaluate(log.assign(x=log["x"].rank(pct=True)), group="side").save(tmp_path, figures=True)
    assert (tmp_path / "calibration.png").exists()
    assert (tmp_path / "excess_failures.png").exists()


def test_a_subgroup_too_small_to_estimate_keeps_its_bounds(log):
    rows = evaluate(log.assign(few=log.index < 60), group="few").metrics
    few = rows[rows["group"].str.lower() == "true"]
    assert few["estimate"].isna().all()
    assert (few["lower_bound"] < few["upper_bound"]).all()


def test_amounts_that_go_with_failure_leave_the_metrics_alone():
    log = sl.simulate(seed=3, judges=20, cases_per_judge=200)
    log["amount"] = np.where(log["would_fail"], 5, 1)
    roles = {"decision_maker": "judge", "decision": "accepted", "outcome": "failed", "score": "x"}
    plain, weighted = (sl.evaluate(log, **roles, amount=name).metrics for name in (None, "amount"))
    np.testing.assert_allclose(weighted["estimate"], plain["estimate"], atol=0.003)
