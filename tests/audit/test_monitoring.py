"""The table `periods`, and the checks `calibration` and `stability`."""

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, status
from scipy.special import ndtr

QUICK = {"date": "date", "period": "quarter", "methods": "contraction", "odds_ratios": [2]}


def steady_log(seed=0, size=40_000, hunch=0.6, late_risk=1.0):
    """`x` is each applicant's true chance, given all but the people's hunch."""
    rng = np.random.default_rng(seed)
    signal, private, judge = rng.normal(size=size), rng.normal(size=size), rng.integers(0, 10, size)
    day, index = rng.integers(0, 1095, size), 0.5 * signal - 1.6
    chance = ndtr(index + hunch * private) * np.where(day >= 912, late_risk, 1)
    accepted = 0.5 * signal + private < 0.3 + judge / 10
    return pd.DataFrame(
        {
            "judge": judge,
            "x": ndtr(index / np.hypot(1, hunch)),
            "accepted": accepted * 1,
            "failed": np.where(accepted, rng.random(size) < chance, np.nan),
            "date": pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D"),
        }
    )


def test_periods_agree_with_a_groupby():
    log = steady_log()
    periods, quarter = evaluate(log, **QUICK).periods, log["date"].dt.to_period("Q")
    seen = log[log["accepted"] == 1].groupby(quarter)
    assert list(periods["cases"]) == list(log.groupby(quarter).size())
    assert list(periods["acceptance_rate"]) == pytest.approx(
        log.groupby(quarter)["accepted"].mean()
    )
    assert periods[["predicted", "actual"]].to_numpy() == pytest.approx(
        seen[["x", "failed"]].mean()
    )
    counts = pd.crosstab(quarter, pd.qcut(log["x"], 10)).to_numpy()
    first = counts[np.cumsum(counts.sum(axis=1)) - counts.sum(axis=1) < len(log) / 4].sum(axis=0)
    p, q = counts / counts.sum(axis=1, keepdims=True), first / first.sum()
    assert list(periods["stability_index"]) == pytest.approx(
        ((p - q) * np.log(p / q)).sum(axis=1), rel=0.02
    )
    assert list(periods["possibly_immature"]) == [False] * 8 + [True] * 4
    assert not evaluate(log, **QUICK, matures_after=30).periods["possibly_immature"].any()


def test_a_hunch_makes_a_right_probability_look_high_and_that_is_no_warning():
    result = evaluate(steady_log(), **QUICK)
    assert result.periods["predicted"].mean() > 1.5 * result.periods["actual"].mean()
    assert status(result, "calibration") == status(result, "stability") == "ok"


@pytest.mark.parametrize("score", [lambda t: t["x"], lambda t: 100 * t["x"]])
def test_a_late_doubling_is_caught_whether_or_not_the_score_is_a_probability(score):
    result = evaluate(steady_log(late_risk=2).assign(x=score), **QUICK)
    assert status(result, "calibration") == "warning"
    assert "since 2023-Q3" in result.checks.set_index("check").loc["calibration", "message"]


def test_a_probability_that_is_too_low_warns_without_dates():
    log = steady_log(hunch=0)
    assert status(evaluate(log.assign(x=0.6 * log["x"])), "calibration") == "warning"


def test_a_shifted_score_and_a_faded_gain_are_unstable():
    log = steady_log(hunch=0, size=200_000)
    late = log["date"] >= "2023-07-01"
    shuffled = np.random.default_rng(0).permutation(log["x"])
    for score, says in ((log["x"] ** 0.8, "index"), (shuffled, "The policy 'veto' saves")):
        checks = evaluate(log.assign(x=log["x"].mask(late, score)), **QUICK).checks
        check = checks.set_index("check").loc["stability"]
        assert check["status"] == "warning"
        assert says in check["message"]


@pytest.mark.slow
@pytest.mark.parametrize("size", [600, 40_000])
@pytest.mark.parametrize("hunch", [0, 0.6])
def test_a_steady_log_seldom_warns(size, hunch):
    """Of 60 logs, seven warnings would be rare (p = 0.03) at a true rate of 5%."""
    results = (evaluate(steady_log(seed, size, hunch), **QUICK) for seed in range(60))
    assert sum("warning" in (status(r, "calibration"), status(r, "stability")) for r in results) < 7


def test_stability_needs_no_outcomes_and_so_sees_the_young_cases():
    log = steady_log()
    last = log["date"] >= "2023-10-01"
    result = evaluate(log.assign(x=log["x"] * (1 + last)), **QUICK, matures_after=365)
    assert status(result, "stability") == "warning"
    assert result.periods.iloc[-1][["cases", "too_young"]].tolist() == [0, last.sum()]
    assert status(evaluate(log, **QUICK, matures_after=365), "stability") == "ok"


def test_the_unscored_are_a_band_of_the_stability_index():
    log = steady_log()
    last = log["date"] >= "2023-10-01"
    unscored = np.random.default_rng(1).random(len(log)) < np.where(last, 0.08, 0.002)
    result = evaluate(log.assign(x=log["x"].mask(unscored)), **QUICK, missing_score="riskiest")
    now, before = unscored[last].mean(), unscored[log["date"] < "2021-10-01"].mean()
    index = (now - before) * np.log(now / before * (1 - before) / (1 - now))
    assert result.periods["stability_index"].iloc[-1] == pytest.approx(index, abs=0.015)
