"""The rules of offsets, and the ways that libraries lose them, on every learner."""

import itertools
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import FAMILIES, LEARNERS, claims, estimator, evaluate, mean_of, target_of
from scipy.optimize import approx_fprime
from scipy.special import logit
from sklearn.inspection import permutation_importance
from sklearn.metrics import d2_tweedie_score, mean_poisson_deviance
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import selective_labels as sl
from selective_labels.offsets import Notice, OffsetClassifier, OffsetRegressor, load
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.base import fit_to_dispersion
from selective_labels.offsets.learners.boosters import XGBoost
from selective_labels.offsets.learners.problem import Problem
from selective_labels.offsets.learners.smooth import loss_and_gradient
from selective_labels.terms.numbers import Number

LINKS = {"gaussian": np.asarray, "logit": logit, "cloglog": lambda p: np.log(-np.log1p(-p))}
X, Y, RATE = claims()
every_learner = pytest.mark.parametrize("learner", LEARNERS)


def poisson(learner, **options):
    return estimator("poisson", learner, offset="rule", exposure="years", **options)


@cache
def fitted(learner):
    return poisson(learner).fit(X, Y)


@every_learner
@pytest.mark.parametrize("family", FAMILIES)
def test_the_offset_is_inside_the_loss_and_the_prediction(learner, family, tmp_path):
    """The offset follows age, so a learner that ignored it would credit age with its effect."""
    rows = X[["age", "area"]].assign(rule=(X["age"] - 50) / 25)
    link, y = LINKS.get(family, np.log), target_of(family, np.log(RATE) + rows["rule"])
    model = estimator(family, learner, offset="rule").fit(rows, y)
    margin = link(mean_of(model, rows[["age", "area"]], with_offset=False))
    assert np.polyfit(rows["age"], margin, 1)[0] == pytest.approx(-0.02, abs=0.007)
    assert link(mean_of(model, rows)) == pytest.approx(margin + rows["rule"])
    assert mean_of(model, rows).sum() == pytest.approx(y.sum(), rel=0.02)

    parts = model.contributions(rows.head(20))
    assert list(parts) == ["age", "area", "base", "offset"]
    assert parts["offset"].equals(rows["rule"].head(20))
    assert np.ptp(parts["base"]) < 1e-9
    assert parts.drop(columns="offset").sum(axis=1).to_numpy() == pytest.approx(
        margin[:20], abs=1e-5
    )

    model.save(tmp_path)
    assert np.array_equal(mean_of(load(tmp_path), rows), mean_of(model, rows))


@every_learner
def test_worked_values(learner):
    model, row = fitted(learner), X.head(1).assign(rule=0.0, years=1.0)
    changes = [{"rule": np.log(1.5)}, {"rule": np.log(2)}, {"years": 0.25}]
    ratios = [model.predict(row.assign(**c))[0] / model.predict(row)[0] for c in changes]
    assert ratios == pytest.approx([1.5, 2, 0.25])
    case = row.assign(rule=0.33647)
    total = model.contributions(case).drop(columns="offset").sum(axis=1)[0]
    assert total == pytest.approx(np.log(model.predict(case)[0] / 1.4), abs=1e-5)

    classifier = OffsetClassifier(learner, offset="rule").fit(X, Y > 0)
    even = -logit(mean_of(classifier, row))
    assert mean_of(classifier, row.assign(rule=even + np.log(1.5))) == pytest.approx(0.6)


@every_learner
def test_totals_balance_in_every_exposure_band(learner):
    fresh, _, rate = claims(20_000, seed=1)
    true_mean = rate * fresh["years"] * np.exp(fresh["rule"])
    bands = fitted(learner).diagnostics(fresh, true_mean).by_exposure
    assert len(bands) == 10
    assert bands["actual_to_expected"].between(0.88, 1.12).all()


