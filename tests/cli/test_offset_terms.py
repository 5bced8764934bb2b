"""Terms as flags and in the config, the tariff in the results, and checked prices."""

import numpy as np
import pandas as pd
import pytest
from helpers import estimator, run_offsets, target_of
from tariff_world import PAIRS, TERMS, policies

import selective_labels as sl
from selective_labels.offsets import load
from selective_labels.studies.sections import ModelEntry

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

FLAGS = """--target claims --family poisson --exposure years --holdout test --categorical power
    --caps power=,6 --caps miles=2,30 --caps years=none,1 --caps bonus=[null,3] --caps claims=,3
    --bands age=25,50 --logs density --splines car=3,6,12 --ranks area=low,mid,high
    --interactions age,sex"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, (X, margin) = tmp_path_factory.mktemp("terms"), policies()
    rows = X.assign(claims=target_of("poisson", margin), test=X.index % 4 == 0)
    rows.to_csv(folder / "rows.csv", index=False)
    (folder / "bonus.csv").write_text("bonus,factor\n1,1\n2,0.9\n3,0.75\n")
    fixed = f"bonus={folder / 'bonus.csv'}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("selective_labels.offsets.jobs.fit.write_report", lambda *_: None)  # slow
        run_offsets(
            "fit", folder / "rows.csv", *FLAGS.split(), "--fixed", fixed, "--out", folder / "model"
        )
    return folder


def in_python(rows):
    model = estimator("poisson", **TERMS, interactions=PAIRS[:1], ignore=["claims", "test"])
    return model.fit(rows, rows["claims"].clip(upper=3))


def test_flags_give_pythons_model_and_its_tariff_in_full(folder):
    model = in_python(rows := pd.read_csv(folder / "rows.csv"))
    assert load(folder / "model").predict(rows) == pytest.approx(model.predict(rows))
    for name, table in {"tariff": model.tariff(), "relativities": model.relativities(rows)}.items():
        written = pd.read_csv(folder / f"model/{name}.csv")["relativity"].to_numpy()
        assert written == pytest.approx(table["relativity"], rel=1e-12, nan_ok=True)
    assert "bonus.csv" not in (folder / "model/model.json").read_text()


def test_a_marked_holdout_comes_with_its_own_in_sample_deviance(folder):
    seen = pd.read_csv(folder / "rows.csv").query("not test")
    found = pd.read_csv(folder / "model/metrics.csv", index_col="sample")["deviance"]
    expected = in_python(seen).deviance(seen, seen["claims"].clip(upper=3))
    assert found["not held out"] == pytest.approx(expected)


def test_predict_flags_or_refuses_unfamiliar_rows(folder, tmp_path):
    rows = policies()[0].head(3).assign(age=[30, 130, 30], bonus=[1, 1, 2])
    rows.drop(columns="years").to_csv(file := tmp_path / "new.csv", index=False)
    command = "predict", folder / "model", file, "--per-exposure", "--out", tmp_path / "out.csv"
    assert "--strict refuses 1 row" in run_offsets(*command, "--strict", exit_code=1)
    assert not (tmp_path / "out.csv").exists()
    assert "'age' is outside its training range, 18 to 79, in 1 row" in run_offsets(
        *command, "--flags"
    )
    priced = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert priced["prediction_flags"].tolist() == ["", "out of range in age", ""]
    expected = load(folder / "model").predict(rows.assign(years=1))
    assert np.allclose(priced["prediction"], expected)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--caps age=90", "--caps needs both ends for 'age'"),
        ("--bands age=25,old", "--bands age: Input should be a valid number"),
        ("--fixed bonus=1:1,2:-0.5", "--fixed: The factor for level '2' of 'bonus' is -0.5"),
        ("--splines age --logs age", "'age' can't be a spline: it is a logarithm"),
    ],
)
def test_bad_flags_are_named(flag, message, folder):
    command = "fit", folder / "rows.csv", "--target", "claims", "--out", folder / "never"
    assert message in run_offsets(*command, *flag.split(), exit_code=1)


def test_the_config_keeps_a_fixed_tables_path_for_its_rule(folder):
    entry = {"path": str(folder / "rows.csv"), "target": "claims"}
    fixed = {"bonus": str(folder / "bonus.csv"), "sex": {"F": 1, "M": 1.1}}
    assert ModelEntry.checked(entry | {"fixed": fixed}).fixed_files == [fixed["bonus"]]
    with pytest.raises(sl.InputError, match=r"There is no file 'gone\.csv'"):
        ModelEntry.checked(entry | {"fixed": {"bonus": "gone.csv"}})
