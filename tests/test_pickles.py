"""Estimators that were pickled by a release still open, and work."""

import gzip
import json
import pickle
import pickletools
from importlib import import_module

import numpy as np
import pytest
from pickles.inputs import cases_of, expected_of, folder_of, inputs_of, outputs_of
from pydantic import Field, create_model
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import selective_labels as sl
from selective_labels.offsets import FrequencySeverity, OffsetClassifier, OffsetRegressor, load
from selective_labels.offsets.families import Family
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.storage.migrations import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

CASES = {
    f"{release}/{name}": case
    for release in ("7f16cc4", "41ab865")
    for name, case in cases_of(release).items()
}
FITTED_HERE = [name for name in CASES if "/offsets" in name or "/selection" in name]
WITH_OWN_LEARNER = {"offsets_own_learner", "offsets_own_stage_one", "offsets_premium_boosted"}
NAMED = {
    "log.features": "FeatureEncoder _Category _Number",
    "offsets.estimators": "OffsetClassifier OffsetRegressor",
    "offsets.families": "Family",
    "offsets.learners.glm": "GLM",
    "offsets.learners.kernel": "Kernel",
    "offsets.learners.lightgbm_trees": "LightGBM",
    "offsets.learners.neural": "Neural",
    "offsets.learners.own": "OwnRegressor",
    "offsets.learners.xgboost_trees": "XGBoost",
    "offsets.model": "Model Stage",
    "offsets.options": "ModelOptions",
    "offsets.premium": "FrequencySeverity",
    "offsets.storage.saved_model": "SavedModel",
    "offsets.storage.saved_premium": "SavedPremium",
    "offsets.tariffs.reading": "Tariff",
    "offsets.terms.categories": "Band Category",
    "offsets.terms.numbers": "Log Number Rank Spline",
    "terms.categories": "Band Category Code",
    "terms.numbers": "Log Number Rank Spline",
    "training.classifier": "SelectionClassifier",
    "training.fitted": "Fitted",
    "training.inputs": "as_array as_named_numbers as_read as_table",
}


def content_of(name):
    case = CASES[name]
    return gzip.decompress((folder_of(case) / f"{case['name']}.pickle.gz").read_bytes())


def paths_in(name):
    """Each (module, name) that the pickle looks up, read from its opcodes without running them."""
    memo, pushed, paths = [], [], set()
    for opcode, argument, _ in pickletools.genops(content_of(name)):
        if opcode.name == "MEMOIZE":
            memo.append(pushed[-1])
        elif opcode.name.endswith("GET"):
            pushed.append(memo[argument])
        elif opcode.name != "FRAME":
            if opcode.name == "STACK_GLOBAL":
                paths.add(tuple(pushed[-2:]))
            pushed.append(argument)
    return paths


def opened(name):
    """Other libraries promise nothing of pickles across versions, so only they excuse a failure."""
    try:
        models = pickle.loads(content_of(name))
        outputs_of(models["fitted"], CASES[name])
        repr(models)
    except Exception as error:
        versions = json.loads((folder_of(CASES[name]) / "versions.json").read_text())
        for library in sorted({module.split(".")[0] for module, _ in paths_in(name)} & {*versions}):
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
    ours = {path for name in CASES for path in paths_in(name) if "selective_labels" in path[0]}
    listed = {(f"selective_labels.{m}", n) for m, names in NAMED.items() for n in names.split()}
    assert ours == listed
    assert [path for path in ours if not hasattr(import_module(path[0]), path[1])] == []


@pytest.mark.parametrize("name", CASES)
def test_it_predicts_as_it_did(name):
    model, case = opened(name)["fitted"], CASES[name]
    assert_same(outputs_of(model, case), expected_of(case))
    assert_same(outputs_of(pickle.loads(pickle.dumps(model)), case), expected_of(case))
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
    for holder in (*models.values(), models["fitted"]._saved.options):
        assert holder.weight_by_exposure is False


@pytest.mark.parametrize(
    "kind", [sl.SelectionClassifier, OffsetRegressor, OffsetClassifier, FrequencySeverity]
)
def test_an_estimator_gains_an_option_that_was_added_later(kind, monkeypatch):
    parts = [OffsetRegressor(), OffsetRegressor(), "claims"] if kind is FrequencySeverity else []
    content = pickle.dumps(kind(*parts))

    def later_constructor(self, *, novelty="usual"):
        self.novelty = novelty

    monkeypatch.setattr(kind, "__init__", later_constructor)
    assert clone(pickle.loads(content)).get_params() == {"novelty": "usual"}


def test_a_subclass_gains_its_parents_later_options_and_keeps_its_own():
    model = opened("7f16cc4/offsets_own_subclass")["unfitted"]
    del model.drop_zero_exposure
    again = pickle.loads(pickle.dumps(model))
    assert (again.drop_zero_exposure, again.exposure) == (False, "years")


@pytest.mark.parametrize("record", [ModelOptions(seed=4), Family.named("tweedie")])
def test_a_record_gains_a_field_that_was_added_later(record, monkeypatch):
    kind, content = type(record), pickle.dumps(record)
    later = create_model(kind.__name__, __base__=kind, novelties=(list[str], Field([])))
    monkeypatch.setattr(import_module(kind.__module__), kind.__name__, later)
    first, second = pickle.loads(content), pickle.loads(content)
    assert first.model_dump() == record.model_dump() | {"novelties": []}
    assert first.novelties is not second.novelties
