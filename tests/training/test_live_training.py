import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import evaluate, prepared, run
from live_logs import LIVE, is_open, live_log, one_success_in_five, settled
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import selective_labels as sl
from selective_labels.training.fitted import known_outcomes

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.core.notes.Notice")
WORLD = {"cases_per_judge": 2000, "beta_w": 0.6, "failure_haste": 0.4, "growth": 1.4}
ROLES = {"decision_maker": "judge", "decision": "accepted", "features": ["x", "w"]}


def trained(log, estimator=None, **options):
    return sl.SelectionClassifier(estimator, **ROLES | options).fit(log, log["failed"])


def quality(model, new):
    risk = model.predict_proba(new)[:, 1]
    slope = sm.Logit(new["would_fail"], sm.add_constant(logit(risk))).fit(disp=0).params.iloc[1]
    return risk.mean(), slope, roc_auc_score(new["would_fail"], risk)


@pytest.mark.parametrize("estimator", ["logistic", "gradient_boosting", "scorecard"])
def test_a_live_log_trains_as_the_settled_one_does_and_beats_its_mature_cases(estimator):
    new, found = live_log(9, **WORLD), []
    for log in (live_log(seed, **WORLD) for seed in range(2)):
        live = trained(log, estimator, **LIVE)
        assert live.corrected_
        later = trained(settled(log), estimator, date="date")
        mature = trained(log, estimator, **LIVE | {"failed_on": None})
        found.append([quality(model, new) for model in (live, later, mature)])
    live, later, mature = np.mean(found, axis=0)
    assert live[:2] == pytest.approx(later[:2], rel=0.1)
    assert live[2] > mature[2] - 0.001


def test_an_open_cases_chance_comes_from_the_folds_own_rows():
    log = live_log()
    train = log["w"] > -0.5
    failed = log["failed"].where(train | (log["failed"] != 1), 0)
    other = log.assign(failed=failed, failed_on=log["failed_on"].where(failed == 1))

    def labels(table):
        read = prepared(table, score=None, features=["x", "w"], **LIVE)
        return pd.Series(known_outcomes(read, train.to_numpy()[read.row]), read.row).sort_index()

    pd.testing.assert_series_equal(labels(log), labels(other))
    assert labels(log)[is_open(log) & train].between(0, 1, "neither").all()


def test_the_classes_are_those_of_cases_that_have_ended():
    log = live_log(growth=3)
    names = log["failed"].map({0: "repaid", 1: "lost"}).mask(is_open(log), "")
    assert list(trained(log.assign(failed=names), failure="lost", **LIVE).classes_) == [
        "lost",
        "repaid",
    ]


def test_with_no_correction_the_weighted_fit_is_statsmodels():
    sample = one_success_in_five(settled(live_log(cases_per_judge=4000)))
    model, seen = (
        trained(sample, decision_maker=None, weight="weight"),
        sample.dropna(subset="failed"),
    )
    design = sm.add_constant(seen[["x", "w"]])
    reference = sm.GLM(seen["failed"], design, sm.families.Binomial(), var_weights=seen["weight"])
    expected = reference.fit().predict(design).to_numpy()
    assert model.predict_proba(seen)[:, 1] == pytest.approx(expected, abs=0.002)
    right = model.predict(seen) == seen["failed"]
    assert model.score(seen, seen["failed"]) == np.average(right, weights=seen["weight"])


@pytest.mark.parametrize("estimator", ["gradient_boosting", "scorecard"])
def test_a_sampled_log_trains_as_the_whole_one_does(estimator):
    log = settled(live_log(cases_per_judge=4000, min_rate=0.3))
    model = trained(one_success_in_five(log), estimator, weight="weight")
    assert model.corrected_
    assert quality(model, log)[:2] == pytest.approx(
        quality(trained(log, estimator), log)[:2], rel=0.1
    )


@pytest.mark.parametrize("more", [[], ["--trained-until", "2022-12-31"]])
def test_the_command_sets_its_models_against_the_projected_failures(tmp_path, more):
    log = live_log()
    log.to_csv(file := tmp_path / "log.csv", index=False)
    flags = [
        word for name, value in LIVE.items() for word in (f"--{name.replace('_', '-')}", value)
    ]
    roles = "--decision", "accepted", "--outcome", "failed", "--features", "x"
    assert run("train", file, *roles, *flags, *more, "--out", tmp_path / "out").exit_code == 0
    found = pd.read_csv(tmp_path / "out/training.csv").iloc[0]
    judged = log[(log["accepted"] == 1) & (log["date"] >= ("2023" if more else "2021"))]
    for column in ("mean_risk", "failure_rate"):
        assert found[column] == pytest.approx(judged["would_fail"].mean(), rel=0.12)


def test_a_model_that_takes_no_weights_is_refused_before_any_work():
    with pytest.raises(sl.InputError, match="takes no sample_weight"):
        evaluate(live_log(), features="w", model=KNeighborsClassifier(), **LIVE)
