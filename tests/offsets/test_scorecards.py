"""Points measure the log-odds, add up exactly, and give reasons."""

import numpy as np
import pandas as pd
import pytest
from helpers import estimator, target_of
from sklearn.base import clone
from tariff_cases import fitted, unfamiliar
from tariff_world import amount, policies, rules_of

import selective_labels as sl
from selective_labels.offsets import Notice, load

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

X, MARGIN = policies()
Y = target_of("logit", MARGIN)
BANDED = {"features": ["age", "sex", "area"], "bands": {"age": [25, 50]}}


@pytest.mark.parametrize("scale", [{}, {"points": 200, "odds": 0.5, "double_every": 40}])
def test_points_are_the_log_odds_of_success_on_the_scale_asked_for(scale):
    model = estimator("logit", **BANDED).fit(X, Y)
    card, rows = model.scorecard(**scale), X.head(50)
    pd.testing.assert_frame_equal(card.loc[:, :"link"], model.tariff())
    scores = [
        sum(int(rule["points"]) * amount(rule, row) for rule in rules_of(card))
        for row in rows.to_dict("records")
    ]
    points, odds, step = ({"points": 600, "odds": 50, "double_every": 20} | scale).values()
    success, failure = model.predict_proba(rows).T
    exact = points + step * np.log2(success / failure / odds)
    assert np.abs(scores - exact).max() <= 4 * 0.5  # four rows apply, and each is rounded


@pytest.mark.parametrize(
    ("model", "scale", "message"),
    [
        (estimator("cloglog", **BANDED), {}, "not the cloglog link"),
        (estimator("poisson", **BANDED), {}, "not the log link"),
        (estimator("logit", "lightgbm", **BANDED), {}, "lightgbm has no table"),
        (estimator("logit", **BANDED), {"odds": 0}, "`odds` must be a positive number"),
        (estimator("logit", **BANDED), {"points": "600"}, "`points` must be a number"),
    ],
)
def test_what_has_no_scorecard_says_why(model, scale, message):
    with pytest.raises(sl.InputError, match=message):
        model.fit(X, Y).scorecard(**scale)


def by_hand(card, case):
    """Each term's points. A slope's or a curve's are added up and then rounded."""
    terms = {}
    for rule in card:
        each = float(rule["points"] or rule["points_per_unit"])
        term = rule["feature"], rule.get("other_feature")
        terms[term] = terms.get(term, 0) + each * amount(rule, case) * amount(rule, case, "other_")
    return sum(map(round, terms.values()))


@pytest.mark.parametrize("name", ["logit", "learned", "coded"])
def test_the_rows_that_apply_add_up_exactly_with_every_kind_of_term(name, tmp_path):
    model, new = fitted(name), unfamiliar().drop(index=9)
    card, found = model.scorecard(), model.points(new, reasons=4)
    rules = rules_of(card)
    assert found["points"].tolist() == [by_hand(rules, case) for case in new.to_dict("records")]
    success, failure = model.predict_proba(new).T
    terms = len(card.drop_duplicates(["feature", "other_feature"]))
    assert np.abs(found["points"] - 600 - 20 * np.log2(success / failure / 50)).max() <= terms / 2
    card.to_csv(tmp_path / "scorecard.csv", index=False, float_format="%.15g")
    again = load(tmp_path / "scorecard.csv")
    pd.testing.assert_frame_equal(again.points(new, reasons=4), found)
    assert again.notes_ == []


@pytest.mark.parametrize("merge", [None, {"area": {"outer": ["low", "high"]}}])
def test_reasons_are_the_features_furthest_below_the_average_applicant(merge):
    options = {"features": ["age", "sex", "area", "miles", "car"], "interactions": [["age", "sex"]]}
    options |= {"fixed": {"bonus": {1: 1, 2: 0.9, 3: 0.7, 4: 2}}, "splines": "car", "merge": merge}
    rows = X.assign(miles=X["miles"].mask(X.index % 9 == 0))
    model = estimator("logit", **BANDED | options).fit(rows, Y)
    found = model.points(rows.head(20), reasons=7).drop(columns="points")
    for row, reasons in found.iterrows():
        own, cost = rows.loc[[row] * len(rows)].reset_index(drop=True), {}
        for name in [*options["features"], "bonus"]:
            swapped = model.points(own.assign(**{name: rows[name]}))["points"]
            cost[name] = swapped.mean() - swapped[row]
        listed = [cost[name] for name in reasons if name]
        # Points are rounded case by case, and the card's averages are not.
        assert listed == pytest.approx(sorted(cost.values())[::-1][: len(listed)], abs=0.2)
        assert (
            sum(c > 0.2 for c in cost.values())
            <= len(listed)
            <= sum(c > -0.2 for c in cost.values())
        )


