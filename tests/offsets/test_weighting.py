"""Amounts per unit of exposure, weighted by exposure, as actuaries fit them."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import TweedieRegressor
from typer.testing import CliRunner

import selective_labels as sl
from selective_labels.cli import app
from selective_labels.offsets import FrequencySeverity, Notice, OffsetRegressor, load
from selective_labels.studies.sections import ModelEntry

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")


def policies():
    """A row for each policy, and the same with a row that ends at each claim."""
    rng = np.random.default_rng(0)
    whole = pd.DataFrame({"age": rng.integers(18, 80, 2000), "years": rng.uniform(0.5, 1, 2000)})
    claimed = rng.random(2000) < 0.3 * whole["years"]
    whole["paid"] = claimed * rng.gamma(4, 5 * whole["age"])
    before = whole.assign(years=whole["years"] * np.where(claimed, rng.random(2000), 1))
    after = whole.assign(years=whole["years"] - before["years"], paid=0)[claimed]
    return whole, pd.concat([before, after], ignore_index=True)


WHOLE, SPLIT = policies()


def fit(rows, learner="glm", **options):
    options = {"family": "tweedie", "exposure": "years"} | options
    return OffsetRegressor(learner, features="age", **options).fit(rows, rows["paid"])


@pytest.mark.parametrize("power", [1.2, 1.7])
def test_it_is_statsmodels_fit_of_the_rate_and_no_split_changes_it(power):
    family = sm.families.Tweedie(var_power=power)
    expected = smf.glm("I(paid / years) ~ age", SPLIT, family=family, var_weights=SPLIT["years"])
    expected, model = expected.fit(tol=1e-12), fit(SPLIT, power=power)
    assert model.coefficients()["estimate"].to_numpy() == pytest.approx(expected.params, rel=1e-6)
    assert model.coefficients()["se"].to_numpy() == pytest.approx(expected.bse, rel=1e-5)
    assert model.predict(WHOLE) == pytest.approx(fit(WHOLE, power=power).predict(WHOLE))
    assert model.deviance(SPLIT, SPLIT["paid"]) == pytest.approx(expected.deviance)
    assert model.null_deviance(SPLIT, SPLIT["paid"]) == pytest.approx(expected.null_deviance)


def test_gamma_is_weighted_by_exposure_too():
    rows = WHOLE.query("paid > 0")
    family = sm.families.Gamma(sm.families.links.Log())
    expected = smf.glm("I(paid / years) ~ age", rows, family=family, var_weights=rows["years"])
    found = fit(rows, family="gamma").coefficients()["estimate"].to_numpy()
    assert found == pytest.approx(expected.fit(tol=1e-12).params, rel=1e-6)


def test_rows_that_end_at_a_claim_get_true_prices_which_win_a_comparison():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"group": rng.choice(["a", "b"], 40_000)})
    wait = rng.exponential(np.where(X["group"] == "a", 10, 5))
    X["years"], X["n"] = wait.clip(1 / 365, 1), 1 * (wait < 1)
    y = X["n"] * rng.gamma(2, 500, len(X))
    options = {"family": "tweedie", "exposure": "years", "features": "group"}
    models = {
        "default": OffsetRegressor(**options),
        "offset": OffsetRegressor(**options, weight_by_exposure=False),
    }
    premium = FrequencySeverity(OffsetRegressor(exposure="years"), OffsetRegressor(), "n").fit(X, y)
    default = models["default"].fit(X, y)
    year = pd.DataFrame({"group": ["a", "b"], "years": 1})
    assert default.predict(year) == pytest.approx([100, 200], rel=0.06)
    assert premium.score(X, y) == pytest.approx(default.score(X, y), rel=1e-3)
    assert default.diagnostics(X, y).summary["d2"] == pytest.approx(default.score(X, y))
    assert default.score(X, y) > 0
    differences = sl.compare(models, X, y).differences.set_index("measure")
    assert differences.loc["d2", "verdict"] == "worse"


def test_other_learners_take_it_too():
    own = fit(SPLIT, TweedieRegressor(power=1.5, alpha=0, solver="newton-cholesky", tol=1e-10))
    assert own.predict(WHOLE) == pytest.approx(fit(WHOLE).predict(WHOLE), rel=1e-5)
    boosted = fit(SPLIT, "lightgbm", learner_params={"n_estimators": 5})
    assert boosted.predict(SPLIT).sum() == pytest.approx(SPLIT["paid"].sum())


def test_the_notice_of_a_missed_total_names_it_and_it_works():
    with pytest.warns(Notice, match="times the actual total.*`weight_by_exposure=True`"):
        assert fit(SPLIT, weight_by_exposure=False).predict(SPLIT).sum() > 1.3 * SPLIT["paid"].sum()
    assert not (model := fit(SPLIT)).notes_
    assert model.predict(SPLIT).sum() == pytest.approx(SPLIT["paid"].sum(), rel=0.02)


def test_it_is_saved_either_way(tmp_path):
    for used in (True, False, None):
        fit(WHOLE, weight_by_exposure=used).save(tmp_path)
        assert load(tmp_path).weight_by_exposure is used
        options = json.loads((tmp_path / "model.json").read_text())["options"]
        assert options["weight_by_exposure"] is used


def test_the_command_and_the_config_take_it(tmp_path):
    SPLIT.assign(test=SPLIT.index % 2).to_csv(file := tmp_path / "rows.csv", index=False)
    command = ["offsets", "fit", str(file), "--out", str(tmp_path / "out"), "--target", "paid"]
    command += ["--exposure", "years", "--holdout", "test"]
    assert CliRunner().invoke(app, [*command, "--family", "tweedie"]).exit_code == 0
    assert load(tmp_path / "out").predict(WHOLE) == pytest.approx(fit(WHOLE).predict(WHOLE))
    held_out = pd.read_csv(tmp_path / "out/metrics.csv", index_col="sample").loc["holdout"]
    assert held_out["expected"] == pytest.approx(fit(SPLIT[::2]).predict(SPLIT[1::2]).sum())
    assert "weighted by exposure" in (tmp_path / "out/report.html").read_text()
    CliRunner().invoke(app, [*command, "--family", "tweedie", "--no-weight-by-exposure"])
    plain = fit(SPLIT, weight_by_exposure=False).predict(WHOLE)
    assert load(tmp_path / "out").predict(WHOLE) == pytest.approx(plain)
    entry = {"path": str(file), "target": "paid", "exposure": "years", "weight_by_exposure": True}
    assert ModelEntry.checked(entry).for_model().weight_by_exposure


def test_the_command_asks_what_zeros_and_ones_with_an_exposure_are(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"group": rng.choice(["a", "b"], 5000), "years": rng.uniform(0.1, 3, 5000)})
    hazard = np.where(rows["group"] == "a", 0.1, 0.74) * rows["years"]
    rows["y"] = 1 * (rng.poisson(hazard) > 0)
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    command = ["offsets", "fit", str(file), f"--out={tmp_path}/m", "--target=y", "--exposure=years"]
    refused = CliRunner().invoke(app, command)
    assert refused.exit_code and not (tmp_path / "m").exists()
    for family, link in (("poisson", "log"), ("binary", "cloglog")):
        assert f"--family {family}" in " ".join(refused.output.split())
        assert CliRunner().invoke(app, [*command, "--family", family]).exit_code == 0
        assert load(tmp_path / "m").link_ == link
    relativities = load(tmp_path / "m").relativities(rows)["relativity"][1:]
    assert relativities.max() / relativities.min() == pytest.approx(7.4, rel=0.15)


def test_it_needs_an_exposure():
    with pytest.raises(sl.InputError, match="`weight_by_exposure` needs `exposure`"):
        fit(WHOLE, exposure=None, weight_by_exposure=True)
