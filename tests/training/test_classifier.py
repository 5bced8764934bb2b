import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import selective_labels as sl
from selective_labels.core.notes import Notice
from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.files.table import Table
from selective_labels.training.fractional import drawn_labels, fit_to_chances

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")


def classifier(estimator=None, **options):
    roles = {"decision_maker": "judge", "decision": "accepted"}
    return sl.SelectionClassifier(estimator, **roles | options)


@pytest.fixture(scope="module")
def log():
    log = sl.simulate(seed=2, judges=20, cases_per_judge=300)
    return log.assign(
        region=np.array(["North: hills", "[South]", "East", None])[log.index % 4],
        gappy=log["x"].round().mask(log.index % 7 == 0),
    )


@pytest.fixture(scope="module")
def X(log):
    return log[["judge", "x", "region", "accepted", "gappy"]]


@pytest.fixture(scope="module")
def fitted(X, log):
    return classifier().fit(X, log["failed"])


def test_it_closes_most_of_the_gap_to_knowing_every_outcome(fitted, X, log):
    seen = log[log["accepted"] == 1]
    usual = LogisticRegression().fit(seen[["x"]], seen["failed"]).predict_proba(log[["x"]])
    ideal = LogisticRegression().fit(log[["x"]], log["would_fail"]).predict_proba(log[["x"]])
    ours, usual, ideal = (
        log_loss(log["would_fail"], risk) for risk in (fitted.predict_proba(X), usual, ideal)
    )
    assert fitted.corrected_
    assert ours - ideal < 0.2 * (usual - ideal)


def test_logistic_is_ridge_regression_with_a_column_for_every_level(X, log):
    model = classifier(decision_maker=None, features=["x", "region"]).fit(X, log["failed"])
    levels = pd.get_dummies(X["region"], dummy_na=True)
    design, seen = np.column_stack([X["x"] / X["x"].std(ddof=0), levels]), log["accepted"] == 1
    ridge = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    ridge.fit(design[seen], log["failed"][seen])
    assert model.predict_proba(X) == pytest.approx(ridge.predict_proba(design), abs=1e-7)
    assert model.decision_function(X) == pytest.approx(ridge.decision_function(design), abs=1e-6)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_logistic_is_the_same_in_any_unit(X, log, unit):
    model = classifier(decision_maker=None, features="x")
    expected = model.fit(X, log["failed"]).predict_proba(X)
    scaled = X.assign(x=X["x"] * unit)
    assert model.fit(scaled, log["failed"]).predict_proba(scaled) == pytest.approx(expected)


class ByPosition(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X[:, :1], y, sample_weight)

    def decision_function(self, X):
        return super().decision_function(X[:, :1])


def test_an_estimator_that_needs_an_array_gets_one(X, log):
    by_position = classifier(ByPosition(), decision_maker=None, features=["x", "region"])
    plain = classifier(LogisticRegression(), decision_maker=None, features="x")
    risks = [model.fit(X, log["failed"]).predict_proba(X) for model in (by_position, plain)]
    assert risks[0] == pytest.approx(risks[1])


def test_prediction_finds_features_by_name_and_survives_pickling(fitted, X, log):
    assert list(fitted.feature_names_in_) == ["x", "region", "gappy"]
    assert fitted.n_features_in_ == 3
    expected = fitted.predict_proba(X)
    for frame in (X[["gappy", "region", "x"]], log, X.assign(region=X["region"].str.upper())):
        np.testing.assert_array_equal(fitted.predict_proba(frame), expected)
    np.testing.assert_allclose(fitted.predict_proba(X.iloc[[7]]), expected[[7]])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), expected)
    with pytest.raises(sl.InputError, match="no column 'gappy'"):
        fitted.predict(X[["x", "region"]])
    with pytest.raises(NotFittedError):
        clone(fitted).predict_proba(X)


def test_new_values_and_new_gaps_are_scored_with_a_notice(fitted, X):
    new = pd.DataFrame({"x": [None, X["x"].median()], "region": "West", "gappy": 0})
    with pytest.warns(Notice) as notices:
        risk = fitted.predict_proba(new)[:, 1]
    assert risk[0] == pytest.approx(risk[1])
    assert "'x' is missing in 1 row" in str(notices[0].message)
    assert "not seen in training, in 2 rows: 'West'" in str(notices[1].message)


