"""Gains are under today's rule, however the rule has moved. Each is set against following it."""

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, policy, status
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from stated_rules import words

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RULE = {"incumbent": "bureau", "automatic": "rule", "date": "date", "odds_ratios": [2]}
MONEY = {"earns": 0.1, "costs": 0.7}
HALFWAY = "2021-06-30"


def lending(*bands, seed=0, size=12_000):
    """Each band holds for an equal stretch. The rule rejects below it, and accepts above it."""
    rng = np.random.default_rng(seed)
    (old, new, hunch), day = rng.normal(size=(3, size)), rng.integers(0, 360, size)
    bureau, judge = np.round(640 - 55 * old), rng.integers(0, 6, size)
    low, high = np.array(bands)[day * len(bands) // 360].T
    referred = (bureau >= low) & (bureau < high)
    accepted = np.where(referred, hunch < judge / 4 - 0.8, bureau >= high)
    would_fail = rng.random(size) < expit(0.8 * old + 0.8 * new + hunch - 2.4)
    columns = {
        "judge": np.where(referred, judge.astype(str), "rule"),
        "bureau": bureau,
        "x": expit(0.8 * old + 0.8 * new - 2.1),
        "accepted": accepted * 1,
        "failed": np.where(accepted, would_fail, np.nan),
        "would_fail": would_fail * 1,
        "date": pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D"),
    }
    return pd.DataFrame(columns)


def assert_overlay_is_that_of(result, today):
    overlay = result.profit.query("policy == 'overlay'")
    accepted = today[today["accepted"] == 1]
    loss = np.where(accepted["failed"] == 1, 0.7, -0.1)
    by_hand = [loss[accepted["x"] > cutoff].sum() for cutoff in overlay["cutoff"]]
    assert list(overlay["more_profit"]) == pytest.approx(by_hand, abs=0.7)
    rate = policy(result, "replace")["acceptance_rate"]
    assert rate == pytest.approx(today["accepted"].mean())


@pytest.mark.parametrize(
    "earlier", [(580, 620), (580, 720), (540, 630)], ids=["fewer referred", "more", "looser band"]
)
def test_a_stretch_that_referred_other_cases_gives_no_verdict(earlier):
    log = lending(earlier, (580, 670))
    result, since = evaluate(log, **RULE, **MONEY), log[log["date"] >= HALFWAY]
    assert_overlay_is_that_of(result, since)
    check = result.checks.set_index("check").loc["latest_rule"]
    assert (check["status"], check["statistic"]) == ("ok", len(since))
    assert f"last changed on {HALFWAY}" in check["message"]


def test_rejecting_more_of_the_band_costs_no_case():
    result = evaluate(lending((560, 670), (600, 670)), **RULE, **MONEY)
    assert_overlay_is_that_of(result, lending((600, 670)))


def test_young_cases_show_a_tightening():
    log = lending((560, 670), (600, 670)).sample(frac=1, random_state=0)
    result = evaluate(log, **RULE, **MONEY, matures_after=200)
    today = lending((600, 670))
    assert_overlay_is_that_of(result, today[(today["date"].max() - today["date"]).dt.days >= 200])


def test_nothing_is_proven_until_an_outcome_shows_the_latest_rule():
    log = lending((580, 620), (580, 670))
    assert evaluate(log[log["date"] < HALFWAY], **RULE).recommendation["action"].item() != "keep"
    result = evaluate(log, **RULE, matures_after=200)
    assert status(result, "latest_rule") == "warning"
    assert result.recommendation["action"].item() == "keep"
    assert "no outcome shows what today's rule does" in result.recommendation["reason"].item()


def test_a_change_in_one_stratum_keeps_the_mix_of_strata():
    steady = lending((660, 700), seed=1).assign(product="prime")
    log = pd.concat([steady, lending((600, 640), (560, 600)).assign(product="sub")])
    result = evaluate(log, **RULE, **MONEY, strata="product")
    assert_overlay_is_that_of(result, log[log["date"] >= HALFWAY])


def test_an_outage_on_the_last_day_is_not_todays_rule():
    log = lending((580, 670))
    last = log["date"] == log["date"].max()
    log.loc[last, ["judge", "accepted", "failed"]] = "rule", 0, np.nan
    result = evaluate(log, **RULE, **MONEY)
    assert_overlay_is_that_of(result, log[~last])
    assert "seems to have moved on 2021-12-26, but too few cases" in words(result)


def test_a_trial_uses_the_outcomes_of_cases_accepted_before_a_tightening():
    log, today = lending((560, 670), (620, 670)), lending((620, 670))
    rejected = 1 - log["accepted"]
    log = log.assign(chance=rejected, drawn=rejected, failed=log["would_fail"])
    row = policy(evaluate(log, **RULE, trial_chance="chance", trial_drawn="drawn"), "replace")
    saved = (
        today["failed"].sum() - today.nsmallest(today["accepted"].sum(), "x")["would_fail"].sum()
    )
    assert row["fewer_failures"] == pytest.approx(saved / len(log))
    assert row["fewer_failures_high"] - row["fewer_failures_low"] < 0.02


def test_a_special_code_in_the_incumbent_is_noted():
    log = lending((580, 670), size=3000)
    log.loc[log["bureau"] > 740, "bureau"] = 9999
    assert "'bureau' holds 9999" in " ".join(evaluate(log, **RULE).notes)


def test_every_table_gives_the_same_best_estimate():
    """The latest days are made safer than the rest, which must not count as the model's loss."""
    log = lending((580, 620), (580, 670), size=30_000)
    log.loc[(log["date"] >= HALFWAY) & (log.index % 5 == 0), "failed"] *= 0
    result = evaluate(log, **RULE)
    alone = policy(evaluate(log[log["date"] >= HALFWAY], **RULE), "replace")
    row, ratio = policy(result, "replace"), result.swaps.loc[0, "implied_odds"]
    at_that_ratio = evaluate(log, **RULE | {"odds_ratios": [ratio]}).sensitivity
    assert at_that_ratio["fewer_failures"].item() == pytest.approx(row["fewer_failures"], abs=1e-4)
    curve = result.gains.query("policy == 'replace'")
    drawn = np.interp(row["acceptance_rate"], curve["acceptance_rate"], curve["fewer_failures"])
    assert drawn == pytest.approx(row["fewer_failures"])
    assert np.sign(row["more_acceptances"]) == np.sign(row["fewer_failures"])
    widths = [found["estimate_high"] - found["estimate_low"] for found in (row, alone)]
    assert widths[0] < 0.9 * widths[1], "the earlier days should add precision"


def test_earlier_days_that_today_contradicts_give_no_best_estimate():
    log = lending((620, 620), (620, 620), (620, 620), (580, 580), size=30_000)
    since = log["date"] >= "2021-09-28"
    noise = np.random.default_rng(1).normal(size=len(log))
    log.loc[since, "x"] = expit(noise - log["bureau"] / 55 + 9)
    nobody = RULE | {"decision_maker": None, "automatic": None}
    row, today = policy(evaluate(log, **nobody), "replace"), log[since]
    by_model = today.nsmallest(today["accepted"].sum(), "x")
    truth = (today["failed"].sum() - by_model["would_fail"].sum()) / len(today)
    assert row["estimate_low"] < truth < row["estimate_high"]
    alone = policy(evaluate(today, **nobody), "replace")
    interval = ["estimate_low", "estimate_high"]
    assert [*row[interval]] == pytest.approx([*alone[interval]])


def test_curves_checks_and_cases_are_of_the_days_that_are_judged():
    log = lending((640, 690), (570, 620))
    since = log["date"] >= HALFWAY
    result, alone = (evaluate(rows, **RULE, truth="would_fail") for rows in (log, log[since]))
    unpooled = "method != 'selection_model'"
    pd.testing.assert_frame_equal(result.curves.query(unpooled), alone.curves.query(unpooled))
    of_people = "check in ['random_assignment', 'leniency_spread', 'lenient_caseload', 'agreement']"
    assert [*result.checks.query(of_people)["message"]] == [
        *alone.checks.query(of_people)["message"]
    ]
    best, row = result.curves.query("method == 'selection_model'"), result.verdicts.iloc[0]
    drawn = np.interp(row["acceptance_rate"], best["acceptance_rate"], best["failure_rate"])
    assert drawn == pytest.approx(row["estimate"], abs=5e-4)
    swap_set = result.cases()["x_swap_set"]
    assert set(swap_set[~since]) == {"earlier_rule"}
    assert [*swap_set[since]] == [*alone.cases()["x_swap_set"]]
    assert f"in a log of {since.sum():,} cases" in words(result)


def test_a_case_that_today_is_rejected_is_no_swap_out():
    log = lending((560, 670), (620, 670))
    swap_set = evaluate(log, **RULE).cases()["x_swap_set"]
    assert set(swap_set[log["bureau"] < 620]) == {"swap_in", "rejected_by_both"}


def test_a_leak_on_the_judged_days_alone_is_caught():
    log = lending(*[(620, 690)] * 11, (570, 640), size=36_000)
    fitted = (log["date"] >= "2021-11-27") & (log["accepted"] == 1)
    features = np.c_[log["bureau"], np.random.default_rng(0).normal(size=(len(log), 4))]
    forest = RandomForestClassifier(60, min_samples_leaf=5, random_state=0)
    log["x"] = forest.fit(features[fitted], log["failed"][fitted]).predict_proba(features)[:, 1]
    result = evaluate(log, **RULE)
    assert status(result, "score_leakage") == "warning"
    assert result.recommendation["action"].item() == "keep"


def test_a_change_for_unscored_cases_is_a_change_of_rule():
    log = lending((580, 670))
    log.loc[log["judge"].isin(["0", "1"]), "bureau"] = np.nan
    today = log.copy()
    refused, thin = ["rule", 0, np.nan], log["bureau"].isna()
    log.loc[thin & (log["date"] >= HALFWAY), ["judge", "accepted", "failed"]] = refused
    today.loc[thin, ["judge", "accepted", "failed"]] = refused
    assert_overlay_is_that_of(evaluate(log, **RULE, **MONEY, missing_score="riskiest"), today)


def test_small_strata_show_a_change_that_they_share():
    log = lending((590, 670), (600, 670)).assign(branch=lambda log: log.index % 40)
    result = evaluate(log, **RULE, **MONEY, strata="branch")
    assert_overlay_is_that_of(result, lending((600, 670)))
    assert "with 1 change over time" in " ".join(result.checks["message"])


def test_a_rescaled_scorecard_is_no_tightening():
    log = lending((600, 600))
    since = log["date"] >= HALFWAY
    log.loc[since, "bureau"] += 60
    nobody = RULE | {"decision_maker": None, "automatic": None}
    assert_overlay_is_that_of(evaluate(log, **nobody, **MONEY), log[since])


def test_people_are_not_checked_once_the_rule_decides_everything():
    result = evaluate(lending((580, 670), (620, 620)), **RULE)
    assert status(result, "lenient_caseload") == status(result, "agreement") == "not_run"
    assert result.recommendation["action"].item() == "overlay"


def decided_again(log, rows, accepted, by):
    judge = log["judge"].mask(rows, by)
    log = log.assign(accepted=log["accepted"].mask(rows, accepted * 1), judge=judge)
    return log.assign(failed=log["would_fail"].where(log["accepted"] == 1))


def test_cases_that_always_go_to_people_stay_with_them_after_a_tightening():
    rng = np.random.default_rng(1)
    large, yes = rng.random(12_000) < 0.25, rng.random(12_000) < 0.7
    people = rng.choice(list("abc"), 12_000)
    log, today = (
        decided_again(lending(*bands), large, yes, people)
        for bands in ([(560, 560), (620, 620)], [(620, 620)])
    )
    assert_overlay_is_that_of(evaluate(log, **RULE, **MONEY), today)


def test_a_product_that_has_closed_is_not_among_todays_decisions():
    old = lending((500, 500), seed=1).query("date < '2021-05-01'").assign(product="old")
    new = lending((580, 650)).assign(product="new")
    result = evaluate(pd.concat([old, new]), **RULE, **MONEY, strata="product")
    assert_overlay_is_that_of(result, pd.concat([old.assign(accepted=0), new]))
    assert "with no recent case: 'old'" in words(result)


def test_a_band_that_is_declined_at_weekends_is_no_change_of_rule():
    log = lending((580, 650), size=40_000)
    weekend = (log["date"].dt.day_of_week >= 5) & (log["judge"] != "rule")
    log = decided_again(log, weekend, False, "rule")
    result = evaluate(log, **RULE)
    rate = policy(result, "replace")["acceptance_rate"]
    assert rate == pytest.approx(log["accepted"].mean(), abs=0.005)
    assert "over time" not in result.checks.set_index("check").loc["rule_explains", "message"]


def test_a_change_in_the_last_month_counts_where_dates_are_months():
    log = lending(*[(560, 560)] * 11, (620, 620))
    month = (log["date"] - log["date"].min()).dt.days // 30
    log["date"] = pd.to_datetime({"year": 2021, "month": month + 1, "day": 1})
    result = evaluate(log, **RULE | {"decision_maker": None, "automatic": None}, **MONEY)
    assert_overlay_is_that_of(result, lending((620, 620)))


def test_rule_since_leaves_out_the_days_before_it():
    log = lending((580, 670))
    result = evaluate(log, **RULE, **MONEY, rule_since=HALFWAY)
    assert_overlay_is_that_of(result, log[log["date"] >= HALFWAY])


def test_with_no_dates_a_moved_cut_off_proves_nothing_but_a_knock_out_leaves_the_proof():
    undated = RULE | {"date": None, "decision_maker": None, "automatic": None}
    moved = evaluate(lending((560, 560), (630, 630)).drop(columns="date"), **undated)
    assert status(moved, "latest_rule") == "warning"
    assert moved.recommendation["action"].item() == "keep"
    log = lending((600, 600)).drop(columns="date")
    knocked_out = evaluate(decided_again(log, log.index % 20 == 0, False, "rule"), **undated)
    assert status(knocked_out, "rule_explains") == "warning"
    assert knocked_out.recommendation["action"].item() == "overlay"


def test_overrides_get_advice_that_can_be_followed():
    log = lending((580, 650))
    overridden = (log.index % 50 == 0) & (log["judge"] == "rule")
    said = words(evaluate(decided_again(log, overridden, 1 - log["accepted"], "rule"), **RULE))
    assert "If people overrode the rule, name them" in said
    assert "give `date`" not in said
    named = evaluate(decided_again(log, overridden, 1 - log["accepted"], "manager"), **RULE)
    assert status(named, "rule_explains") == "ok"


def test_a_rules_name_that_is_mistyped_once_gets_a_note():
    log = lending((580, 650))
    log.loc[log["judge"].eq("rule").idxmax(), "judge"] = "rule."
    assert any("'rule.'" in note for note in evaluate(log, **RULE).notes)
