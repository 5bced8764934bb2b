import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_result, curve, evaluate, literal_bound, literal_contraction, status
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import selective_labels as sl
from selective_labels.studies.experiments.real_logs import read_pitches, umpire_log


def middle_verdicts(result):
    rows = result.verdicts.query("comparison == 'leniency_group' and 0.35 < acceptance_rate < 0.65")
    return set(rows["verdict"])


def test_humans_win_in_the_papers_world(paper_log):
    result = evaluate(paper_log)
    assert middle_verdicts(result) == {"humans_better"}
    assert set(result.checks["status"]) == {"ok"}
    high_rate = result.verdicts.query("0.65 < acceptance_rate < 0.75").iloc[0]
    assert high_rate["labeled_only_verdict"] == "model_better"


def test_model_wins_against_very_noisy_judges():
    result = evaluate(sl.simulate(noise_sd=1))
    assert middle_verdicts(result) == {"model_better"}
    assert "Let the model 'x' decide alone" in str(result)


def test_ranges_of_both_gains_hold_the_true_gains(paper_log):
    result = evaluate(paper_log, truth="would_fail", rates=np.linspace(0, 1, 501))
    truth, rows = curve(result, "truth"), result.verdicts.query("acceptance_rate > 0.35")
    fewer = rows["human_failure_rate"] - np.interp(rows["acceptance_rate"], truth.index, truth)
    more = np.interp(rows["human_failure_rate"], truth, truth.index) - rows["acceptance_rate"]
    assert fewer.between(rows["fewer_failures_low"], rows["fewer_failures_high"]).all()
    assert rows["fewer_failures"].to_numpy() == pytest.approx(fewer, abs=0.02)
    assert more.between(rows["more_acceptances_low"], rows["more_acceptances_high"]).all()


def test_unrelated_options_leave_a_models_curves_alone(small_log):
    log = small_log.assign(sex=small_log["w"] > 0)
    expected = evaluate(log).curves
    wider = evaluate(log, score=["x", "z"], group="sex", truth="would_fail", seed=5).curves
    own = wider.query("model == 'x' and method != 'truth'").reset_index(drop=True)
    pd.testing.assert_frame_equal(own, expected)
    renamed = log.assign(judge=log["judge"].map(lambda j: f"判事{97 * j % 13}"))
    pd.testing.assert_frame_equal(evaluate(renamed).curves, expected, atol=1e-7)


def test_confidence_sets_the_intervals_and_nothing_else(small_log):
    none, low, high = (evaluate(small_log, confidence=level) for level in (None, 0.8, 0.99))
    assert none.curves[["ci_low", "ci_high"]].isna().all(axis=None)
    assert none.curves["failure_rate"].equals(high.curves["failure_rate"])
    assert (curve(low, "upper_bound", "ci_high") < curve(high, "upper_bound", "ci_high")).all()


def test_paired_differences(paper_log):
    log = paper_log.assign(better=paper_log["x"] + paper_log["z"], same=2 * paper_log["x"])
    q = log[log.groupby("judge")["accepted"].transform("mean") > 0.85]
    result = evaluate(log, score=["x", "better", "same"], rates=0.5, lenient=q["judge"].unique())
    pairs = result.differences.query("acceptance_rate == 0.5").set_index(["model", "other_model"])
    expected = literal_contraction(q, 0.5) - literal_contraction(q.assign(x=q["better"]), 0.5)
    assert pairs.loc[("x", "better"), "difference"] == pytest.approx(expected)
    assert list(pairs["verdict"]) == ["other_better", "undecided", "model_better"]
    twins = pairs.loc[("x", "same")]
    assert twins["bound_low"] < 0 < twins["bound_high"] < 0.002


def test_subgroups_share_one_threshold(paper_log):
    log = paper_log.assign(area=np.where(paper_log["x"] + paper_log["w"] > 0.5, "north", "south"))
    kept = log["x"].rank() <= log["accepted"].sum()
    for row in evaluate(log, group="area").groups.itertuples():
        members = log["area"] == row.group
        assert row.model_acceptance_rate == pytest.approx(kept[members].mean())
        assert row.human_acceptance_rate == pytest.approx(log["accepted"][members].mean())
        assert row.human_failure_rate == pytest.approx(log["failed"][members].fillna(0).mean())
        assert row.model_low < (kept & log["would_fail"])[members].mean() < row.model_high


def test_fitted_scores_are_out_of_sample(paper_log):
    """In sample, one nearest neighbour would recall every outcome from pure noise."""
    log = paper_log.assign(noise=np.random.default_rng(0).random(len(paper_log)))
    result = evaluate(log, score=None, features="noise", model=KNeighborsClassifier(1))
    auc = result.checks.set_index("check").loc["score_direction", "statistic"]
    assert auc == pytest.approx(0.5, abs=0.02)


def test_no_fit_sees_a_cases_own_cluster(small_log):
    log = pd.concat([small_log.assign(person=small_log.index, noise=small_log["w"] % 1e-3)] * 3)
    options = {"score": None, "features": "noise", "model": KNeighborsClassifier(1)}
    leaky, sound = (
        evaluate(log, cluster=cluster, **options).checks.set_index("check")["statistic"]
        for cluster in (None, "person")
    )
    assert leaky["score_direction"] > 0.9
    assert sound["score_direction"] == pytest.approx(0.5, abs=0.06)


