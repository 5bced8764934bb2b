import numpy as np
import pandas as pd
import pytest
from helpers import HONEST, evaluate
from scipy.special import expit
from stated_rules import kept_by_veto, words

import selective_labels as sl
from selective_labels.audit.policies.prices import Prices
from selective_labels.core.keys import renumber
from selective_labels.decision_log.ranking import Cutoff

PRICED = {"decision_maker": None, "amount": "amount", "earns": "interest", "costs": 0.6}
BY_PROFIT = PRICED | {"rank_by": "profit", "assume": [*HONEST, "priced_at_decision"]}


def priced_book(seed=0, size=30_000):
    """The price follows the part of the risk that the lender saw."""
    rng = np.random.default_rng(seed)
    seen, unseen = rng.normal(size=(2, size))
    chance, amount = expit(0.8 * seen + 0.6 * unseen - 2.3), np.ceil(rng.lognormal(8, 0.4, size))
    accepted = seen < 1.3
    return pd.DataFrame(
        {
            "x": chance,
            "amount": amount,
            "interest": amount * (0.75 * expit(0.8 * seen - 2.1)).round(2),
            "accepted": 1 * accepted,
            "failed": np.where(accepted, rng.random(size) < chance, np.nan),
            "area": rng.choice(["north", "south"], size),
        }
    )


def profit_of(book):
    return np.where(book["failed"] == 1, -0.6 * book["amount"], book["interest"]) * book["accepted"]


def test_the_stated_rule_in_expected_loss_earns_what_is_stated_and_more_than_by_risk():
    book = priced_book()
    result, by_risk = evaluate(book, **BY_PROFIT), evaluate(book, **PRICED)
    assert result.recommendation["action"][0] == "overlay"
    loss = book["x"] * 0.6 - (1 - book["x"]) * book["interest"] / book["amount"]
    assert "(p × 0.6 − (1 − p) × 'interest' / 'amount', where p is 'x')" in words(result)
    chosen = result.profit.query("policy == 'overlay' and chosen").iloc[0]
    gain = -profit_of(book) @ (1 - kept_by_veto(result, loss.round(10)))
    assert chosen["more_profit"] == pytest.approx(gain)
    assert gain > by_risk.profit.query("policy == 'overlay'")["more_profit"].max()
    assert list(result.cases()["x_score"]) == pytest.approx(list(loss), abs=1e-9)
    for name in ("metrics", "calibration", "checks"):
        pd.testing.assert_frame_equal(getattr(result, name), getattr(by_risk, name), obj=name)


def test_a_chance_of_success_ranks_as_its_complement_does():
    book = priced_book(size=4000)
    safety = evaluate(book.assign(x=1 - book["x"]), higher_is_safer=True, **BY_PROFIT)
    pd.testing.assert_frame_equal(safety.profit, evaluate(book, **BY_PROFIT).profit, atol=1e-6)


def test_dropping_thin_margins_is_no_credit_to_a_useless_score():
    for seed in range(5):
        book, rng = priced_book(seed, 10_000), np.random.default_rng(seed + 9)
        book["interest"] = book["amount"] * rng.uniform(0, 0.12, len(book))
        result = evaluate(book.assign(x=rng.uniform(0.08, 0.12, len(book))), **BY_PROFIT)
        assert result.profit["chosen"].any()
        assert result.recommendation["action"][0] == "keep"
        assert "the gain comes from the prices" in words(result)


def test_the_chance_of_being_kept_is_that_over_every_probability_of_the_block():
    rng = np.random.default_rng(0)
    prices = Prices(rng.integers(0, 4, 60) / 10, rng.integers(1, 4, 60) / 4)
    chance, block = rng.choice([-np.inf, 0, 0.2, 0.4, 1, np.inf], 60), rng.integers(0, 3, 60)
    tie = prices.expected_loss(np.full(60, 0.2)).risk[0]
    cutoff = Cutoff(np.array([[tie], [0.033], [5], [np.inf], [-np.inf]]), 0.25)
    kept = np.array([cutoff.kept(prices.expected_loss(np.full(60, p)).risk) for p in chance])
    same = block[:, None, None] == block
    expected = np.sum(kept * same, axis=0) / same.sum(axis=0)
    assert prices.kept_if_shuffled(cutoff, chance, block) == pytest.approx(expected)


