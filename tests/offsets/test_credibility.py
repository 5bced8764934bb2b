"""Levels are shrunk by as much as the data ask, and none is priced from a handful of rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import run_offsets
from scipy.special import expit

import selective_labels as sl
from selective_labels.offsets import OffsetClassifier, OffsetRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")


def portfolio(size, spread, zones=600, seed=0):
    """Policies in zones of unequal size, with their claims and true rates."""
    rng = np.random.default_rng(seed)
    effect, share = np.exp(rng.normal(0, spread, zones)), rng.lognormal(0, 1, zones)
    zone = rng.choice(zones, size, p=share / share.sum())
    X = pd.DataFrame({"zone": [f"Z{z}" for z in zone], "age": rng.normal(size=size).round(1)})
    X["years"] = rng.uniform(0.2, 1, size)
    rate = 0.12 * effect[zone] * np.exp(0.3 * X["age"].to_numpy())
    return X, rng.poisson(rate * X["years"]), rate


def poisson(**options):
    return OffsetRegressor(**{"family": "poisson", "exposure": "years"} | options)


def codes(model):
    return [note.code for note in model.notes_]


@pytest.mark.parametrize("family", ["poisson", "tweedie"])
def test_zones_of_no_effect_cost_nothing(family):
    X, y, _ = portfolio(60_000, 0)
    if family == "tweedie":
        y = y * np.random.default_rng(1).lognormal(7, 1, len(y))
    shrunk, without, plain = (
        poisson(family=family, **how).fit(X[:30_000], y[:30_000]).deviance(X[30_000:], y[30_000:])
        for how in ({}, {"ignore": "zone"}, {"credibility": []})
    )
    assert shrunk / without < 1.002
    assert plain / without > 1.05


@pytest.mark.parametrize("spread", [0.3, 0.8])
def test_real_effects_are_found_as_well_as_by_buhlmann_and_straub(spread):
    X, y, rate = portfolio(40_000, spread)
    without = poisson(ignore="zone").fit(X, y)
    zones = pd.DataFrame({"y": y, "w": without.predict(X)}).groupby(X["zone"]).sum()
    w, own = zones["w"], zones["y"] / zones["w"]
    between = (w @ (own - 1) ** 2 - (len(w) - 1)) / (w.sum() - w @ w / w.sum())
    z = w / (w + 1 / between)
    factor = z * own + (1 - z) * (z @ own / z.sum())
    theirs = X["zone"].map(factor) * without.predict(X, with_offset=False)
    ours = poisson().fit(X, y).predict(X, with_offset=False)
    assert np.linalg.norm(ours - rate) < 1.1 * np.linalg.norm(theirs - rate)


def test_neither_the_base_level_nor_a_region_above_the_zones_unsettles_it():
    X, y, _ = portfolio(8000, 0.5, zones=60)
    X["region"] = X["zone"].str[-1].map("R{}".format)
    first, second = (poisson(base_levels={"zone": z}).fit(X, y) for z in ("Z1", "Z2"))
    assert first.predict(X) == pytest.approx(second.predict(X), rel=1e-6)
    assert codes(first) == ["credibility"]
    assert first.predict(X).sum() == pytest.approx(y.sum())


def test_auto_takes_only_long_unordered_text():
    X, y, _ = portfolio(20_000, 0.3, zones=40)
    number = X["zone"].str[1:].astype(int)
    for zone, is_shrunk in [
        (X["zone"], True),
        (number.map("{:03}".format), True),
        (number, False),
        (pd.Categorical(X["zone"], ordered=True), False),
        (X["zone"].mask(number >= 30, "Z0"), False),
    ]:
        model = poisson(categorical="zone").fit(X.assign(zone=zone), y)
        assert ("credibility" in codes(model)) == is_shrunk
    named = poisson(categorical="zone", credibility="zone").fit(X.assign(zone=number), y)
    assert named.predict(X.assign(zone=number)) == pytest.approx(poisson().fit(X, y).predict(X))
    with pytest.raises(sl.InputError, match="names 'age', a number"):
        poisson(credibility=["age"]).fit(X, y)


@pytest.mark.parametrize("base", ["isle", "town"])
def test_a_level_with_no_claim_has_a_standard_normal_prior_about_the_others(base):
    X = pd.DataFrame({"area": ["town", "isle"], "years": [1000, 20]})
    model = poisson(base_levels={"area": base}).fit(X, [100, 0])
    town, isle = model.predict(X)
    assert town + isle == pytest.approx(100)
    assert isle == pytest.approx(-np.log(isle / 20 / (town / 1000)))  # the posterior's mode
    assert codes(model) == ["levels_shrunk"]
    assert poisson(credibility=[]).fit(X, [100, 0]).predict(X)[1] < 1e-4


@pytest.mark.parametrize("kind", ["gap", "code", "band", "pair"])
def test_nothing_is_nearly_free_for_want_of_a_claim(kind):
    X, y, rate = portfolio(3000, 0, zones=3)
    few = X.index < 12
    age = X["age"].mask(few, {"gap": np.nan, "code": -999, "band": 9, "pair": 9}[kind])
    options = {"bands": {"age": [8]}} if kind in ("band", "pair") else {}
    if kind == "pair":
        age, options["interactions"] = age.mask(X.index % 9 == 0, 9), [["age", "zone"]]
        X["zone"] = X["zone"].mask((age == 9) & (X["zone"] == "Z1"), "Z0").mask(few, "Z1")
    X = X.assign(age=age)
    prices = poisson(**options).fit(X, y * ~few).predict(X[few], with_offset=False)
    assert prices.min() > rate.mean() / 4


def test_nor_is_a_combination_of_levels(tmp_path):
    """Only the men with a van show how a van differs from having no driver, and none claims."""
    cells = {"sex": ["F", "M", "M", "none"], "kind": ["car", "car", "van", "van"]}
    X, y = pd.DataFrame(cells | {"years": [900, 900, 3, 900]}), [90, 110, 0, 100]
    X, y = X.loc[X.index.repeat(5)], np.repeat(y, 5)
    X.assign(n=y).to_csv(file := tmp_path / "in.csv", index=False)
    said = run_offsets("fit", file, "--target", "n", "--exposure", "years", "--out", tmp_path / "m")
    assert "'sex with kind: a combination'" in said
    assert load(tmp_path / "m").predict(X, with_offset=False).min() > 0.02
    assert poisson(credibility=[]).fit(X, y).predict(X, with_offset=False).min() < 1e-4


@pytest.mark.parametrize("failures", [0, 2, 4])
@pytest.mark.parametrize("terms", [{}, {"bands": {"income": "auto"}}, {"bands": {"income": [50]}}])
def test_a_blank_that_was_seen_four_times_gets_about_the_average_points(terms, failures):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.uniform(10, 110, 4000)})
    y = rng.random(4000) < expit(-0.8 - X["income"] / 50)
    X[:4], y[:4] = np.nan, np.arange(4) < failures
    model = OffsetClassifier(**terms).fit(X, y)
    points = model.points(X)["points"]
    assert abs(points[0] - points.mean()) < 5
    assert "thin_levels" in codes(model)


def test_a_thin_band_stays_in_the_order_that_was_asked_for():
    X = pd.DataFrame({"debt": np.repeat([1, 2, 3], [500, 500, 6])})
    y = np.arange(1006) % np.repeat([10, 5, 2], [500, 500, 6]) == 0
    params = {"monotone_constraints": {"debt": 1}}
    model = OffsetClassifier(bands={"debt": [2, 3]}, learner_params=params).fit(X, y)
    assert model.predict_proba(X)[-1, 1] == pytest.approx(0.5)


def test_other_terms_keep_their_limits_and_tests(tmp_path):
    X, y, _ = portfolio(8000, 0.4, zones=80)
    X.assign(n=y).to_csv(file := tmp_path / "in.csv", index=False)
    run_offsets("fit", file, "--target", "n", "--exposure", "years", "--out", out := tmp_path / "m")
    tests = pd.read_csv(out / "drop_tests.csv").set_index("feature")
    assert tests.loc["age", "p_value"] < 1e-6 and "credibility" in tests.loc["zone", "caveat"]
    for name in ("factors", "relativities"):
        limits = pd.read_csv(out / f"{name}.csv").groupby("feature")["ci_low"].count()
        assert limits["age"] > 0 == limits["zone"]
    design = sm.add_constant(pd.get_dummies(X[["age", "zone"]], drop_first=True, dtype=float))
    plain = sm.GLM(y, design, sm.families.Poisson(), exposure=X["years"]).fit()
    errors = load(out).coefficients().set_index("term")["se"]
    assert errors["age"] == pytest.approx(plain.bse["age"], rel=0.02)
    assert load(out / "tariff.csv").predict(X) == pytest.approx(load(out).predict(X))


def test_the_limits_of_a_region_allow_for_the_luck_of_its_zones():
    covered = []
    for seed in range(100):
        X, y, _ = portfolio(6000, 0.5, zones=60, seed=seed)
        X["north"] = X["zone"].str[-1] < "5"
        covered.append(poisson().fit(X, y).coefficients()["p_value"].iloc[-1] > 0.05)
    assert np.mean(covered) > 0.88  # three standard errors under 95%


def test_a_long_category_of_numbers_is_told_of_credibility():
    X, y, _ = portfolio(4000, 0.3, zones=40)
    X["zone"] = X["zone"].str[1:].astype(int)
    (note,) = poisson(categorical="zone").fit(X, y).notes_.coded("levels_not_shrunk")
    assert "40 levels of 'zone'" in note and "`credibility`" in note
    for how in ({"credibility": "zone"}, {"credibility": []}, {"learner": "lightgbm"}):
        assert "levels_not_shrunk" not in codes(poisson(categorical="zone", **how).fit(X, y))
    short = X.assign(zone=X["zone"] % 30)
    assert "levels_not_shrunk" not in codes(poisson(categorical="zone").fit(short, y))


def test_it_needs_a_glm_and_a_boosted_rival_does_not_inherit_it(tmp_path):
    X, y, _ = portfolio(2000, 0.3, zones=10)
    with pytest.raises(sl.InputError, match="no learner here is one"):
        poisson(learner="lightgbm", credibility="zone").fit(X, y)
    staged = poisson(learner="lightgbm", credibility="zone", stage_one_features="zone")
    assert "credibility" in codes(staged.fit(X, y))
    X.assign(n=y).to_csv(file := tmp_path / "in.csv", index=False)
    flags = "--target n --exposure years --credibility zone --versus lightgbm"
    assert "lightgbm" in run_offsets("fit", file, *flags.split(), "--out", tmp_path / "m")
