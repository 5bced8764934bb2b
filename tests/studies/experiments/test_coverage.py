"""A small seeded version of the coverage study, and of each interval's own promise."""

import numpy as np
import pandas as pd
import pytest
from helpers import curve, evaluate, prepared

import selective_labels as sl
from selective_labels.audit.differences import paired_differences
from selective_labels.decision_log.cases import Cases
from selective_labels.methods.contraction import contraction, lower_bound, upper_bound
from selective_labels.studies.experiments.coverage import coverage_batch
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.experiments.study_tables import coverage_table

QUICK = {"methods": ["contraction", "lower_bound", "upper_bound", "human"], "rates": 0.5}
WORLDS = {
    "paper": {},
    "ten_cases_each": {"judges": 2500, "cases_per_judge": 10, "decision_rule": "threshold"},
    "courts": {"courts": 5, "court_risk_shift": 0.5, "court_rate_shift": 0.1},
    "unequal_caseloads": {"caseload_spread": 2, "decision_rule": "threshold"},
    "ten_level_score": {"x_levels": 10},
    "noisy_judges": {"noise_sd": 1},
}


@pytest.mark.parametrize(
    "world",
    [w if w == "paper" else pytest.param(w, marks=pytest.mark.slow) for w in WORLDS],
)
def test_bounds_cover_and_verdicts_are_right(world):
    rows = coverage_batch(Study(simulation=WORLDS[world]), range(25))
    summary = coverage_table({world: rows}).iloc[0]
    assert summary["coverage"] >= 0.93
    assert summary["wrong_verdicts"] <= 0.05
    assert summary.filter(like="_alarms").max() <= 0.08
    if world == "paper":
        assert summary["width"] < 0.06
    if world == "courts":
        assert summary["warns_without_strata"] == 1
        assert summary["assignment_p_below_01"] < 0.15


def test_the_error_of_a_coverage_counts_each_log_once():
    rows = coverage_batch(Study(simulation={"judges": 10}), range(4))
    rows.loc[rows["verdict"].isna(), "covered"] = rows["replicate"] > 0
    summary = coverage_table({"w": rows}).iloc[0]
    assert list(summary[["coverage", "coverage_se"]]) == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("caseload", [10, 300])
def test_standard_errors_match_the_spread_over_replicates(caseload):
    world = {"judges": 6000 // caseload, "cases_per_judge": caseload, "decision_rule": "threshold"}
    rate, draws = np.array([0.5]), []
    for seed in range(150):
        frame = sl.simulate(seed, min_rate=0.65, max_rate=0.94, **world)
        log = prepared(frame)
        x, y = (Cases.ranked(log, np.array(frame["x"] + weight * frame["z"])) for weight in (0, 1))
        curves = [method(x, rate) for method in (contraction, lower_bound, upper_bound)]
        pair = paired_differences({"x": x.lenient, "y": y.lenient}, rate, 0.95)
        rows = [np.ravel([one.failure_rate, *one.limits(0.95)]) for one in curves]
        draws.append([*rows, pair.loc[0, ["difference", "ci_low", "ci_high"]]])
    estimate, low, high = np.array(draws, dtype=float).T
    claimed = (high - low).mean(axis=1) / (2 * 1.96)
    assert claimed / estimate.std(axis=1, ddof=1) == pytest.approx(1, abs=0.25)


def test_copies_of_a_case_add_nothing_once_clustered(small_log):
    def width(result):
        own = result.curves.groupby("method").last()
        return own["ci_high"] - own["ci_low"]

    options = QUICK | {"lenient": [0, 1, 2, 3], "rates": 0.3}
    copies = pd.concat([small_log.assign(person=small_log.index)] * 9)
    original = width(evaluate(small_log, **options))
    assert np.allclose(width(evaluate(copies, cluster="person", **options)), original, rtol=0.15)
    assert np.allclose(width(evaluate(copies, **options)), original / 3, rtol=0.15)


def test_luck_does_not_pick_the_lenient_group():
    """Everyone is equally strict, so those who accepted all five cases only drew easy ones."""
    world = {"judges": 8000, "cases_per_judge": 5, "min_rate": 0.7, "max_rate": 0.7}
    result = evaluate(sl.simulate(decision_rule="threshold", **world), truth="would_fail")
    width = curve(result, "upper_bound")[1.0] - curve(result, "lower_bound")[1.0]
    assert width == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("copies", [1, 4])
def test_a_case_and_its_cluster_have_no_say_in_its_own_weight(copies):
    """Nobody truly accepts over 70%, so a group that seems to was picked for its luck."""
    world = {"judges": 3000, "cases_per_judge": 10, "min_rate": 0.3, "max_rate": 0.7}
    log = sl.simulate(decision_rule="threshold", **world)
    log = pd.concat([log.assign(person=log.index)] * copies)
    result = evaluate(log, cluster="person" if copies > 1 else None, **QUICK | {"rates": 1})
    rejected = curve(result, "upper_bound")[1.0] - curve(result, "lower_bound")[1.0]
    assert 0.3 < rejected < 0.45


@pytest.mark.slow
def test_intervals_allow_for_the_choice_of_the_lenient_group():
    """Half of the people are equally lenient, so luck decides which of them count most."""
    rng, judge, bounds, errors = np.random.default_rng(0), np.arange(4000) % 40, [], []
    for _ in range(800):
        accepted = rng.random(len(judge)) < np.where(judge < 20, 0.3, 0.7)
        log = prepared(pd.DataFrame({"judge": judge, "accepted": accepted, "failed": 0, "x": 0}))
        cases = Cases.ranked(log, rng.random(len(judge)))
        bound = upper_bound(cases, np.ones(1))
        bounds.append(bound.failure_rate[0])
        errors.append(np.ptp(bound.limits(0.95)) / (2 * 1.96))
    assert np.mean(errors) / np.std(bounds) == pytest.approx(1, abs=0.07)


def test_a_group_that_is_lenient_by_luck_gets_an_interval_that_allows_for_it():
    """Everyone has one rule. Those who accepted nine cases in ten only drew easy ones."""
    world = {"judges": 3000, "cases_per_judge": 10, "min_rate": 0.7, "max_rate": 0.7}
    log = sl.simulate(decision_rule="threshold", noise_sd=0, **world)
    groups = evaluate(log, methods="human").curves.query("0.45 < acceptance_rate < 0.95")
    in_their_order = log.assign(risk=log["x"] + log["z"]).sort_values("risk")["would_fail"]
    on_a_fair_caseload = [
        in_their_order.head(round(rate * len(log))).sum() / len(log)
        for rate in groups["acceptance_rate"]
    ]
    assert len(groups) == 5
    assert (groups["ci_low"] <= on_a_fair_caseload).all()
    assert (on_a_fair_caseload <= groups["ci_high"]).all()
