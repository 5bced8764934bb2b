"""Logs that a rule decides first: reading the rule, the overlay, and the best estimates."""

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, evaluate, policy, prepared, status
from scipy.stats import norm
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from stated_rules import words

import selective_labels as sl
from selective_labels.audit.options import AuditOptions
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cutoff_history import REJECTS
from selective_labels.decision_log.decisions import SUCCEEDED
from selective_labels.methods.selection.cells import Cells
from selective_labels.methods.selection.probit import Probit
from selective_labels.studies.experiments.coverage import coverage_batch
from selective_labels.studies.experiments.held import held
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.experiments.study_tables import coverage_table

WORLDS = yaml.safe_load((ROOT / "config.yaml").read_text())["coverage"]["worlds"]
RULE = {"score": "challenger", "incumbent": "incumbent", "automatic": -1}
NOBODY = RULE | {"decision_maker": None, "automatic": None}


def world(name="rule_first", seed=0, **changes):
    return sl.simulate(seed, **WORLDS[name] | {"cases_per_judge": 1500} | changes)


@pytest.fixture(scope="module")
def log():
    return world()


@pytest.fixture(scope="module")
def result(log):
    return evaluate(log, **RULE)


def test_the_world_is_the_one_described(log):
    by_rule = log[log["judge"] == -1]
    assert len(by_rule) / len(log) == pytest.approx(0.84, abs=0.01)
    assert by_rule["accepted"].eq(by_rule["incumbent"] < 0.3).all()
    assert log.drop(by_rule.index)["incumbent"].between(0.3, 0.8).all()


def test_a_rule_is_no_person(log, result):
    assert len(result.decision_makers) == 16
    assert result.decision_makers["veto_share"].sum() == pytest.approx(1)
    assert list(result.checks.query("status != 'ok'")["check"]) == ["score_leakage"]
    assert status(result, "score_leakage") == "not_run"
    assert "name it as `automatic`" in " ".join(evaluate(log, score="challenger").notes)


def test_a_rule_may_have_two_names_or_none_and_a_score_that_runs_either_way(log, result):
    names = (
        log["judge"].astype(str).mask(log["judge"] < 0, log["accepted"].map({1: "Auto", 0: None}))
    )
    other = log.assign(judge=names, incumbent=-log["incumbent"]).sample(frac=1, random_state=0)
    found = evaluate(other, **RULE | {"automatic": ["auto", ""]})
    pd.testing.assert_frame_equal(found.policies, result.policies)
    assert list(found.overlay["incumbent_cutoff"]) == list(-result.overlay["incumbent_cutoff"])
    with pytest.raises(sl.InputError, match=r"no case in 'judge' has 'Atuo'\. Did you mean 'Auto'"):
        evaluate(other, **RULE | {"automatic": ["Atuo", ""]})


def test_a_rule_with_no_score_gets_no_estimate_of_its_rejects(log):
    found = evaluate(log, **RULE | {"incumbent": None})
    assert found.metrics["estimate"].isna().all()
    assert "it needs `incumbent`" in words(found)
    assert "best estimate:" not in words(found)


def test_a_knock_out_is_unexplained_and_keeps_estimates_out_of_the_headline(result):
    found = evaluate(log := world("knock_out"), **RULE)
    by_rule = log[log["judge"] == -1]
    knocked_out = (by_rule["accepted"] == 0) & (by_rule["incumbent"] < 0.3)
    check = found.checks.set_index("check").loc["rule_explains"]
    assert (check["status"], check["statistic"]) == ("warning", pytest.approx(knocked_out.mean()))
    assert "best estimate:" in words(result)
    assert "best estimate:" not in words(found)


def test_each_stratum_has_its_own_cutoff():
    log = world("no_band").assign(branch=lambda t: t.index % 2)
    accepted = log["incumbent"] < log["branch"]
    log = log.assign(accepted=accepted, failed=log["would_fail"].where(accepted))
    assert status(evaluate(log, **NOBODY), "rule_explains") == "warning"
    assert status(evaluate(log, **NOBODY, strata="branch"), "rule_explains") == "ok"


def test_gains_count_nothing_that_the_latest_rule_rejects():
    log = world("changing_cutoff")
    read = prepared(log, **RULE, date="date")
    lowest = log.query("judge < 0 and accepted == 0")["incumbent"].min()
    today = log["accepted"].eq(1) & (log["incumbent"] < lowest)
    lost = (read.todays_rule.treatment == REJECTS) & read.decisions.accepted
    assert read.todays_rule.changes == 3
    assert lost.sum() == log["accepted"].sum() - today.sum()
    found = evaluate(log, **RULE, date="date")
    assert f"would reject {lost.sum():,} cases" in words(found)
    # The band last moved at the start of 2024. The decisions can't place that to the very day.
    rates = [today[log["date"] >= day].mean() for day in pd.date_range("2023-12-31", "2024-01-02")]
    assert policy(found, "veto")["acceptance_rate"] in map(pytest.approx, rates)


def test_a_stricter_spell_gives_no_verdict():
    log = world("no_band", rule_cutoffs=[0.0, 0.55], days=400)
    later = log[log["date"] >= "2021-07-20"]
    found, alone = (evaluate(rows, **NOBODY, date="date") for rows in (log, later))
    pd.testing.assert_frame_equal(found.overlay, alone.overlay, atol=2e-4)
    assert "decided under an earlier rule" in words(found)


