import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, policy
from live_logs import live_log, one_success_in_five, settled
from sklearn.metrics import roc_auc_score

import selective_labels as sl

OPTIONS = {"amount": "amount", "earns": 0.1, "costs": 0.6, "date": "date", "period": "year"}


@pytest.fixture(scope="module")
def book():
    log = settled(live_log(cases_per_judge=3000)).drop(columns="failed_on")
    return log.assign(x=1 / (1 + np.exp(2 - log["x"])), area=log["w"] > 0)


@pytest.fixture(scope="module")
def sample(book):
    return one_success_in_five(book)


@pytest.fixture(scope="module")
def result(sample):
    return evaluate(sample, weight="weight", group="area", assume="out_of_sample", **OPTIONS)


def test_figures_are_those_of_the_rows_repeated_and_their_intervals_are_not(sample, result):
    repeated = evaluate(sample.loc[sample.index.repeat(sample["weight"])], group="area", **OPTIONS)
    same = {
        "decision_makers": ["cases", "acceptance_rate", "failure_rate"],
        "groups": ["cases", "human_acceptance_rate", "human_failure_rate", "impact_ratio_today"],
        "periods": ["cases", "acceptance_rate", "predicted", "actual", "failures"],
        "metrics": ["accepted_only", "lower_bound", "upper_bound"],
    }
    for name, columns in same.items():
        tables = (getattr(audit, name)[columns] for audit in (result, repeated))
        pd.testing.assert_frame_equal(*tables, rtol=1e-4, obj=name)
    ours, theirs = (audit.profit.query("policy == 'overlay'") for audit in (result, repeated))
    assert list(ours["more_profit"]) == pytest.approx(list(theirs["more_profit"]))
    assert (ours["more_profit_low"] < theirs["more_profit_low"]).all()
    seen = sample.dropna(subset="failed")
    auc = roc_auc_score(seen["failed"], seen["x"], sample_weight=seen["weight"])
    assert result.metrics["accepted_only"][0] == pytest.approx(auc)


def test_it_finds_what_the_whole_book_shows_and_asks_nothing(book, result):
    whole = evaluate(book, **OPTIONS)
    veto, true_veto = (policy(audit, "veto") for audit in (result, whole))
    assert veto["fewer_failures_low"] < true_veto["fewer_failures"] < veto["fewer_failures_high"]
    assert veto["lenient_rate"] == pytest.approx(true_veto["lenient_rate"], abs=0.02)
    auc = result.metrics.iloc[0]
    assert auc["ci_low"] < roc_auc_score(book["would_fail"], book["x"]) < auc["ci_high"]
    tenths = result.calibration[result.calibration["column"].isna()]
    assert list(tenths["cases"]) == pytest.approx([len(book) / 10] * 10, rel=0.03)
    assert result.recommendation["action"][0] in ("overlay", "veto")


def test_sampling_by_outcome_sets_off_no_check_of_how_cases_were_dealt():
    """In the rows kept, lenient people's cases are riskier, since they lost more safe ones."""
    sample = one_success_in_five(settled(live_log(cases_per_judge=8000, min_rate=0.1, noise_sd=0)))

    def status(**options):
        checks = evaluate(sample, methods="lower_bound", **options).checks.set_index("check")
        return list(checks.loc[["random_assignment", "score_leakage"], "status"])

    assert status()[0] == "warning"
    assert status(weight="weight") == ["ok", "ok"]


def test_sampling_luck_is_not_taken_for_leniency():
    alike = (settled(live_log(seed, min_rate=0.7, max_rate=0.7)) for seed in range(10))
    options = {"weight": "weight", "methods": "lower_bound", "odds_ratios": [2]}
    notes = [policy(evaluate(one_success_in_five(log), **options), "veto")["note"] for log in alike]
    assert sum("Nobody is more lenient" in note for note in notes) >= 9


def test_the_scale_of_the_weights_changes_no_rate_or_interval(sample, result):
    scaled = sample.assign(weight=sample["weight"] / 4)
    found = evaluate(scaled, weight="weight", group="area", assume="out_of_sample", **OPTIONS)
    for name in ("verdicts", "policies", "metrics", "checks"):
        pd.testing.assert_frame_equal(getattr(found, name), getattr(result, name), obj=name)


def test_sampling_fractions_are_refused(sample):
    with pytest.raises(sl.InputError, match="how many cases a row stands for"):
        evaluate(sample.assign(weight=1 / sample["weight"]), weight="weight")


@pytest.mark.parametrize("weight", [0, -1, np.nan])
def test_a_row_with_no_weight_is_refused(sample, weight):
    wrong = sample.assign(weight=sample["weight"].mask(sample.index == sample.index[3], weight))
    with pytest.raises(sl.InputError, match=f"row {sample.index[3]}: .* not a positive weight"):
        evaluate(wrong, weight="weight")