def test_a_rare_best_level_does_not_make_its_feature_everyones_reason():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"home": rng.choice(["rents", "owns"], 9000, p=[0.97, 0.03])})
    rows["late"] = rng.choice(["no", "yes"], 9000)
    y = target_of("logit", 0.6 * (rows["late"] == "yes") - 2 * (rows["home"] == "owns") - 1)
    reasons = estimator("logit").fit(rows, y).points(rows, reasons=1)["reason_1"]
    assert set(reasons[rows["late"] == "yes"]) == {"late"}


def test_the_card_has_each_bands_share_failure_rate_and_weight_of_evidence():
    card = estimator("logit", **BANDED, event="bad").fit(X, np.where(Y, "bad", "good")).scorecard()
    counts = pd.crosstab(pd.cut(X["age"], [0, 25, 50, 99], right=False), Y)
    good, bad = (counts / counts.sum()).to_numpy().T
    age = card[card["feature"] == "age"]
    assert age["share"].tolist() == pytest.approx(counts.sum(axis=1) / len(X))
    assert age["failure_rate"].tolist() == pytest.approx(counts.iloc[:, 1] / counts.sum(axis=1))
    assert age["woe"].tolist() == pytest.approx(np.log(good / bad))
    assert age["information_value"].tolist() == pytest.approx(
        [(good - bad) @ np.log(good / bad)] * 3
    )
    assert set(card["event"]) == {"bad"}


@pytest.fixture
def card_file(tmp_path):
    def write(edit=lambda card: card):
        model = estimator("logit", **BANDED).fit(X, Y)
        edit(model.scorecard(700, 30, 40)).to_csv(tmp_path / "scorecard.csv", index=False)
        return model, tmp_path / "scorecard.csv"

    return write


def test_a_loaded_scorecard_keeps_its_own_points_unless_a_scale_is_given(card_file, tmp_path):
    model, file = card_file()
    again, own = load(file), model.scorecard(700, 30, 40)
    assert again.scorecard()["points"].tolist() == own["points"].tolist()
    assert again.scorecard(600)["points"].tolist() == model.scorecard()["points"].tolist()
    assert again.points(X.head(1))["points"][0] == by_hand(rules_of(own), X.iloc[0])
    assert again.predict_proba(X) == pytest.approx(model.predict_proba(X))
    with pytest.warns(Notice, match="holds no points"):
        again.save(tmp_path)


def test_edited_points_count_and_are_said_to_have_left_the_relativities(card_file):
    before = load(card_file()[1]).points(X)["points"]
    _, file = card_file(
        lambda card: card.assign(points=card["points"] + 9 * (card["level"] == "M"))
    )
    with pytest.warns(Notice, match="not changed alike"):
        after = load(file).points(X)["points"]
    assert (after - before).tolist() == (9 * (X["sex"] == "M")).tolist()
    with pytest.raises(sl.InputError, match="Row 2: its points must be a whole number"):
        load(card_file(lambda card: card.assign(points=card["points"] + 0.5))[1])


