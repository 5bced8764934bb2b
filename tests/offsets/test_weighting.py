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
from selective_labels.offsets import Notice, OffsetRegressor, load
from selective_labels.pipeline.sections import ModelEntry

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
    options = {"family": "tweedie", "exposure": "years", "weight_by_exposure": True} | options
    return OffsetRegressor(learner, features="age", **options).fit(rows, rows["paid"])


@pytest.mark.parametrize("power", [1.2, 1.7])
def test_it_is_statsmodels_fit_of_the_rate_and_no_split_changes_it(power):
    family = sm.families.Tweedie(var_power=power)
    expected = smf.glm("I(paid / years) ~ age", SPLIT, family=family, var_weights=SPLIT["years"])
    expected, model = expected.fit(tol=1e-12), fit(SPLIT, power=power)
    assert model.coefficients()["estimate"].to_numpy() == pytest.approx(expected.params, rel=1e-6)
    assert model.coefficients()["se"].to_numpy() == pytest.approx(expected.bse, rel=1e-5)
    assert model.predict(WHOLE) == pytest.approx(fit(WHOLE, power=power).predict(WHOLE))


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
    for used in (True, False):
        fit(WHOLE, weight_by_exposure=used).save(tmp_path)
        assert load(tmp_path).weight_by_exposure is used
        options = json.loads((tmp_path / "model.json").read_text())["options"]
        assert options["weight_by_exposure"] is used


def test_the_command_and_the_config_take_it(tmp_path):
    SPLIT.assign(test=SPLIT.index % 2).to_csv(file := tmp_path / "rows.csv", index=False)
    command = ["offsets", "fit", str(file), "--out", str(tmp_path / "out"), "--target", "paid"]
    command += ["--exposure", "years", "--holdout", "test", "--weight-by-exposure"]
    assert CliRunner().invoke(app, [*command, "--family", "tweedie"]).exit_code == 0
    assert load(tmp_path / "out").predict(WHOLE) == pytest.approx(fit(WHOLE).predict(WHOLE))
    held_out = pd.read_csv(tmp_path / "out/metrics.csv", index_col="sample").loc["holdout"]
    assert held_out["expected"] == pytest.approx(fit(SPLIT[::2]).predict(SPLIT[1::2]).sum())
    entry = {"path": str(file), "target": "paid", "exposure": "years", "weight_by_exposure": True}
    assert ModelEntry.checked(entry).for_model().weight_by_exposure


def test_it_needs_an_exposure():
    with pytest.raises(sl.InputError, match="`weight_by_exposure` needs `exposure`"):
        fit(WHOLE, exposure=None)
