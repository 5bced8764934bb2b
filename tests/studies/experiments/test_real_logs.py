"""The real logs: their sources, their download, and the studies made of them."""

import shutil
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import literal_contraction, literal_failures

import selective_labels as sl
from selective_labels.core.notes import Notice
from selective_labels.studies.appearance import PLAIN
from selective_labels.studies.experiments.grids import GridPoint
from selective_labels.studies.experiments.held import held_batch
from selective_labels.studies.experiments.real_logs import (
    OwnLog,
    PublicLog,
    mammography_log,
    real_batch,
)
from selective_labels.studies.experiments.results import HELD, write_real_logs
from selective_labels.studies.experiments.sources import BY_PATH, SOURCES
from selective_labels.studies.experiments.study import Study
from selective_labels.studies.experiments.summaries import errors_by_method
from selective_labels.studies.layout import lay_out


@pytest.fixture
def published(public_data):
    """Each source's local copy."""
    found = {
        file.name: file for file in [*public_data.glob("sources/*"), *public_data.glob("*.rda")]
    }
    return {file: found[Path(path).name] for path, file in BY_PATH.items()}


@pytest.fixture
def with_data(published, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    for file, copy in published.items():
        shutil.copyfile(copy, file.path)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder, and the loopback address that serves it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield tmp_path / "mirror", f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def serve(folder, file, content):
    (folder / file.address).parent.mkdir(parents=True, exist_ok=True)
    (folder / file.address).write_bytes(content)


def test_a_read_is_scored_by_the_other_modality():
    source = pd.DataFrame(
        [
            ["cancer", 1, "a", "FFDM", 2, 90],
            ["cancer", 1, "b", "FFDM", 1, 150],
            ["cancer", 1, "a", "SFM", 1, 180],
            ["birads0sfm", 2, "a", "SFM", 2, 50],
        ],
        columns=["caseType455", "caseID", "readerID", "modalityID", "recall", "score"],
    )
    log = mammography_log(source.assign(caseGroup="g", subStudyLabel="s"))
    assert list(log["panel_score"]) == [180, 180, 120]
    assert list(log["call"]) == ["clear", "recall", "recall"]
    assert list(log["missed_cancer"]) == pytest.approx([1, np.nan, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("source", "rows", "people", "accepted"),
    [("rearrests", 14_209, 531, 0.4), ("ecgs", 2481, 3, 0.83)],
)
def test_a_source_gives_its_log(with_data, source, rows, people, accepted):
    ((_, table),) = PublicLog(source=source).tables(Study(), [0])
    log = table.frame
    assert (len(log), log["judge"].nunique()) == (rows, people)
    assert log["accepted"].mean() == pytest.approx(accepted, abs=0.005)
    assert log.groupby("accepted")["truth"].mean().is_monotonic_decreasing
    assert log.groupby("truth")["risk"].mean().is_monotonic_increasing


def test_the_best_estimate_beats_contraction_on_each_modality(with_data, public_data):
    study = Study(methods=["contraction", "selection_model"], rates=np.arange(1, 7) / 10)
    for modality in ("FFDM", "SFM"):
        curves = real_batch(study, log := PublicLog(source="mammograms", modality=modality), [0])
        assert errors_by_method(curves)["mae"].is_monotonic_decreasing
    built = log.model_copy(update={"path": str(public_data / "mammography_log.csv.gz")})
    pd.testing.assert_frame_equal(real_batch(study, built, [0]), curves)
    for readers, replicates in (("each_study", 5), (10, 2)):
        part = log.model_copy(update={"readers": readers})
        assert real_batch(Study(), part, [0, 1])["replicate"].nunique() == replicates


def test_a_wrong_file_is_neither_kept_nor_read(mirror, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file,), (folder, address) = SOURCES["rearrests"], mirror
    for message in ("404", "SHA256"):
        with pytest.raises(sl.InputError, match=f"Could not download .*{message}"):
            file.download(address)
        assert not Path(file.path).exists()
        serve(folder, file, b"id,qb_h")
    Path(file.path).write_text("mine")
    with pytest.raises(sl.InputError, match="differs from the published file"):
        real_batch(Study(), PublicLog(source="rearrests"), [0])


def test_the_target_downloads_a_source_and_takes_a_users_file(published, mirror, tmp_path):
    for file in SOURCES["ecgs"]:
        serve(mirror[0], file, published[file].read_bytes())
    lay_out(study := tmp_path / "study")
    log = sl.simulate(judges=4, cases_per_judge=300).drop(columns="failed")
    log.assign(truth=log["would_fail"].map({1: "yes", 0: "no"})).to_csv(study / "mine.csv", sep=";")
    mine = {"path": "mine.csv", "decision": "accepted", "score": "x"}
    logs = dict.fromkeys(["umpires", "mammograms_FFDM", "mammograms_SFM", "rearrests"])
    logs |= {"mine": mine | {"decision_maker": "judge", "lenient": 0}, "nobody": mine}
    settings = {"logs": logs, "mirror": mirror[1], "rates": [0.1]}
    (study / "mine.yaml").write_text(yaml.safe_dump({"real_logs": settings}))
    command = [sys.executable, "-m", "snakemake", "real_logs", "-c2", "--configfile", "mine.yaml"]
    done = subprocess.run(command, cwd=study, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    table = pd.read_csv(study / "results/beyond/real_logs.csv")
    assert list(table) == ["log", "method", "mae", "bias", "answered", "coverage", "width", *HELD]
    table = table.set_index(["log", "method"])
    truth = literal_failures(log["x"], log["would_fail"], 0.1 * len(log)) / len(log)
    expected = literal_contraction(log[log["judge"] == 0].eval("failed = would_fail"), 0.1) - truth
    assert table.loc[("mine", "contraction"), "bias"] == pytest.approx(expected)
    assert table.loc[("nobody", "contraction"), "answered"] == 0
    assert table.loc[("nobody", "labeled_only"), "answered"] == 1
    assert table.loc[("ecgs", "upper_bound"), "coverage"] == 1
    # Its three readers differ too little for a best estimate, so there is no interval to hold.
    assert table.loc[("ecgs", "selection_model"), HELD].isna().all()
    assert (study / "results/beyond/real_logs.png").exists()


def test_a_log_at_which_no_method_answers_keeps_its_rows(tmp_path, recwarn):
    sl.simulate(judges=4, cases_per_judge=100).to_csv(path := tmp_path / "mine.csv")
    log = OwnLog(path=str(path), decision="accepted", score="x", truth="would_fail")
    rows = real_batch(Study(methods=["contraction"]), log, [0])
    assert not [note for note in recwarn if "Ignored" in str(note.message)]
    with pytest.warns(Notice, match="'contraction' gave no answer"):
        write_real_logs([GridPoint({"log": "mine"}, rows, ["contraction"])], f"{tmp_path}/t", PLAIN)
    assert pd.read_csv(tmp_path / "t.csv")[["log", "method"]].to_numpy().tolist() == [
        ["mine", "contraction"]
    ]


def test_intervals_hold_the_truth_but_not_a_world_where_no_reject_would_fail(tmp_path):
    cases = sl.simulate(judges=20)
    cases.assign(harmless=cases["failed"].fillna(0)).to_csv(path := tmp_path / "mine.csv")
    roles = {"decision_maker": "judge", "decision": "accepted", "outcome": "failed", "score": "x"}
    for truth, expected in (("would_fail", 1), ("harmless", 0)):
        rows = held_batch(Study(), OwnLog(path=str(path), truth=truth, **roles), [0])
        assert rows.loc[0, HELD].tolist() == [expected, expected]