@pytest.mark.parametrize(
    ("learner", "params"),
    [
        ("lightgbm", {"n_estimators": 10}),
        ("xgboost", {"n_estimators": 10}),
        ("neural", {"max_iter": 2}),
    ],
)
def test_a_fit_stopped_early_still_balances(learner, params):
    days = X.assign(years=365 * X["years"])
    model = poisson(learner, learner_params=params).fit(days, Y)
    assert model.predict(days).sum() == pytest.approx(Y.sum(), rel=1e-4)


@every_learner
def test_scikit_learn_scores_with_the_offset(learner):
    folds, scoring = KFold(2), "neg_mean_poisson_deviance"
    by_hand = []
    for train, test in folds.split(X):
        rate = (
            poisson(learner).fit(X.iloc[train], Y[train]).predict(X.iloc[test], with_offset=False)
        )
        mean = rate * X["years"][test] * np.exp(X["rule"][test])
        by_hand.append(-mean_poisson_deviance(Y[test], mean))
    assert cross_val_score(poisson(learner), X, Y, cv=folds, scoring=scoring) == pytest.approx(
        by_hand
    )


def test_grid_search_and_permutation_importance_need_no_help():
    grid = {"learner_params": [{"alpha": 100}, {}]}
    search = GridSearchCV(poisson("glm"), grid, cv=3, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"learner_params": {}}
    assert (permutation_importance(search, X, Y, random_state=0).importances_mean > 0).all()


@every_learner
def test_the_null_model_keeps_the_offset(learner):
    model, scale = fitted(learner), X["years"] * np.exp(X["rule"])
    null = mean_poisson_deviance(Y, scale * Y.sum() / scale.sum())
    expected = 1 - mean_poisson_deviance(Y, model.predict(X)) / null
    assert model.score(X, Y) == pytest.approx(expected)
    assert expected < d2_tweedie_score(Y, model.predict(X), power=1) - 0.1


@every_learner
def test_explanations_ignore_the_offset(learner):
    model, rows = fitted(learner), X.head(50)
    for explain in (model.feature_impact, model.feature_effects):
        pd.testing.assert_frame_equal(explain(rows), explain(rows.assign(rule=3.0, years=9.0)))
        assert set(explain(rows)["feature"]) == {"age", "area"}
    effects = model.feature_effects(rows).set_index("value")["prediction"]
    assert effects["farm"] == pytest.approx(model.predict(rows.assign(area="farm"), False).mean())


@pytest.mark.parametrize("learner", ["kernel", "neural"])
def test_sampled_shap_is_exact_for_two_features(learner):
    inner = fitted(learner).saved_.model.stages[0].learner
    start, case = inner.background, np.tile([30.0, 1.0], (len(inner.background), 1))
    age_first, area_first = (
        np.column_stack([case[:, 0], start[:, 1]]),
        np.column_stack([start[:, 0], case[:, 1]]),
    )
    f = [inner.margin(rows).mean() for rows in (age_first, start, case, area_first)]
    assert inner.contributions(case[:1])[0, 0] == pytest.approx((f[0] - f[1] + f[2] - f[3]) / 2)


@every_learner
def test_missing_columns_and_bad_offsets_are_refused(learner):
    for action in (fitted(learner).predict, lambda rows: poisson(learner).fit(rows, Y)):
        for rows, message in (
            (X.drop(columns="years"), "no column 'years'"),
            (X.assign(rule=X["rule"].mask(X.index == 4)), "'rule', row 4: .* missing"),
            (X.assign(years=X["years"].mask(X.index < 3, 0)), "zero exposure in 3 rows"),
        ):
            with pytest.raises(sl.InputError, match=message):
                action(rows)


@every_learner
def test_an_unseen_category_is_the_base_level_steered_by_the_offset(learner):
    rows, base = X.head(5), X.groupby("area")["years"].sum().idxmax()
    with pytest.warns(Notice, match="not seen in training, in 5 rows: 'moon'"):
        predicted = fitted(learner).predict(rows.assign(area="moon", rule=np.log(2)))
    assert predicted == pytest.approx(2 * fitted(learner).predict(rows.assign(area=base, rule=0)))


