"""`offsets predict` spares the files that `offsets fit` wrote."""

import shutil

from helpers import claims, run_offsets

from selective_labels.files.folders import LISTING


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
