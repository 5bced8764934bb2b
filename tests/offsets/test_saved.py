"""A saved model opens whole and predicts as it did, or is refused.

Never regenerate the files in saved_models: they stand for the models that users have saved.
"""

import json
import re
from copy import deepcopy
from functools import reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest
from helpers import FAMILIES, LEARNERS, ROOT, claims, estimator, mean_of, target_of

import selective_labels as sl
from selective_labels.offsets import load

SAVED = ROOT / "tests/saved_models"
LEARNER = ("model", "stages", -1, "learner")
every_learner = pytest.mark.parametrize("learner", LEARNERS)
every_format = pytest.mark.parametrize("version", [1, 2])


def content_of(version, learner):
    return json.loads((SAVED / f"{version}/{learner}.json").read_text())


def rows_of(version):
    return pd.read_csv(SAVED / f"{version}/predictions.csv", keep_default_na=False, na_values="")


def paths(node, path=()):
    """Where every value is, at any depth."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*path, key)
            yield from paths(node[key], (*path, key))


def at(content, path):
    return reduce(getitem, path, content)


def without(content, path):
    del at(content := deepcopy(content), path[:-1])[path[-1]]
    return content


def changed(content, path, value):
    at(content := deepcopy(content), path[:-1])[path[-1]] = value
    return content


@pytest.fixture
def reopen(tmp_path):
    def write_and_load(content):
        (tmp_path / "model.json").write_text(json.dumps(content, indent=1))
        return load(tmp_path)

    return write_and_load


@pytest.fixture
def refused(reopen):
    def is_refused(content):
        try:
            reopen(content)
        except sl.InputError as error:
            return "model.json' is damaged" in str(error)
        return False

    return is_refused


@every_learner
@every_format
def test_saved_models_open_and_can_be_saved_again(learner, version, tmp_path):
    rows, model = rows_of(version), load(SAVED / f"{version}/{learner}.json")
    assert content_of(version, learner)["format_version"] == version
    assert model.predict(rows) == pytest.approx(rows[learner], rel=1e-6)
    total = model.contributions(rows).sum(axis=1).to_numpy()
    assert total == pytest.approx(np.log(rows[learner]), abs=1e-5)
    model.save(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["format_version"] == 3
    assert np.array_equal(load(tmp_path).predict(rows), model.predict(rows))


@every_learner
@pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
def test_models_with_every_term_open(learner):
    rows = pd.read_csv(SAVED / "2/terms-predictions.csv")
    model = load(SAVED / f"2/terms-{learner}.json")
    whole_term = rows["years"].clip(lower=1)  # format 2 priced no more than the cap of one year
    assert model.predict(rows) == pytest.approx(rows[learner] * whole_term, rel=1e-6)
    assert model.flags(rows).tolist() == rows["flags"].fillna("").tolist()


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("options", "bands", "age"), [25.0, 60.0]),
        (("options", "caps", "miles"), [2.0, 35.0]),
        (("options", "caps", "claims"), [None, 9.0]),
        (("options", "logs"), []),
        (("options", "splines", "car"), [4.0]),
        (("options", "ranks", "area"), ["high", "mid", "low"]),
        (("options", "interactions"), []),
        (("options", "fixed", "bonus", "2"), 0.0),
        (("model", "combinations"), {}),
        ((*LEARNER, "mean_columns"), []),
    ],
)
def test_changed_terms_are_refused_even_if_passed_off_as_format_1(path, value, refused):
    content = changed(content_of(2, "terms-glm"), path, value)
    assert refused(content)
    assert refused(without(content, ("checksum",)) | {"format_version": 1})


@every_learner
def test_format_1_keeps_its_reading_of_na_and_yes_and_digits(learner, tmp_path):
    rows, model = rows_of(1), load(SAVED / f"1/{learner}.json")
    retyped = rows.assign(
        area=rows["area"].fillna("NA"),
        band=rows["band"].map({0: "N", 1: "T", 2: "2.0"}),
        age=rows["age"].map(str),
    )
    model.save(tmp_path)
    for each in (model, load(tmp_path)):
        assert each.predict(retyped) == pytest.approx(rows[learner], rel=1e-6)


@pytest.mark.parametrize(
    "levels", [["F", "N", "M"], ["T", "Y", "M"], ["F", "N"], ["NA", "EU", None], ["11", "12", "20"]]
)
def test_new_models_read_categories_exactly(levels, tmp_path):
    rows, means = pd.DataFrame({"kind": levels * 2}), [1, 5, 2][: len(levels)] * 2
    estimator("poisson").fit(rows, means).save(tmp_path)
    assert load(tmp_path).predict(rows) == pytest.approx(means)


@every_learner
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("features", [[], ["same"], ["gappy", "zone"]])
def test_no_sound_model_is_taken_for_damaged(learner, family, features, tmp_path):
    X, _, rate = claims(300)
    y = target_of(family, np.log(rate) + X.index % 2)
    X = X.assign(same=1, gappy=X["age"].mask(X.index % 2 == 1), zone=(X.index % 40).astype(str))
    params = {
        "glm": {"alpha": 0.01},
        "kernel": {"n_components": 10},
        "neural": {"max_iter": 3},
    }.get(learner, {"n_estimators": 5})
    model = estimator(family, learner, features=features, learner_params=params).fit(X, y)
    model.save(tmp_path)
    assert np.array_equal(mean_of(load(tmp_path), X), mean_of(model, X))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "damaged") for text in ("{", "[]", '{"format_version": "1"}')),
        ('{"format_version": 9}', "Upgrade"),
    ],
)
def test_unreadable_models_are_named(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(sl.InputError, match=message):
        load(tmp_path)


@every_learner
def test_format_2_refuses_any_change_but_its_layout(learner, reopen, refused):
    content = content_of(2, learner)
    reopen(changed(content, ("model", "family", "power"), 1))
    for path in paths(content):
        assert refused(without(content, path)), path
    assert refused(changed(content, ("model", "stages", 0, "intercept"), 0.5))
    assert refused(changed(content, ("options", "exposure"), None))
    assert refused(changed(content, ("format_version",), 1))


@every_learner
def test_format_1_refuses_the_loss_of_any_key_level_or_number(learner, refused):
    content = content_of(1, learner)
    for path in paths(content):
        # Nothing else in the file records the items of an option's list, or the notes.
        if len(path) == 1 or path[0] == "model" or (path[0] == "options" and len(path) == 2):
            assert refused(without(content, path)), path


@every_learner
def test_format_1_refuses_numbers_that_are_not_finite(learner, refused):
    content = content_of(1, learner)
    for path in paths(content):
        if isinstance(at(content, path), float):
            assert refused(changed(content, path, np.inf)), path
            if {"standard_errors", "intercept_error", "background", "landmarks"}.isdisjoint(path):
                assert refused(changed(content, path, None)), path


@every_learner
@pytest.mark.parametrize("position", range(4))
def test_format_1_refuses_a_level_lost_from_both_lists(learner, position, refused):
    content = without(content_of(1, learner), ("model", "features", -1, "levels", position))
    assert refused(without(content, (*LEARNER, "features", -1, "levels", position)))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("options", "family"), "gamma"),
        (("options", "learner"), "xgboost"),
        (("options", "learner_params"), {"hidden_units": 99}),
        (("options", "stage_one_learner"), "kernel"),
        (("options", "stage_one_score"), None),
        (("options", "stage_one_features"), ["age"]),
        (("options", "features"), ["age"]),
        (("options", "categorical"), ["age"]),
        (("options", "exposure"), "age"),
        (("classes",), [0, 1]),
        (("model", "family", "link"), "identity"),
        (("model", "score_column"), None),
        (("model", "stages", 0, "scale"), 2.0),
        (("format_version",), 0),
    ],
)
def test_format_1_refuses_parts_that_disagree(path, value, refused):
    assert refused(changed(content_of(1, "neural"), path, value))


@pytest.mark.parametrize("learner", ["lightgbm", "xgboost"])
def test_trees_cut_short_are_refused(learner, refused):
    content = content_of(1, learner)
    text = at(content, LEARNER)["text"]
    for end in range(0, len(text) - 50, 97):
        assert refused(changed(content, (*LEARNER, "text"), text[:end])), end


@pytest.mark.parametrize(
    "edits",
    [
        {"left_child=-1 2": "left_child=-1 1"},
        {"right_child=1 -3": "right_child=9 -3"},
        {"right_child=-2": "right_child=02"},
        {"split_feature=0 0 1": "split_feature=0 7 1"},
        {"decision_type=8 8 1": "decision_type=9 8 1"},
        {"num_leaves=4": "num_leaves=5"},
        {"cat_boundaries=0 1": "cat_boundaries=0 9"},
        {"leaf_value=0.0312": "leaf_value=0.032"},
        {"leaf_value=0.0312": "leaf_value=nan000"},
        {"leaf_value=": "leaf_valve="},
        {"max_feature_idx=1": "max_feature_idx=0"},
        {"num_class=1\n": "num_class=1\naverage_output\n"},
        {"Tree=3.*(?=end of trees)": "", " 358\n": "\n"},
    ],
)
def test_altered_lightgbm_trees_are_refused(edits, refused):
    content = content_of(1, "lightgbm")
    text = at(content, LEARNER)["text"]
    for old, new in edits.items():
        text = re.sub(old, new, text, count=1, flags=re.DOTALL)
    assert refused(changed(content, (*LEARNER, "text"), text))


def test_altered_xgboost_trees_are_refused(refused):
    content = content_of(1, "xgboost")
    booster = json.loads(at(content, LEARNER)["text"])
    trees = ("learner", "gradient_booster", "model", "trees")
    altered = [without(booster, (*trees, -1))]
    altered += [without(booster, path) for path in paths(at(booster, (*trees, 3)), (*trees, 3))]
    altered += [
        changed(booster, (*trees, 0, name, node), value)
        for name, node, value in [
            ("left_children", 1, 0),
            ("right_children", 0, 99),
            ("split_indices", 0, 5),
            ("split_indices", 0, 1),
            ("categories", 0, -1),
            ("categories_segments", 1, 50),
            ("split_conditions", 0, np.nan),
            ("split_conditions", -1, 0.5),
        ]
    ]
    for each in altered:
        assert refused(changed(content, (*LEARNER, "text"), json.dumps(each)))
