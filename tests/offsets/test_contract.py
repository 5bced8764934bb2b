"""The offset estimators as scikit-learn expects them, on pandas, polars and NumPy."""

import numpy as np
import pytest
from helpers import claims
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import (
    check_sample_weight_equivalence_on_dense_data,
    parametrize_with_checks,
)

from selective_labels import InputError
from selective_labels.offsets import Notice, OffsetClassifier, OffsetRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

X, Y, _ = claims(400)
POISSON = {"family": "poisson", "exposure": "years", "offset": "rule"}
BY_POSITION = {"family": "poisson", "exposure": 2, "offset": 3}
CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Its 15 rows of 30 features have no finite Poisson or logistic fit, so there is none to "
        "compare. It is run below on families that have one."
    ),
    "check_sample_weight_equivalence_on_sparse_data": (
        "Sparse input is refused, as the tags say. scikit-learn 1.6 runs this check regardless."
    ),
}


@parametrize_with_checks(
    [OffsetRegressor(), OffsetClassifier()],
    expected_failed_checks=lambda model: CANNOT_APPLY,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_a_weight_repeats_a_row(family):
    check_sample_weight_equivalence_on_dense_data(family, OffsetRegressor(family=family))


def test_an_arrays_columns_are_named_by_position():
    expected = OffsetRegressor(**POISSON).fit(X, Y).predict(X)
    for rows in (X.to_numpy(), X.to_numpy().tolist()):
        model = OffsetRegressor(**BY_POSITION).fit(rows, Y)
        assert model.predict(rows) == pytest.approx(expected)
    assert list(model.contributions(rows)) == ["0", "1", "base", "offset"]
    with pytest.raises(InputError, match="offsets included"):
        model.predict(X.to_numpy()[:, :3])


def test_names_on_one_side_only_get_a_notice():
    named = OffsetRegressor(**POISSON).fit(X, Y)
    with pytest.warns(Notice, match="in order: 'age', 'area', 'years', 'rule'"):
        assert np.array_equal(named.predict(X.to_numpy()), named.predict(X))
    unnamed = OffsetRegressor(**BY_POSITION).fit(X.to_numpy(), Y)
    with pytest.warns(Notice, match="in order: '0', '1'"):
        assert unnamed.predict(X) == pytest.approx(named.predict(X))


def test_a_frames_columns_may_come_in_any_order_and_with_others():
    model = OffsetRegressor(**POISSON).fit(X, Y)
    assert np.array_equal(model.predict(X.iloc[:, ::-1].assign(more=1)), model.predict(X))


def test_the_columns_seen_are_those_of_the_last_fit():
    model = OffsetRegressor(**POISSON).fit(X, Y)
    assert (model.n_features_in_, list(model.feature_names_in_)) == (4, list(X))
    model.set_params(exposure=2, offset=None).fit(X.to_numpy()[:, :3], Y)
    assert model.n_features_in_ == 3 and not hasattr(model, "feature_names_in_")


def test_a_saved_model_remembers_its_columns(tmp_path):
    OffsetRegressor(**POISSON).fit(X, Y).save(tmp_path)
    assert list(load(tmp_path).feature_names_in_) == list(X)
    model = OffsetRegressor(**BY_POSITION).fit(rows := X.to_numpy(), Y)
    model.save(tmp_path)
    assert np.array_equal(load(tmp_path).predict(rows), model.predict(rows))


def test_polars_gives_the_same_as_pandas():
    polars = pytest.importorskip("polars")
    gappy = X.assign(age=X["age"].mask(X.index < 9), area=X["area"].mask(X.index > 390))
    rows, weight = polars.from_pandas(gappy), 1 + X.index.to_numpy() % 3
    expected = OffsetRegressor(**POISSON).fit(gappy, Y, weight).predict(gappy)
    model = OffsetRegressor(**POISSON).fit(rows, polars.Series(Y), polars.Series(weight))
    assert list(model.feature_names_in_) == list(X)
    reordered = rows.select(reversed(rows.columns)).cast({"area": polars.Categorical})
    assert model.predict(reordered) == pytest.approx(expected)


def test_a_search_reaches_a_learners_settings_and_leaves_the_users_alone():
    settings = {"l1_ratio": 0}
    model = OffsetRegressor(**POISSON, learner_params=settings)
    grid = {"offsetregressor__learner_params__alpha": [100, 0.001]}
    search = GridSearchCV(make_pipeline(model), grid, cv=2).fit(X, Y)
    assert search.best_estimator_[0].learner_params == {"l1_ratio": 0, "alpha": 0.001}
    model.set_params(learner_params__alpha=1, stage_one_params__alpha=2)
    assert (settings, model.stage_one_params) == ({"l1_ratio": 0}, {"alpha": 2})
    model.set_params(learner_params__alpha=3, learner_params={"l1_ratio": 1})
    assert OffsetRegressor(**model.get_params()).learner_params == {"l1_ratio": 1, "alpha": 3}


def test_options_that_a_subclass_hands_on_are_not_lost_in_silence():
    class PerYear(OffsetRegressor):
        def __init__(self, **options):
            super().__init__(exposure="years", **options)

    model = PerYear(family="tweedie").fit(X, Y)
    assert model.family_ == "tweedie"
    with pytest.raises(InputError, match="List each one in its __init__"):
        clone(model)


def test_tags_say_when_the_target_cannot_be_negative():
    assert get_tags(OffsetRegressor(metric="gamma_deviance")).target_tags.positive_only
    assert not get_tags(OffsetRegressor(family="gaussian")).target_tags.positive_only
