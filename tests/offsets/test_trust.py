"""A GLM says when it can't be trusted, stays quiet when it can, and offers limits that cover."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import claims, estimator, target_of
from typer.testing import CliRunner

import selective_labels as sl
from selective_labels.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
X, Y, RATE = claims(1000)
MEAN = RATE * X["years"].to_numpy()
OFFSET_ONLY = {"exposure": "years", "ignore": "rule", "weight_by_exposure": False}


def fit(family, rows, y, weight=None, errors="model", **options):
    options = (
        {"exposure": "years", "ignore": "rule"} if "years" in rows and not options else options
    )
    params = {"standard_errors": errors}
    return estimator(family, learner_params=params, **options).fit(rows, y, weight)


def said(model, words):
    return " ".join(note for note in model.notes_ if words in note)


def overdispersed(mean, seed):
    """Negative binomial counts whose variance is four times their mean."""
    rng = np.random.default_rng(seed)
    return rng.poisson(rng.gamma(mean / 3, 3))


def command(table, folder, *options):
    table.to_csv(path := folder / "claims.csv", index=False)
    arguments = ["offsets", "fit", str(path), "--target", "y", "--out", str(folder / "model")]
    result = CliRunner().invoke(app, [*arguments, *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def test_overdispersion_is_named_with_its_remedy(tmp_path):
    table, options = X.assign(y=overdispersed(MEAN, 0)), ["--family=poisson", "--exposure=years"]
    assert "(HC3), which allow for it" in command(table, tmp_path, *options)
    asked = [*options, "--learner-params"]
    assert "leave out standard_errors" in command(table, tmp_path, *asked, "standard_errors=model")
    assert "overdispersed" not in command(table, tmp_path, *asked, "standard_errors=quasi")


def test_overdispersion_is_measured_however_the_counts_are_laid_out():
    y, areas = overdispersed(np.full(len(X), 2.0), 0), X[["area"]]
    tally = areas.assign(y=y).value_counts().reset_index()
    for model in (
        fit("poisson", areas, y),
        fit("poisson", areas, y / 2.5, np.full(len(y), 2.5)),
        fit("poisson", tally[["area"]], tally["y"], tally["count"]),
    ):
        times = said(model, "overdispersed").split("about ")[1].split()[0]
        assert float(times) == pytest.approx(y.var() / y.mean(), abs=0.1)


@pytest.mark.parametrize("layout", ["counts", "rare", "few", "weights", "rates"])
@pytest.mark.slow
def test_sound_counts_seldom_raise_an_alarm(layout):
    alarms, rows = 0, X.head(15 if layout == "few" else 300)
    for seed in range(60):
        rng = np.random.default_rng(seed)
        y = rng.poisson(MEAN[: len(rows)] * {"rare": 0.1, "few": 20}.get(layout, 3))
        if layout == "rates":
            model = fit("poisson", rows[["age", "area"]], y / rows["years"], rows["years"])
        else:
            model = fit(
                "poisson", rows, y, rng.integers(1, 9, 300) if layout == "weights" else None
            )
        alarms += bool(said(model, "overdispersed"))
    assert alarms <= 3


def test_what_stage_two_explains_is_not_overdispersion():
    y = np.random.default_rng(0).poisson(50 * MEAN)
    options = {"exposure": "years", "features": "age"}
    assert said(fit("poisson", X, y, **options), "overdispersed")
    assert not said(fit("poisson", X, y, stage_one_features="area", **options), "overdispersed")


@pytest.mark.parametrize("errors", ["quasi", "robust"])
@pytest.mark.parametrize("repeats", [1, 3])
def test_quasi_and_robust_errors_match_statsmodels_on_repeated_rows(errors, repeats):
    rows = X[["age", "years"]].round({"age": -1})  # so that rows get merged
    y, weight = overdispersed(MEAN, 0), 1 + np.arange(len(X)) % repeats
    each = np.repeat(X.index, weight)
    glm = sm.GLM(
        y[each],
        sm.add_constant(rows["age"].to_numpy()[each]),
        sm.families.Poisson(),
        exposure=rows["years"].to_numpy()[each],
    )
    if errors == "quasi":
        expected = glm.fit(scale="X2", tol=1e-12).bse
    else:
        expected = glm.fit(cov_type="HC0", tol=1e-12).bse * np.sqrt(len(each) / (len(each) - 2))
    model = fit("poisson", rows, y, weight, errors, exposure="years", frequency_weights=True)
    assert model.coefficients()["se"].to_numpy() == pytest.approx(expected, rel=1e-5)


def test_robust_errors_match_weighted_least_squares():
    y, weight = target_of("gaussian", np.log(RATE)) * X["age"], X["years"]
    expected = sm.WLS(y, sm.add_constant(X["age"]), weight).fit(cov_type="HC1").bse
    found = fit("gaussian", X[["age"]], y, weight, "robust").coefficients()["se"]
    assert found.to_numpy() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("errors", "low", "high"), [("model", 0.5, 0.8), ("quasi", 0.9, 0.99), ("robust", 0.9, 0.99)]
)
@pytest.mark.slow
def test_what_each_named_kind_of_limits_covers_of_overdispersed_counts(errors, low, high):
    covered = []
    for seed in range(100):
        y = overdispersed(3 * MEAN, seed)
        options = {"exposure": "years", "ignore": "rule", "base_levels": {"area": "town"}}
        table = fit("poisson", X, y, errors=errors, **options).coefficients()
        miss = table["estimate"] - [1 + np.log(3), -0.02, 0.5, -0.4]
        covered += list(miss.abs() < 1.96 * table["se"])
    assert low < np.mean(covered) < high


def test_robust_errors_own_up_to_small_and_empty_levels():
    rows, y = X.assign(area=X["area"].mask(X.index < 5, "isle")), Y * (X.index >= 5)
    model = fit("poisson", rows, y, errors="robust", credibility=[])
    assert said(model, "Robust limits are too narrow")
    assert model.coefficients().set_index("term")["p_value"]["area: isle"] > 0.5
    assert not fit("poisson", X, Y, errors="robust").notes_


def test_a_missed_total_is_noticed_where_exposure_misleads_tweedie():
    y = target_of("tweedie", np.log(RATE * X["years"] ** 0.2))
    model = fit("tweedie", X, y, **OFFSET_ONLY)
    ratio = model.predict(X).sum() / y.sum()
    assert f"total {ratio:.3g} times" in said(model, "weight_by_exposure")


def test_a_miss_within_sampling_error_is_not_noticed():
    rows, misses, alarms = X.head(100), 0, 0
    for seed in range(60):
        y = target_of("tweedie", np.log(MEAN[:100]), seed)
        model = fit("tweedie", rows, y, **OFFSET_ONLY)
        misses += abs(model.predict(rows).sum() / y.sum() - 1) > 0.02
        alarms += bool(said(model, "sampling error"))
    assert alarms <= 3 < misses


def test_a_miss_under_two_percent_is_not_noticed():
    rows = pd.DataFrame({"years": np.tile([1.0, 2.0], 500)})
    y = rows["years"] * np.where(rows["years"] == 1, 1.03, 1)
    model = fit("gamma", rows, y, exposure="years", weight_by_exposure=False)
    assert model.predict(rows).sum() / y.sum() == pytest.approx(1.005, abs=1e-3)
    assert not model.notes_


def test_an_extreme_feature_is_named_as_the_cause():
    income = np.random.default_rng(0).normal(5, 1, len(X))
    y = target_of("gamma", income)
    rows = pd.DataFrame({"age": X["age"], "income": np.append(60, income[1:])})
    assert "extreme values of 'income', such as 60" in said(fit("gamma", rows, y), "training rows")


def test_an_extreme_feature_is_named_when_only_held_out_rows_show_it(tmp_path):
    income = np.random.default_rng(0).normal(0, 1, len(X))
    table = pd.DataFrame({"income": np.append(100, income[1:]), "y": target_of("poisson", income)})
    output = command(table, tmp_path, "--family=poisson")
    assert "Predictions for the held-out rows total" in output
    assert "extreme values of 'income'" in output


@pytest.mark.parametrize("base", ["city", "farm"])
@pytest.mark.parametrize(("family", "outcome"), [("poisson", 0), ("tweedie", 0), ("logit", 1)])
def test_separation_names_only_the_level_at_fault(family, outcome, base):
    y = np.where(X["area"] == "farm", outcome, Y > 0)
    model = fit(family, X[["age", "area"]], y, base_levels={"area": base}, credibility=[])
    assert model.notes_[0].startswith("These levels have no finite estimate: 'area: farm'. ")
    assert len(model.notes_) == 1 + (base == "farm")
    assert bool(said(model, "Choose another with `base_levels`")) == (base == "farm")


def test_separation_by_a_number_names_it():
    rows = X[["age", "area"]].assign(closed=X.index % 5 == 0)
    model = fit("poisson", rows, Y * ~rows["closed"])
    assert "estimate: 'closed'. They tell the outcome of 200 rows" in said(model, "no finite")


def test_a_strong_effect_is_not_separation():
    rows = X[["age"]]
    assert not fit("logit", rows, target_of("logit", (rows["age"] - 50) / 2)).notes_


def test_a_solver_that_breaks_down_names_the_remedy(monkeypatch):
    def singular(*_, **__):
        raise np.linalg.LinAlgError

    monkeypatch.setattr("glum.GeneralizedLinearRegressor.fit", singular)
    with pytest.raises(sl.InputError, match=r"no finite solution.*penalty"):
        estimator("poisson", learner_params={"alpha": 1e-9, "l1_ratio": 1}).fit(X, Y)


def test_singapore_has_one_empty_level_and_one_empty_combination(public_data):
    table = pd.read_csv(public_data / "singapore.csv.gz")
    names = ["SexInsured", "VehicleType", "NCD", "AgeCat", "VAgeCat"]
    options = {"exposure": "Exp_weights", "features": names, "categorical": names}
    model = fit("poisson", table, table["Clm_Count"], **options, credibility=[])
    assert model.deviance(table, table["Clm_Count"]) == pytest.approx(2581.362, abs=1e-3)
    level, combination = model.notes_
    assert "no finite estimate: 'VehicleType: T'. " in level
    assert "found in 3 rows" in combination  # the men whose vehicle is not of type A


def test_a_special_code_is_named():
    rows = X.assign(age=X["age"].mask(X.index % 100 == 0, 999999999))
    assert said(fit("poisson", rows, Y), "a level of its own: 999999999 in 'age'")


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("levels", range(2, 8))
def test_a_perfect_fit_is_not_taken_for_a_failure_to_converge(levels, scale):
    rows, y = pd.DataFrame({"code": list("abcdefg"[:levels])}), scale * np.arange(1, levels + 1)
    model = estimator("poisson").fit(rows, y)
    assert not [note for note in model.notes_ if "converge" in note]
    assert model.predict(rows) == pytest.approx(y, rel=1e-8)
