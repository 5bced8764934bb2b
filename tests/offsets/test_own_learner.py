"""A user's own regressor as the learner."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import claims, target_of
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import (
    HuberRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    TweedieRegressor,
)
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from selective_labels import InputError
from selective_labels.offsets import OffsetClassifier, OffsetRegressor

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

X, Y, RATE = claims(400)
WEIGHT = np.random.default_rng(1).uniform(0.5, 3, len(X))
POISSON = {"family": "poisson", "exposure": "years", "offset": "rule"}


@pytest.mark.parametrize(
    ("family", "power"), [("gaussian", 0), ("poisson", 1), ("tweedie", 1.5), ("gamma", 2)]
)
def test_a_regressor_with_the_familys_loss_gives_the_glm(family, power):
    y = target_of(family, np.log(RATE) + X["rule"])
    solver = TweedieRegressor(power=power, alpha=0, solver="newton-cholesky", tol=1e-10)
    own, glm = (
        OffsetRegressor(learner, family=family, offset="rule").fit(X, y, WEIGHT)
        for learner in (make_pipeline(StandardScaler(), solver), "glm")
    )
    assert own.predict(X) == pytest.approx(glm.predict(X), rel=1e-6)
    assert own.notes_ == []
    assert not hasattr(solver, "coef_")


def test_a_penalty_means_what_it_does_in_the_bare_regressor():
    ages, volume = X[["age"]].to_numpy(), X["years"] * np.exp(X["rule"])
    model = OffsetRegressor(Ridge(alpha=1e5), features="age", family="gaussian", offset="rule")
    expected = Ridge(alpha=1e5).fit(ages, Y - X["rule"], WEIGHT).predict(ages) + X["rule"]
    assert model.fit(X, Y, WEIGHT).predict(X) == pytest.approx(expected)

    model = OffsetRegressor(Ridge(), features="age", learner_params={"alpha": 1e5}, **POISSON)
    expected = Ridge(alpha=1e5).fit(ages, Y / volume, WEIGHT * volume).predict(ages) * volume
    assert model.fit(X, Y, WEIGHT).predict(X) == pytest.approx(expected)
    assert "does not look like the deviance of poisson" in model.notes_[0]


def test_it_can_be_searched_explained_and_pickled_but_not_saved(tmp_path):
    model = OffsetRegressor(PoissonRegressor(solver="newton-cholesky"), **POISSON)
    best = GridSearchCV(model, {"learner__alpha": [1e4, 1e-3]}, cv=2).fit(X, Y).best_estimator_
    assert best.learner.alpha == 1e-3 and "PoissonRegressor on 2 features" in best.summary()
    total = best.contributions(X.head(3)).sum(axis=1).to_numpy()
    assert total == pytest.approx(np.log(best.predict(X.head(3))))
    assert np.array_equal(pickle.loads(pickle.dumps(best)).predict(X), best.predict(X))
    with pytest.raises(InputError, match="Use pickle"):
        best.save(tmp_path / "model")
    assert not any(tmp_path.iterdir())


def test_a_negative_rate_is_refused_and_a_zero_noticed():
    line = OffsetRegressor(LinearRegression(), features="age", **POISSON).fit(X, Y)
    with pytest.raises(InputError, match="negative rate"):
        line.predict(X.assign(age=500))
    rows = pd.DataFrame({"kind": list("aabb")})
    tree = OffsetRegressor(DecisionTreeRegressor(), family="poisson").fit(rows, [0, 0, 1, 3])
    assert tree.predict(rows) == pytest.approx([0, 0, 2, 2], abs=1e-8)
    assert "a rate of 0 for 2 training rows" in tree.notes_[-1]


def test_a_loss_that_misses_the_mean_is_noticed():
    y = target_of("gamma", np.log(RATE)) ** 3
    median = HistGradientBoostingRegressor(loss="absolute_error", max_iter=2)
    notes = " ".join(OffsetRegressor(median, family="gamma").fit(X, y).notes_)
    assert "does not aim at a mean" in notes and "is not rebalanced" in notes


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (OffsetRegressor(KNeighborsRegressor()), "takes no sample_weight"),
        (OffsetRegressor(HuberRegressor), r"HuberRegressor\(\), not as a class"),
        (OffsetRegressor(Ridge(), learner_params={"alfa": 1}), "Invalid parameter 'alfa'"),
        (OffsetClassifier(LogisticRegression()), "log-odds"),
        (OffsetClassifier(Ridge()), "under the logit link"),
    ],
)
def test_what_cannot_be_exact_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, Y > 0)
