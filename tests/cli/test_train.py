import html
import re

import numpy as np
import pandas as pd
import pytest
from helpers import run, run_offsets
from typer.testing import CliRunner

import selective_labels as sl
from selective_labels.cli import app
from selective_labels.offsets import load
from selective_labels.training.job.run import Training

FLAGS = ["--decision", "decision", "--outcome", "failed", "--features", "x", "--features", "area"]
FLAGS += [
    "--accepted",
    "yes",
    "--ignore-decisions",
    "withdrawn",
    "--date",
    "date",
    "--matures-after",
    "30",
]


def train(log, out, *flags):
    arguments = ["train", log, *FLAGS, "--out", out, *flags]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def as_text(path):
    return pd.read_csv(path, sep=";", dtype=str, keep_default_na=False)


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """The figures are the audit's own, and take most of the time."""
    monkeypatch.setattr("selective_labels.core.page.save_figure", lambda *_: None)
    monkeypatch.setattr("selective_labels.core.page._data_address", lambda _: "")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    cases = sl.simulate(seed=2, judges=20, cases_per_judge=300, days=300)
    frame = cases[["judge", "x", "date", "failed", "would_fail"]].assign(
        id=[f"{row:05}" for row in cases.index],
        area=np.array(["01", "02", "10"])[cases.index % 3],
        decision=np.where(cases["accepted"], "yes", "no"),
    )
    frame["decision"] = frame["decision"].mask(frame.index % 20 == 0, "withdrawn")
    path = tmp_path_factory.mktemp("log") / "log.csv"
    frame.to_csv(path, sep=";", decimal=",", index=False)
    return path


@pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
def test_every_row_and_every_new_case_is_scored(log, tmp_path):
    new = pd.DataFrame({"area": [10, 10, 99], "x": [0.5, -1, 0], "trained_risk": "mine"})
    new.to_parquet(tmp_path / "new.parquet")
    out = tmp_path / "out"
    done = train(log, out, "--decision-maker", "judge", "--new-cases", tmp_path / "new.parquet")
    said = " ".join(done.stdout.split())
    assert "Trained 'logistic_corrected' on all cases" in said
    assert "'99'. The model can't know" in said
    assert "its own selection model" not in said
    assert "tend to favour this model" in (out / "report.html").read_text()

    pd.testing.assert_frame_equal(as_text(out / "scores.csv").iloc[:, :-3], as_text(log))
    scores = pd.read_csv(out / "scores.csv", sep=";", decimal=",", dtype={"area": str})
    assert set(scores["risk_basis"]) == {"out_of_fold", "ignored", "too_young"}
    assert (scores["risk_basis"] == "ignored").equals(scores["decision"] == "withdrawn")
    assert scores["trained_risk"].mean() == pytest.approx(scores["would_fail"].mean(), abs=0.03)
    rejected = pd.read_csv(out / "training.csv").query("cases == 'rejected'")
    used = scores.query("risk_basis == 'out_of_fold' and decision == 'no'")
    np.testing.assert_allclose(rejected["mean_risk"], used[["trained_risk", "usual_risk"]].mean())

    model = sl.SelectionClassifier(
        decision_maker="judge",
        decision="decision",
        features=["x", "area"],
        ignore_decisions="withdrawn",
        date="date",
        matures_after=30,
    ).fit(scores, scores["failed"])
    left_out = scores.query("risk_basis != 'out_of_fold'")
    np.testing.assert_allclose(
        left_out["trained_risk"], model.predict_proba(left_out)[:, 1], atol=1e-6
    )
    scored = pd.read_parquet(out / "new_scores.parquet")
    pd.testing.assert_frame_equal(scored[new.columns], new)
    np.testing.assert_allclose(scored["trained_risk+"], model.predict_proba(new)[:, 1], atol=1e-6)


@pytest.mark.parametrize("cell", ["not asked", "inf"])
def test_a_left_out_row_whose_number_is_unreadable_gets_no_score(log, tmp_path, cell):
    frame = as_text(log)
    rows = [0, 20, frame["date"].mask(frame["decision"] == "withdrawn", "").argmax()]
    frame.loc[rows, "x"] = cell
    frame.to_csv(tmp_path / "log.csv", sep=";", index=False)
    train(log, tmp_path / "clean")
    said = " ".join(train(tmp_path / "log.csv", tmp_path / "out").stdout.split())
    assert "no score to 3 rows that training left out. Column 'x', row 2" in said
    expected = as_text(tmp_path / "clean" / "scores.csv")
    expected.loc[rows, ["x", "trained_risk"]] = cell, ""
    assert expected.loc[rows, "risk_basis"].tolist() == ["ignored", "ignored", "too_young"]
    pd.testing.assert_frame_equal(as_text(tmp_path / "out" / "scores.csv"), expected)


