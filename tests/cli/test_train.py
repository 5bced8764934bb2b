import html
import re

import numpy as np
import pandas as pd
import pytest
from helpers import run, run_offsets
from sklearn.metrics import roc_auc_score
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
    said = " ".join(train(log, tmp_path).stdout.split())
    assert "If people decided, name them with --decision-maker" in said
    done = train(log, tmp_path, "--decision-maker", "id")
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
    assert "NOT corrected" not in said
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


def page_of(folder):
    text = re.sub(r"<[^>]+>", " ", (folder / "report.html").read_text().partition("</style>")[2])
    return " ".join(html.unescape(text).split())


@pytest.fixture(scope="module")
def ruled(tmp_path_factory):
    """A rule on `old` decided every case."""
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"x": rng.normal(size=6000), "area": rng.choice(["a", "b"], 6000)})
    cases["old"] = (cases["x"] + rng.normal(size=6000)).round(2)
    cases["decision"] = np.where(cases["old"] < 1, "yes", "no")
    cases.loc[::20, "decision"] = "withdrawn"
    failed = rng.random(6000) < 1 / (1 + np.exp(1.5 - cases["x"]))
    cases["failed"] = np.where(cases["decision"] == "yes", failed, np.nan)
    cases["date"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(cases.index % 730, "D")
    cases.to_csv(path := tmp_path_factory.mktemp("ruled") / "log.csv", index=False)
    return cases, path


def gini(cases, score):
    known = cases.dropna(subset="failed")
    return f"{2 * roc_auc_score(known['failed'], known[score]) - 1:.3f}"


@pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
def test_the_report_shows_the_card_with_every_applicants_share_and_the_incumbents_gini(
    ruled, tmp_path
):
    cases, path = ruled
    flags = ["--incumbent", "old", "--model", "scorecard", "--bands", "x=0,1"]
    assert train(path, tmp_path, *flags).exit_code == 0
    card, page = pd.read_csv(tmp_path / "scorecard.csv").query("feature == 'x'"), page_of(tmp_path)
    scores = pd.read_csv(tmp_path / "scores.csv")
    band = pd.cut(cases["x"], [-9, 0, 1, 9], right=False)
    judged = scores["risk_basis"] == "out_of_fold"
    assert card["share"].tolist() == pytest.approx(band.value_counts(normalize=True, sort=False))
    rates = cases[judged].groupby(band, observed=True)["failed"].mean()
    assert card["failure_rate"].tolist() == pytest.approx(rates.tolist())
    top = card.iloc[-1]
    assert f"1 and over {top.points} {top.share:.1%} {top.failure_rate:.1%} {top.woe:.3f}" in page
    assert f"x (information value {top.information_value:.3f})" in page
    ours, theirs = (gini(scores[judged], name) for name in ("trained_risk", "old"))
    assert f"its Gini is {ours}, and the incumbent's {theirs}" in page
    assert not re.search("NOT corrected|differences in people's leniency|`", page)
    model, duckdb = load(tmp_path), pytest.importorskip("duckdb")
    for name, expected in {
        "tariff": model.predict_proba(cases)[:, 1],
        "scorecard": model.points(cases)["points"].to_numpy(),
    }.items():
        found = duckdb.from_df(cases).select((tmp_path / f"{name}.sql").read_text()).df()
        assert found.iloc[:, 0].to_numpy() == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
def test_trained_until_fits_on_the_earlier_cases_and_reports_on_the_later(ruled, tmp_path):
    cases, path = ruled
    flags = ["--incumbent", "old", "--model", "scorecard", "--trained-until", "2022-12-31"]
    assert train(path, tmp_path, *flags).exit_code == 0
    scores = pd.read_csv(tmp_path / "scores.csv")
    early = cases["date"] <= "2022-12-31"
    assert set(scores["risk_basis"][early]) == {"in_training", "ignored"}
    assert set(scores["risk_basis"][~early]) == {"out_of_time", "ignored", "too_young"}
    alone = sl.SelectionClassifier("scorecard", decision="ok", features=["x", "area"])
    rows = cases[scores["risk_basis"] == "in_training"]
    alone.fit(rows.assign(ok=rows["decision"] == "yes"), rows["failed"])
    for risk in (scores["trained_risk"].to_numpy(), load(tmp_path).predict_proba(cases)[:, 1]):
        assert risk == pytest.approx(alone.predict_proba(cases)[:, 1], rel=1e-5)
    later = scores[scores["risk_basis"] == "out_of_time"]
    page = page_of(tmp_path)
    assert f"is judged on the {len(later):,} after" in page
    assert f"its Gini is {gini(later, 'trained_risk')}" in page and "folds" not in page
    refused = train(path, tmp_path, *flags[:-1], "2021-12-31")
    assert "No case was decided by 2021-12-31" in refused.output


def test_trained_until_corrects_the_earlier_cases(log, tmp_path):
    day = pd.read_csv(log, sep=";")["date"].sort_values().iloc[4500]
    said = train(log, tmp_path, "--decision-maker", "judge", "--trained-until", day).output
    assert "with estimates for the rejected ones" in said
    expected = pd.read_csv(tmp_path / "training.csv").query("cases == 'rejected'")["mean_risk"]
    assert expected.iloc[0] > expected.iloc[1]
