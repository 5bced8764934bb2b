"""The audit says when it can't be trusted, and is quiet when it can."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import curve, evaluate, prepared, status
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import selective_labels as sl
from selective_labels.audit.checks import Evidence, of_log, of_model
from selective_labels.audit.differences import paired_differences
from selective_labels.decision_log.cases import Cases
from selective_labels.methods.curve import Curve

QUICK = {"methods": "contraction", "rates": 0.5}
SMALL = {"judges": 20, "cases_per_judge": 200}
RARE = {"intercept": -3, "outcome_rule": "random", "decision_rule": "threshold"}


def message(result, check):
    return result.checks.set_index("check").loc[check, "message"]


@pytest.mark.parametrize(
    ("world", "model", "sign"),
    [
        ({}, DecisionTreeClassifier(), "all but perfectly"),
        ({}, RandomForestClassifier(15, min_samples_leaf=4), "more confident"),
        (
            RARE | {"min_rate": 0.6, "max_rate": 0.6},
            RandomForestClassifier(15, min_samples_leaf=4),
            "climbs again",
        ),
    ],
)
def test_a_score_fitted_on_these_cases_is_caught(world, model, sign):
    log = sl.simulate(judges=30, cases_per_judge=400, **world)
    noise = np.random.default_rng(0).standard_normal((len(log), 4))
    features, seen = np.column_stack([log["x"], noise]), log["accepted"] == 1
    model.set_params(random_state=0).fit(features[seen], log["failed"][seen])
    result = evaluate(log.assign(x=model.predict_proba(features)[:, 1]), **QUICK)
    assert re.search(f"leakage.*{sign}.*out of fold", message(result, "score_leakage"))
    assert "Take care: the score seems to have seen" in " ".join(str(result).split())


@pytest.mark.parametrize("world", [{}, RARE, {"x_levels": 10}, {"caseload_spread": 1}])
def test_honest_scores_and_separate_cases_seldom_raise_an_alarm(world):
    checks = []
    for seed in range(20):
        log = sl.simulate(seed, **SMALL, **world)
        log = log.assign(sharp=log["x"] + log["z"], points=(40 * log["x"]).round())
        for score in ("x", "sharp", "points", "w"):
            read = prepared(log, score=score)
            cases = Cases.ranked(read, read.scores[score].risk)
            checks += [*of_log(read, {score: Evidence.of(cases)}), *of_model(cases, {}, cases)]
    alarms = (
        pd.DataFrame(checks).eval("alarm = status == 'warning'").groupby("check")["alarm"].mean()
    )
    assert alarms[["score_leakage", "repeated_cases", "special_codes"]].max() <= 0.05


@pytest.mark.parametrize(
    ("change", "options"),
    [
        ({}, {}),
        ({"x": lambda t: t["x"].round(1)}, {}),
        ({"judge": lambda t: np.random.default_rng(0).permutation(t["judge"])}, {}),
        ({}, {"score": None, "features": ["x", "w"]}),
    ],
    ids=["copies", "copies under a coarse score", "heard by someone else", "features"],
)
def test_repeated_applicants_are_caught_unless_clustered(small_log, change, options):
    log = pd.concat([small_log.assign(person=small_log.index)] * 3).assign(**change)
    result = evaluate(log, **QUICK | options)
    assert "as `cluster`" in message(result, "repeated_cases")
    assert result.checks.set_index("check")["statistic"]["repeated_cases"] > 1
    assert status(evaluate(log, cluster="person", **QUICK | options), "repeated_cases") == "ok"


@pytest.mark.parametrize(
    "options", [{"score": None, "features": "x"}, {}, {"higher_is_safer": True}]
)
def test_a_special_code_is_named(small_log, options):
    log = small_log.assign(x=small_log["x"].mask(small_log.index % 100 == 0, 999999999))
    assert "'x' holds 999999999 in 18 rows" in " ".join(str(evaluate(log, **options)).split())


@pytest.mark.parametrize("others", [{"max_rate": 0.6}, {"min_rate": 0.6, "max_rate": 0.6}, {}])
def test_someone_who_accepts_everything_shows_the_truth(others):
    log = sl.simulate(**others)
    own = log["judge"] == 0
    log.loc[own, "accepted"], log.loc[own, "failed"] = 1, log["would_fail"]
    result = evaluate(log)
    assert curve(result, "upper_bound").equals(curve(result, "lower_bound"))
    assert curve(result, "upper_bound")[1.0] == pytest.approx(log["would_fail"][own].mean())


def test_the_headline_saves_no_more_failures_than_the_people_may_have():
    result = evaluate(sl.simulate(judges=5, cases_per_judge=100, **RARE))
    overall = result.verdicts.iloc[0]
    assert overall["human_failure_rate"] < overall["fewer_failures_high"] <= overall["human_high"]
    pattern = r"it has between ([\d.]+) fewer .*? to ([\d.]+), allowing for chance"
    stated = map(float, re.search(pattern, " ".join(str(result).split())).groups())
    expected = 100 * overall[["fewer_failures_high", "human_high"]]
    assert list(stated) == pytest.approx(list(expected), abs=0.05)


@pytest.mark.slow
def test_equally_good_scores_seldom_get_a_winner():
    """Each sees X through its own noise. The group accepts nearly all, so the bounds are tight."""
    names, winners, pointwise = list("abcdef"), [], []
    for seed in range(40):
        log = sl.simulate(seed, judges=4, min_rate=1, max_rate=1)
        noise = np.random.default_rng(seed).standard_normal((6, len(log)))
        read, scores = prepared(log), zip(names, log["x"].to_numpy() + noise, strict=True)
        groups = {name: Cases.ranked(read, score).lenient for name, score in scores}
        pairs = paired_differences(groups, np.arange(1, 21) / 20, 0.95)
        winners.append((pairs["verdict"] != "undecided").any())
        pointwise.append((pairs["bound_low"] * pairs["bound_high"] > 0).any())
    assert np.mean(winners) <= 0.05 < 0.5 < np.mean(pointwise)


def test_any_methods_warnings_are_shown(small_log):
    def wary(cases, rates):
        return Curve(rates, rates, warnings=("Too few cases.",))

    assert "Wary fit: Too few cases." in str(evaluate(small_log, methods=wary))


def test_messages_on_leniency_agree(public_data):
    roles = {"decision_maker": "examiner", "decision": "granted", "outcome": "no_later_application"}
    path = public_data / "patent_log.csv.gz"
    result = sl.evaluate(path, **roles, score="prior_funding_rounds_log", strata="art_unit_year")
    assert result.checks.set_index("check")["statistic"]["leniency_spread"] > 0.09
    assert "varies so little" not in " ".join(str(result).split())