def test_the_overlay_is_what_following_it_gives(log, result):
    accepted = log[log["accepted"] == 1]
    for row in result.overlay.itertuples():
        count = row.removed_share * len(accepted)
        ours, theirs = (
            accepted.nlargest(round(count), c)["failed"] for c in ("challenger", "incumbent")
        )
        assert row.fewer_failures * len(log) == pytest.approx(ours.sum() - theirs.sum(), abs=1)
        assert (accepted["challenger"] > row.cutoff).sum() == pytest.approx(count, abs=1)
        assert (accepted["incumbent"] > row.incumbent_cutoff).sum() == pytest.approx(count, abs=1)


def test_from_score_is_the_gain_over_a_lot_among_equal_grades():
    log = world("no_band").assign(
        incumbent=lambda t: np.floor((t["incumbent"] - 0.55).clip(-2) * 2)
    )
    row, accepted = evaluate(log, **NOBODY).overlay.iloc[2], log[log["accepted"] == 1]
    surprise = accepted["failed"] - accepted.groupby("incumbent")["failed"].transform("mean")
    expected = surprise[accepted["challenger"] > row["cutoff"]].sum()
    assert row["from_score"] * len(log) == pytest.approx(expected, abs=1)


def test_noise_beats_tightening_where_people_picked_well_but_is_not_credited():
    log = world(beta_z=3, min_rate=0.3, max_rate=0.5, noise_sd=0.01, intercept=-2)
    noise = np.random.default_rng(0).normal(size=len(log))
    overlay = evaluate(log.assign(challenger=noise), **RULE).overlay
    assert (overlay["fewer_failures_low"] > 0).any()
    assert "model_better" not in set(overlay["verdict"])


def test_a_leak_is_still_caught(log):
    seen, features = log[log["accepted"] == 1], ["x", "w", "incumbent"]
    forest = RandomForestClassifier(20, min_samples_leaf=3, random_state=0).fit(
        seen[features], seen["failed"]
    )
    found = evaluate(log.assign(challenger=forest.predict_proba(log[features])[:, 1]), **RULE)
    assert status(found, "score_leakage") == "warning"
    assert found.recommendation["action"].item() == "keep"


def test_real_loans_with_no_people_end_in_a_proven_overlay(public_data):
    loans = pd.read_csv(public_data / "lending_club_log.csv.gz")
    found = evaluate(loans, **NOBODY | {"score": "risk", "incumbent": "grade", "date": "issued"})
    assert found.recommendation["action"].item() == "overlay"
    assert found.overlay["fewer_failures"][2] == pytest.approx(0.0074, abs=1e-4)
    auc, replace = found.metrics.iloc[0], policy(found, "replace")
    assert auc["ci_low"] < roc_auc_score(loans["truth"], loans["risk"]) < auc["ci_high"]
    assert replace["estimate_low"] < 0.005 < replace["estimate_high"]


def test_held_compares_with_the_logs_own_truth(log):
    options = AuditOptions.checked(
        RULE | {"decision_maker": "judge", "decision": "accepted", "outcome": "failed"}
    )
    read, truth = prepared(log, **RULE), log["would_fail"].to_numpy() == 1
    assert held(read, truth, options) == {"gain_held": 1, "auc_held": 1}
    assert held(read, truth | (log["accepted"] == 0).to_numpy(), options) == {
        "gain_held": 0,
        "auc_held": 0,
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["rule_first", "no_band", "changing_cutoff", "slope_halves", "referred_only"]
)
def test_drawn_intervals_hold_and_noise_seldom_wins(name):
    """Of 20 intervals at 95%, more than 4 miss less than once in 300 runs."""
    row = coverage_table({name: coverage_batch(Study(simulation=WORLDS[name]), range(20))}).iloc[0]
    assert row.filter(regex="^(gain|auc|ks|calibration|odds)_coverage$").tolist() == pytest.approx(
        [1] * 5, abs=0.2
    )
    assert (
        row[["overlay_noise_wins", "overlay_noisy_copy_wins", "score_leakage_alarms"]].max() <= 0.2
    )
    # Referred cases are a sixth of a log, and there the challenger wins in about 95% of logs.
    assert row["overlay_challenger_wins"] >= (0.8 if name == "referred_only" else 1)
    assert row["auc_width"] < (0.15 if name == "referred_only" else 0.1)
    if name in ("rule_first", "no_band", "changing_cutoff"):
        assert row["auc_error"] < row["accepted_only_auc_error"] / 2


def test_cases_that_a_rule_rejected_tell_the_fit_nothing():
    log = prepared(world("no_band"), **NOBODY)
    cells = Cells.of(Cases.ranked(log, log.scores["challenger"].risk))
    fit, seen = Probit.fit(cells), cells.counts[:, SUCCEEDED:]
    design, first = fit.designs[1], fit.designs[0].shape[1]
    own = slice(first, first + design.shape[1])
    index = design @ fit.mode[own]
    weight = seen.sum(axis=1) * norm.pdf(index) ** 2 / (norm.cdf(index) * norm.sf(index))
    plain_probit = np.linalg.inv(design.T * weight @ design + np.eye(design.shape[1]))
    assert fit.covariance[own, own].diagonal() == pytest.approx(plain_probit.diagonal(), rel=0.01)
