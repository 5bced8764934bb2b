"""Rules, money and monitoring together, on logs that our simulator did not make."""

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, prepared, status
from scipy.special import expit
from stated_rules import kept_by_veto, words

import selective_labels as sl

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RULE = {"incumbent": "bureau", "decision_maker": None}
QUICK = RULE | {"odds_ratios": [2]}
MONEY = {"amount": "amount", "earns": 0.08, "costs": 0.6}


def lending(cutoffs=(600,), blur=0, overridden=0, size=12_000):
    """Each of the `cutoffs` holds for an equal stretch. Decisions see `bureau` with a `blur`."""
    rng = np.random.default_rng(0)
    (old, new, unlogged), day = rng.normal(size=(3, size)), rng.integers(0, 360, size)
    bureau, chance = np.round(640 - 55 * old), expit(0.8 * old + 0.8 * new - 2.3)
    accepted = bureau + blur * unlogged >= np.array(cutoffs)[day * len(cutoffs) // 360]
    accepted ^= rng.random(size) < overridden
    failed, amount = rng.random(size) < chance, np.round(rng.lognormal(8.5, 0.6, size))
    return pd.DataFrame(
        {
            **{"bureau": bureau, "x": chance, "amount": amount, "accepted": accepted * 1},
            "failed": np.where(accepted, failed, np.nan),
            "profit": amount * np.where(failed, -0.6, 0.08),
            "date": pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D"),
            "channel": np.where(day < 30, "post", rng.choice(["web", "shop"], size)),
        }
    )


def assert_earns_as_stated(result, log):
    removed = log["accepted"] * (1 - kept_by_veto(result, log["x"]))
    stated = result.profit.query("policy == 'overlay' and chosen")["more_profit"].item()
    assert stated == pytest.approx(-removed @ log["profit"], abs=log["profit"].abs().max())


def test_a_cut_off_that_only_luck_moved_costs_no_case():
    log = lending(blur=40)
    result = evaluate(log, **QUICK, **MONEY, date="date")
    assert status(result, "rule_explains") == "warning"
    assert not result.notes
    assert_earns_as_stated(result, log)


@pytest.mark.parametrize(("step", "noise"), [(60, {"blur": 30}), (10, {"overridden": 0.03})])
def test_a_real_tightening_is_found_among_unexplained_decisions(step, noise):
    """A step no larger than the blur may be missed."""
    log = lending((600 - step, 600, 600 + step), **noise)
    assert prepared(log, **RULE, date="date").todays_rule.changes == 2


@pytest.mark.parametrize("money", [MONEY, {"earns": 0.08, "costs": 0.6}])
def test_after_a_loosening_the_profit_says_which_cases_it_is_of(money):
    log = lending((640, 590))
    result = evaluate(log, **QUICK, **money, date="date", group="channel")
    since = log[log["date"] >= "2021-06-30"]
    assert f"On the {len(since):,} cases" in words(result)
    groups = result.groups.set_index("group")
    assert groups["cases"].to_dict() == {"post": 0, **since["channel"].value_counts()}
    assert groups.loc["post"].drop(["model", "column", "cases"]).isna().all()
    assert "channel 'post' unknown, " in words(result)
    if "amount" in money:
        assert_earns_as_stated(result, since)


def test_no_subgroup_changes_when_no_change_is_advised():
    log = lending(size=3000).assign(x=np.random.default_rng(1).normal(size=3000))
    result = evaluate(log, **QUICK, **MONEY, group="channel")
    assert result.recommendation["action"].item() == "keep"
    assert result.groups["acceptance_change"].isna().all()


def test_what_the_incumbent_could_earn_is_credited_to_no_copy_of_it():
    """The book loses money, so it pays to lend far less. People's picks are its safest cases."""
    rng = np.random.default_rng(0)
    (old, hunch, new), judge = rng.normal(size=(3, 19_000)), rng.integers(0, 4, 19_000)
    accepted = (old < 0) | (hunch < judge / 4 - 1.6)
    failed = rng.random(len(old)) < expit(1.5 * old + 4 * hunch + new - 1.2)
    scores = {
        "blurred": old + 0.7 * rng.normal(size=len(old)),
        "spares_referrals": np.where(old > 0, -9, old),
        "informed": 1.5 * old + new + 0.5 * hunch,
    }
    log = pd.DataFrame(scores).assign(
        judge=np.where(old > 0, judge, -1),
        accepted=accepted * 1,
        failed=np.where(accepted, failed, np.nan),
        old=old,
    )
    options = {"automatic": -1, "incumbent": "old", "methods": "contraction", "odds_ratios": [2]}
    profit = evaluate(log, score=list(scores), earns=1, costs=6, **options).profit
    assert (
        profit["chosen"].sum() == 8
    )  # alone, "spares_referrals" would pay only by splitting a tie
    assert list(profit.loc[profit["credited"], "model"]) == ["informed"] * 3


@pytest.mark.parametrize("typed", ["0.075", "0,075", "7.5%", "7,5 %", 0.075])
def test_a_share_may_be_typed_in_any_usual_way(typed):
    log = prepared(lending(size=200), **RULE, **MONEY | {"earns": typed})
    assert log.money.earns == pytest.approx(0.075 * log.decisions.amount)
    assert not log.notes


@pytest.mark.parametrize(("typed", "why"), [("1,000", "1000 or 1"), (True, "not True")])
def test_a_sum_in_doubt_is_refused(typed, why):
    with pytest.raises(sl.InputError, match=why):
        prepared(lending(size=200), **RULE, earns=typed, costs=1)


@pytest.mark.parametrize(
    ("money", "note"),
    [
        (MONEY | {"earns": 8}, "If you meant 8%"),
        (MONEY | {"earns": "rate"}, "'rate' looks like a rate"),
        ({"earns": "profit", "costs": 0.6}, "0.6 for each case"),
        ({"earns": "2024", "costs": "amount"}, "taken as the number 2024"),
    ],
)
def test_money_in_the_wrong_units_is_noted(money, note):
    log = lending(size=200).assign(**{"rate": 7.5, "2024": 300})
    (found,) = prepared(log, **RULE, **money).notes
    assert note in found


@pytest.mark.parametrize(
    ("money", "why"),
    [({"earns": "rate"}, "multiply it by 'amount'"), ({"costs": "profit"}, "positive amount")],
)
def test_money_that_can_only_be_wrong_is_refused(money, why):
    with pytest.raises(sl.InputError, match=why):
        prepared(lending(size=200).assign(rate=0.075), **RULE, **MONEY | money)


def test_the_words_say_what_money_and_shares_are_of():
    said = words(evaluate(lending(size=3000), **QUICK, **MONEY | {"earns": "profit"}))
    assert "A success earns its 'profit' and a failure costs 60% of its 'amount'" in said
    assert "% of 'amount', against" in said


def test_a_column_of_percentages_is_refused_but_a_fee_that_grows_with_the_amount_is_not():
    log = lending(size=200)
    log = log.assign(rate=np.linspace(8, 29, 200), fee=log["amount"] * 50 / log["amount"].max())
    with pytest.raises(sl.InputError, match="looks like a rate"):
        prepared(log, **RULE, **MONEY | {"earns": "rate"})
    assert prepared(log, **RULE, **MONEY | {"earns": "fee"}).money.earns.max() == pytest.approx(50)