@pytest.mark.parametrize("code", [9999, -1])
def test_a_number_outside_the_training_range_gets_a_notice(log, code):
    X = log[["judge", "accepted"]].assign(age=(40 + 5 * log["x"]).round().clip(25, 55))
    model = classifier().fit(X, log["failed"])
    with warnings.catch_warnings(action="error"):
        model.predict_proba(X)
    with pytest.warns(Notice, match=f"'age' is outside .* 25 to 55, in 2 rows, as far as {code}"):
        model.predict_proba(pd.DataFrame({"age": [30, code, None, code]}))
    coded = X.assign(age=X["age"].mask(X.index % 50 == 0, code))
    assert f"'age' holds {code} in 120 rows" in " ".join(model.fit(coded, log["failed"]).notes_)


@pytest.mark.parametrize(("fitted", "given"), [("float64", "float32"), ("float32", "float64")])
def test_single_precision_is_within_the_training_range(log, fitted, given):
    X = log[["judge", "accepted"]].assign(x=log["x"].clip(-0.7, 1.1))
    model = classifier().fit(X.astype({"x": fitted}), log["failed"])
    with warnings.catch_warnings(action="error"):
        risks = model.predict_proba(X.astype({"x": given}))
    assert risks == pytest.approx(model.predict_proba(X), abs=1e-6)


@pytest.mark.parametrize(("fitted", "given"), [("float64", "float32"), ("float32", "float64")])
def test_levels_in_single_precision_are_those_in_double(log, fitted, given):
    def rows(kind):
        rate = pd.Series(np.where(log["x"] > 0, 0.7, 0.1)).astype(kind).astype("category")
        return log[["judge", "accepted"]].assign(rate=rate)

    model = classifier(LogisticRegression()).fit(rows(fitted), log["failed"])
    assert list(model.estimator_.feature_names_in_) == ["rate_0.1", "rate_0.7"]
    with warnings.catch_warnings(action="error"):
        risks = model.predict_proba(rows(given))
    np.testing.assert_array_equal(risks, model.predict_proba(rows(fitted)))


def test_the_estimator_gets_a_column_for_each_level_and_for_gaps():
    features = pd.DataFrame(
        {"zone": pd.Categorical(["B10", "B2", None, "B2"]), "age": [20, np.nan, 30, 70]}
    )
    encoder = FeatureEncoder.learn(features, [])
    new = pd.DataFrame({"age": [None, 25, 40], "zone": ["b2", "C", None]})
    assert encoder.encode(encoder.read(Table(new))).to_dict("split", index=False) == {
        "columns": ["zone: B10", "zone: B2", "zone (missing)", "age", "age (missing)"],
        "data": [[0, 1, 0, 30, 1], [0, 0, 0, 25, 0], [0, 0, 1, 40, 0]],
    }


def test_levels_that_look_alike_get_a_notice(log):
    X = log[["judge", "accepted", "x"]].assign(area=np.where(log.index % 9, "town", "town."))
    with pytest.warns(Notice, match="'town' and 'town.' look alike"):
        classifier().fit(X, log["failed"])


def test_it_is_the_usual_model_where_lenient_people_got_other_cases():
    log = sl.simulate(
        seed=0, judges=20, cases_per_judge=300, courts=2, court_risk_shift=0.5, court_rate_shift=0.2
    )
    with pytest.warns(Notice, match="cases differ, most clearly in 'x'.* `strata`"):
        pooled = classifier(LogisticRegression(), features="x").fit(log, log["failed"])
    seen = log[log["accepted"] == 1]
    usual = LogisticRegression().fit(seen[["x"]], seen["failed"])
    assert not pooled.corrected_
    np.testing.assert_allclose(pooled.estimator_.coef_, usual.coef_)
    within_courts = classifier(features="x", strata="court").fit(log, log["failed"])
    assert within_courts.corrected_
    assert "random assignment" not in " ".join(within_courts.notes_)


