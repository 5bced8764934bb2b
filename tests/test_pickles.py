"""Estimators that were pickled by a release still open, and work."""

import gzip
import json
import pickle
import pickletools
import subprocess
import sys
from dataclasses import make_dataclass
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from pickles.inputs import cases_of, expected_of, folder_of, inputs_of, outputs_of
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import selective_labels as sl
from selective_labels import old_pickles
from selective_labels.offsets import FrequencySeverity, OffsetClassifier, OffsetRegressor, load
from selective_labels.offsets.storage.files import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

CASES = {
    f"{release}/{name}": case
    for release in ("7f16cc4", "41ab865", "0.4.0")
    for name, case in cases_of(release).items()
}
FITTED_HERE = [name for name in CASES if "/offsets" in name or "/selection" in name]
WITH_OWN_LEARNER = {"offsets_own_learner", "offsets_own_stage_one", "offsets_premium_boosted"}
ESTIMATORS = [sl.SelectionClassifier, OffsetRegressor, OffsetClassifier, FrequencySeverity]


def content_of(name):
    case = CASES[name]
    return gzip.decompress((folder_of(case) / f"{case['name']}.pickle.gz").read_bytes())


def paths_in(content):
    """Each (module, name) that the pickle looks up, read from its opcodes without running them."""
    memo, pushed, paths = [], [], set()
    for opcode, argument, _ in pickletools.genops(content):
        if opcode.name == "MEMOIZE":
            memo.append(pushed[-1])
        elif opcode.name.endswith("GET"):
            pushed.append(memo[argument])
        elif opcode.name != "FRAME":
            if opcode.name == "STACK_GLOBAL":
                paths.add(tuple(pushed[-2:]))
            pushed.append(argument)
    return paths


def our_paths_in(content):
    return {path for path in paths_in(content) if "selective_labels" in path[0]}


def opened(name):
    """Other libraries promise nothing of pickles across versions, so only they excuse a failure."""
    try:
        models = pickle.loads(content_of(name))
        outputs_of(models["fitted"], CASES[name])
        repr(models)
    except Exception as error:
        versions = json.loads((folder_of(CASES[name]) / "versions.json").read_text())
        libraries = {module.split(".")[0] for module, _ in paths_in(content_of(name))}
        for library in sorted(libraries & {*versions}):
            made, here = versions[library], import_module(library).__version__
            if made != here:
                pytest.skip(f"It holds objects of {library} {made}, and this is {here}: {error!r}")
        raise
    return models


def assert_same(outputs, expected, tolerance=1e-9):
    for method, values in expected.items():
        if isinstance(values[0], str):
            assert outputs[method] == values
        else:
            np.testing.assert_allclose(outputs[method], values, rtol=tolerance)


def test_every_path_that_a_pickle_names_is_importable():
    ours = set().union(*(our_paths_in(content_of(name)) for name in CASES))
    named = old_pickles.NAMED.items()
    listed = {(f"selective_labels.{m}", n) for m, names in named for n in names.split()}
    assert ours == listed
    assert [path for path in ours if not hasattr(import_module(path[0]), path[1])] == []


@pytest.mark.parametrize("name", CASES)
def test_it_predicts_as_it_did(name):
    model, case = opened(name)["fitted"], CASES[name]
    assert_same(outputs_of(model, case), expected_of(case))
    content = pickle.dumps(model, protocol=4)
    assert our_paths_in(content) <= {(kind.__module__, kind.__name__) for kind in ESTIMATORS}
    assert_same(outputs_of(pickle.loads(content), case), expected_of(case))
    assert getattr(model, "corrected_", None) == case["corrected"]


@pytest.mark.parametrize("name", FITTED_HERE)
def test_it_can_be_shown_cloned_and_fitted_again(name, monkeypatch):
    monkeypatch.chdir(folder_of(CASES[name]))  # one of them names a file of fixed factors
    models, case = opened(name), CASES[name]
    for model in models.values():
        assert repr(model).startswith(f"{type(model).__name__}(")
        assert repr(clone(model)) == repr(model)
    with pytest.raises(NotFittedError):
        outputs_of(models["unfitted"], case)
    # A later release may fit better, but nothing of the old fit may linger.
    refitted, fresh = (outputs_of(m.fit(*inputs_of(case)), case) for m in models.values())
    assert_same(refitted, fresh)


@pytest.mark.parametrize("name", [name for name in CASES if "/offsets" in name])
def test_it_can_be_saved_or_says_why_not(name, tmp_path):
    model, case = opened(name)["fitted"], CASES[name]
    assert model.summary().startswith("Model: ")
    if case["name"] in WITH_OWN_LEARNER:
        with pytest.raises(sl.InputError, match="Use pickle or joblib"):
            model.save(tmp_path)
    else:
        model.save(tmp_path)
        assert json.loads((tmp_path / "model.json").read_text())["format_version"] == FORMAT_VERSION
        assert_same(outputs_of(load(tmp_path), case), expected_of(case))