def test_prices_in_a_column_are_asked_about():
    book = priced_book()
    asked = evaluate(book, **BY_PROFIT | {"assume": HONEST}).recommendation.iloc[0]
    assert (asked["action"], asked["awaiting"]) == ("unconfirmed", "priced_at_decision")
    flat = evaluate(book, **BY_PROFIT | {"assume": HONEST, "earns": 0.05})
    assert flat.recommendation["action"][0] == "overlay"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"interest": lambda t: t["interest"].where(t["failed"] == 0)}, {}, "what happened"),
        ({"interest": lambda t: t["interest"] * (t["failed"] == 0)}, {}, "what happened"),
        ({"lost": lambda t: t["amount"] * (t["failed"] == 1)}, {"costs": "lost"}, "what happened"),
        ({"interest": lambda t: t["interest"].where(t["accepted"] == 1)}, {}, "for every case"),
        ({"interest": lambda t: t["interest"].mask(t.index == 5, -1e9)}, {}, "row 5: .*no worse"),
        ({"x": lambda t: 100 * t["x"]}, {}, "needs a probability"),
        ({}, {"earns": None, "costs": None}, "needs `earns` and `costs`"),
    ],
)
def test_what_cannot_rank_by_profit_is_refused(change, options, message):
    with pytest.raises(sl.InputError, match=message):
        evaluate(priced_book(size=2000).assign(**change), **BY_PROFIT | options)


def test_advice_in_money_and_the_overlay_take_whole_grades():
    book = priced_book()
    book = book.assign(x=np.ceil(book["x"] * 20), old=book["interest"] / book["amount"])
    result = evaluate(book, incumbent="old", **PRICED | {"earns": 0.05})
    accepted = book["amount"] * book["accepted"]
    for table in (result.overlay, result.profit.query("policy == 'overlay'")):
        assert table["cutoff"].is_unique
        removed = [
            accepted[book["x"] > cutoff].sum() / accepted.sum() for cutoff in table["cutoff"]
        ]
        assert list(table["removed_share"]) == pytest.approx(removed, abs=1e-3)
    for table in (result.overlay, result.profit, result.recommendation):
        assert (table["share_at_cutoff"].dropna() == 1).all()
    assert "at random among" not in str(result).split("The gain")[1]


def test_the_first_page_gives_the_gain_a_base_and_each_subgroup_its_impact_ratio(tmp_path):
    book = priced_book()
    book["area"] = book["area"].mask(book["x"] > 0.2, "south")
    result = evaluate(book, group="area", **PRICED | {"earns": 0.05})
    kept = book["accepted"] * (book["x"] <= result.recommendation["cutoff"][0])
    profit = book["amount"] * np.where(book["failed"] == 1, -0.6, 0.05)
    totals = result.context.totals["x"]
    for found, taken, ratio in (
        (totals.today, book["accepted"], "impact_ratio_today"),
        (totals.advised, kept, "impact_ratio"),
    ):
        expected = taken.sum(), taken @ book["amount"], book["failed"][taken == 1].sum()
        assert found == pytest.approx((*expected, taken @ profit))
        shares = taken.groupby(book["area"]).mean()
        assert list(result.groups[ratio]) == pytest.approx(list(shares / shares.max()))
    cut = 1 - totals.advised.amount / totals.today.amount
    assert str(result).startswith(f"Recommendation. Accept {cut:.0%} less 'amount' than today")
    result.save(tmp_path)
    page = (tmp_path / "report.html").read_text().partition("What else the log shows")[0]
    assert f"<td>{book['accepted'].sum():,}</td><td>{kept.sum():,}</td>" in page
    assert f"to {result.groups['impact_ratio'].min():.2f})" in page


def test_a_vetos_profit_is_split_between_the_model_and_lending_more():
    log = sl.simulate(
        judges=4, cases_per_judge=9000, min_rate=0.3, beta_z=0.2, noise_sd=0.5, intercept=-2
    )
    lenient = log.groupby("judge")["accepted"].mean().idxmax()
    result = evaluate(log, earns=1, costs=3, lenient=lenient)
    assert result.recommendation["action"][0] == "veto"
    profit, theirs = log["accepted"] * np.where(log["failed"] == 1, -3, 1), log["judge"] == lenient
    vetoed = -len(log) * (profit * (log["x"] > result.recommendation["cutoff"][0]))[theirs].mean()
    lending_more = len(log) * profit[theirs].mean() - profit.sum()
    assert f"{float(f'{vetoed:.3g}'):+,.0f} is from the cases that the model" in words(result)
    assert f"{float(f'{lending_more:.3g}'):+,.0f} from accepting more" in words(result)


@pytest.mark.parametrize("blocks", [3, 100])
def test_the_chance_of_being_kept_is_that_over_the_probabilities_of_ones_block(blocks):
    rng = np.random.default_rng(0)
    earns, costs, probability = rng.uniform(0.01, 0.3, (3, 1000))
    block = renumber(rng.integers(0, blocks, 1000))[1]
    found = Prices(earns, costs).kept_if_shuffled(Cutoff(-0.05, 1.0), probability, block)
    literal = [
        np.mean(probability[block == own] * (cost + earning) - earning <= -0.05)
        for own, earning, cost in zip(block, earns, costs, strict=True)
    ]
    assert found == pytest.approx(literal)
