"""Training on logs that a rule decides, in whole or in part."""

import pickle

import numpy as np
import pytest
from helpers import prepared
from sklearn.linear_model import LogisticRegression

import selective_labels as sl
from selective_labels.simulation.lender import SCORECARD
from selective_labels.training.correction import corrected_labels

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

RULE = {"automatic": -1, "incumbent": "incumbent"}
COLUMNS = ["judge", "accepted", "incumbent", "x", "w"]


def simulated(seed=0, **changes):
    world = {"cases_per_judge": 1500, "rule_cutoffs": [0.55], "rule_band": 0.5, "intercept": -1.5}
    return sl.simulate(seed=seed, **SCORECARD | world | changes)


@pytest.fixture(scope="module")
def log():
    return simulated(incumbent_noise=0)


def fitted(log, columns=COLUMNS, **options):
    options = {"decision_maker": "judge", "decision": "accepted"} | options
    return sl.SelectionClassifier(**options).fit(log[columns], log["failed"])


def labels_of(frame, train=None, **options):
    ready = prepared(frame, score=[], features=["x", "w"], **options)
    labels = corrected_labels(ready, None if train is None else train[ready.row])
    assert labels.corrected
    return labels.chance[np.argsort(ready.row)]


def test_only_the_cases_that_people_rejected_get_an_estimate(log):
    chance, ruled, accepted = labels_of(log, **RULE), log["judge"] == -1, log["accepted"] == 1
    assert np.array_equal(np.isnan(chance), ruled & ~accepted)
    assert np.array_equal(chance[accepted], log["failed"][accepted])
    estimated = ~ruled & ~accepted
    truth, like_accepted = (log["would_fail"][c].mean() for c in (estimated, ~ruled & accepted))
    assert abs(chance[estimated].mean() - truth) < (truth - like_accepted) / 2


def test_held_out_outcomes_change_no_label(log):
    train = np.arange(len(log)) % 4 > 0
    flipped = log.assign(failed=log["failed"].where(train, 1 - log["failed"]))
    first, second = (labels_of(frame, train, **RULE) for frame in (log, flipped))
    assert np.isnan(first[~train]).all()
    assert second == pytest.approx(first, abs=1e-6, nan_ok=True)


def test_leaving_out_the_rules_rejects_does_not_bias_the_fit():
    """The cut-off is on a feature, so the risk beyond it should be right on average over logs."""
    errors = []
    for seed in range(6):
        log = simulated(seed, incumbent_noise=0)
        seen = log[log["accepted"] == 1]
        barred = log[(log["judge"] == -1) & (log["accepted"] == 0)]
        models = fitted(log, **RULE), LogisticRegression().fit(seen[["x", "w"]], seen["failed"])
        risks = [model.predict_proba(barred[["x", "w"]])[:, 1].mean() for model in models]
        errors.append(np.array(risks) - barred["would_fail"].mean())
    bias, usual_bias = np.mean(errors, axis=0)
    assert abs(bias) < abs(usual_bias) / 2


def test_the_incumbent_is_a_feature_only_if_listed(log):
    model = pickle.loads(pickle.dumps(fitted(log, **RULE)))
    assert list(model.feature_names_in_) == ["x", "w"]
    assert model.predict_proba(log[["x", "w"]]).shape == (len(log), 2)
    rejects = ((log["judge"] == -1) & (log["accepted"] == 0)).sum()
    assert any(f"A rule rejected {rejects:,} cases" in note for note in model.notes_)
    listed = fitted(log, features=["incumbent", "w"], **RULE)
    assert listed.corrected_ and list(listed.feature_names_in_) == ["incumbent", "w"]


def test_a_cut_off_that_people_sign_is_found_from_the_incumbent(log):
    signed = log.assign(judge=log["judge"].where(log["judge"] >= 0, log.index % 16))
    beyond = log["incumbent"] > log["incumbent"][log["accepted"] == 1].max()
    assert np.array_equal(np.isnan(labels_of(signed, incumbent="incumbent")), beyond)


def test_cases_that_the_incumbent_did_not_score_need_a_rank(log):
    gappy = log.assign(incumbent=log["incumbent"].mask(log.index % 500 == 0))
    with pytest.raises(sl.InputError, match="missing_score"):
        fitted(gappy, **RULE)
    assert fitted(gappy, missing_score="riskiest", **RULE).corrected_


@pytest.mark.parametrize("options", [RULE, {"decision_maker": None, "incumbent": "incumbent"}])
def test_a_log_with_no_people_gets_the_usual_model(options):
    log = simulated(rule_band=0)
    model, seen = fitted(log, features=["x", "w"], **options), log["accepted"] == 1
    assert not model.corrected_ and "a rule decided every case" in model.notes_[0]
    usual = LogisticRegression().fit(log.loc[seen, ["x", "w"]], log["failed"][seen])
    assert model.predict_proba(log) == pytest.approx(usual.predict_proba(log[["x", "w"]]), abs=2e-3)


@pytest.mark.parametrize(
    ("changes", "options", "doubt"),
    [({}, {"automatic": -1}, "With no `incumbent`"), ({"knock_out": 0.05}, RULE, "No cut-off on")],
)
def test_a_rule_that_is_not_explained_is_said_to_be(changes, options, doubt):
    log = simulated(**changes)
    assert any(doubt in note for note in fitted(log, **options).notes_)
    barred = (log["judge"] == -1) & (log["accepted"] == 0)
    assert np.array_equal(np.isnan(labels_of(log, **options)), barred)
