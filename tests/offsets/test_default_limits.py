"""With no setting, a GLM's limits are honest about overdispersion, weights and searched bands."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import claims, estimator, target_of
from typer.testing import CliRunner

from selective_labels.cli import app
from selective_labels.offsets import OffsetClassifier, OffsetRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
REFERENCE = {
    "gaussian": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
    "logit": sm.families.Binomial(),
}


def errors_of(model):
    return model.coefficients()["se"].to_numpy()


def hc3(design, y, family, weight=1, offset=None):
    """The textbook's sandwich, for a canonical link."""
    design, weight = np.asarray(design, float), weight * np.ones(len(y))
    fit = sm.GLM(y, design, REFERENCE[family], offset=offset, var_weights=weight).fit(tol=1e-13)
    information = weight * fit.family.variance(fit.mu)
    bread = np.linalg.inv(design.T * information @ design)
    leverage = information * np.einsum("ij,jk,ik->i", design, bread, design)
    meat = design.T * (weight * (y - fit.mu) / (1 - leverage)) ** 2 @ design
    return np.sqrt(np.diag(bread @ meat @ bread))


def overdispersed(mean, rng):
    return rng.poisson(rng.gamma(mean / 3, 3))


@pytest.mark.parametrize("crossed", [False, True])
def test_overdispersed_counts_get_hc3_errors(crossed):
    X, _, rate = claims(400)
    X = X.drop(columns="rule").round({"age": -1})  # so that rows get merged
    y = overdispersed(10 * rate * X["years"].to_numpy(), np.random.default_rng(0))
    pairs = [["age", "area"]] if crossed else None
    options = {"exposure": "years", "base_levels": {"area": "city"}, "interactions": pairs}
    model = estimator("poisson", **options).fit(X, y)
    areas = [X["area"] == "farm", X["area"] == "town"]
    columns = [np.ones(400), X["age"], *areas, *(X["age"] * area for area in areas if crossed)]
    expected = hc3(np.column_stack(columns), y, "poisson", offset=np.log(X["years"]))
    assert errors_of(model) == pytest.approx(expected, rel=1e-5)
    assert any("HC3" in note for note in model.notes_)


def test_overdispersed_counts_have_the_same_errors_as_rates_and_as_a_table():
    X = claims(600)[0][["area"]]
    y = overdispersed(np.full(600, 2.0), np.random.default_rng(0))
    table = X.assign(y=y).value_counts().reset_index()
    plain = errors_of(estimator("poisson").fit(X, y))
    tallied = estimator("poisson").fit(table[["area"]], table["y"], table["count"])
    assert errors_of(tallied) == pytest.approx(plain)
    assert errors_of(estimator("poisson").fit(X, y / 2.5, np.full(600, 2.5))) == pytest.approx(
        plain
    )


def test_a_level_with_one_row_has_wide_limits_though_it_has_no_residual():
    X = pd.DataFrame({"area": ["town"] * 300 + ["isle"]})
    y = np.append(overdispersed(np.full(300, 20.0), np.random.default_rng(0)), 20)
    assert errors_of(estimator("poisson").fit(X, y))[1] == pytest.approx(np.sqrt(4 / 20), rel=0.15)


@pytest.mark.parametrize(("rows_in_cell", "mean"), [(25, 1.5), (1, 50)], ids=["large", "small"])
@pytest.mark.slow
def test_limits_cover_overdispersed_counts(rows_in_cell, mean):
    X = pd.DataFrame(np.repeat(list(np.ndindex(4, 4, 4)), rows_in_cell, axis=0), columns=[*"abc"])
    model = OffsetRegressor(family="poisson", exposure="years", categorical=[*"abc"])
    covered = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X["years"] = rng.lognormal(-0.25, 0.7, len(X))
        y = rng.poisson(mean * X["years"] * rng.gamma(mean / 3, 3 / mean, len(X)))
        table = model.fit(X, y).relativities(X)[1:].query("not base")
        covered += list(table["ci_low"].le(1) & table["ci_high"].ge(1))
    assert 0.93 <= np.mean(covered) <= 0.98


