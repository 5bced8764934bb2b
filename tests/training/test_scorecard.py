"""A scorecard is trained as any model is, and what is saved predicts as the classifier does."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import run, run_offsets
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import selective_labels as sl
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.options import LogOptions
from selective_labels.files.table import Table
from selective_labels.offsets import OffsetClassifier, banding, load
from selective_labels.training.folds import Folds
from selective_labels.training.fractional import fit_to_chances

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
ROLES = {"decision_maker": "judge", "decision": "accepted"}
FEATURES = ["x", "income", "zone", "owner"]
FLAGS = ["--decision-maker", "judge", "--decision", "accepted", "--outcome", "failed"]
FLAGS += [word for name in FEATURES for word in ("--features", name)]


@pytest.fixture(scope="module")
def log():
    log = sl.simulate(seed=0, judges=40, cases_per_judge=150)
    rng = np.random.default_rng(0)
    income = rng.lognormal(10, 0.5, len(log)).round()
    return log.assign(
        income=rng.choice([np.nan, -1, 1], len(log), p=[0.05, 0.05, 0.9]),
        zone=rng.choice(["N1", "N2", "S", "rare", None], len(log), p=[0.3, 0.3, 0.3, 0.01, 0.09]),
        owner=rng.random(len(log)) < 0.5,
    ).assign(income=lambda log: log["income"].mask(log["income"] == 1, income))


def trained(log, estimator="scorecard", **options):
    model = sl.SelectionClassifier(estimator, **ROLES | {"features": FEATURES} | options)
    return model.fit(log.drop(columns="failed"), log["failed"])


def train(*arguments):
    result = run("train", *arguments)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def unfamiliar(log):
    new = log[FEATURES].head(40).reset_index(drop=True).astype({"owner": object})
    new.loc[0, "zone"], new.loc[1, "x"], new.loc[2, "income"] = "abroad", np.nan, 1e9
    new.loc[3, "zone"], new.loc[4, "owner"] = " n1", None
    return new


def test_the_correction_brings_a_scorecard_nearer_the_truth_on_rejected_cases(log):
    corrected, usual = trained(log), trained(log, decision_maker=None)
    assert corrected.corrected_ and not usual.corrected_
    assert isinstance(corrected.estimator_, OffsetClassifier)
    rejected = log[log["accepted"] == 0]
    errors = [
        abs(model.predict_proba(rejected)[:, 1].mean() - rejected["would_fail"].mean())
        for model in (corrected, usual)
    ]
    assert errors[0] < errors[1] / 2
    assert not any("taken as an amount" in note for note in corrected.notes_)


@pytest.mark.parametrize("clustered", [False, True])
def test_no_pair_of_rows_and_no_cluster_straddles_a_fold(clustered, monkeypatch):
    dealt, deal = [], banding._fold_shares
    monkeypatch.setattr(banding, "_fold_shares", lambda b: dealt.append(deal(b)) or dealt[-1])
    x, clusters = np.linspace(-2, 2, 500), np.arange(500) // 5 if clustered else None
    model = OffsetClassifier(bands={"x": "auto"})
    fit_to_chances(model, pd.DataFrame({"x": x}), expit(x), 0, clusters)
    failures, successes = np.split(dealt[0].argmax(axis=1), 2)
    assert (failures == successes).all() and np.bincount(failures).tolist() == [100] * 5
    assert (np.ptp(failures.reshape(-1, 5), axis=1) == 0).all() == clustered


def test_the_term_options_shape_it_and_the_order_of_rows_does_not(log):
    terms = {
        "bands": {"income": [20_000]},
        "merge": {"zone": {"north": ["N1", "N2"]}},
        "monotone_constraints": {"x": 1},
    }
    model = trained(log, **terms)
    points = model.estimator_.scorecard().set_index(["feature", "level"])["points"]
    assert points["zone", "N1"] == points["zone", "N2"]
    assert list(points["income"].index) == ["under 20000", "20000 and over", "code -1", "(missing)"]
    assert len(points["x"]) > 3 and points["x"].is_monotonic_decreasing
    shuffled = log.sample(frac=1, random_state=0)
    again = pickle.loads(pickle.dumps(clone(model).fit(shuffled, shuffled["failed"])))
    assert again.predict_proba(log) == pytest.approx(model.predict_proba(log), abs=1e-6)


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        ("logistic", {"bands": {"x": [0]}}, 'needs `estimator="scorecard"`'),
        ("scorecard", {"caps": {"judge": [0, 1]}}, "not among `features`"),
        ("scorecard", {"monotone_constraints": {"x": 2}}, "monotone_constraints"),
    ],
)
def test_bad_terms_are_refused(log, estimator, options, message):
    with pytest.raises(sl.InputError, match=message):
        trained(log, estimator, **options)


@pytest.mark.parametrize(
    "estimator",
    [
        "logistic",
        "scorecard",
        OffsetClassifier(splines="x", interactions=[["x", "owner"]], min_level_share=0.05),
        OffsetClassifier("lightgbm", learner_params={"early_stopping_rounds": 3}),
    ],
    ids=["logistic", "scorecard", "glm", "lightgbm"],
)
def test_a_saved_model_predicts_from_raw_columns_as_the_classifier_does(log, estimator, tmp_path):
    named = log.assign(failed=log["failed"].map({0: "good", 1: "bad"}))
    model, new = trained(named, estimator, failure="bad"), unfamiliar(log)
    model.save(tmp_path)
    loaded = load(tmp_path)
    assert model.classes_.tolist() == ["bad", "good"] == loaded.classes_.tolist()[::-1]
    assert loaded.predict_proba(new)[:, ::-1] == pytest.approx(model.predict_proba(new), abs=1e-12)
    assert loaded.predict(new).tolist() == model.predict(new).tolist()
    assert loaded.flags(new)[0] == "unseen level in zone"
    if isinstance(estimator, str):
        loaded.scorecard().to_csv(tmp_path / "card.csv", index=False)
        card = load(tmp_path / "card.csv")
        assert card.predict_proba(new) == pytest.approx(loaded.predict_proba(new), abs=1e-9)


def test_a_saved_logistic_model_explains_a_case_against_the_average_one(log, tmp_path):
    trained(log, "logistic", decision_maker=None).save(tmp_path)
    effects = load(tmp_path).contributions(log[log["accepted"] == 1])[FEATURES]
    assert effects.mean().to_numpy() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("estimator", ["gradient_boosting", make_pipeline(OffsetClassifier())])
def test_a_model_that_cannot_be_saved_says_so(log, estimator, tmp_path):
    with pytest.raises(sl.InputError, match=r"can't be saved.*pickle"):
        trained(log, estimator, decision_maker=None).save(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--model", "scorecard", "--merge", "zone=north:N1,N2", "--monotone-constraints", "x=1"],
    ],
    ids=["logistic", "scorecard"],
)
def test_train_writes_a_model_and_a_scorecard_that_give_its_scores(log, flags, tmp_path):
    log.to_csv(file := tmp_path / "log.csv", index=False)
    unfamiliar(log).to_csv(new := tmp_path / "new.csv", index=False)
    said = train(file, *FLAGS, *flags, "--new-cases", new, "--out", out := tmp_path / "o")
    assert "model.json, scorecard.csv, tariff.sql, scorecard.sql in" in said
    expected = pd.read_csv(out / "new_scores.csv")["trained_risk"].to_numpy()
    for model in (out, out / "scorecard.csv"):
        priced = tmp_path / f"{model.stem}_priced.csv"
        run_offsets("predict", model, new, "--points", "--reasons", 2, "--out", priced)
        found = pd.read_csv(priced)
        assert found["prediction"].to_numpy() == pytest.approx(expected, abs=1e-9)
        usual = found[found["prediction"].between(1e-6, 1 - 1e-6)]
        odds = (1 - usual["prediction"]) / usual["prediction"]
        assert (usual["points"] - 600 - 20 * np.log2(odds / 50)).abs().max() <= 2.5


def test_train_spares_a_users_model_and_leaves_no_stale_one(log, tmp_path):
    log.to_csv(file := tmp_path / "log.csv", index=False)
    out = tmp_path / "out"
    flags = ["--decision", "accepted", "--outcome", "failed", "--features", "x", "--out", out]
    assert "model.json, scorecard.csv, tariff.sql, scorecard.sql in" in train(file, *flags)
    assert load(out / "model.json").features_ == ["x"]
    assert "No model.json was written" in train(file, *flags, "--model", "gradient_boosting")
    assert not (out / "scorecard.csv").exists() and not (out / "model.json").exists()
    (out / "model.json").write_text("{}")
    assert "would overwrite 'model.json'" in run("train", file, *flags).output
    assert json.loads((out / "model.json").read_text()) == {}


def test_evaluate_takes_a_scorecard_by_name_or_with_terms(log):
    shaped = sl.SelectionClassifier("scorecard", bands={"x": [0]})
    result = sl.evaluate(log, **ROLES, outcome="failed", features="x", model=["scorecard", shaped])
    assert set(result.verdicts["model"]) == {"scorecard", "scorecard_corrected"}


@pytest.mark.parametrize(("model", "status"), [("scorecard", "ok"), ("logistic", "warning")])
def test_a_special_code_fails_the_audit_only_if_it_is_taken_as_an_amount(log, model, status):
    result = sl.evaluate(log, **ROLES, outcome="failed", features=["x", "income"], model=model)
    assert result.checks.set_index("check")["status"]["special_codes"] == status


@pytest.mark.slow
def test_on_real_loans_a_scorecard_ranks_about_as_well_as_logistic_regression(public_data):
    loans = pd.read_csv(public_data / "lending_club_log.csv.gz")
    features = loans.loc[:, "amount":"utilisation"].columns
    roles = {"decision": "accepted", "outcome": "failed", "features": list(features)}
    folds = Folds(log := DecisionLog.read(Table(loans), LogOptions.checked(roles)), seed=0)
    truth, scores = loans["truth"].to_numpy()[log.row], []
    for model in ("logistic", "scorecard"):
        risk, seen = folds.scores(model, corrected=False), log.decisions.observed
        scores.append([roc_auc_score(truth[seen], risk[seen]), roc_auc_score(truth, risk)])
    assert (np.diff(scores, axis=0) > -0.015).all()


@pytest.mark.parametrize("model", ["logistic", "scorecard"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_cards_shares_are_of_every_row_of_the_log(model, weight, tmp_path):
    log = sl.simulate(seed=0, judges=10, cases_per_judge=200)
    log = log.assign(high=np.where(log["x"] > 0, "yes", "no"), w=3 - 2 * log["accepted"])
    log["accepted"] = log["accepted"].mask(log.index % 9 == 0, 2)
    roles = {"decision": "accepted", "ignore_decisions": 2, "weight": weight}
    fitted = sl.SelectionClassifier(model, features="high", **roles).fit(log, log["failed"])
    fitted.save(tmp_path)
    share = load(tmp_path).scorecard().query("level == 'yes'")["share"].item()
    assert share == pytest.approx(np.average(log["x"] > 0, weights=log.get(weight)))
