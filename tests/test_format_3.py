"""The saved models, tariffs and scorecard of format 3 open, and predict as they did."""

import json

import numpy as np
import pytest
from helpers import LEARNERS, ROOT
from pickles.inputs import PREDICTED_ROWS, cases_of, inputs_of, outputs_of

from selective_labels.offsets import load
from selective_labels.offsets.storage.files import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

SAVED = ROOT / "tests/saved_models/3"
CASES = cases_of("0.4.0")
FILES = {path.name: CASES[path.stem] for path in sorted(SAVED.iterdir())}


def recording(key):
    return pytest.mark.parametrize("file", [file for file in FILES if key in FILES[file]])


def rows_of(file):
    return inputs_of(FILES[file], PREDICTED_ROWS)[0]


def test_every_case_and_every_learner_has_a_file():
    assert {case["name"] for case in FILES.values()} == set(CASES)
    assert {f"offsets_{learner}" for learner in LEARNERS} <= set(CASES)


@recording("outputs")
def test_it_predicts_as_it_did_and_after_saving_again(file, tmp_path):
    model, case = load(SAVED / file), FILES[file]
    model.save(tmp_path)
    method = "predict_proba" if "predict_proba" in case["outputs"] else "predict"
    for each in (model, load(tmp_path)):
        np.testing.assert_allclose(outputs_of(each, case)[method], case["outputs"][method], 1e-9)


@recording("flags")
def test_it_flags_the_rows_that_it_did(file):
    assert load(SAVED / file).flags(rows_of(file)).tolist() == FILES[file]["flags"]


@recording("points")
def test_it_gives_the_points_and_reasons_that_it_did(file):
    points = load(SAVED / file).points(rows_of(file), reasons=1)
    assert points.to_dict("list") == FILES[file]["points"]


@recording("errors")
def test_it_keeps_its_standard_errors(file):
    errors = load(SAVED / file).coefficients()["se"].fillna(0)
    assert errors.tolist() == pytest.approx(FILES[file]["errors"], rel=1e-9)


@pytest.mark.skipif(FORMAT_VERSION > 3, reason="a later format is written")
@pytest.mark.parametrize("file", [file for file in FILES if file.endswith(".json")])
def test_no_field_comes_or_goes_without_a_new_format(file, tmp_path):
    load(SAVED / file).save(tmp_path)
    written, stored = (json.loads(p.read_bytes()) for p in (tmp_path / "model.json", SAVED / file))
    assert written == stored