@pytest.mark.parametrize("release", ["7f16cc4", "41ab865"])
def test_it_keeps_the_old_value_of_an_option_whose_default_changed(release):
    models = opened(f"{release}/offsets_tweedie")
    for holder in (*models.values(), models["fitted"].saved_.options):
        assert holder.weight_by_exposure is False


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_estimator_gains_an_option_that_was_added_later(kind, monkeypatch):
    parts = [OffsetRegressor(), OffsetRegressor(), "claims"] if kind is FrequencySeverity else []
    content = pickle.dumps(kind(*parts))
    how = {"bases": (kind,), "kw_only": True, "eq": False, "repr": False}
    later = make_dataclass(kind.__name__, [("novelty", str, "usual")], **how)
    monkeypatch.setattr(import_module(kind.__module__), kind.__name__, later)
    assert clone(pickle.loads(content)).get_params()["novelty"] == "usual"


def test_a_subclass_gains_its_parents_later_options_and_keeps_its_own():
    model = opened("7f16cc4/offsets_own_subclass")["unfitted"]
    del model.drop_zero_exposure
    again = pickle.loads(pickle.dumps(model))
    assert (again.drop_zero_exposure, again.exposure) == (False, "years")


def test_a_record_gains_a_field_that_was_added_later():
    state = opened("41ab865/offsets_merged")["fitted"].__getstate__()
    del state["saved_"]["header"], state["saved_"]["options"]["codes"]
    (model := OffsetRegressor()).__setstate__(state)
    assert (model.saved_.header, model.saved_.options.codes) == ([], {})


def test_a_pickle_of_a_later_format_is_refused():
    state = OffsetRegressor().__getstate__() | {"_format_version": FORMAT_VERSION + 1}
    with pytest.raises(sl.InputError, match="Upgrade"):
        OffsetRegressor().__setstate__(state)


@pytest.mark.parametrize("name", ["41ab865/selection_scorecard", "7f16cc4/offsets_premium"])
def test_a_pickle_keeps_a_users_attributes_and_the_codes_of_notes(name):
    model = opened(name)["fitted"].fit(*inputs_of(CASES[name]))
    model.owner = {"team": "motor", "rates": pd.DataFrame({"rate": [0.1]})}
    again = pickle.loads(pickle.dumps(model))
    assert again.owner["team"] == "motor" and again.owner["rates"].equals(model.owner["rates"])
    assert vars(again).keys() == vars(model).keys()
    assert model.notes_ and again.notes_ == model.notes_
    assert list(map(vars, again.notes_)) == list(map(vars, model.notes_))


@pytest.mark.parametrize("name", ["tariff_edited", "tariff_card", "tariff_premium"])
def test_a_tariff_keeps_its_rows_edits_and_points(name):
    loaded = load(ROOT / f"tests/saved_models/41ab865/{name}.csv")
    old = opened(f"41ab865/{name}")["fitted"]
    for model in (old, *pickle.loads(pickle.dumps([old, loaded]))):
        pd.testing.assert_frame_equal(model.changes(), loaded.changes())
        pd.testing.assert_frame_equal(model.tariff(), loaded.tariff())
        assert model.to_sql() == loaded.to_sql()
        if name == "tariff_card":
            pd.testing.assert_frame_equal(model.scorecard(), loaded.scorecard())


@pytest.mark.parametrize("name", ["7f16cc4/selection_logistic", "41ab865/selection_incumbent"])
def test_a_logistic_model_can_still_be_saved(name, tmp_path):
    opened(name)["fitted"].save(tmp_path)
    model, case = load(tmp_path), CASES[name]
    assert_same(outputs_of(model, case), {"predict_proba": case["outputs"]["predict_proba"]})
    assert len(model.scorecard())


@pytest.mark.parametrize("library", ["pickle", "joblib"])
def test_it_opens_as_the_first_call_of_a_process(library, tmp_path):
    names = ["7f16cc4/selection_logistic", "7f16cc4/offsets_terms_glm", "41ab865/tariff_card"]
    for place, name in enumerate(names):
        opened(name)  # skips if another library's version is at fault
        (tmp_path / str(place)).write_bytes(content_of(name))
    program = (
        f"import {library}\n"
        f"print(*(type({library}.load(open(n, 'rb'))['fitted']).__name__ for n in '012'))"
    )
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert said.split() == ["SelectionClassifier", "OffsetRegressor", "OffsetClassifier"]


def test_an_estimator_is_found_after_its_module_has_moved():
    module = old_pickles._OldModule("selective_labels.offsets.estimators")
    assert module.OffsetRegressor is OffsetRegressor
    assert not hasattr(module, "Novelty")
