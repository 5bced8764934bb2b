"""The GLM against R and statsmodels."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import FAMILIES, claims, estimator, mean_of, target_of

from selective_labels.offsets import Notice, OffsetRegressor
from selective_labels.studies.experiments.french_motor import GLM1, prepared

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
SMALL_SETS = {
    "insurance": ("Claims", "Holders", {"District": 1, "Group": "<1l", "Age": "<25"}, []),
    "ships": ("incidents", "service", {"type": "A", "year": 60, "period": 60}, []),
    "doctors": ("y", "n", {"age": 40}, ["smoke"]),
}
STATSMODELS = {
    "gaussian": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
    "logit": sm.families.Binomial(),
    "cloglog": sm.families.Binomial(sm.families.links.CLogLog()),
}


def assert_matches_r(folder, name, model, X, y):
    fit = pd.read_csv(folder / "r_glm_fits.csv", index_col="model").loc[name]
    assert model.deviance(X, y) == pytest.approx(fit["deviance"], rel=1e-6)
    assert model.null_deviance(X, y) == pytest.approx(fit["null"], rel=1e-6)
    expected = pd.read_csv(folder / "r_glm_coefficients.csv").query("model == @name")
    ours, theirs = (
        table.set_index(table["term"].map(lambda t: re.sub(r"factor|GLM|: |[()]", "", t).lower()))
        for table in (model.coefficients(), expected)
    )
    assert set(ours.index) == set(theirs.index)
    for column in ("estimate", "se"):
        assert ours.loc[theirs.index, column].to_numpy() == pytest.approx(theirs[column], abs=1e-4)


@pytest.mark.parametrize("name", SMALL_SETS)
def test_small_sets_match_r(public_data, name):
    target, exposure, bases, numbers = SMALL_SETS[name]
    table = pd.read_csv(public_data / f"{name}.csv")
    model = OffsetRegressor(
        family="poisson",
        exposure=exposure,
        features=[*bases, *numbers],
        categorical=list(bases),
        base_levels=bases,
        drop_zero_exposure=True,
    )
    assert_matches_r(public_data, name, model.fit(table, table[target]), table, table[target])


@pytest.fixture(scope="module")
def policies(public_data):
    return pd.read_csv(public_data / "freMTPL2freq.csv.gz")


@pytest.fixture(scope="module")
def motor(policies):
    (X, y), test = prepared(policies), policies["test"] == 1
    return (X[~test], y[~test]), (X[test], y[test])


def test_french_motor_matches_r_and_the_published_figures(public_data, motor):
    bases = {"VehPower": 4, "VehAge": 2, "DrivAge": 5, "VehBrand": "B1", "VehGas": "Diesel"}
    model = OffsetRegressor(family="poisson", exposure="Exposure", base_levels=bases).fit(*motor[0])
    assert_matches_r(public_data, "freMTPL2", model, *motor[0])
    means = [model.deviance(X, y) / len(y) for X, y in motor]
    assert means == pytest.approx([0.3126738, 0.3217123], abs=1e-7)


def test_french_motor_gives_the_published_figures_from_its_raw_columns(policies):
    samples = [(rows, rows["ClaimNb"]) for _, rows in policies.groupby("test")]
    model = OffsetRegressor(family="poisson", ignore=["IDpol", "ClaimNb", "test"], **GLM1)
    model.fit(*samples[0])
    means = [model.deviance(X, y) / len(y) for X, y in samples]
    assert means == pytest.approx([0.3126738, 0.3217123], abs=1e-7)


@pytest.mark.slow
def test_automatic_bands_do_as_well_on_french_motor_as_the_published_ones(policies):
    training, test = ((rows, rows["ClaimNb"]) for _, rows in policies.groupby("test"))
    options = GLM1 | {"bands": {"VehAge": "auto", "DrivAge": "auto"}}
    model = OffsetRegressor(family="poisson", ignore=["IDpol", "ClaimNb", "test"], **options)
    assert model.fit(*training).deviance(*test) / len(test[1]) <= 0.32171


@pytest.mark.parametrize("learner", ["lightgbm", "xgboost"])
@pytest.mark.slow
def test_boosters_beat_the_glm_on_french_motor(motor, learner):
    model = OffsetRegressor(learner, family="poisson", exposure="Exposure").fit(*motor[0])
    assert model.deviance(*motor[1]) / len(motor[1][1]) < 0.3217123


def design(X, *numbers):
    dummies = pd.get_dummies(X["area"], dtype=float)[["farm", "town"]]
    return sm.add_constant(pd.concat([X["age"], dummies, X[list(numbers)]], axis="columns"))


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_matches_statsmodels(family):
    X, _, rate = claims(1500)
    X = X.drop(columns="years").round({"age": -1, "rule": 1})  # so that rows get merged
    y, weight = target_of(family, np.log(rate) + X["rule"]), 1 + np.arange(len(X)) % 3
    options = {"base_levels": {"area": "city"}, "learner_params": {"standard_errors": "model"}}
    model = estimator(family, offset="rule", **options).fit(X, y, weight)
    shared = {"family": STATSMODELS[family], "offset": X["rule"], "var_weights": weight}
    expected = sm.GLM(y, design(X), **shared).fit(tol=1e-12)
    null = sm.GLM(y, np.ones(len(y)), **shared).fit(tol=1e-12)
    table = model.coefficients()
    assert table["estimate"].to_numpy() == pytest.approx(expected.params, abs=1e-6)
    assert table["se"].to_numpy() == pytest.approx(expected.bse, rel=1e-5)
    assert mean_of(model, X) == pytest.approx(expected.fittedvalues, abs=1e-6)
    assert model.deviance(X, y, weight) == pytest.approx(expected.deviance)
    assert model.null_deviance(X, y, weight) == pytest.approx(null.deviance)


def test_offset_test_gives_the_free_coefficient():
    X, _, rate = claims()
    y = target_of("gamma", np.log(rate * X["years"]) + 0.5 * X["rule"])
    options = {"offset": "rule", "exposure": "years", "weight_by_exposure": False}
    model = OffsetRegressor(family="gamma", **options).fit(X, y)
    test = model.diagnostics(X, y).offset_test.set_index("column")
    columns = design(X.assign(years=np.log(X["years"])), "rule", "years")
    free = sm.GLM(y, columns, STATSMODELS["gamma"]).fit(tol=1e-12)
    assert test["coefficient"].to_numpy() == pytest.approx(free.params[test.index], abs=1e-6)
    assert test["se"].to_numpy() == pytest.approx(free.bse[test.index], rel=1e-5)
    assert test["p_value"]["rule"] < 0.001 < test["p_value"]["years"]


def test_offset_test_cannot_tell_when_a_feature_says_the_same():
    X, y, _ = claims()
    X["rule"] = 0.2 * (X["area"] == "city")
    model = OffsetRegressor(family="poisson", offset="rule").fit(X, y)
    assert model.diagnostics(X, y).offset_test["coefficient"].isna().all()


def test_relativities_multiply_up_to_the_rate():
    X, y, _ = claims()
    model = OffsetRegressor(family="poisson", exposure="years", ignore="rule").fit(X, y)
    table = model.relativities(X).set_index("level")
    factor, exposure = table["relativity"], X.groupby("area")["years"].sum()
    by_hand = factor[""] * factor["(per unit)"] ** X["age"] * X["area"].map(factor)
    assert model.predict(X, with_offset=False) == pytest.approx(by_hand)
    assert table["exposure"][exposure.index].to_numpy() == pytest.approx(exposure)
    assert list(table.index[table["base"]]) == [exposure.idxmax()]


def test_redundant_terms_change_nothing():
    X, y, _ = claims()
    model = OffsetRegressor(family="poisson", exposure="years")
    expected = model.fit(X, y).predict(X)
    wider = X.assign(months=12 * X["age"], urban=X["area"].replace("town", "city"), one=1)
    with pytest.warns(Notice, match="'months', 'urban: farm', 'one'"):
        assert model.fit(wider, y).predict(wider) == pytest.approx(expected)


def test_a_lasso_penalty_zeroes_a_useless_feature():
    X, y, _ = claims()
    params = {"alpha": 0.05, "l1_ratio": 1}
    model = estimator("poisson", offset="rule", exposure="years", learner_params=params)
    table = model.fit(X.assign(noise=X.index % 7), y).coefficients().set_index("term")
    assert table["estimate"]["noise"] == 0 != table["estimate"]["age"]
    assert table["se"].isna().all()


def test_offset_test_is_the_same_on_grouped_binary_rows():
    X = claims()[0][["area", "rule"]].round(1)
    rows = X.assign(y=target_of("logit", 0.5 * X["rule"]))
    groups = rows.value_counts().reset_index()
    tests = []
    for table, weight in ((rows, None), (groups, groups["count"])):
        model = estimator("logit", offset="rule", features="area").fit(table, table["y"], weight)
        tests.append(model.diagnostics(table, table["y"], weight).offset_test)
    pd.testing.assert_frame_equal(*tests, rtol=1e-4)


def test_offset_test_allows_for_overdispersed_counts():
    X, y, _ = claims()
    X, y = X.drop(columns="years"), 3 * y
    test = OffsetRegressor(family="poisson", offset="rule").fit(X, y).diagnostics(X, y).offset_test
    free = sm.GLM(y, design(X, "rule"), STATSMODELS["poisson"]).fit(cov_type="HC0", tol=1e-12)
    assert 1 < test["se"].item() / free.bse["rule"] < 1.01  # HC3 is a little wider


@pytest.mark.parametrize("family", ["poisson", "tweedie", "logit"])
def test_a_ridge_penalty_agrees_with_glum(family):
    """glum solves any fit with an L1 term, however slight."""
    rows, _, rate = claims(500)
    y, ridge = target_of(family, np.log(rate)), {"alpha": 0.05}
    ours, glums = (
        estimator(family, offset="rule", learner_params=params).fit(rows, y).coefficients()
        for params in (ridge, ridge | {"l1_ratio": 1e-9})
    )
    assert ours["estimate"].to_numpy() == pytest.approx(glums["estimate"], abs=1e-4)