@every_learner
def test_gaps_are_learned_from_and_dtypes_do_not_matter(learner):
    old, farm = X["age"] > 60, X["area"] == "farm"
    gappy = X.assign(age=X["age"].mask(old), area=X["area"].mask(farm))
    with pytest.warns(Notice, match="is missing in"):
        model = poisson(learner).fit(gappy, Y)
    predicted = model.predict(gappy)
    for rows in (old, farm):
        assert predicted[rows].sum() == pytest.approx(Y[rows].sum(), rel=0.1)
    reordered = pd.Categorical(gappy["area"], ["town", "unused", "city"])
    assert np.array_equal(model.predict(gappy.assign(area=reordered).iloc[:, ::-1]), predicted)
    with pytest.warns(Notice, match="never was in training"):
        assert np.isfinite(fitted(learner).predict(gappy.assign(area="city"))).all()


@every_learner
def test_weights_count(learner):
    """Unweighted, both kinds average 3, so balancing the total can't make up for lost weights."""
    rows = pd.DataFrame({"kind": list("aabb") * 500})
    y, weight = np.tile([1, 5, 1, 5], 500), np.tile([3, 1, 2, 6], 500)
    predicted = estimator("poisson", learner).fit(rows, y, weight).predict(rows)
    assert predicted[:4] == pytest.approx([2, 2, 4, 4], rel=0.05)
    assert weight @ predicted == pytest.approx(weight @ y, rel=1e-4)


@every_learner
def test_the_targets_unit_does_not_matter(learner):
    y = target_of("tweedie", np.log(RATE * X["years"]))
    small, large = (
        estimator("tweedie", learner, exposure="years").fit(X, unit * y).predict(X) / unit
        for unit in (1, 2**20)
    )
    assert small == pytest.approx(large, rel=0.02)


@pytest.mark.parametrize(("first", "second"), list(itertools.product(LEARNERS, LEARNERS)))
def test_stage_one_is_an_offset_on_the_link_scale(first, second):
    rows, y = X.head(300), Y[:300]
    both = poisson(second, stage_one_features="age", stage_one_learner=first).fit(rows, y)
    stage_one = poisson(first, features="age").fit(rows, y).predict(rows, with_offset=False)
    by_hand = rows.assign(rule=rows["rule"] + np.log(stage_one))
    expected = poisson(second, features="area").fit(by_hand, y).predict(by_hand)
    assert both.predict(rows) == pytest.approx(expected, rel=1e-3)
    total = both.contributions(rows.head(3)).sum(axis=1).to_numpy()
    assert total == pytest.approx(np.log(both.predict(rows.head(3))), abs=1e-5)


@every_learner
def test_an_existing_score_is_stage_one_and_the_result_can_be_audited(learner):
    log = sl.simulate(judges=30, cases_per_judge=300)
    log["card"] = 1 / (1 + np.exp(-log["x"]))
    train, test = log[::2].query("accepted == 1"), log[1::2]
    model = OffsetClassifier(learner, features="z", stage_one_score="card").fit(
        train, train["failed"]
    )
    risk = mean_of(model, test)
    assert logit(risk) - logit(mean_of(model, test.assign(card=0.5))) == pytest.approx(test["x"])
    result = evaluate(test.assign(risk=risk), score=["risk", "card"], rates=0.5)
    assert result.differences.query("acceptance_rate == 0.5")["verdict"].item() == "model_better"


@pytest.mark.parametrize("learner", ["lightgbm", "xgboost"])
def test_monotone_constraints_hold(learner):
    model = poisson(learner, learner_params={"monotone_constraints": {"age": 1}}).fit(X, Y)
    assert model.feature_effects(X).query("feature == 'age'")["prediction"].is_monotonic_increasing


