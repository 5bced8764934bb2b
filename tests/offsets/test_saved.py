"""A saved model opens whole and predicts as it did, or is refused.

Never regenerate the files in saved_models: they stand for the models that users have saved.
"""

import json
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
def test_format_1_refuses_the_loss_of_any_key(learner, refused):
    content = content_of(1, learner)
    for path in paths(content):
        # Nothing else in the file records the items of an option.
        if isinstance(path[-1], str) and (path[0] != "options" or len(path) <= 2):
            assert refused(without(content, path)), path


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("options", "family"), "gamma"),
        (("model", "family", "link"), "identity"),
        (("format_version",), 0),
    ],
)
def test_format_1_refuses_parts_that_disagree(path, value, refused):
    assert refused(changed(content_of(1, "neural"), path, value))
