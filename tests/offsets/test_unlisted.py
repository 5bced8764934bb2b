"""Under credibility, a level with no experience gets the prior, which is its feature's average."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from selective_labels import InputError
from selective_labels.offsets import FrequencySeverity, OffsetClassifier, OffsetRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

ZONES = [f"Z{number}" for number in range(60)]


def policies(size=6000):
    """Z0 is the largest zone, and so the base. It is also far riskier than the others."""
    rng = np.random.default_rng(0)
    share, effect = np.append(15, rng.lognormal(0, 0.5, 59)), np.append(1.2, rng.normal(0, 0.5, 59))
    zone = rng.choice(60, size, p=share / share.sum())
    X = pd.DataFrame({"zone": np.take(ZONES, zone), "cover": rng.choice(["full", "part"], size)})
    X["age"] = rng.normal(size=size).round(1)
    return X, effect[zone] + 0.3 * X["age"].to_numpy() - 1.5, rng


def quotes(zones):
    return pd.DataFrame({"zone": zones, "cover": "part", "age": 0.7})


def counts(**options):
    X, margin, rng = policies()
    return OffsetRegressor(family="poisson", **options).fit(X, rng.poisson(np.exp(margin)))


def in_sql(model, rows, **how):
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("t", database)
        return np.array(database.execute(f"SELECT {model.to_sql(**how)} FROM t").fetchall())[:, 0]


def assert_all_agree(model, rows, folder):
    """The saved model, its tariff, that tariff saved and written again, and the SQL of each."""
    expected = model.predict(rows)
    model.save(folder / "model.json")
    model.tariff().to_csv(folder / "tariff.csv", index=False)
    load(folder / "tariff.csv").save(folder / "of_tariff.json")
    load(folder / "of_tariff.json").tariff().to_csv(folder / "again.csv", index=False)
    for name in ("model.json", "tariff.csv", "of_tariff.json", "again.csv"):
        again = load(folder / name)
        assert again.predict(rows) == pytest.approx(expected, rel=1e-10)
        assert in_sql(again, rows) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"interactions": [["zone", "cover"], ["age", "zone"]]},
        {"interactions": [["cover", "zone"]], "credibility": ["zone", "cover"]},
        {"learner_params": {"alpha": 0.001}},
        {"stage_one_features": ["zone"]},
    ],
)
def test_a_new_zone_or_a_gap_is_priced_as_the_average_zone(options, tmp_path):
    usual = {"age": policies()[0]["age"].median()}  # with slopes, the mean is exact only there
    model, new = counts(**options), quotes(["Atlantis", None]).assign(**usual)
    known = model.predict(quotes(ZONES).assign(**usual))
    assert model.predict(new) == pytest.approx([known.mean()] * 2)
    assert model.predict(new)[0] < known[0] / 2
    assert model.flags(new).tolist() == ["unseen level in zone", "gap in zone"]
    assert "redundant_terms" not in [note.code for note in model.notes_]
    assert_all_agree(model, quotes([*ZONES, "Atlantis", None]).assign(age=-1), tmp_path)


def test_where_a_number_starts_has_no_say_in_a_new_zones_price():
    X, margin, rng = policies()
    y = rng.poisson(np.exp(margin + 0.5 * X["age"] * (X["zone"] < "Z3")))
    model = OffsetRegressor(family="poisson", interactions=[["age", "zone"]])
    near, far = (
        model.fit(X.assign(age=X["age"] + start), y).predict(quotes(["New"]).assign(age=start))
        for start in (0, 2000)
    )
    assert near == pytest.approx(far)


def test_a_zone_with_next_to_no_experience_gets_the_priors_centre():
    X, margin, rng = policies()
    X["years"], y = 1.0, rng.poisson(np.exp(margin))
    X.loc[0, ["zone", "years"]], y[0] = ["tiny", 1e-9], 0
    model = OffsetRegressor(family="poisson", exposure="years").fit(X, y)
    tiny, *known = np.log(model.predict(quotes(["tiny", *ZONES]).assign(years=1)))
    assert tiny == pytest.approx(np.mean(known), rel=1e-6)


@pytest.mark.parametrize(
    "options", [{"credibility": []}, {"learner_params": {"alpha": 0.001, "l1_ratio": 1}}]
)
def test_without_credibility_it_is_priced_as_the_base(options):
    model = counts(**options)
    new, base = model.predict(quotes(["Atlantis", "Z0"]))
    assert new == base
    assert "(unlisted)" not in model.tariff()["level"].tolist()


def test_a_zone_that_only_held_out_rows_have_is_priced_as_the_average():
    X, margin, rng = policies()
    y = rng.poisson(np.exp(margin))
    held = (X["zone"] == "Z7").to_numpy()
    model = OffsetRegressor(family="poisson").fit(X, y)
    without = OffsetRegressor(family="poisson").fit(X[~held], y[~held])
    assert model.backtest(X, y).split([held]).unseen().mean == pytest.approx(
        without.predict(X[held])
    )


def test_the_row_may_be_edited_or_removed_and_takes_in_a_level_that_was_removed(tmp_path):
    model, rows = counts(), quotes(["Atlantis", "Z5", "Z0"])
    base, tariff = model.predict(rows)[2], model.tariff()
    unlisted = tariff["level"] == "(unlisted)"
    for table, expected in (
        (tariff.assign(selected=np.where(unlisted, 1.5, np.nan)), [1.5, 1.5, 1]),
        (tariff[~unlisted], [1, 1, 1]),
    ):
        table[table["level"] != "Z5"].to_csv(tmp_path / "edited.csv", index=False)
        edited = load(tmp_path / "edited.csv")
        assert edited.predict(rows) / base == pytest.approx(expected)
        assert edited.flags(rows).tolist() == ["unseen level in zone"] * 2 + [""]
        assert_all_agree(edited, rows, tmp_path)


@pytest.mark.parametrize(
    "term",
    [{"categorical": "zone", "caps": {"zone": [None, 50]}}, {"bands": {"zone": [1, 20, 40]}}],
)
def test_numbers_that_are_capped_or_banded(term, tmp_path):
    X, margin, rng = policies()
    X["zone"] = X["zone"].str[1:].astype(int)
    model = OffsetRegressor(family="poisson", credibility="zone", **term)
    model.fit(X, rng.poisson(np.exp(margin)))
    known = np.unique(model.predict(quotes(range(60))))
    assert model.predict(quotes([np.nan])) == pytest.approx(known.mean())
    assert_all_agree(model, quotes([0, 7, -3, 70, np.nan]), tmp_path)


def test_capped_fixed_factors_take_no_such_row(tmp_path):
    X, margin, rng = policies()
    model = OffsetRegressor(family="poisson", fixed={"bonus": {1: 0.9}}, caps={"bonus": [None, 1]})
    tariff = model.fit(X.assign(bonus=2), rng.poisson(np.exp(margin))).tariff()
    pd.concat([tariff, tariff[-1:].assign(level="(unlisted)")]).to_csv(tmp_path / "t.csv")
    with pytest.raises(InputError, match="fixed factors of 'bonus' must each be for a number"):
        load(tmp_path / "t.csv")


def test_points_are_the_average_zones_in_the_model_its_card_and_sql(tmp_path):
    X, margin, rng = policies()
    model = OffsetClassifier().fit(X, rng.random(len(X)) < expit(margin))
    rows = quotes([*ZONES, "Atlantis"])
    *known, new = model.predict_proba(rows)[:, 1]
    assert new == pytest.approx(np.mean(known), rel=0.01)
    found = model.points(rows, reasons=2)
    assert abs(found["points"].iloc[-1] - (600 - 20 * np.log2(50 * new / (1 - new)))) <= 1
    model.scorecard().to_csv(tmp_path / "card.csv", index=False)
    pd.testing.assert_frame_equal(load(tmp_path / "card.csv").points(rows, reasons=2), found)
    assert in_sql(model, rows, output="points").tolist() == found["points"].tolist()


def test_a_long_category_with_claims_in_few_of_its_levels_is_shrunk_too(tmp_path):
    X, margin, rng = policies()
    X["claims"] = rng.poisson(np.exp(margin)) * X["zone"].isin(ZONES[:20])
    model = FrequencySeverity(OffsetRegressor(), OffsetRegressor(), "claims")
    model.fit(X, X["claims"] * rng.gamma(5, 100 * np.exp(margin)))
    known, others = np.split(model.severity_.predict(quotes(ZONES)), [20])
    assert others == pytest.approx([known.mean()] * 40)
    assert_all_agree(model, quotes(ZONES), tmp_path)


def premium(often=None, dear=None):
    """Z1, Z2 and the policies with no zone have no claim."""
    X, margin, rng = policies()
    X.loc[:20, "zone"] = None
    X["claims"] = rng.poisson(np.exp(margin)) * X["zone"].isin(ZONES[:1] + ZONES[3:])
    amount = X["claims"] * rng.gamma(5, 100 * np.exp(margin))
    parts = OffsetRegressor(**often or {}), OffsetRegressor(**dear or {})
    return FrequencySeverity(*parts, "claims").fit(X, amount), X


@pytest.mark.parametrize("often", [{}, {"credibility": []}, {"interactions": [["zone", "cover"]]}])
@pytest.mark.parametrize("dear", [{}, {"interactions": [["zone", "cover"]]}])
def test_a_zone_with_no_claim_has_the_average_severity(often, dear, tmp_path):
    model, _ = premium(often, dear)
    known = model.severity_.predict(quotes(ZONES[:1] + ZONES[3:]))
    others = model.severity_.predict(quotes(["Z1", "Z2", None, "Atlantis"]))
    assert others == pytest.approx([known.mean()] * 4)
    assert_all_agree(model, quotes([*ZONES, None, "Atlantis"]), tmp_path)


@pytest.mark.parametrize("dear", [{}, {"interactions": [["zone", "cover"]]}])
def test_a_premiums_relativities_multiply_out_for_a_zone_with_no_claim(dear):
    model, X = premium(dear, dear)
    table = model.relativities(X).set_index(["feature", "level"])["relativity"]
    for cover in ("full", "part"):
        found = [
            table["zone", zone] * table.get(("zone * cover", f"{zone} * {cover}"), 1)
            for zone in ("Z0", "Z1", "Z5", "(missing)", "(unlisted)")
        ]
        prices = model.predict(quotes(["Z0", "Z1", "Z5", None, "Atlantis"]).assign(cover=cover))
        assert np.divide(found, found[0]) == pytest.approx(prices / prices[0])


@pytest.mark.parametrize("family", ["poisson", "tweedie", "binary"])
def test_new_zones_are_charged_what_zones_cost(family):
    rng = np.random.default_rng(0)
    zone = np.repeat(np.arange(200), 100)
    claims = rng.poisson(0.3 * rng.lognormal(0, 0.8, 200)[zone])
    y = {"poisson": claims, "tweedie": rng.gamma(2 * claims, 500), "binary": claims > 0}[family]
    X, new = pd.DataFrame({"zone": [f"Z{z}" for z in zone]}), pd.DataFrame({"zone": ["Atlantis"]})
    if family == "binary":
        price = OffsetClassifier().fit(X, y).predict_proba(new)[0, 1]
    else:
        price = OffsetRegressor(family=family).fit(X, y).predict(new)[0]
    assert price == pytest.approx(y.mean(), rel=0.05)
