"""The profit table against sums made by hand, and the advice that goes by it."""

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import LENDER, ROOT, evaluate, with_trial
from stated_rules import kept_by_veto, words

import selective_labels as sl
from selective_labels.studies.experiments.money import money_batch
from selective_labels.studies.experiments.study import Study

WORLDS = yaml.safe_load((ROOT / "config.yaml").read_text())["money"]["worlds"]
MONEY = {"amount": "amount", "earns": 0.07, "costs": 0.7}
RULE = {"score": "challenger", "incumbent": "incumbent", "decision_maker": None}


@pytest.fixture(scope="module")
def log():
    log = sl.simulate(**WORLDS["rule_first"] | {"rule_band": 0})
    return log.assign(profit=log["amount"] * np.where(log["would_fail"], -0.7, 0.07))


@pytest.fixture(scope="module")
def result(log):
    return evaluate(log.assign(high=log["w"] > 0), **RULE, **MONEY, group="high")


def rows(result, policy):
    return result.profit[result.profit["policy"] == policy]


def test_the_overlays_profit_is_what_the_removed_cases_lost(log, result):
    overlay, accepted = rows(result, "overlay"), log[log["accepted"] == 1]
    removed = accepted["challenger"].to_numpy() > overlay[["cutoff"]].to_numpy()
    one_case = accepted["profit"].abs().max()
    assert list(overlay["more_profit"]) == pytest.approx(
        -(removed @ accepted["profit"]), abs=one_case
    )
    shares = removed @ accepted["amount"] / accepted["amount"].sum()
    assert shares == pytest.approx(np.arange(1, 26) / 50, abs=1e-3)
    assert overlay["more_profit_low"].idxmax() == overlay.index[overlay["chosen"]].item()


def test_the_stated_rule_earns_its_profit_and_moves_each_subgroup_as_stated(log, result):
    (chosen,) = result.profit[result.profit["credited"]].itertuples()
    assert result.recommendation.loc[0, ["action", "cutoff"]].tolist() == ["overlay", chosen.cutoff]
    removed = log["accepted"] * (1 - kept_by_veto(result, log["challenger"]))
    assert -removed @ log["profit"] == pytest.approx(chosen.more_profit, rel=0.01)
    sums = pd.concat([removed * log["amount"], log["amount"]], axis=1).groupby(log["w"] > 0).sum()
    changes = -sums.iloc[:, 0] / sums.iloc[:, 1]
    assert list(result.groups["acceptance_change"]) == pytest.approx(list(changes), abs=1e-3)
    assert f"{100 * -changes[True]:.1f}" in str(result)


def test_the_model_alone_is_bounded_by_its_rejects_best_and_worst(log, result):
    everyone, rejects = rows(result, "replace").iloc[-1], log[log["accepted"] == 0]
    assert everyone["estimate_low"] < rejects["profit"].sum() < everyone["estimate_high"]
    limits = everyone[["more_profit_low", "more_profit_high"]] / rejects["amount"].sum()
    assert list(limits) == pytest.approx([-0.7, 0.07], rel=0.06)
    assert limits.iloc[0] < -0.7 < 0.07 < limits.iloc[1]


def test_realised_amounts_value_the_overlay_and_say_why_not_the_model_alone(log, result):
    realised = log.assign(
        earned=log["profit"].where(log["failed"] == 0),
        lost=-log["profit"].where(log["failed"] == 1),
    )
    options = RULE | {"amount": "amount", "earns": "earned", "costs": "lost"}
    found = evaluate(realised, **options)
    pd.testing.assert_frame_equal(rows(found, "overlay"), rows(result, "overlay"))
    assert "It needs both `earns` and `costs`" in rows(found, "replace")["note"].item()
    row = realised["lost"].first_valid_index()
    with pytest.raises(sl.InputError, match=f"'lost', row {row}: the empty cell"):
        evaluate(realised.assign(lost=realised["lost"].drop(row)), **options)
    with pytest.raises(sl.InputError, match="costs"):
        evaluate(log, **RULE, earns=0.07)


def test_the_veto_and_a_full_trial_are_valued_on_their_known_outcomes():
    log = with_trial(sl.simulate(**LENDER | {"cases_per_judge": 500}), 1.0)
    trial = {"trial_chance": "chance", "trial_drawn": "drawn"}
    result = evaluate(log, earns=1, costs=9, lenient=[0, 1], **trial)
    profit, accepted = np.where(log["would_fail"], -9, 1), log["accepted"].to_numpy()
    for policy, among, taken in (
        ("veto", log["judge"] < 2, accepted),
        ("replace", log["x"] < 9, 1),
    ):
        valued = rows(result, policy)
        kept = (log["x"].to_numpy() <= valued[["cutoff"]].to_numpy()) * taken * among.to_numpy()
        expected = kept @ profit / among.mean() - accepted @ profit
        assert list(valued["more_profit"]) == pytest.approx(expected, abs=9 / among.mean())


def test_on_a_losing_book_noise_is_chosen_but_not_credited(log):
    noise = log.assign(challenger=np.random.default_rng(0).random(len(log)))
    result = evaluate(noise, **RULE, **MONEY | {"earns": 0.01})
    assert rows(result, "overlay")["chosen"].any()
    assert not result.profit["credited"].any()
    assert result.recommendation["action"].item() == "keep"
    assert "not credited to the score" in words(result)


@pytest.mark.parametrize(("funding", "action"), [(0, "keep"), (0.04, "overlay")])
def test_on_real_loans_removing_a_tenth_pays_only_after_funding_costs(public_data, funding, action):
    loans = pd.read_csv(public_data / "lending_club_log.csv.gz")
    funds = funding * loans["amount"]
    net = loans.assign(earned=loans["earned"] - funds, lost=loans["lost"] + funds)
    options = RULE | {"score": "risk", "incumbent": "grade", "date": "issued"}
    result = evaluate(net, **options, earns="earned", costs="lost")
    riskiest = loans[loans["accepted"] == 1].nlargest(round(loans["accepted"].sum() / 10), "risk")
    tenth = result.profit.query("removed_share == 0.1")["more_profit"].item()
    assert tenth == pytest.approx((funds - riskiest["true_profit"]).sum(), rel=0.05)
    assert (tenth > 0) == (funding > 0)
    assert result.recommendation["action"].item() == action


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rule_first", "small_and_skewed"])
def test_the_band_covers_and_noise_is_not_advised(name):
    """Of 30 logs, five misses would be rare (p = 0.016) at a true rate of 5%."""
    found = money_batch(Study.checked({"simulation": WORLDS[name]}), range(30))
    assert (1 - found.filter(like="band_covers")).sum().max() < 5
    assert found.filter(like="noise_advised").sum().max() < 5
    assert name != "rule_first" or found["profit_kept"].mean() > 0.85
