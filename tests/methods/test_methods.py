from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import (
    assert_same_result,
    curve,
    evaluate,
    literal_bound,
    literal_contraction,
    literal_failures,
    random_log,
)

from selective_labels.core.sorting import sorted_with_order
from selective_labels.decision_log.decisions import Caseloads
from selective_labels.decision_log.leniency import HeldOutLeniency, Leniency
from selective_labels.methods.curve import Curve
from selective_labels.methods.method import Fit, Method
from selective_labels.methods.registry import METHODS

SEEDS = range(12)
BOUNDED = ["contraction", "lower_bound", "upper_bound"]


def test_hand_example(hand_log):
    result = evaluate(hand_log, lenient=["q"], rates=[0.5, 0.8, 0.9])
    assert curve(result, "contraction").to_dict() == pytest.approx({0.5: 0.2, 0.8: 0.3})
    assert list(curve(result, "lower_bound")) == pytest.approx([0.1, 0.2, 0.3])
    assert list(curve(result, "upper_bound")) == pytest.approx([0.2, 0.3, 0.4])
    assert curve(result, "human").to_dict() == pytest.approx({0.4: 0.1, 0.8: 0.3})
    assert result.checks.set_index("check").loc["agreement", "statistic"] == pytest.approx(0.5)


@pytest.mark.parametrize("seed", SEEDS)
def test_curves_match_literal_implementations(seed):
    log = random_log(seed)
    result = evaluate(log, lenient=[0, 1], truth="would_fail")
    q, accepted = log[log["judge"] <= 1], log[log["accepted"]]
    literal = {
        "contraction": lambda r: literal_contraction(q, r),
        "lower_bound": lambda r: literal_bound(q, r, 0),
        "upper_bound": lambda r: literal_bound(q, r, 1),
        "labeled_only": lambda r: literal_contraction(accepted, r),
        "truth": lambda r: literal_bound(log.assign(failed=log["would_fail"]), r, 0),
    }
    for method, expected in literal.items():
        values = curve(result, method)
        assert list(values) == pytest.approx([expected(rate) for rate in values.index]), method
    last_rate = curve(result, "contraction").index.max()
    assert last_rate <= q["accepted"].mean() + 1e-9 < last_rate + 0.05


@pytest.mark.parametrize("seed", SEEDS)
def test_row_order_alters_nothing(seed):
    log = random_log(seed).assign(y=lambda t: t["x"] % 3, team=lambda t: t.index % 2)
    extras = [{}, {"strata": "team"}, {"cluster": "y", "group": "team"}, {"features": ["y", "x"]}]
    options = {"methods": METHODS, "truth": "would_fail", **extras[seed % 4]}
    shuffled = log.sample(frac=1, random_state=seed)
    assert_same_result(evaluate(log, **options), evaluate(shuffled, **options))


