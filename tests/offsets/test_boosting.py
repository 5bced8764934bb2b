"""Early stopping, and what two stages owe to a booster's settings."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, claims, estimator, mean_of, target_of
from sklearn.tree import DecisionTreeRegressor

from selective_labels import InputError, compare
from selective_labels.offsets import load
from selective_labels.offsets.families import Family
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.learners import boosters
from selective_labels.offsets.learners.boosters import split
from selective_labels.offsets.learners.problem import Problem
from selective_labels.offsets.learners.registry import LEARNERS
from selective_labels.terms.numbers import Number

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
both_boosters = pytest.mark.parametrize("learner", ["lightgbm", "xgboost"])

X, Y, RATE = claims(600)  # the rate falls with age
FEW = {"n_estimators": 15, "n_jobs": 1}
STOPPING = {"n_estimators": 60, "learning_rate": 0.5, "early_stopping_rounds": 3, "n_jobs": 1}


def poisson(learner, params, **options):
    options |= {"exposure": "years", "offset": "rule", "learner_params": params}
    return estimator("poisson", learner, **options)


@both_boosters
@pytest.mark.parametrize("name", ["poisson", "cloglog"])
def test_stopping_finds_the_least_held_out_deviance(learner, name):
    """Against a fit of each size, scored on the user's own target, offset and weights."""
    family = Family.named("binary", link=name) if name == "cloglog" else Family.named(name)
    offset, x = 4 * X["rule"].to_numpy(), X[["age"]].to_numpy()
    y, weight = target_of(name, np.log(RATE) + offset) * 1.0, 1.0 + 9 * (X.index.to_numpy() % 2)
    problem = Problem.of(family, [Number(name="age")], x, y, offset, weight)
    rest, held = split(problem, 0.2, seed=0)
    rows, kind, losses = np.isin(x[:, 0], held.x), LEARNERS[learner], []
    params = {"learning_rate": 0.5, "n_jobs": 1}
    for trees in range(1, 11):
        margin = kind.fit(rest, params | {"n_estimators": trees}, 0, [])[0].margin(x)
        deviance = family.deviance(y, family.mean(problem.intercept + margin + offset))
        losses.append(weight[rows] @ deviance[rows])
    stopped = kind.fit(problem, params | {"n_estimators": 10, "early_stopping_rounds": 10}, 0, [])
    assert stopped[0].trees == np.argmin(losses) + 1


@both_boosters
def test_the_chosen_trees_are_reported_and_grown_on_all_rows(learner, tmp_path):
    model = poisson(learner, STOPPING).fit(X, Y)
    # One split of 600 rows may ask for 1 tree or for 40.
    counts = [poisson(learner, STOPPING, seed=seed).fit(X, Y).n_trees_ for seed in range(9)]
    assert 1 < np.median(counts) < 30
    assert f"early at {model.n_trees_} trees" in model.summary()
    assert not model.notes_
    plain = poisson(learner, {"n_estimators": model.n_trees_, "learning_rate": 0.5, "n_jobs": 1})
    assert np.array_equal(plain.fit(X, Y).predict(X), model.predict(X))
    model.save(tmp_path)
    assert np.array_equal(load(tmp_path).predict(X), model.predict(X))
    assert load(tmp_path).n_trees_ == model.n_trees_


def test_a_shuffle_changes_no_split():
    def held_ages(order):
        x, y = X[["age"]].round().to_numpy()[order], Y[order] * 1.0
        terms = [Number(name="age")]
        problem = Problem.of(Family.named("poisson"), terms, x, y, np.zeros(600), np.ones(600))
        return np.sort(split(problem, 0.2, seed=0)[1].x[:, 0])

    assert np.array_equal(held_ages(np.arange(600)), held_ages(np.argsort(X["rule"].to_numpy())))


