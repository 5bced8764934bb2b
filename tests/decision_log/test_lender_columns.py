"""A lender's extract, as it comes, gives what a log cleaned by hand would."""

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import assert_same_result, curve, evaluate, literal_failures, random_log, status
from typer.testing import CliRunner

import selective_labels as sl
from selective_labels.cli import app
from selective_labels.methods.registry import METHODS

QUICK = {"methods": ["lower_bound", "upper_bound"], "rates": 0.6}
DRIFTING = {
    **{"judges": 30, "cases_per_judge": 1000, "min_rate": 0.5, "max_rate": 0.8, "rate_step": 0.01},
    **{"intercept": -3, "outcome_rule": "random", "decision_rule": "threshold", "noise_sd": 0.05},
    **{"days": 1461, "desks": 6, "drift_z": -1.5, "drift_rate": 0.25},
}


@pytest.fixture
def coded(small_log):
    codes = np.where(small_log["accepted"], np.where(small_log.index % 2, "A", "B"), "D")
    never_decided = small_log.head(30).assign(accepted=["W", "P", None] * 10, judge=None, x=np.nan)
    return pd.concat([never_decided, small_log.assign(accepted=codes)], ignore_index=True)


def row_counts(result):
    return result.rows.set_index("status")["rows"].to_dict()


@pytest.mark.parametrize("rejected", ["d", None])
def test_decision_codes(coded, small_log, rejected):
    result = evaluate(
        coded, accepted=["A", "B"], rejected=rejected, ignore_decisions=["W", "P", ""]
    )
    assert_same_result(result, evaluate(small_log))
    assert row_counts(result) == {"used": 1800, "unscored": 0, "ignored": 30, "too_young": 0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"accepted": ["A", "B"], "ignore_decisions": ["P", ""]},
            "row 0 .*'W'.*`ignore_decisions`",
        ),
        (
            {"accepted": "A", "rejected": "D", "ignore_decisions": ["W", "P", ""]},
            "'B' is a decision",
        ),
        ({"accepted": ["A", "B"], "rejected": ["B", "D"]}, "named both"),
        ({"accepted": "A", "ignore_decisions": "a"}, "as well"),
        ({"matures_after": 30}, "`matures_after` needs `date`"),
        ({"decision_maker": None, "lenient": 1}, "`lenient` needs `decision_maker`"),
    ],
)
def test_faults_are_named(coded, options, message):
    with pytest.raises(sl.InputError, match=message):
        evaluate(coded, **options)


def test_a_safety_score_stands_beside_a_risk_score(small_log):
    curves = evaluate(small_log.assign(bureau=700 - small_log["x"]), safety_score="bureau").curves
    risk, safety = (curves.loc[curves["model"] == m, "failure_rate"] for m in ("x", "bureau"))
    assert list(risk) == list(safety)


@pytest.mark.parametrize("higher_is_safer", [False, True])
@pytest.mark.parametrize(("rank", "stand_in"), [("riskiest", 10), ("safest", -10)])
def test_unscored_cases_rank_at_one_end(small_log, rank, stand_in, higher_is_safer):
    gappy = small_log["x"].mask(small_log.index % 10 == 0)
    log = small_log.assign(x=-gappy if higher_is_safer else gappy)
    with pytest.raises(sl.InputError, match=r"row 0 .*missing_score"):
        evaluate(log)
    result = evaluate(log, missing_score=rank, higher_is_safer=higher_is_safer)
    assert result.curves.equals(evaluate(small_log.assign(x=gappy.fillna(stand_in))).curves)
    assert row_counts(result)["unscored"] == 180
    filled = evaluate(log, missing_score=rank, methods=METHODS).curves
    assert np.isfinite(filled["failure_rate"]).all()


@pytest.mark.parametrize("seed", range(4))
def test_an_amount_counts_as_that_many_cases(seed):
    log = random_log(seed).assign(amount=lambda t: 1 + t.index % 5)
    methods = ["truth", "contraction", "lower_bound", "upper_bound", "labeled_only"]
    options = {"methods": methods, "truth": "would_fail", "lenient": [0, 1], "group": "amount"}
    weighted = evaluate(log, amount="amount", **options)
    copied = evaluate(log.loc[log.index.repeat(log["amount"])], **options)
    assert list(weighted.curves["failure_rate"]) == pytest.approx(copied.curves["failure_rate"])
    for table, column in [
        ("groups", "model_acceptance_rate"),
        ("groups", "human_failure_rate"),
        ("decision_makers", "failure_rate"),
    ]:
        assert list(getattr(weighted, table)[column]) == pytest.approx(
            getattr(copied, table)[column]
        )
    overall, lent = weighted.verdicts.iloc[0], log["amount"] @ log["accepted"]
    assert overall["acceptance_rate"] == pytest.approx(lent / log["amount"].sum())
    assert overall["human_case_share"] == pytest.approx(log["accepted"].mean())
    accepted = literal_failures(log["x"], 1 / log["amount"], lent, log["amount"])
    assert overall["model_case_share"] == pytest.approx(accepted / len(log))
    shuffled = evaluate(log.sample(frac=1, random_state=0), amount="amount", **options)
    assert_same_result(shuffled, weighted)


