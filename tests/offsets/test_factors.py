"""A GLM's tests for dropping a term, and its charted effects, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import FAMILIES, claims, estimator, target_of

from selective_labels.files.table import Table
from selective_labels.offsets.assessment.factors import factor_tables
from selective_labels.offsets.report.charts import dependence_chart

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

LINKS = sm.families.links
REFERENCE = {
    "gaussian": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LINKS.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
    "logit": sm.families.Binomial(),
    "cloglog": sm.families.Binomial(LINKS.CLogLog()),
}


def rows(family="poisson"):
    X, _, rate = claims(600)
    X["noise"] = np.resize(["a", "b", "c", "b", "d"], len(X))
    return X.drop(columns="years"), target_of(family, np.log(rate) + X["rule"].to_numpy() - 0.5)


def tables(X, y, family="poisson", weight=None, **options):
    model = estimator(family, offset="rule", **options).fit(X, y, weight)
    data = model.backtest(Table(X), y, weight).data
    found = factor_tables(model._model, model.saved_.options, data)
    return found["drop_tests"].set_index("feature"), found["factors"], model


def reference(X, y, formula, family="poisson", weight=None, **how):
    glm = smf.glm(
        formula, X.assign(y=y), family=REFERENCE[family], offset=X["rule"], var_weights=weight
    )
    return glm.fit(tol=1e-13, **how)


def wald(fit, word, use_f=False):
    rules = np.eye(len(fit.params))[fit.params.index.str.contains(word)]
    test = fit.wald_test(rules, use_f=use_f, scalar=True)
    return pytest.approx([len(rules), float(test.statistic), float(test.pvalue)], rel=1e-5)


def found(tests, name):
    return tests.loc[name, ["df", "statistic", "p_value"]].tolist()


@pytest.mark.parametrize("family", FAMILIES)
def test_each_term_has_statsmodels_wald_test(family):
    (X, y), estimated = rows(family), family in ("gaussian", "gamma", "tweedie")
    weight = np.resize([1, 2, 0.5], len(y)) if estimated else None
    options = {"interactions": [["age", "area"]], "learner_params": {"standard_errors": "model"}}
    tests = tables(X, y, family, weight, **options)[0]
    fit = reference(X, y, "y ~ age * area + noise", family, weight)
    for name, word in {"age": "age", "area": "area", "noise": "noise", "age * area": ":"}.items():
        assert found(tests, name) == wald(fit, word, use_f=estimated)
    assert set(tests["test"]) == {"Wald F" if estimated else "Wald chi-square"}


def test_the_test_follows_the_chosen_standard_errors():
    X, y = rows()
    quasi = tables(X, 3 * y, learner_params={"standard_errors": "quasi"})[0]
    fit = reference(X, 3 * y, "y ~ age + area + noise", scale="X2")
    assert found(quasi, "noise") == wald(fit, "noise", use_f=True)
    robust = tables(X, 3 * y, learner_params={"standard_errors": "robust"})[0]
    fit = reference(X, 3 * y, "y ~ age + area + noise", cov_type="HC0")
    hc0 = fit.wald_test(np.eye(7)[fit.params.index.str.contains("noise")], scalar=True).statistic
    assert robust.loc["noise", "statistic"] == pytest.approx(hc0 * (600 - 7) / 600)
    assert not quasi["caveat"].any() and not robust["caveat"].any()
    narrow = tables(X, 3 * y, learner_params={"standard_errors": "model"})[0]
    assert narrow["caveat"].str.contains("overdispersed").all()
    default = tables(X, 3 * y)[0]
    assert not default["caveat"].any() and (default["p_value"] >= robust["p_value"]).all()


@pytest.mark.parametrize("order", [["region", "area"], ["area", "region"]])
def test_a_term_is_tested_only_for_what_no_other_could_take_over(order):
    X, y = rows("gaussian")
    X["region"] = X["area"] == "city"
    tests = tables(X, y, "gaussian", features=order)[0]
    whole, without = (
        smf.ols(f"I(y - rule) ~ {f}", X.assign(y=y)).fit() for f in ("area", "region")
    )
    f_value, p_value, df = whole.compare_f_test(without)
    assert found(tests, "area") == pytest.approx([df, f_value, p_value])
    assert tests.loc["region", "df"] == 0 and "nothing to test" in tests.loc["region", "caveat"]


def test_a_second_stage_takes_the_first_as_an_offset():
    X, y = rows()
    tests = tables(X, y, stage_one_features=["age"])[0]
    first = reference(X, y, "y ~ age")
    second = reference(X.assign(rule=np.log(first.mu)), y, "y ~ area + noise")
    assert found(tests, "age") == wald(first, "age")
    assert found(tests, "area") == wald(second, "area")
    assert tests["caveat"].str.contains("within this stage").all()


def test_a_penalty_leaves_no_test_and_no_limits():
    tests, factors, _ = tables(*rows(), learner_params={"alpha": 0.1})
    assert tests["p_value"].isna().all() and tests["caveat"].str.contains("penalty").all()
    assert factors["ci_low"].isna().all() and factors["relativity"].notna().all()


@pytest.mark.parametrize("errors", ["model", "robust"])
def test_a_level_with_no_claims_is_a_caveat(errors):
    X, y = rows()
    y, params = y * (X["noise"] != "d"), {"standard_errors": errors}
    for credibility, caveat in (([], "no finite"), ("auto", "was shrunk")):
        tests = tables(X, y, learner_params=params, credibility=credibility)[0]
        assert tests["caveat"].str.contains(caveat).tolist() == [False, False, True]


def test_levels_are_charted_as_the_relativities_have_them():
    X, y = rows()
    _, factors, model = tables(X, y, bands={"age": [30, 50]}, interactions=[["age", "area"]])
    pd.testing.assert_frame_equal(factors, model.relativities(X)[1:].reset_index(drop=True))


def test_a_chart_of_dependence_reaches_the_last_value():
    ages = np.arange(18.0, 68)
    chart = dependence_chart(pd.DataFrame({"value": ages, "prediction": 1 / ages}))
    assert [point["label"] for point in chart.points] == [f"{age:g}" for age in ages]


def test_a_curve_has_the_limits_of_its_contrast_with_the_base_value():
    X, y = rows()
    X.loc[:40, "age"] = np.nan
    curve = tables(X, y, logs=["age"])[1].query("feature == 'age'")
    fit = reference(
        X.fillna(1).assign(gap=X["age"].isna() * 1), y, "y ~ np.log(age) + gap + area + noise"
    )
    logs = np.log(pd.to_numeric(curve["level"], errors="coerce")).to_numpy()
    contrasts = pd.DataFrame(0.0, curve.index, fit.params.index)
    contrasts["np.log(age)"] = np.nan_to_num(logs) - logs[curve["base"]]
    contrasts["gap"] = np.isnan(logs) * 1.0
    others = ~curve["base"]
    limits = np.exp(fit.t_test(contrasts[others].to_numpy()).conf_int())
    assert curve.loc[others, ["ci_low", "ci_high"]].to_numpy() == pytest.approx(limits, rel=1e-6)
    assert curve["exposure"].sum() == 600 and curve["exposure"].iloc[-1] == 41
