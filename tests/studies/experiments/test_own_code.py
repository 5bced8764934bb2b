"""A researcher's own worlds, methods and models."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, curve, evaluate
from sklearn.metrics import roc_auc_score

import selective_labels as sl
from selective_labels.studies.config import Config
from selective_labels.studies.dependencies import own_files, study_files
from selective_labels.studies.experiments.replicate import (
    estimate_batch,
    run_batch,
    score_batch,
    simulate_batch,
)

BASE = yaml.safe_load((ROOT / "config.yaml").read_text())
MINE = """
import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

def ward(seed, size=600, fault=None):
    rng = np.random.default_rng(None if fault == "unseeded" else seed)
    score, secret = rng.normal(size=(2, size))
    log = pd.DataFrame({
        "judge": rng.choice(["Ann", "Bo", "Cy"], size),
        "score": np.where(rng.random(size) < 0.1, np.nan, score),
        "wing": rng.choice(["east", "west"], size),
        "secret": secret,
        "accepted": score + secret < 0.5,
        "would_fail": (score + secret + rng.normal(size=size) > 0) / (1 + (fault == "chance")),
    }, index=np.arange(size)[::-1] // 2)
    return log.drop(columns="accepted") if fault == "column" else log

def flat(cases, rates):
    return [r * cases.failed.sum() / cases.accepted.sum() if r < 0.55 else np.nan for r in rates]

def lottery(cases, rates):
    return rates * np.random.random()

def vandal(cases, rates):
    cases.score[:], cases.failed[:], rates[:] = 0, True, 0
    return rates

def spy(cases, rates):
    assert not cases.failed[~cases.accepted].any()
    assert list(cases.log.features) == ["score", "wing"]
    return rates

def short(cases, rates):
    return rates[:2]

def seven(cases, rates):
    return rates * 0 + 7

def silent(cases, rates):
    return rates * np.nan

def extrapolation(cases, rates):
    return rates / 8

def contraction(cases, rates):
    return rates

class Counter:
    fits = 0

    def fit(self, cases):
        self.fits += 1

    def curve(self, rates):
        return rates * self.fits / 10

counter = Counter()

def stump(seed):
    return DecisionTreeClassifier(max_depth=1, random_state=seed)

class Backwards:
    def fit(self, X, y):
        return self

    def decision_function(self, X):
        return -X["x"].to_numpy()
"""


@pytest.fixture(autouse=True)
def study_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("mine.py").write_text(MINE)


def studies(**sweep):
    entry = {"world": "mine.py:ward", "features": ["score", "wing"], "methods": ["mine.py:flat"]}
    bare = BASE | dict.fromkeys(["beyond", "decisions", "coverage"])
    config = Config.checked(bare | {"sweeps": {"s": entry | sweep}})
    return [config.sweep_study("s", point) for point in config.sweeps["s"].points]


def test_a_function_is_scored_where_it_answers(small_log):
    found = curve(evaluate(small_log, methods=["mine.py:flat"], rates=[0.2, 0.5, 0.9]), "flat")
    assert found.to_dict() == pytest.approx({r: r * small_log["failed"].mean() for r in (0.2, 0.5)})


def test_a_method_that_never_answers_gets_a_warning(small_log):
    result = evaluate(small_log, methods=["contraction", "mine.py:silent"])
    assert "'silent' gave no answer at any rate" in " ".join(str(result).split())


def test_a_later_built_in_gives_way_to_a_users_method(small_log):
    result = evaluate(small_log, methods=["extrapolation", "mine.py:extrapolation"], rates=[0.4])
    assert list(curve(result, "extrapolation")) == [0.05]
    assert any("takes the place of the built-in" in note for note in result.notes)


def test_a_method_cannot_spoil_another(small_log):
    alone, beside = (
        evaluate(small_log, methods=[*more, "contraction"]) for more in ([], ["mine.py:vandal"])
    )
    pd.testing.assert_series_equal(curve(alone, "contraction"), curve(beside, "contraction"))
    pd.testing.assert_frame_equal(alone.policies, beside.policies)


def test_own_models_are_fitted_and_named(small_log):
    result = evaluate(small_log, features="x", model=["mine.py:stump", "mine.py:Backwards"])
    auc = result.metrics.query("metric == 'auc'").set_index("model")["accepted_only"]
    assert auc["Backwards"] == pytest.approx(1 - auc["x"])
    assert 0.55 < auc["stump"] < auc["x"]


def test_numbers_depend_on_no_batch_and_methods_see_no_truth():
    methods = [f"mine.py:{name}" for name in ("lottery", "counter", "Counter", "spy")]
    (study,) = studies(methods=methods, model="mine.py:stump")
    whole, alone = run_batch(study, [0, 1]), run_batch(study, [1])
    pd.testing.assert_frame_equal(whole[whole["replicate"] == 1].reset_index(drop=True), alone)
    assert whole.query("method == 'lottery' and point == 0.5")["failure_rate"].nunique() == 2


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"world": "yours.py:ward"}, "no file 'yours.py'"),
        ({"world": "mine.py:wart"}, "defines no 'wart'. Did you mean 'ward'"),
        ({"world": "mine.py"}, "as in mine.py:name"),
        ({"grid": {"sise": [1]}}, "Unknown parameter of mine.py:ward 'sise'. Did you mean 'size'"),
        ({"world": None, "features": None, "grid": {"beta": [1]}}, "Unknown key 'beta'"),
        ({"grid": {"size": [5, 5.0]}}, "lists a value twice"),
        ({"features": None}, "Name the features"),
        ({"features": ["would_fail"]}, "can't be a feature"),
        ({"methods": ["mine.py:contraction"]}, "A built-in method is called"),
        ({"against": "contraction"}, "Unknown method under against"),
        ({"model": "mine.py:counter"}, "mine.py:counter must be .* classifier"),
    ],
)
def test_faults_in_the_config_stop_before_any_job(sweep, message):
    with pytest.raises(sl.InputError, match=message):
        studies(**sweep)


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"grid": {"fault": ["column"]}}, "mine.py:ward returned no column 'accepted'"),
        ({"grid": {"fault": ["chance"]}}, "mine.py:ward returned a faulty log.*would_fail"),
        ({"grid": {"fault": ["unseeded"]}}, "two different logs for one seed"),
        ({"grid": {"size": [-1]}}, r"(?s)mine.py:ward raised.*mine.py\", line 8.*negative"),
        ({"methods": ["mine.py:short"]}, r"'short' must return .* the shape \(2,\)"),
        ({"methods": ["mine.py:seven"]}, "'seven' returned a failure rate of 7.0"),
    ],
)
def test_faults_in_a_job_name_the_function_and_the_seed(sweep, message):
    (study,) = studies(**sweep)
    with pytest.raises(sl.InputError, match=message) as fault:
        run_batch(study, [3])
    assert f"replicate 3, whose seed is {study.seed_of(3, 0)}" in str(fault.value)
    assert "selective_labels/" not in str(fault.value)


def test_a_file_depends_on_the_local_modules_that_it_imports():
    Path("kit").mkdir()
    sources = {
        "top.py": "import numpy\ndef f():\n    from kit.first import g",
        "kit/__init__.py": "",
        "kit/first.py": "from . import second",
        "kit/second.py": "import far",
        "kit/unused.py": "",
        "far.py": "",
    }
    for name, source in sources.items():
        Path(name).write_text(source)
    assert own_files(["contraction", "top.py:f"]) == sorted(sources.keys() - {"kit/unused.py"})


def test_a_parameter_may_name_a_file_or_a_folder():
    Path("parts").mkdir()
    for name in ("a.csv", "parts/b.csv"):
        Path(name).write_text("x")
    (study,) = studies(simulation={"fault": {"in": ["a.csv", "parts", ".", "/", "x" * 999]}})
    assert study_files(study) == ["a.csv", "mine.py", "parts/b.csv"]


def test_stored_logs_give_the_numbers_of_one_job():
    (study,) = studies(methods=["contraction", "imputation_nearest", "mine.py:lottery"])
    pd.to_pickle(score_batch(study, [0, 1]), "scored.pkl")
    apart = estimate_batch(study, [0, 1], Path("scored.pkl"))
    pd.testing.assert_frame_equal(apart, run_batch(study, [0, 1]), check_exact=True)


def test_the_main_experiment_can_store_a_column_of_numbers_and_text():
    mixed = "\ndef mixed(seed):\n    return ward(seed).assign(wing=[1, 'east', None] * 200)\n"
    Path("mine.py").write_text(MINE + mixed)
    (study,) = studies(world="mine.py:mixed")
    simulate_batch(study, [0]).to_parquet("cases.parquet")
    assert pd.read_parquet("cases.parquet")["wing"].value_counts().to_dict() == {
        "1": 200,
        "east": 200,
    }


def test_a_world_at_the_top_is_the_main_experiments_alone():
    own = {"world": "mine.py:ward", "features": ["score"], "world_parameters": {"size": 90}}
    config = Config.checked(BASE | own)
    assert len(config.main_study().draw(0)) == 90
    assert config.sweep_study("beta_z", {}) == Config.checked(BASE).sweep_study("beta_z", {})
    with pytest.raises(sl.InputError, match=r"world: Unknown parameter .* Did you mean 'size'"):
        Config.checked(BASE | own | {"world_parameters": {"sise": 9}})


def test_judges_of_a_table_see_its_private_columns():
    rng = np.random.default_rng(0)
    age, savings = rng.normal(size=(2, 3000))
    bad = np.where(age + 2 * savings + rng.normal(size=3000) > 0, "bad", "good")
    pd.DataFrame({"age": age, "savings": savings, "class": bad}).to_csv("credit.csv", index=False)
    settings = {"outcome": "class", "failure": "bad", "judges": 10}
    grid = {"private": [[], ["savings"]]}
    blind, sighted = studies(world="credit.csv", features=["age"], simulation=settings, grid=grid)

    logs = [study.draw(0) for study in (blind, sighted)]
    assert "savings" not in logs[1]
    np.testing.assert_allclose(np.sort(logs[1]["age"]), np.sort(age))
    skill = [roc_auc_score(log["would_fail"], ~log["accepted"]) for log in logs]
    assert skill[1] > skill[0] + 0.1
    assert set(run_batch(sighted, [0])["method"]) == {"flat"}