@pytest.mark.parametrize(("failed", "repaid"), [("bad", "good"), ("late", "early"), (2, 1)])
def test_points_need_to_know_which_class_is_failure(failed, repaid, tmp_path):
    y = np.where(Y, failed, repaid)
    unnamed = estimator("logit", **BANDED).fit(X, y)
    unnamed.save(tmp_path)
    for refused in (unnamed.scorecard, lambda: unnamed.points(X), load(tmp_path).scorecard):
        with pytest.raises(sl.InputError, match=r"which class is the failure.*`event="):
            refused()
    expected = estimator("logit", **BANDED).fit(X, Y).points(X, reasons=2)
    named = estimator("logit", **BANDED, event=failed).fit(X, y)
    named.save(tmp_path)
    for model in (named, load(tmp_path), clone(load(tmp_path)).fit(X, y)):
        pd.testing.assert_frame_equal(model.points(X, reasons=2), expected)
        assert model.classes_.tolist() == sorted([failed, repaid])
        assert model.predict_proba(X) == pytest.approx(unnamed.predict_proba(X))
        assert model.deviance(X, y) == pytest.approx(unnamed.deviance(X, y))
    with pytest.raises(sl.InputError, match="`event` is 'lost', but the target holds"):
        named.set_params(event="lost").fit(X, y)


@pytest.mark.parametrize("labels", [(True, False), ("Yes", "No"), (1.0, 0.0), (1, -1)])
def test_yes_is_failure_unless_another_event_is_named(labels):
    y, expected = np.where(Y, *labels), estimator("logit", **BANDED).fit(X, Y).points(X)
    assert estimator("logit", **BANDED).fit(X, y).points(X).equals(expected)
    flipped = np.where(Y, *labels[::-1])
    assert estimator("logit", **BANDED, event=labels[1]).fit(X, flipped).points(X).equals(expected)


@pytest.mark.parametrize("people", [None, "judge"])
def test_a_log_whose_failure_was_named_has_points(people, tmp_path):
    log = sl.simulate(seed=0, judges=20, cases_per_judge=200)
    model = sl.SelectionClassifier(decision_maker=people, decision="accepted", features="x")
    model.fit(log, log["failed"]).save(tmp_path)
    expected = load(tmp_path).points(log)
    model.set_params(failure="bad").fit(log, log["failed"].map({0: "good", 1: "bad"}))
    model.save(tmp_path)
    assert model.corrected_ == bool(people)
    assert load(tmp_path).points(log).equals(expected)


def test_an_edited_card_gives_reasons_from_its_own_points_and_shares(card_file):
    def edit(card, share):
        card.loc[card["level"] == "F", ["points", "share"]] = -500, share
        return card

    women = X["sex"] == "F"
    reasons = load(card_file(lambda card: edit(card, women.mean()))[1]).points(X, reasons=1)
    assert (reasons["reason_1"] == "sex").tolist() == women.tolist()
    with pytest.warns(Notice, match="shares of 'sex' don't add up to 1"):
        load(card_file(lambda card: edit(card, 0.9))[1]).points(X, reasons=1)
    with pytest.raises(sl.InputError, match=r"'share', row 6.*must be from 0 to 1"):
        load(card_file(lambda card: edit(card, 40))[1])
    rescaled = load(card_file(lambda card: card.drop(columns="points"))[1]).scorecard()
    assert rescaled["share"].sum() == pytest.approx(3)


def test_with_no_shares_reasons_are_against_the_base_level_and_say_so(tmp_path):
    model = estimator("logit", features=["sex", "miles"], base_levels={"sex": "M"})
    model.fit(X, target_of("logit", MARGIN + (X["sex"] == "F")))
    model.tariff().to_csv(tmp_path / "tariff.csv", index=False)
    with pytest.warns(Notice) as notices:
        found = load(tmp_path / "tariff.csv").points(X, reasons=1)
    assert [notice.message.args[0].code for notice in notices] == ["no_shares", "no_reason"]
    assert found["reason_1"].tolist() == X["sex"].map({"F": "sex", "M": ""}).tolist()


def test_a_tariff_gives_no_points_if_its_model_gave_none(tmp_path):
    model = estimator("logit", **BANDED).fit(X, np.where(Y, "bad", "good"))
    model.tariff().to_csv(file := tmp_path / "tariff.csv", index=False)
    load(file).save(tmp_path)
    load(file).tariff().to_csv(again := tmp_path / "again.csv", index=False)
    for loaded in map(load, (file, tmp_path, again)):
        assert loaded.predict_proba(X) == pytest.approx(model.predict_proba(X))
        with pytest.raises(sl.InputError, match="which class is the failure"):
            loaded.points(X)