def test_features_may_be_categories_with_gaps(paper_log):
    log = paper_log.head(20_000).copy()
    log["band"] = pd.qcut(log["x"], 20).astype(str).mask(log.index % 50 == 0)
    log["gappy"] = log["x"].mask(log.index % 7 == 0)
    picks_columns = make_pipeline(
        make_column_transformer(("passthrough", ["x"])), LogisticRegression()
    )
    models = ["gradient_boosting", LinearSVC(), picks_columns]
    result = evaluate(log, features=["band", "gappy", "x"], model=models, truth="would_fail")
    truth = result.curves.query("method == 'truth' and acceptance_rate == 0.5")
    assert list(truth["model"]) == ["x", "gradient_boosting", "LinearSVC", "LogisticRegression"]
    assert np.ptp(truth["failure_rate"]) < 0.005


def test_unknown_outcomes_widen_the_bounds(small_log):
    log = small_log.assign(failed=small_log["failed"].mask(small_log.index % 5 == 0))
    with pytest.raises(sl.InputError, match="accepted case with no outcome"):
        evaluate(log)
    result = evaluate(log, missing_outcome="unknown", lenient=[0, 1], rates=0.5)
    q = log[log["judge"] <= 1]
    assert curve(result, "lower_bound")[0.5] == pytest.approx(literal_bound(q, 0.5, 0))
    assert curve(result, "upper_bound")[0.5] == pytest.approx(literal_bound(q, 0.5, 1))
    unknown = (log["failed"].isna() & (log["accepted"] == 1)).mean()
    assert result.verdicts["human_high"][0] > log["failed"].fillna(0).mean() + unknown


def test_outcomes_of_rejected_cases_are_ignored_with_a_notice(small_log):
    result = evaluate(small_log.fillna({"failed": 0}))
    assert_same_result(result, evaluate(small_log))
    assert "Ignored the outcomes" in result.notes[0]


@pytest.mark.parametrize(
    ("world", "options", "check"),
    [
        ({"courts": 5, "court_risk_shift": 0.3}, {}, "random_assignment"),
        ({"min_rate": 0.6, "max_rate": 0.6, "decision_rule": "threshold"}, {}, "leniency_spread"),
        ({"judges": 5, "cases_per_judge": 60}, {}, "lenient_caseload"),
        ({"beta_z": 5, "max_rate": 0.6}, {}, "agreement"),
        ({}, {"higher_is_safer": True}, "score_direction"),
        ({"judges": 30, "courts": 20}, {"strata": "court"}, "strata_comparison"),
    ],
)
def test_a_failed_check_stands_beside_the_verdict(world, options, check):
    result = evaluate(sl.simulate(**world), **options)
    assert status(result, check) == "warning"
    assert result.verdicts["warnings"].str.contains(check).all()
    assert f"WARNING. {check.replace('_', ' ').capitalize()}" in str(result)


@pytest.mark.parametrize(
    "change",
    [
        {"accepted": 1, "failed": lambda t: t["would_fail"]},
        {"failed": lambda t: t["failed"] * 0},
        {"x": 1.0},
        {"judge": lambda t: t.index},
    ],
    ids=["all accepted", "no failures", "constant score", "a judge per case"],
)
def test_degenerate_logs_get_finite_bounds_and_a_warning(small_log, change):
    result = evaluate(small_log.assign(**change))
    assert np.isfinite(result.verdicts[["model_low", "model_high", "human_low"]]).all(axis=None)
    assert result.verdicts["warnings"].str.len().all()


def test_umpires(public_data):
    roles = {"decision_maker": "umpire", "decision": "call", "outcome": "missed_strike"}
    result = sl.evaluate(
        public_data / "umpire_log.csv.gz", **roles, accepted="ball", score="risk", truth="in_zone"
    )
    assert curve(result, "contraction")[0.6] == pytest.approx(0.043, abs=0.003)
    low, high = curve(result, "lower_bound", "ci_low"), curve(result, "upper_bound", "ci_high")
    assert curve(result, "truth").between(low, high).all()
    old, new = (
        (curve(result, method) - curve(result, "truth")).loc[:0.6].abs().mean()
        for method in ("contraction", "selection_model")
    )
    assert old > 3 * new
    assert "leans on its assumed form" in str(result)


@pytest.mark.parametrize("strata", [None, "art_unit_year"])
def test_patents_cannot_tell(public_data, strata):
    result = sl.evaluate(
        public_data / "patent_log.csv.gz",
        decision_maker="examiner",
        decision="granted",
        outcome="no_later_application",
        features=["year", "state", "prior_funding_rounds_log"],
        strata=strata,
    )
    assert set(result.verdicts["verdict"]) == {"undecided"}
    assert status(result, "agreement") == "warning"
    if strata:
        assert set(result.verdicts["estimate_method"]) == {"contraction"}


def test_umpire_log_is_built_from_its_source(public_data):
    built = umpire_log(read_pitches(public_data / "umpires.rda"), 0.5, np.random.default_rng(0))
    published = pd.read_csv(public_data / "umpire_log.csv.gz")
    for column in ("call", "missed_strike", "in_zone"):
        assert built[column].value_counts().equals(published[column].value_counts())
    assert built["risk"].std() == pytest.approx(published["risk"].std(), rel=0.01)