def test_stopping_keeps_each_group_on_one_side(monkeypatch):
    rows, shared = X.assign(client=X.index // 3, age=X["age"][::3].repeat(3).to_numpy()), []

    def watched(*arguments):
        rest, held = split(*arguments)
        shared.append(np.isin(held.x[:, 0], rest.x[:, 0]).any())
        return rest, held

    monkeypatch.setattr(boosters, "split", watched)
    plain = poisson("lightgbm", STOPPING).fit(rows, Y)
    grouped = poisson("lightgbm", STOPPING | {"validation_group": "client"}).fit(rows, Y)
    assert grouped.features_ == ["age", "area"] and grouped.d2(X, Y) > 0
    compare({"boosted": plain}, rows, Y, holdout_group="client")
    assert shared == [True] + [False] * 7

    given = {"target": "y", "learner": "xgboost", "learner_params": STOPPING}
    assert FileOptions.checked(given | {"holdout_group": "id"}).for_model().validation_group == "id"


def test_stopping_says_when_it_has_too_few_trees_or_events():
    model = poisson("lightgbm", {"n_estimators": 3, "early_stopping_rounds": 2}).fit(X, Y)
    assert "ran into n_estimators" in model.notes_[0]
    with pytest.raises(InputError, match="too few rows, groups or events"):
        model.fit(X, X.index == 0)


@both_boosters
def test_a_booster_gets_stage_ones_features_when_there_are_no_others(learner):
    y = target_of("poisson", np.log(X["years"] * (1 + 9 * X["age"].between(40, 60))))
    both = ["age", "area"]
    model = poisson(learner, FEW, stage_one_features=both).fit(X, y)
    named = poisson(learner, FEW, stage_one_features=both, features=both).fit(X, y)
    assert np.array_equal(model.predict(X), named.predict(X))
    assert "fitted to them too" in model.notes_[0]
    assert model.d2(X, y) > poisson("glm", {}).fit(X, y).d2(X, y) + 0.2
    with pytest.raises(InputError, match=f"No feature is left for {learner}"):
        model.set_params(features=[]).fit(X, y)


def by_age(model):
    ages = pd.DataFrame({"age": np.arange(19, 80), "area": "town"})
    return np.diff(mean_of(model, ages, with_offset=False))


@pytest.mark.parametrize("features", [["age", "area"], ["area"]])
@pytest.mark.parametrize("option", ["learner_params", "stage_one_params"])
def test_a_constraint_binds_both_boosters(option, features):
    stages = {"stage_one_features": "age", "stage_one_learner": "xgboost", "features": features}
    model = poisson("lightgbm", FEW, stage_one_params=FEW, **stages)
    assert by_age(model.fit(X, Y)).min() < 0
    model.set_params(**{f"{option}__monotone_constraints": {"age": 1}})
    assert by_age(model.fit(X, Y)).min() >= 0


def test_a_glms_line_may_agree_with_a_constraint():
    model = poisson("lightgbm", FEW | {"monotone_constraints": {"age": -1}})
    model.set_params(stage_one_features="age", features=["age", "area"])
    assert by_age(model.fit(X, Y)).max() <= 0


@pytest.mark.parametrize(
    ("direction", "options", "message"),
    [
        (1, {}, "goes the other way"),
        (-1, {"splines": ["age"]}, "can't be held to it"),
        (-1, {"interactions": [["age", "area"]]}, "can't be held to it"),
        (-1, {"stage_one_learner": DecisionTreeRegressor(max_depth=1)}, "can't be held to it"),
        (-1, {"stage_one_features": None, "stage_one_score": "age"}, "none can fall"),
        (
            -1,
            {"stage_one_learner": "xgboost", "stage_one_params__monotone_constraints": {"age": 1}},
            "are opposite",
        ),
        (
            0,
            {"stage_one_learner": DecisionTreeRegressor(monotonic_cst=[1, 0, 0])},
            "its own stage alone",
        ),
    ],
)
def test_a_constraint_that_cannot_bind_is_refused(direction, options, message):
    model = poisson("lightgbm", FEW | {"monotone_constraints": {"age": direction}})
    model.set_params(stage_one_features=["age", "area"], features=["age", "area"])
    with pytest.raises(InputError, match=message):
        model.set_params(**options).fit(X, Y)


@pytest.mark.parametrize("name", ["no_booster", "half_monotone"])
def test_format_1_keeps_stages_that_a_fit_would_not_give(name):
    folder = ROOT / "tests/saved_models/1/stages"
    rows = pd.read_csv(folder / "predictions.csv")
    assert load(folder / f"{name}.json").predict(rows) == pytest.approx(rows[name], rel=1e-12)
