"""From `offsets fit` to points, an edited tariff and SQL."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import run_offsets, target_of
from tariff_world import policies

from selective_labels.offsets import load

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

X, MARGIN = policies()
ROWS = X[["age", "sex", "area"]].replace({"area": {"low": "Côte"}})


def fit(folder, out, *more, exit_code=0):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("selective_labels.offsets.jobs.fit.write_report", lambda *_: None)  # slow
        flags = "--target", "bad", "--bands", "age=25,50", "--out", out
        return run_offsets("fit", folder / "rows.csv", *flags, *more, exit_code=exit_code)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tariffs")
    ROWS.assign(bad=target_of("logit", MARGIN)).to_csv(folder / "rows.csv", index=False)
    fit(folder, folder / "model", "--family", "binary")
    return folder


@pytest.fixture
def predict(folder, tmp_path):
    def run(model, *flags, data=folder / "rows.csv", exit_code=0):
        out = tmp_path / "out.parquet"
        said = run_offsets("predict", model, data, "--out", out, *flags, exit_code=exit_code)
        return said, None if exit_code else pd.read_parquet(out)

    return run


def test_the_model_its_tariff_and_its_scorecard_give_the_same_points(folder, predict):
    model = load(folder / "model")
    assert (folder / "model/tariff.sql").read_text("utf-8") == model.to_sql() + "\n"
    for file in ("model", "model/tariff.csv", "model/scorecard.csv"):
        _, out = predict(folder / file, "--points", "--reasons", 2)
        assert list(out)[4:] == ["prediction", "points", "reason_1", "reason_2"]
        assert out["prediction"].to_numpy() == pytest.approx(model.predict_proba(ROWS)[:, 1])
        assert out.iloc[:, 5:].values.tolist() == model.points(ROWS, 2).values.tolist()


def test_changes_show_each_price_before_and_after(folder, predict, tmp_path):
    table = pd.read_csv(folder / "model/tariff.csv")
    table["selected"] = (2 * table["relativity"]).where(table["level"] == "Côte")
    table.to_csv(tmp_path / "edited.csv", index=False, sep=";", decimal=",")
    ROWS.to_csv(data := tmp_path / "new.csv", index=False, encoding="cp1252")
    flags = "--changes", "--encoding", "cp1252", "--decimal", "."  # those of the data alone
    said, out = predict(tmp_path / "edited.csv", *flags, data=data)
    before, moved = load(folder / "model").predict_proba(ROWS)[:, 1], ROWS["area"] == "Côte"
    after = np.where(moved, 2 * before / (1 + before), before)  # at twice the odds
    expected = np.column_stack([after, before, after / before - 1])
    assert list(out)[3:] == ["prediction", "prediction_before", "prediction_change"]
    assert out.iloc[:, 3:].to_numpy() == pytest.approx(expected)
    assert "'area', 'Côte'" in said
    assert f"moves {moved.sum()} of 1,200 predictions" in said
    assert "--changes needs a tariff" in predict(folder / "model", "--changes", exit_code=1)[0]


@pytest.mark.parametrize("labels", [("bad", "good"), ("late", "early")])
def test_a_named_event_is_the_failure(labels, folder, tmp_path):
    rows = pd.read_csv(folder / "rows.csv")
    rows.assign(bad=np.where(rows["bad"], *labels)).to_csv(tmp_path / "rows.csv", index=False)
    fit(tmp_path, tmp_path / "model", "--event", labels[0])
    for file in ("model", "model/scorecard.csv"):
        assert load(tmp_path / file).points(ROWS).equals(load(folder / "model").points(ROWS))


def test_a_files_own_points_stay(folder, predict, tmp_path):
    ROWS.assign(Points=3).to_csv(data := tmp_path / "new.csv", index=False)
    said, out = predict(folder / "model", "--points", data=data)
    assert (list(out)[3:], set(out["Points"])) == (["Points", "prediction", "points+"], {3})
    assert "the new one is 'points+'" in said


def test_the_tariff_in_use_is_not_overwritten(folder, tmp_path):
    file = shutil.copy(folder / "model/tariff.csv", tmp_path)
    said = run_offsets("predict", file, folder / "rows.csv", "--out", file, exit_code=1)
    assert "would overwrite 'tariff.csv'" in said


def test_counts_have_no_scorecard_and_a_users_sql_stays(folder, predict, tmp_path):
    (out := tmp_path / "counts").mkdir()
    (out / "tariff.sql").write_text("mine")
    assert "would overwrite" in fit(folder, out, "--family", "poisson", exit_code=1)
    assert (out / "tariff.sql").read_text() == "mine"
    (out / "tariff.sql").unlink()
    fit(folder, out, "--family", "poisson")
    assert (out / "tariff.sql").read_text("utf-8").startswith("(EXP(")
    assert not (out / "scorecard.csv").exists()
    assert "not the log link" in predict(out, "--points", exit_code=1)[0]