def loans(seed=0):
    """Noise, and whole amounts."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=3000).round(2)})
    return X, 1 * (rng.random(3000) < 0.1), rng.integers(1, 30, 3000) * 1000


@pytest.mark.parametrize("family", REFERENCE)
def test_amounts_as_weights_give_sandwich_errors_in_any_unit(family):
    X, y, amount = loans()
    expected = hc3(sm.add_constant(X), y, family, amount)
    for weight in (amount, amount / 7e3):
        assert errors_of(estimator(family).fit(X, y, weight)) == pytest.approx(expected, rel=1e-5)


def test_whole_amounts_find_no_more_bands_in_noise_than_other_weights_do():
    split = 0
    for seed in range(10):
        X, y, amount = loans(seed)
        whole, other = (
            OffsetClassifier(bands={"x": "auto"}).fit(X, y, w).tariff()
            for w in (amount, amount / 7)
        )
        assert whole["level"].tolist() == other["level"].tolist()
        split += len(whole) > 2
    assert split <= 3


@pytest.mark.parametrize("learner", ["lightgbm", "kernel"])
def test_whole_amounts_do_not_loosen_a_learners_penalties(learner):
    X, y, amount = loans()
    whole, other = (
        OffsetClassifier(learner).fit(X, y, w).predict_proba(X) for w in (amount, amount / 7e4)
    )
    assert whole == pytest.approx(other, rel=1e-4)


def test_whole_amounts_do_not_narrow_a_checks_intervals():
    X, y, amount = loans()
    model = OffsetClassifier().fit(X, y)
    whole, other = (model.diagnostics(X, y, w) for w in (amount, amount / 7))
    limits = ["gini_low", "gini_high", "d2_low", "d2_high"]
    assert whole.summary[limits].tolist() == pytest.approx(other.summary[limits].tolist())
    assert whole.summary["gini_high"] - whole.summary["gini_low"] > 0.1


@pytest.mark.parametrize("family", ["logit", "poisson"])
@pytest.mark.parametrize("features", [["area"], ["area", "age"]])
def test_a_table_of_counts_fits_as_its_cases_do(family, features):
    X, _, rate = claims(2000)
    cases = X[["area", "age"]].round(-1).assign(y=target_of(family, np.log(rate)))
    table = cases.value_counts().reset_index()
    model = estimator(family, features=features)
    expected = model.fit(cases, cases["y"]).coefficients()
    pd.testing.assert_frame_equal(
        model.fit(table, table["y"], table["count"]).coefficients(), expected, rtol=1e-5
    )
    assert not any("frequency_weights" in note for note in model.notes_)


@pytest.mark.parametrize("family", ["logit", "poisson", "gamma"])
def test_declared_repeats_fit_as_repeated_rows_do(family):
    X, _, rate = claims(300)
    X, y, times = X[["age"]], target_of(family, np.log(rate)), 1 + np.arange(300) % 4
    each = np.repeat(np.arange(300), times)
    expected = estimator(family).fit(X.iloc[each], y[each])
    found = estimator(family, frequency_weights=True).fit(X, y, times)
    assert errors_of(found) == pytest.approx(errors_of(expected), rel=1e-5)


def test_the_command_takes_either_reading_of_whole_weights_and_saves_it(tmp_path):
    X, y, amount = loans()
    X.assign(y=y, amount=amount).to_csv(file := tmp_path / "loans.csv", index=False)
    command = ["offsets", "fit", str(file), "--target=y", "--weight=amount", f"--out={tmp_path}/m"]
    sandwich = hc3(sm.add_constant(X), y, "logit", amount)
    repeated = sm.GLM(y, sm.add_constant(X), REFERENCE["logit"], freq_weights=amount).fit().bse
    for flags, saved, expected in (
        ([], None, sandwich),
        (["--no-frequency-weights"], False, sandwich),
        (["--frequency-weights"], True, repeated),
    ):
        output = CliRunner().invoke(app, [*command, *flags], catch_exceptions=False).output
        assert ("--frequency-weights" in output) == (saved is None)
        assert (model := load(tmp_path / "m")).frequency_weights is saved
        assert errors_of(model) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("family", "young", "old"),
    [("gamma", 900, 400), ("gaussian", 900, 400), ("tweedie", 90, 40), ("poisson", 0.09, 0.04)],
)
def test_grouped_averages_are_banded(family, young, old):
    X = pd.DataFrame({"age": np.arange(18.0, 78)})
    y = np.where(X["age"] < 25, young, old) * np.random.default_rng(0).normal(1, 0.01, 60)
    model = OffsetRegressor(family=family, bands={"age": "auto"}).fit(X, y, np.full(60, 5000))
    assert model.predict(pd.DataFrame({"age": [20, 26]})) == pytest.approx([young, old], rel=0.02)


def test_searched_bands_have_no_limits_and_other_terms_keep_theirs(tmp_path):
    X, y, _ = claims(3000)
    options = {"exposure": "years", "ignore": "rule", "interactions": [["age", "area"]]}
    estimator("poisson", bands={"age": "auto"}, **options).fit(X, y).save(tmp_path)
    table = load(tmp_path).relativities(X).query("not base")
    has_limits = table.groupby("feature")["ci_low"].agg(lambda low: low.notna().any())
    assert has_limits[["age", "age * area", "area"]].tolist() == [False, False, True]