def test_the_best_estimate_weighs_amounts_in_any_unit():
    log = sl.simulate(amount_spread=0.8, amount_risk=0.5)
    euros, cents = (
        evaluate(log.assign(amount=unit * log["amount"]), amount="amount", truth="would_fail")
        for unit in (1, 100)
    )
    pd.testing.assert_frame_equal(euros.curves, cents.curves, atol=1e-6)
    assert (curve(euros, "selection_model") - curve(euros, "truth")).abs().mean() < 0.01
    assert curve(euros, "truth")[1.0] > log["would_fail"].mean() + 0.05


def test_an_amount_granted_is_refused(small_log):
    with pytest.raises(sl.InputError, match="rejected cases need one too"):
        evaluate(small_log.assign(lent=500 * small_log["accepted"]), amount="lent")


@pytest.mark.parametrize(
    ("as_of", "last_day"), [(None, "2021-10-01"), ("2022-01-10", "2021-10-11")]
)
def test_young_cases_are_left_out_whatever_befell_them(as_of, last_day):
    log = sl.simulate(judges=12, days=365)
    mature = log["date"] <= last_day
    open_ended = log.assign(failed=log["failed"].mask(~mature & (log["failed"] == 0)))
    result = evaluate(open_ended, date="date", matures_after=91, as_of=as_of)
    settled = evaluate(log[mature], date="date")
    assert_same_result(result, settled, but=["message", "statistic"])  # stability sees young scores
    assert row_counts(result)["too_young"] == (~mature).sum()


@pytest.mark.parametrize(
    ("period", "cases", "code"), [(None, 500, "M"), (None, 100, "Q"), ("year", 500, "Y")]
)
def test_periods_join_the_strata(period, cases, code):
    log = sl.simulate(judges=12, cases_per_judge=cases, days=730)
    by_hand = log.assign(period=pd.to_datetime(log["date"]).dt.to_period(code).astype(str))
    result = evaluate(log, date="date", period=period)
    pd.testing.assert_frame_equal(result.curves, evaluate(by_hand, strata="period").curves)
    assert status(result, "drift") == "ok"


def test_drift_wins_a_false_verdict_only_without_dates():
    logs = [sl.simulate(seed, **DRIFTING) for seed in range(8)]
    blind, dated = ([evaluate(log, date=d, **QUICK) for log in logs] for d in (None, "date"))
    assert sum(result.verdicts["verdict"][0] == "model_better" for result in blind) >= 4
    assert not any(result.verdicts["verdict"][0] == "model_better" for result in dated)
    assert {status(result, "drift") for result in dated} == {"warning"}


def test_no_decision_maker(hand_log, tmp_path):
    result = evaluate(hand_log.query("judge == 'q'"), decision_maker=None, rates=[0.5, 0.8])
    assert list(curve(result, "lower_bound")) == pytest.approx([0.1, 0.2])
    assert list(curve(result, "upper_bound")) == pytest.approx([0.2, 0.3])
    assert curve(result, "human").to_dict() == pytest.approx({0.8: 0.3})
    assert set(result.curves["method"]) == {"human", "lower_bound", "upper_bound", "labeled_only"}
    for check in ("random_assignment", "leniency_spread", "agreement", "selection_model_fit"):
        assert status(result, check) == "not_run"
    assert result.decision_makers.empty
    result.save(tmp_path)


def test_the_extract_gives_one_result_from_python_and_the_command(tmp_path):
    options = yaml.safe_load("""
        {decision_maker: officer, decision: decision, outcome: defaulted, score: pd,
         safety_score: bureau_score, missing_score: riskiest, accepted: [approved, conditional],
         rejected: declined, ignore_decisions: [policy_decline, withdrawn], amount: amount,
         date: date, period: quarter, matures_after: 180, as_of: 2024-12-31}""")
    extract = sl.simulate(extract="lender", cases_per_judge=200)
    extract.to_csv(path := tmp_path / "loans.csv", index=False, date_format="%d/%m/%Y")
    flags = [
        word
        for name, values in options.items()
        for value in np.atleast_1d(values)
        for word in (f"--{name.replace('_', '-')}", str(value))
    ]
    done = CliRunner().invoke(app, ["evaluate", str(path), *flags, "--out", str(tmp_path / "out")])
    assert done.exit_code == 0, done.output
    result = sl.evaluate(extract, **options)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/curves.csv"), result.curves)
    assert result.rows["rows"].sum() == len(extract)
    assert result.rows["rows"].min() > 0
