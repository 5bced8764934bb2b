"""`offsets predict` spares the files that `offsets fit` wrote."""

import shutil

import pandas as pd
from helpers import claims, run_offsets
from sklearn.base import clone

from selective_labels.files.folders import LISTING
from selective_labels.offsets import load


def test_predictions_never_overwrite_a_model_s_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = claims(100)
    X.assign(n=y).to_csv("rows.csv", index=False)
    run_offsets("fit", "rows.csv", "--target", "n", "--exposure", "years", "--out", "model")
    shutil.copytree("model", "copy", ignore=shutil.ignore_patterns(LISTING))
    (tmp_path / "link.csv").symlink_to("model/tariff.csv")
    (tmp_path / "json.csv").symlink_to("model/model.json")
    before = {file: file.read_bytes() for file in tmp_path.glob("*/*")}
    outs = ["model/tariff.csv", "copy/../model/lift.csv", "link.csv", "json.csv", "copy/tariff.csv"]
    for model in ("model", "model/model.json"):
        for out in outs:
            said = run_offsets("predict", model, "rows.csv", "--out", out, exit_code=1)
            assert "one of a model's own files" in said
    assert {file: file.read_bytes() for file in before} == before
    for _ in range(2):
        run_offsets("predict", "model", "rows.csv", "--out", "model/priced.csv")


def test_a_loaded_classifier_knows_its_event(tmp_path):
    rows = pd.DataFrame({"x": range(60), "status": ["bad", "good", "good"] * 20})
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    run_offsets("fit", file, "--target", "status", "--event", "bad", "--out", tmp_path / "model")
    assert clone(load(tmp_path / "model")).event == "bad"