@pytest.mark.parametrize("seed", SEEDS)
def test_monotone_change_of_score_alters_nothing(seed):
    log = random_log(seed)
    expected = evaluate(log)
    assert_same_result(evaluate(log.assign(x=np.log1p(log["x"]) - 3)), expected, but=["cutoff"])
    assert_same_result(
        evaluate(log.assign(x=800 - log["x"]), higher_is_safer=True), expected, but=["cutoff"]
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_contraction_lies_between_the_bounds(seed):
    result = evaluate(random_log(seed), methods=BOUNDED)
    middle, lower, upper = (curve(result, method) for method in BOUNDED)
    assert len(middle) > 5
    assert (lower[middle.index] <= middle + 1e-12).all()
    assert (middle <= upper[middle.index] + 1e-12).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_error_bound_holds_on_the_lenient_groups_own_cases(seed):
    q = random_log(seed).query("judge == 0")
    result = evaluate(q, lenient=0, truth="would_fail")
    agreement = result.checks.set_index("check").loc["agreement", "statistic"]
    rejected = (~q["accepted"]).sum()
    assert agreement == pytest.approx(
        literal_failures(-q["x"], ~q["accepted"], rejected) / rejected
    )
    error = (curve(result, "contraction") - curve(result, "truth")).abs().max()
    assert error <= (1 - agreement) * rejected / len(q) + 1e-12


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_hidden_outcomes_reach_no_method_but_truth(seed):
    log = random_log(seed)
    flipped = log["would_fail"] ^ ~log["accepted"]
    options = {"methods": METHODS, "truth": "would_fail"}
    first = evaluate(log, **options)
    second = evaluate(log.assign(would_fail=flipped, failed=flipped), **options)
    pd.testing.assert_frame_equal(*(r.curves.query("method != 'truth'") for r in (first, second)))
    assert not np.allclose(curve(first, "truth"), curve(second, "truth"))


def test_what_no_score_affects_is_computed_once(small_log, monkeypatch):
    calls = []
    for owner in (Leniency, HeldOutLeniency, Caseloads):
        spy = partial(lambda of, *given: calls.append(of.__self__) or of(*given), owner.of)
        monkeypatch.setattr(owner, "of", spy)
    evaluate(small_log, score=["x", "z", "w"], methods=METHODS)
    assert calls == [Caseloads, Leniency, HeldOutLeniency]


def test_a_method_is_fitted_once_and_may_be_the_best_estimate(small_log):
    fits = []

    class Half(Fit):
        warnings = ("It is a guess.",)

        def __init__(self, cases):
            fits.append(self)

        def curve(self, rates):
            return Curve(rates, rates / 2)

    result = evaluate(small_log, methods=[Method("half", "Half", Half, precedence=9)], rates=0.5)
    assert (len(fits), curve(result, "half")[0.5]) == (1, 0.25)
    assert set(result.verdicts["estimate_method"]) == {"half"}
    assert "It is a guess." in str(result)


def test_labeled_only_by_rate_worked_example():
    """Of 700 accepted in 1,000, keep 490; 70 failures among them give 70/700."""
    x = np.arange(1000)
    failed = np.where(x < 700, (x < 70) | (x >= 490), np.nan)
    log = pd.DataFrame({"judge": x % 2, "x": x, "accepted": x < 700, "failed": failed})
    result = evaluate(log, methods="labeled_only_by_rate")
    assert curve(result, "labeled_only_by_rate").to_dict() == pytest.approx({0.7: 0.1})


def test_baselines_match_statsmodels(small_log):
    log, seen = small_log, small_log["accepted"] == 1
    design = sm.add_constant(log[["x"]])
    propensity = sm.Logit(log["accepted"], design).fit(disp=0).predict(design)
    risk = sm.Logit(log["failed"][seen], design[seen]).fit(disp=0).predict(design)
    distance = np.abs(log["x"].to_numpy()[:, None] - log["x"][seen].to_numpy())
    nearest = log["failed"].fillna(pd.Series(log["failed"][seen].to_numpy()[distance.argmin(1)]))
    filled = {
        "imputation_logistic": log["failed"].fillna(risk),
        "imputation_nearest": nearest,
        "propensity_matching": nearest,  # the propensity is monotone in x
        "doubly_robust": risk + ((log["failed"] - risk) / propensity).fillna(0),
    }
    result = evaluate(log, methods=[*filled, "propensity_weighting"], rates=0.7)
    safest = log["x"] < log["x"].quantile(0.7)
    for method, outcome in filled.items():
        # scikit-learn's fit has a slight penalty; statsmodels' has none.
        assert curve(result, method)[0.7] == pytest.approx((outcome * safest).mean(), abs=1e-3)
    weight = 1 / propensity[seen]
    weighted = literal_failures(log["x"][seen], log["failed"][seen], 0.7 * weight.sum(), weight)
    assert curve(result, "propensity_weighting")[0.7] == pytest.approx(
        weighted / weight.sum(), abs=1e-3
    )


def test_strata_are_weighted_by_their_share_of_all_cases():
    log = random_log(0).assign(court=lambda t: t["judge"] // 2)
    result = evaluate(log, strata="court", lenient=[0, 3], rates=0.4)
    q = log[log["judge"].isin([0, 3])]
    weight = q["court"].map(log["court"].value_counts() / q["court"].value_counts())
    expected = literal_failures(q["x"], q["failed"].fillna(1), 0.4 * len(log), weight) / len(log)
    assert curve(result, "upper_bound")[0.4] == pytest.approx(expected)


@pytest.mark.parametrize("spread", [1, 1e-14])
def test_the_quick_sort_agrees_with_numpy(spread):
    rng = np.random.default_rng(0)
    awkward = [np.inf, -np.inf, 0.0, -0.0, 5e-324, -1, -1]
    values = rng.permutation([*(rng.normal(0, spread, 3000) + rng.integers(-2, 3, 3000)), *awkward])
    order, ordered = sorted_with_order(values)
    assert sorted(order) == list(range(len(values)))
    assert list(ordered) == list(values[order]) == sorted(values)
