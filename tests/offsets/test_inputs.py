"""What offset models make of options, files and bad input."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import claims, estimator, mean_of, run_offsets, target_of
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import selective_labels as sl
from selective_labels.offsets import Notice, OffsetClassifier, OffsetRegressor, load
from selective_labels.studies.experiments.offsets.run import offsets_batch
from selective_labels.studies.experiments.offsets.study import OffsetStudy
from selective_labels.studies.experiments.study_tables import offsets_table

X, Y, RATE = claims(400)
FIT = ["--target", "claims", "--family", "poisson", "--exposure", "years", "--offset", "rule"]


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, {"rule": 0.2}, "offset 'rule' is constant"),
        ({}, {"rule": np.inf}, "not a finite number"),
        ({}, {"rule": "high"}, "'high' is not a finite number"),
        ({}, {"rule": 1000 * X["age"]}, "Take its logarithm"),
        ({}, {"years": -X["years"]}, "exposure must be positive"),
        ({}, {"id": [f"P{i}" for i in X.index]}, "'id' .* looks like an id"),
        ({"offset": {"rule": {1: 1.1, 2: 1.2}}}, {}, "fixed relativities goes under `fixed`"),
        ({"offset": [{"rule": {1: 1.1}}]}, {}, "fixed relativities"),
        ({"exposure": {"years": 2}}, {}, "fixed relativities"),
        ({"features": {"age": "spline"}}, {}, "features.*column names, not a mapping"),
        ({"categorical": {"area": ["city"]}}, {}, "categorical.*column names, not a mapping"),
        ({"learner_params": {"alpha": 1, "standard_errors": "quasi"}}, {}, "no standard errors"),
        ({"family": "gaussian"}, {}, "Exposure needs a log link.*identity"),
        ({"family": "gamma"}, {}, "is zero.*Use tweedie"),
        ({"family": "poison"}, {}, "Did you mean 'poisson'"),
        ({"family": "binary"}, {}, "use OffsetClassifier"),
        ({"metric": "rmse"}, {}, "means gaussian, not poisson"),
        ({"power": 1.3}, {}, "tweedie only"),
        ({"features": ["age", "rule"]}, {}, "'rule' can't be a feature"),
        ({"offset": "years"}, {}, "'years' can't be an offset"),
        ({"base_levels": {"area": "citty"}}, {}, "Did you mean 'city'"),
        ({"learner_params": {"alhpa": 1}}, {}, "Did you mean 'alpha'"),
        ({"learner_params": {"alpha": "lots"}}, {}, "alpha"),
        ({"learner": "neural", "learner_params": {"hidden_units": 0}}, {}, "hidden_units"),
        ({"learner": "xgboost", "learner_params": {"subsample": 2}}, {}, "subsample"),
        ({"stage_one_score": "old"}, {"old": np.log(RATE)}, "not a positive rate"),
    ],
)
def test_faults_are_named(options, change, message):
    model = OffsetRegressor(
        **{"family": "poisson", "offset": "rule", "exposure": "years"} | options
    )
    with pytest.raises(sl.InputError, match=message):
        model.fit(X.assign(**change), Y)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (OffsetRegressor(exposure="years"), (X, Y - 1), "negative count"),
        (OffsetRegressor(family="poisson"), (X, 0 * Y), "nothing to fit"),
        (OffsetRegressor(family="poisson"), (X, Y, -X["age"]), "negative weight"),
        (OffsetRegressor(), (X, Y[1:]), "X has 400 rows"),
        (OffsetRegressor(), (X["age"], Y), "must be a DataFrame or a dense array"),
        (OffsetClassifier(), (X, Y), "two classes"),
        (OffsetClassifier(exposure="years"), (X, Y > 0), "cloglog"),
    ],
)
def test_faults_in_the_target_are_named(model, arguments, message):
    with pytest.raises(sl.InputError, match=message):
        model.fit(*arguments)


def test_zero_exposure_is_counted_and_dropped_on_request():
    rows, y = X.assign(years=X["years"].mask(X.index < 3, 0)), np.append([0, 0, 2], Y[3:])
    model = OffsetRegressor(family="poisson", exposure="years")
    with pytest.raises(sl.InputError, match=r"3 rows, 1 of them with events.*drop_zero_exposure"):
        model.fit(rows, y)
    expected = model.fit(rows[3:], y[3:]).predict(rows[3:])
    with pytest.warns(Notice, match="zero exposure"):
        predicted = model.set_params(drop_zero_exposure=True).fit(rows, y).predict(rows)
    assert predicted == pytest.approx([0, 0, 0, *expected])


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma", "tweedie"])
def test_the_family_follows_the_target_or_the_metric(family):
    y = target_of(family, np.log(RATE))
    with pytest.warns(Notice, match=f"Chose {family}.*name a family or a metric"):
        assert OffsetRegressor().fit(X, y).family_ == family
    metric = "rmse" if family == "gaussian" else f"{family}_deviance"
    assert f"Family: {family}" in OffsetRegressor(metric=metric).fit(X, y).summary()


def test_offsets_add():
    parts = X.assign(rule=X["rule"] - X["years"])
    one = OffsetRegressor(family="poisson", offset="rule", ignore="years").fit(X, Y)
    two = OffsetRegressor(family="poisson", offset=["rule", "years"]).fit(parts, Y)
    assert two.predict(parts) == pytest.approx(one.predict(X))


def test_labels_survive_saving_and_cloglog_compounds(tmp_path):
    labels = np.where(Y > 0, "some", "none")
    OffsetClassifier(link="cloglog", exposure="years").fit(X, labels).save(tmp_path)
    model = load(tmp_path)
    assert set(model.predict(X)) == {"some", "none"}
    once, twice = (model.predict_proba(X.assign(years=years))[:, 0] for years in (1, 2))
    assert twice == pytest.approx(once**2)


@pytest.mark.renders
def test_fit_and_predict_on_a_file_as_people_save_it(tmp_path):
    names = {"city": "<script>$x$", "town": "=1+1", "farm": "東京"}
    table = X.assign(area=X["area"].map(names), id=[f"{i:04}" for i in X.index], claims=Y)
    path, out = tmp_path / "claims.csv", tmp_path / "model"
    path.write_text("Claims\r\n" + table.to_csv(sep=";", decimal=",", index=False), "utf-8-sig")
    assert "looks like an id" in run_offsets("fit", path, *FIT, "--out", out, exit_code=1)
    assert not out.exists()
    assert "poisson with the log link" in run_offsets(
        "fit", path, *FIT, "--ignore", "id", "--out", out
    )
    assert "<script>" not in (out / "report.html").read_text()
    assert "'=1+1" in (out / "relativities.csv").read_text()
    assert "'=1+1" in (out / "tariff.csv").read_text()
    assert "rounded, so don't price from them" in (out / "report.html").read_text()

    run_offsets("predict", out, path, "--out", tmp_path / "scored.csv")
    scored = pd.read_csv(tmp_path / "scored.csv", sep=";", decimal=",", dtype={"id": str})
    expected = (
        OffsetRegressor(family="poisson", offset="rule", exposure="years").fit(X, Y).predict(X)
    )
    assert scored["prediction"].to_numpy() == pytest.approx(expected)
    assert scored["id"][7] == "0007"
    assert "--column" in run_offsets(
        "predict", out, tmp_path / "scored.csv", "--out", path, exit_code=1
    )


def test_holdout_results_come_from_a_model_that_never_saw_those_rows(tmp_path):
    test = X.index % 4 == 0
    X.assign(claims=Y, test=test).to_csv(path := tmp_path / "claims.csv", index=False)
    run_offsets("fit", path, *FIT, "--holdout", "test", "--out", tmp_path)
    model = OffsetRegressor(family="poisson", offset="rule", exposure="years").fit(
        X[~test], Y[~test]
    )
    reported = pd.read_csv(tmp_path / "metrics.csv", index_col="sample")["deviance"]["holdout"]
    assert reported == pytest.approx(model.deviance(X[test], Y[test]))

    run_offsets(
        "fit",
        path,
        *FIT,
        "--learner",
        "lightgbm",
        "--learner-params",
        "n_estimators=3",
        "--out",
        tmp_path,
    )
    assert json.loads((tmp_path / "model.json").read_text())["options"]["learner_params"] == {
        "n_estimators": 3
    }
    assert not (tmp_path / "relativities.csv").exists()


def test_a_text_target_is_binary(tmp_path):
    X.assign(result=np.where(Y > 0, "bad", "good")).to_csv(path := tmp_path / "a.csv", index=False)
    command = ("fit", path, "--target", "result", "--out", tmp_path)
    assert "--event" in run_offsets(*command, exit_code=1)
    assert "binary with the logit link" in run_offsets(*command, "--event", "bad")
    model = load(tmp_path)
    assert model.predict_proba(X)[:, 1].sum() == pytest.approx((Y > 0).sum())
    assert list(model.classes_) == ["good", "bad"]
    assert "the chance of 'bad'" in model.summary()
    assert model.d2(X, np.where(Y > 0, "bad", "good")) > 0


def test_classes_are_in_scikit_learns_order():
    labels = pd.Series(pd.Categorical(np.where(Y > 0, "bad", "good"), ["good", "bad"]))
    assert cross_val_score(OffsetClassifier(), X, labels, scoring="roc_auc").mean() > 0.6


def test_dates_and_partial_relativities_get_a_notice():
    model = OffsetRegressor("lightgbm", family="poisson", stage_one_features="area")
    rows = X.assign(month=pd.to_datetime(X.index % 4, unit="D"))
    with pytest.warns(Notice, match="dates in 'month'"):
        model.fit(rows, Y)
    with pytest.warns(Notice, match="not all of it"):
        assert "(base rate)" not in set(model.relativities(rows)["feature"])


def test_levels_are_recognised_however_they_are_typed():
    rows = X.assign(band=X.index % 3, renewed=np.where(X.index % 2, "yes", "no"))
    model = OffsetRegressor(family="poisson", categorical="band").fit(rows, Y)
    retyped = rows.assign(
        band=rows["band"].astype(float).astype(str),
        renewed=X.index % 2 == 1,
        area=" " + X["area"].str.upper(),
    )
    assert np.array_equal(model.predict(retyped), model.predict(rows))


def test_a_declared_category_is_never_taken_for_an_id():
    zones, y = pd.DataFrame({"zone": range(40)}), np.arange(40) % 7 + 1
    model = OffsetRegressor(family="poisson", categorical="zone").fit(zones, y)
    assert model.predict(zones) == pytest.approx(y)


class Frequency(OffsetRegressor):
    def __init__(self, learner="glm", label="motor"):
        super().__init__(learner, family="poisson", exposure="years", ignore="rule")
        self.label = label


class PerYear(OffsetRegressor):
    def __init__(self, family=None, ignore=None):
        super().__init__(exposure="years", family=family, ignore=ignore)


class AnyClaim(OffsetClassifier):
    def __init__(self, power="its own"):
        super().__init__(link="cloglog", exposure="years", ignore="rule")
        self.power = power


@pytest.mark.parametrize(
    ("model", "family", "y"),
    [
        (Frequency(label="home"), "poisson", Y),
        (PerYear(family="tweedie", ignore="rule"), "tweedie", Y),
        (AnyClaim(), "cloglog", Y > 0),
    ],
)
def test_a_subclass_may_fix_options_and_add_its_own(model, family, y):
    expected = mean_of(estimator(family, exposure="years", ignore="rule").fit(X, y), X)
    assert clone(model).get_params() == model.get_params()
    for each in (model, clone(model)):
        assert np.array_equal(mean_of(each.fit(X, y), X), expected)


def test_a_score_given_as_text_is_still_a_number():
    model = OffsetRegressor(family="poisson", features="area", stage_one_score="old")
    numbers, text = X.assign(old=RATE), X.assign(old=RATE.astype(str))
    assert model.fit(text, Y).predict(text) == pytest.approx(model.fit(numbers, Y).predict(numbers))


@pytest.mark.parametrize(
    ("levels", "stranger"), [("FT", "N"), ("NY", "T"), ("FM", "no"), ("012", "yes")]
)
def test_a_letter_is_not_taken_for_another_levels_yes_or_no(levels, stranger):
    rows = pd.DataFrame({"code": list(levels)})
    model = OffsetRegressor(family="poisson", categorical="code").fit(rows, rows.index + 1)
    with pytest.warns(Notice, match=f"not seen in training, in 1 row: '{stranger}'"):
        model.predict(pd.DataFrame({"code": [stranger]}))


def experiment(name):
    table = offsets_table({"": offsets_batch(name, OffsetStudy(sample_sizes=[100]), 0, range(2))})
    return table.set_index(["panel", "series", "setting"])["value"].sort_index()


@pytest.mark.slow
def test_experiments_show_where_the_offset_wins_and_loses():
    exposure = experiment("exposure")
    assert exposure["Clicks: effect (truth 1.5)", "GLM", "offset"] == pytest.approx(1.5, abs=0.1)
    assert exposure["Clicks: effect (truth 1.5)", "GLM", "ignored"] < 1
    broken = exposure["Risk grows as √time: hold-out", "GLM"]
    assert broken["offset"] < broken["log feature"]
    errors = experiment("unseen_inputs")["Error in a recession"]
    assert errors["offset", -6.0] < errors["free feature, LightGBM", -6.0] / 3
    errors = experiment("two_stage")["Effects add"]
    assert errors["two stages: GLM, then LightGBM", 100] < errors["one stage: GLM", 100]
    assert experiment("scorecard_uplift")["True gain", "scorecard + second stage", 0.5] > 0
