"""The saved models, tariffs, scorecard and configs of 41ab865 open, and predict as they did."""

import gzip
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT
from pickles.inputs import PICKLES, PREDICTED_ROWS, cases_of, expected_of, inputs_of, outputs_of
from sklearn.metrics import mean_tweedie_deviance
from snakemake.utils import update_config

from selective_labels.files.table import Table
from selective_labels.offsets import Notice, load
from selective_labels.offsets.jobs.file_models import fit_as_asked
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.storage.files import FORMAT_VERSION
from selective_labels.studies.config import Config

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

SAVED = ROOT / "tests/saved_models/41ab865"
CASES = cases_of("41ab865")
FILES = sorted(path.name for path in SAVED.glob("*_*"))


def opened(file):
    return load(SAVED / file), CASES[file.partition(".")[0]]


def assert_predicts(model, case):
    method = "predict_proba" if "predict_proba" in case["outputs"] else "predict"
    np.testing.assert_allclose(
        outputs_of(model, case)[method], expected_of(case)[method], rtol=1e-9
    )


def test_every_case_has_a_file():
    assert {file.partition(".")[0] for file in FILES} == set(CASES)


@pytest.mark.parametrize("file", FILES)
def test_it_predicts_as_it_did_and_after_saving_again(file, tmp_path):
    model, case = opened(file)
    assert_predicts(model, case)
    model.save(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["format_version"] == FORMAT_VERSION
    assert_predicts(load(tmp_path), case)


@pytest.mark.parametrize("file", [f for f in FILES if "points" in CASES[f.partition(".")[0]]])
def test_it_gives_the_points_that_it_did_and_reasons_against_its_base_levels(file):
    model, case = opened(file)
    with pytest.warns(Notice, match="against the base level.*Fit the model again"):
        points = model.points(inputs_of(case, PREDICTED_ROWS)[0], reasons=1)
    assert points["points"].tolist() == case["points"]["points"]
    card = model.scorecard()
    assert set(points["reason_1"]) - {""} <= set(
        card["feature"][~card["points"].ge(0).fillna(False)]
    )
    assert points["reason_1"].any()


@pytest.mark.parametrize("file", [f for f in FILES if "errors" in CASES[f.partition(".")[0]]])
def test_it_keeps_its_standard_errors(file):
    model, case = opened(file)
    assert model.coefficients()["se"].fillna(0).tolist() == pytest.approx(case["errors"], rel=1e-9)


@pytest.mark.parametrize("family", ["tweedie", "gamma"])
def test_an_option_that_the_file_omits_keeps_its_old_value(family):
    assert load(SAVED / f"offsets_{family}.json").weight_by_exposure is False
    assert load(SAVED / f"offsets_{family}_per_year.json").weight_by_exposure is True


@pytest.mark.parametrize("pickled", [False, True])
def test_it_is_measured_as_it_was(pickled):
    def stored(name):
        if not pickled:
            return load(SAVED / f"{name}.json")
        content = gzip.decompress((PICKLES / f"41ab865/{name}.pickle.gz").read_bytes())
        return pickle.loads(content)["fitted"]

    X, y = inputs_of(CASES["offsets_tweedie_per_year"])
    model = stored("offsets_tweedie_per_year")
    unweighted = mean_tweedie_deviance(y, model.predict(X), power=model.power or 1.5)
    assert model.deviance(X, y) / len(y) == pytest.approx(unweighted)

    X, y = inputs_of(CASES["offsets_whole_weights"])
    times = 1 + np.arange(len(y)) % 3
    model, each = stored("offsets_whole_weights"), np.repeat(np.arange(len(y)), times)
    repeated = model.diagnostics(X.iloc[each], np.asarray(y)[each]).summary["d2_low"]
    assert model.diagnostics(X, y, times).summary["d2_low"] == pytest.approx(repeated)


def test_a_new_file_states_every_option(tmp_path):
    load(SAVED / "offsets_tweedie.json").save(tmp_path)
    stated = json.loads((tmp_path / "model.json").read_text())["options"]
    assert set(stated) == set(ModelOptions.model_fields)


def config_of(*files):
    merged = {}
    for file in files:
        update_config(merged, yaml.safe_load((SAVED / file).read_text()))
    return Config.checked(merged)


def test_the_released_config_opens_whole():
    given, config = yaml.safe_load((SAVED / "config.yaml").read_text()), config_of("config.yaml")
    assert config.simulation.model_dump(include=set(given["simulation"])) == given["simulation"]
    assert list(config.sweeps) == list(given["sweeps"])
    assert config.coverage.worlds == given["coverage"]["worlds"]


def test_a_users_config_opens_and_its_models_price_as_they_did(monkeypatch):
    monkeypatch.chdir(PICKLES / "41ab865")
    config = config_of("config.yaml", "mine.yaml")
    assert list(config.logs) == ["loans"]
    assert "bench_size" in config.sweeps and "judge_noise" not in config.sweeps
    rows = pd.read_parquet("policies.parquet")
    for name, expected in pd.read_csv(SAVED / "mine.csv").items():
        saved = fit_as_asked(Table(rows), config.offset_models[name]).saved
        prices = saved.predict(Table(rows.head(PREDICTED_ROWS)), with_offset=True)
        np.testing.assert_allclose(prices, expected, rtol=1e-6, err_msg=name)