def test_row_order_plays_no_part_and_the_input_is_left_alone(fitted, X, log):
    shuffled = log.sample(frac=1, random_state=0).set_axis([0] * len(log))
    frame = shuffled[X.columns]
    before = frame.copy()
    again = clone(fitted).fit(frame, shuffled["failed"].tolist())
    np.testing.assert_array_equal(again.predict_proba(X), fitted.predict_proba(X))
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("success", "failure", "options"),
    [("paid", "bad", {"failure": "bad"}), (False, True, {}), (1, 2, {"failure": 2})],
)
def test_classes_are_the_values_of_y(fitted, X, log, success, failure, options):
    y = [{0: success, 1: failure}.get(value) for value in log["failed"].fillna(-1)]
    model = classifier(**options).fit(X, y)
    assert model.classes_.tolist() == sorted([success, failure])
    risk = model.predict_proba(X)[:, model.classes_.tolist().index(failure)]
    np.testing.assert_array_equal(risk, fitted.predict_proba(X)[:, 1])
    np.testing.assert_array_equal(model.predict(X), np.where(risk > 0.5, failure, success))


@pytest.mark.parametrize("classes", [("good", "bad"), ("good", "lost"), (1, 2)])
def test_only_a_plain_fit_need_not_be_told_which_class_fails(X, log, classes, tmp_path):
    y = log["failed"].map(dict(enumerate(classes)))
    with pytest.raises(sl.InputError, match="which of them means failed"):
        classifier().fit(X, y)
    usual = classifier(decision_maker=None, features="x")
    risk = usual.fit(X, log["failed"]).predict_proba(X)[:, 1]
    named = usual.fit(X, y).predict_proba(X)[:, usual.classes_.tolist().index(classes[1])]
    np.testing.assert_allclose(named, risk, atol=1e-6)
    with pytest.raises(sl.InputError, match="a saved model must know"):
        usual.save(tmp_path)
    with pytest.raises(sl.InputError, match="a scorecard must know"):
        usual.set_params(estimator="scorecard").fit(X, y)


@pytest.mark.slow
def test_a_slight_imbalance_in_a_large_log_keeps_the_correction(public_data):
    pitches = pd.read_csv(public_data / "umpire_log.csv.gz")
    roles = {"decision_maker": "umpire", "decision": "call", "accepted": "ball"}
    model = classifier(**roles, features=["seen_x", "seen_z"])
    with pytest.warns(Notice, match="explains 0.08% of its variation. That is slight"):
        assert model.fit(pitches, pitches["missed_strike"]).corrected_


def test_too_many_levels_are_refused_before_any_fit(log):
    frame = log.assign(dealer="D" + (log.index % 2000).astype(str))
    refusal = "2,004 levels in all, and the limit for a model is 1,000. 'dealer' has 2,000"
    frame["region"] = frame["region"].fillna("West")
    features = ["x", "region", "dealer"]
    with pytest.raises(sl.InputError, match=refusal):
        classifier(features=features).fit(frame, frame["failed"])
    with pytest.raises(sl.InputError, match=refusal):
        sl.evaluate(frame, decision="accepted", outcome="failed", features=features)
    frame["dealer"] = "D" + (log.index % 600).astype(str)
    with pytest.raises(sl.InputError, match="the limit for a correction is 500"):
        classifier(features=features).fit(frame, frame["failed"])


def test_with_no_instrument_it_says_so_and_is_the_usual_model(log):
    model = classifier(LogisticRegression(), decision_maker=None)
    with pytest.warns(Notice, match="accepted cases alone"):
        model.fit(log[["x", "accepted"]], log["failed"])
    seen = log[log["accepted"] == 1]
    usual = LogisticRegression().fit(seen[["x"]], seen["failed"])
    assert not model.corrected_
    np.testing.assert_allclose(model.estimator_.coef_, usual.coef_)


def test_it_ends_a_pipeline_and_wraps_one(X, log):
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        ("passthrough", ["x"]),
    )
    scale = make_column_transformer(
        (StandardScaler(), ["x"]), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="pandas")
    pipeline = make_pipeline(scale, classifier(make_pipeline(encode, LogisticRegression())))
    pipeline.set_params(selectionclassifier__estimator__logisticregression__C=0.5)
    pipeline.fit(X, log["failed"])
    final = pipeline[-1].estimator_[-1]
    assert (final.C, final.n_features_in_) == (0.5, 5)
    risk = pipeline.predict_proba(X.assign(region="West"))[:, 1]
    assert risk.mean() == pytest.approx(log["would_fail"].mean(), abs=0.04)