def test_a_correction_is_told_apart_from_the_audits_own_fit(tmp_path):
    rates = {"min_rate": 0.55, "max_rate": 0.7, "rate_step": 0.02}
    no_hunch = {"beta_z": 0, "noise_sd": 0.5, "outcome_rule": "random"}
    cases = sl.simulate(seed=0, judges=20, cases_per_judge=600, **rates, **no_hunch)
    cases.to_csv(tmp_path / "narrow.csv", index=False)
    flags = ["--decision-maker", "judge", "--decision", "accepted", "--outcome", "failed"]
    done = run("train", tmp_path / "narrow.csv", *flags, "--features", "x", "--out", tmp_path / "a")
    said = " ".join(done.stdout.split())
    assert "Trained 'logistic_corrected'" in said
    assert "The selection model gives no estimate" in said
    for text in (said, (tmp_path / "a" / "report.html").read_text()):
        assert "it means its own selection model" in text


def test_a_fall_back_is_plain(log, tmp_path):
    done = train(log, tmp_path)
    for text in (done.stdout, (tmp_path / "report.html").read_text()):
        assert "NOT corrected:" in text
        assert "logistic_corrected" not in text
    assert done.stdout.count("NOT corrected") == 1
    assert list(as_text(tmp_path / "scores.csv"))[-2:] == ["trained_risk", "risk_basis"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("new.csv", "x,region\n1,01\n", "--new-cases: There is no column 'area'"),
        ("new.csv", "x,area\n1,01\nhigh,02\n", "--new-cases: Column 'x', row 3: 'high'"),
        ("out/new_scores.csv", "x,area\n1,01\n", "would be overwritten"),
    ],
)
def test_bad_new_cases_are_refused_before_training(log, tmp_path, monkeypatch, name, text, message):
    monkeypatch.delattr(Training, "of")
    (tmp_path / "out").mkdir()
    (new := tmp_path / name).write_text(text)
    done = train(log, tmp_path / "out", "--new-cases", new)
    assert done.exit_code == 1
    assert message in done.stderr
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [new]
    assert new.read_text() == text


@pytest.mark.parametrize("band", [0.5, 0])
def test_a_log_that_a_rule_decides(tmp_path, band):
    cases = sl.simulate(extract="scorecard", cases_per_judge=1000, rule_band=band, intercept=-1.5)
    cases.to_csv(tmp_path / "log.csv", index=False)
    cases[["utilisation"]].head().to_csv(tmp_path / "new.csv", index=False)
    flags = "--decision decision --accepted approved --outcome defaulted --date date"
    flags += " --features utilisation --incumbent scorecard"
    flags += " --decision-maker officer --automatic SYSTEM" * (band > 0)
    files = [tmp_path / "log.csv", "--new-cases", tmp_path / "new.csv", "--out", tmp_path / "out"]
    result = CliRunner().invoke(app, ["train", *map(str, files), *flags.split()])
    assert result.exit_code == 0, result.output
    said = " ".join(result.output.split())
    rejects = ((cases["officer"] == "SYSTEM") & (cases["decision"] == "declined")).sum()
    assert said.count(f"A rule rejected {rejects:,} cases") == 1
    assert "on all cases" not in said
    assert ("NOT corrected" in said) == (band == 0)
    assert ("people rejected" in said) == (band > 0)
    assert pd.read_csv(tmp_path / "out" / "new_scores.csv")["trained_risk"].between(0, 1).all()


@pytest.mark.parametrize("people", [[], ["--decision-maker", "judge"]])
def test_the_summary_fits_a_screen_and_the_report_keeps_every_note(log, tmp_path, people):
    frame, gappy = as_text(log), [f"extra_{n}" for n in range(12)]
    rng = np.random.default_rng(0)
    for name in gappy:
        frame[name] = rng.choice(["", "1", "2"], len(frame))
    frame.to_csv(file := tmp_path / "log.csv", sep=";", index=False)
    features = [flag for name in gappy for flag in ("--features", name)]
    done = train(file, out := tmp_path / "out", *people, *features)
    assert len(done.stdout.splitlines()) <= 24
    assert re.search(r"\d+ more notes", " ".join(done.stdout.split()))
    page = html.unescape((out / "report.html").read_text(encoding="utf-8"))
    assert all(f"{name!r} is missing in" in page for name in gappy)

    assert load(out).classes_.tolist() == [0, 1]  # the log has 0,0 and 1,0
    said = run_offsets("check", out, file, "--target", "failed", "--out", tmp_path / "checked")
    assert ("corrected to be right about all cases" in said) == bool(people)
