import numpy as np
import pandas as pd
import pytest
from helpers import ROLES, evaluate, prepared, status
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import selective_labels as sl
from selective_labels.audit.options import AuditOptions
from selective_labels.training.folds import Folds

QUICK = {"score": None, "features": "x", "methods": "contraction", "confidence": None}


@pytest.fixture(scope="module")
def log():
    return sl.simulate(seed=2, judges=20, cases_per_judge=300)


def test_a_corrected_model_is_audited_beside_the_usual_one(log):
    result = evaluate(log, **QUICK, train_on="both")
    cases, truth = result.cases(), log["would_fail"].mean()
    assert status(result, "correction") == "ok"
    assert cases["logistic_corrected_score"].mean() == pytest.approx(truth, abs=0.03)
    assert cases["logistic_score"].mean() < truth - 0.1
    assert "can't confirm it" in " ".join(result.notes)


def test_a_selection_classifier_stands_for_its_estimator_corrected():
    tree = DecisionTreeClassifier()
    own = sl.SelectionClassifier(tree, decision_maker="judge")
    options = AuditOptions.checked(ROLES | {"features": "x", "model": [own, "logistic"]})
    assert options.models == [(own, tree, [True]), ("logistic", "logistic", [False])]


def test_a_model_that_fell_back_is_not_called_corrected(log):
    result = evaluate(log, score=None, features="x", decision_maker=None, train_on="both")
    assert set(result.curves["model"]) == {"logistic"}
    assert "WARNING. Correction: NOT corrected" in str(result)


@pytest.mark.parametrize("shown_by", [{"features": "x"}, {"features": "noise", "score": "x"}])
def test_no_model_is_corrected_where_cases_were_not_dealt_at_random(shown_by):
    log = sl.simulate(
        seed=0, judges=20, cases_per_judge=300, courts=2, court_risk_shift=0.5, court_rate_shift=0.2
    )
    log["noise"] = np.random.default_rng(0).normal(size=len(log))
    result = evaluate(log, **QUICK | shown_by, train_on="both")
    assert set(result.curves["model"]) - {"x"} == {"logistic"}
    message = result.checks.set_index("check").loc["correction", "message"]
    assert message.startswith("NOT corrected") and "most clearly in 'x'" in message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": sl.SelectionClassifier(strata="court")}, "strata='court', but the audit"),
        ({"model": KNeighborsClassifier(), "train_on": "all"}, "takes no sample_weight"),
        ({"features": None, "score": "x", "train_on": "all"}, "needs `features`"),
    ],
)
def test_options_that_disagree_are_refused(log, options, message):
    with pytest.raises(sl.InputError, match=message):
        evaluate(log, **QUICK | options)


def test_no_corrected_score_depends_on_its_own_outcome(log):
    def scores(frame):
        ready = prepared(frame, score=None, features="x")
        return pd.Series(Folds(ready, 0).scores(DecisionTreeClassifier(), True), ready.row)

    row = log["failed"].first_valid_index()
    before = scores(log)
    after = scores(log.assign(failed=log["failed"].mask(log.index == row, 1 - log["failed"])))
    assert after[row] == before[row]
    assert not after.equals(before)


def by_name(frame):
    return frame[["x"]]


def by_position(array):
    return array[:, :1]


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
        make_pipeline(FunctionTransformer(by_name), LogisticRegression()),
        make_pipeline(FunctionTransformer(by_position), LogisticRegression()),
        HistGradientBoostingClassifier(max_iter=5, categorical_features=["band"]),
    ],
)
def test_each_estimator_gets_its_features_in_a_form_that_it_takes(log, model):
    frame = log.assign(
        band=pd.cut(log["x"], 3).astype(str).mask(log.index % 9 == 0),
        gappy=log["x"].mask(log.index % 7 == 0),
    )
    ready = prepared(frame, score=None, features=["x", "band", "gappy"])
    assert np.corrcoef(Folds(ready, 0).scores(model, False), ready.features["x"])[0, 1] > 0.7