@pytest.mark.parametrize(
    "estimator", [LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1), LinearSVC()]
)
def test_bare_estimators_take_text_and_gaps(fitted, X, log, estimator):
    model = classifier(estimator).fit(X, log["failed"])
    assert hasattr(model, "predict_proba") == hasattr(estimator, "predict_proba")
    assert np.mean(model.predict(X) == fitted.predict(X)) > 0.9


def test_what_it_cannot_use_is_refused(X, log):
    y = log["failed"]
    for model, frame, outcome, message in [
        (classifier(make_pipeline(KNeighborsClassifier())), X, y, "takes no sample_weight"),
        (classifier(), X, y[1:], "y has shape"),
        (classifier(), X.assign(failed=y), y, "'failed' is y itself"),
        (classifier(), X[["judge", "accepted"]], y, "no features"),
        (classifier(), X, y * 0, "Too few outcomes"),
        (classifier(decision=None), X, y, "decision"),
    ]:
        with pytest.raises(sl.InputError, match=message):
            model.fit(frame, outcome)


@pytest.fixture(scope="module")
def chances():
    """Riskier cases are more often rejected, and then labelled with their true chance."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2000, 4))
    true = expit(2 * x[:, 0])
    return x, np.where(rng.random(2000) > true, rng.random(2000) < true, true)


def test_a_pipeline_fits_fractional_labels_as_statsmodels_does(chances):
    x, chance = chances
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=1e9, tol=1e-9))
    fit_to_chances(pipeline, x, chance, seed=0)
    reference = sm.GLM(chance, sm.add_constant(x), sm.families.Binomial()).fit()
    np.testing.assert_allclose(pipeline.predict_proba(x)[:, 1], reference.fittedvalues, atol=1e-5)
    np.testing.assert_allclose(pipeline[0].mean_, x.mean(axis=0))


def test_an_estimator_is_not_tested_on_the_twin_of_a_row_that_it_learned(chances):
    """A forest would predict the opposite of each held-out twin, and be miscalibrated."""
    x, chance = chances
    folds = KFold(3, shuffle=True, random_state=0)  # which part the twins
    model = CalibratedClassifierCV(RandomForestClassifier(10, random_state=0), cv=folds)
    weight = np.concatenate([chance, 1 - chance])
    rows = np.flatnonzero(weight)
    paired = clone(model).fit(x[rows % len(x)], rows < len(x), sample_weight=weight[rows])
    fit_to_chances(model, x, chance, seed=0)
    new = np.random.default_rng(1).standard_normal(x.shape)
    true = expit(2 * new[:, 0])
    ours, theirs = (np.abs(m.predict_proba(new)[:, 1] - true).mean() for m in (model, paired))
    assert ours < theirs


def test_drawn_labels_give_like_cases_their_share():
    chance = np.tile([0, 0.2, 1, 0.7], 100)
    failures = drawn_labels(chance, seed=3).reshape(100, 4).sum(axis=0)
    assert failures.tolist() == [0, 20, 100, 70]


def test_a_booster_on_binned_numbers_still_follows_the_chances():
    x = np.random.default_rng(0).normal(size=(3000, 1))
    booster = HistGradientBoostingClassifier(max_iter=60, max_depth=3)
    fit_to_chances(booster, x, chance := expit(x[:, 0]), seed=0)
    assert np.abs(booster.predict_proba(x)[:, 1] - chance).mean() < 0.01


def test_dates_among_the_features_get_a_notice():
    X = pd.DataFrame({"accepted": 1, "day": pd.to_datetime(["2024-01-05", "2024-02-05"] * 6)})
    with pytest.warns(Notice) as caught:
        sl.SelectionClassifier(decision="accepted").fit(X, [0, 0, 1] * 4)
    assert any("dates in 'day' are treated as categories" in str(w.message) for w in caught)


def test_a_default_stack_is_a_model(log):
    stack = StackingClassifier([("only", LogisticRegression())], cv=2)
    rows = log[["judge", "accepted", "x"]]
    stacked, plain = (classifier(model).fit(rows, log["failed"]) for model in (stack, None))
    assert stacked.corrected_
    risks = [model.predict_proba(rows)[:, 1].mean() for model in (stacked, plain)]
    assert risks[0] == pytest.approx(risks[1], abs=0.02)
    roles = {"decision_maker": "judge", "decision": "accepted", "outcome": "failed"}
    assert len(sl.evaluate(log, **roles, features="x", model=stack).verdicts)