@pytest.mark.parametrize("family", FAMILIES)
def test_the_networks_gradient_agrees_with_finite_differences(family):
    rng = np.random.default_rng(0)
    inputs, offset, weights = (
        rng.normal(0, 1, (40, 2)),
        rng.normal(0, 0.3, 40),
        rng.normal(0, 0.4, 15),
    )
    kind = Family.named("binary", link=family) if family in FAMILIES[-2:] else Family.named(family)
    problem = Problem.of(kind, [], inputs, target_of(family, offset), offset, rng.uniform(1, 2, 40))
    expected = approx_fprime(weights, lambda w: loss_and_gradient(w, inputs, problem, 2)[0])
    assert loss_and_gradient(weights, inputs, problem, 2)[1] == pytest.approx(expected, abs=1e-5)


@every_learner
def test_a_used_model_can_be_sent_to_another_process(learner):
    predicted = fitted(learner).predict(X)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted(learner))).predict(X), predicted)


def test_lorenz_ranks_on_the_rate():
    """Rates 1 and 3. The riskier row has the smaller prediction, because its exposure is short."""
    rows = pd.DataFrame({"kind": ["a", "b"], "years": [9.0, 1.0]})
    model = OffsetRegressor(family="poisson", exposure="years").fit(rows, [9, 3])
    found = model.diagnostics(rows, [9, 3])
    assert found.summary["gini"] == pytest.approx(0.9 - 0.75)
    assert list(found.lift["actual"]) == [9, 3]


@every_learner
def test_a_strong_signal_is_not_taken_for_noise(learner):
    rows = pd.DataFrame({"a": np.random.default_rng(1).standard_normal(6000)})
    mean = np.exp(2 * rows["a"].clip(-2.5, 2.5) + 3)
    y = np.random.default_rng(2).gamma(10, mean / 10)
    ratio = estimator("gamma", learner).fit(rows, y).predict(rows) / mean
    assert ratio.quantile([0.1, 0.9]).to_numpy() == pytest.approx([1, 1], abs=0.15)


@every_learner
def test_grouped_binary_rows_count_by_their_weights(learner):
    rows, counts = pd.DataFrame({"g": list("xxyyzz")}), [900, 100, 700, 300, 500, 500]
    model = OffsetClassifier(learner).fit(rows, [0, 1] * 3, counts)
    assert mean_of(model, rows)[::2] == pytest.approx([0.1, 0.3, 0.5], abs=0.03)


@every_learner
def test_rows_of_no_weight_play_no_part(learner):
    rows = X.head(300).assign(age=X["age"].mask(X.index < 20, 99999))
    weighted = poisson(learner).fit(rows, Y[:300], rows.index >= 20)
    assert weighted.predict(X) == pytest.approx(
        poisson(learner).fit(rows[20:], Y[20:300]).predict(X)
    )


def test_overfitting_is_not_taken_for_a_lack_of_noise():
    """Trees that memorise pure noise must keep their penalties, and not be fitted again."""
    rng = np.random.default_rng(0)
    features = [Number(name=name) for name in "abcde"]
    x, y = rng.normal(size=(400, 5)), rng.normal(size=400)
    problem = Problem.of(Family.named("gaussian"), features, x, y, np.zeros(400), np.ones(400))
    params = {"gamma": 0, "n_estimators": 100, "max_depth": 6}
    once = XGBoost.fit(problem, params, 0, [])[1]
    assert problem.pearson(once).mean() < 0.5
    assert np.array_equal(fit_to_dispersion(XGBoost, problem, params, 0, [])[1], once)


def test_diagnostics_count_a_weight_as_repeated_rows():
    weight = 1 + 3 * (X["area"] == "city").to_numpy()
    each = np.repeat(X.index, weight)
    weighted = poisson("glm", frequency_weights=True).fit(X, Y).diagnostics(X, Y, weight).summary
    repeated = fitted("glm").diagnostics(X.iloc[each], Y[each]).summary
    pd.testing.assert_series_equal(weighted.drop("rows"), repeated.drop("rows"))


def test_a_kernels_landmarks_ignore_row_order():
    rows, y, _ = claims(300)
    first, second = (
        estimator("poisson", "kernel", learner_params={"n_components": 8}).fit(rows[::s], y[::s])
        for s in (1, -1)
    )
    assert first.predict(rows) == pytest.approx(second.predict(rows), rel=1e-6)
