"""Successes out of trials."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import LEARNERS, run_offsets
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score

import selective_labels as sl
from selective_labels.files.table import Table
from selective_labels.offsets import OffsetRegressor, load
from selective_labels.offsets.assessment.stability import stability

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")


def campaigns(size=2000, seed=0, noise=0.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"bid": rng.normal(size=size), "site": rng.choice(["a", "b", "c"], size)})
    X["clicks"] = rng.geometric(0.03, size)
    chance = expit(X["bid"] + (X["site"] == "b") - 1 + rng.normal(0, noise, size)).to_numpy()
    return X, rng.binomial(X["clicks"], chance), chance


X, Y, CHANCE = campaigns()


def binomial(learner="glm", **options):
    return OffsetRegressor(learner, **{"family": "binomial", "exposure": "clicks"} | options)


@pytest.mark.parametrize("repeats", [False, True])
def test_the_glm_matches_statsmodels(repeats):
    rows = X.assign(rule=X.index % 5 / 10)
    times = 1 + repeats * (X.index.to_numpy() % 3)
    model = binomial(offset="rule", base_levels={"site": "a"}, frequency_weights=True)
    model.fit(rows, Y, times)
    design = sm.add_constant(pd.get_dummies(X[["bid", "site"]], drop_first=True, dtype=float))
    outcomes, family = np.column_stack([Y, X["clicks"] - Y]), sm.families.Binomial()
    fit = sm.GLM(outcomes, design, family, offset=rows["rule"], freq_weights=times).fit()
    assert model.coefficients()["estimate"].tolist() == pytest.approx(fit.params, rel=1e-6)
    assert model.coefficients()["se"].tolist() == pytest.approx(fit.bse, rel=1e-6)
    assert model.predict(rows) == pytest.approx(fit.fittedvalues * X["clicks"], rel=1e-6)
    assert model.deviance(rows, Y, times) == pytest.approx(fit.deviance)


@pytest.mark.parametrize(
    "learner", [*LEARNERS, HistGradientBoostingRegressor(max_depth=3)], ids=str
)
def test_every_learner_finds_the_chances_and_never_passes_the_trials(learner, tmp_path):
    model = binomial(learner).fit(X, Y)
    new, _, chance = campaigns(seed=1)
    assert np.abs(model.predict(new, per_exposure=True) - chance).mean() < 0.02
    assert model.predict(X).sum() == pytest.approx(Y.sum(), rel=0.005)
    far = new.assign(bid=new["bid"] + 4)
    assert (model.predict(far) <= far["clicks"]).all()
    assert model.predict(new) == pytest.approx(model.predict(new, False) * new["clicks"])
    if isinstance(learner, str):
        model.save(tmp_path)
        assert load(tmp_path).predict(new) == pytest.approx(model.predict(new))


def test_its_gini_is_that_of_the_single_trials():
    model = binomial().fit(X, Y)
    rates, counts = np.tile(model.predict(X, False), 2), np.append(Y, X["clicks"] - Y)
    auc = roc_auc_score(np.repeat([1, 0], len(X)), rates, sample_weight=counts)
    assert model.diagnostics(X, Y).summary["gini"] == pytest.approx(2 * auc - 1)


@pytest.mark.parametrize("noise", [0, 0.7])
def test_limits_cover_whether_or_not_the_rows_are_overdispersed(noise):
    covered, noted = [], []
    for seed in range(150):
        rows, y, _ = campaigns(300, seed, noise)
        model = binomial().fit(rows.assign(idle=rows.index % 2), y)
        covered.append(model.coefficients()["p_value"].iloc[-1] > 0.05)
        noted.append(any(note.code == "overdispersed" for note in model.notes_))
    assert np.mean(covered) > 0.9  # three standard errors under 95%
    assert np.mean(noted) == pytest.approx(1.0 * (noise > 0), abs=0.06)


def test_the_commands_fit_price_and_check_it(tmp_path):
    rows = X.assign(sales=Y)
    rows.loc[0, ["clicks", "sales"]] = 0
    rows.to_csv(file := tmp_path / "in.csv", index=False)
    flags = "--target sales --family binomial --exposure clicks --drop-zero-exposure"
    more = "--bands bid=auto --versus lightgbm"
    run_offsets("fit", file, *flags.split(), *more.split(), "--out", out := tmp_path / "m")
    assert not (out / "scorecard.csv").exists()
    expected = load(out).predict(rows)
    assert expected[0] == 0
    for model in (out, out / "tariff.csv"):
        assert load(model).predict(rows) == pytest.approx(expected)
        run_offsets("check", model, file, "--target", "sales", "--out", tmp_path / "c")
        total = pd.read_csv(tmp_path / "c/actual_expected.csv").iloc[0]
        assert total["exposure"] == rows["clicks"].sum()
        assert total[["actual", "expected"]].tolist() == pytest.approx([rows["sales"].sum()] * 2)
        chance = expected[1:] / rows["clicks"][1:]
        error = np.sqrt(expected[1:] @ (1 - chance))
        assert total["actual_high"] - total["actual"] == pytest.approx(1.96 * error, rel=0.1)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"exposure": None}, Y, "needs `exposure`"),
        ({}, Y + 1, "fewer trials than the target has successes"),
        ({}, Y / X["clicks"], "looks like a rate.*Multiply the target by 'clicks'"),
        ({}, -Y, "negative count"),
        ({"caps": {"clicks": [None, 50]}}, Y, "trials can't be capped"),
        ({"caps": {"y": [None, 5]}}, Y, "binomial target can't be capped"),
    ],
)
def test_what_makes_no_sense_is_refused(options, y, message):
    with pytest.raises(sl.InputError, match=message):
        binomial(**options).fit(X, y)


def test_successes_that_are_shared_out_or_rare_are_no_rate():
    for y in (Y / 2, np.minimum(Y, 1)):
        assert binomial().fit(X, y).predict(X).sum() == pytest.approx(y.sum())


def test_a_check_finds_only_the_edits_that_were_made(tmp_path):
    X.assign(sales=Y).to_csv(file := tmp_path / "in.csv", index=False)
    rows = binomial().fit(X, Y).tariff()
    rows.to_csv(tariff := tmp_path / "tariff.csv", index=False)
    command = "check", tariff, file, "--target", "sales", "--out", tmp_path / "c"
    run_offsets(*command)
    assert "rows_changed" not in pd.read_csv(tmp_path / "c/metrics.csv")
    rows["selected"] = (1.5 * rows["relativity"]).where(rows["level"] == "b")
    rows.to_csv(tariff, index=False)
    run_offsets(*command)
    assert pd.read_csv(tmp_path / "c/metrics.csv")["rows_changed"][0] == (X["site"] == "b").sum()
    assert pd.read_csv(tmp_path / "c/actual_expected.csv")["before_edit"][0] == pytest.approx(
        Y.sum()
    )


def test_the_successes_are_not_taken_for_a_customers_id(tmp_path):
    rng = np.random.default_rng(0)
    rows = X.assign(clicks=rng.integers(1, 300, len(X)))
    rows.assign(sales=rng.binomial(rows["clicks"], CHANCE)).to_csv(tmp_path / "in.csv", index=False)
    flags = "--target sales --family binomial --exposure clicks"
    said = run_offsets("fit", tmp_path / "in.csv", *flags.split(), "--out", tmp_path / "m")
    assert "each held out in turn" in said and "with the same 'sales'" not in said


def test_the_training_rows_have_not_shifted_though_one_site_has_most_trials():
    rows = X.assign(clicks=X["clicks"] * np.where(X["site"] == "a", 20, 1))
    shifts = stability(binomial().fit(rows, Y).saved_, Table(rows), np.ones(len(rows)))
    assert shifts["stability_index"].max() < 1e-5
