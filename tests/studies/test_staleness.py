"""No result outlasts what it rests on, or disagrees with another in silence."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
import yaml
from helpers import ROOT

import selective_labels as sl
from selective_labels.studies.launch import LOG
from selective_labels.studies.layout import lay_out

ROLES = {"decision_maker": "judge", "decision": "accepted", "outcome": "failed", "score": "x"}
SMALL = yaml.safe_load((ROOT / "config.yaml").read_text()) | {
    "replicates": 2,
    "simulation": {"judges": 10, "cases_per_judge": 100},
    "methods": ["truth", "contraction"],
    "sweeps": {"beta_z": {"parameter": "beta_z", "values": [1]}},
    **dict.fromkeys(["beyond", "decisions", "training", "offset_experiments", "logs"]),
}
MINE = """
import time
from pathlib import Path

import selective_labels as sl
from helping import SHARE

def ward(seed):
    return sl.simulate(seed, judges=6, cases_per_judge=100).rename(columns={"x": "age"})

def flat(cases, rates, times=1):
    return rates * SHARE * times

def waiting(cases, rates):
    Path("started").touch()
    while Path("wait").exists():
        time.sleep(0.05)
    return rates
"""
COUNTED = """
class Counted:
    def fit(self, X, y):
        with open("fits", "a") as file:
            file.write("x")
        return self

    def decision_function(self, X):
        return X.iloc[:, 0].to_numpy()
"""


class Folder:
    def __init__(self, path):
        self.path = path
        lay_out(path)
        (path / "mine.py").write_text(MINE)
        (path / "helping.py").write_text("SHARE = 0.25\n")
        self.configure()

    def configure(self, **changes):
        (self.path / "config.yaml").write_text(yaml.safe_dump(SMALL | changes))

    def run(self, *arguments, status=0):
        command = [sys.executable, "-m", "snakemake", "--cores", "2", *arguments]
        done = subprocess.run(command, cwd=self.path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    def table(self, name):
        return pd.read_csv(self.path / "results" / name)

    @property
    def provenance(self):
        return json.loads((self.path / "results/provenance.json").read_bytes())


@pytest.fixture
def study(tmp_path):
    return Folder(tmp_path)


def test_a_log_is_audited_again_when_its_content_changes_and_only_then(study):
    (folder := study.path / "log.parquet").mkdir()
    logs = [sl.simulate(judges=6, cases_per_judge=200, intercept=i) for i in (-2, 0)]
    study.configure(logs={"mine": {"path": "log.parquet", **ROLES}})
    for log in logs:
        log.to_parquet(part := folder / "part-0.parquet")
        os.utime(part, (1e9, 1e9))
        study.run("mine")
        found = study.table("logs/mine/verdicts.csv")["human_failure_rate"][0]
        assert found == pytest.approx(log["failed"].sum() / len(log))
    hashed = hashlib.sha256(part.read_bytes()).hexdigest()
    assert study.provenance["files"] == {"log.parquet/part-0.parquet": hashed}
    part.touch()
    assert "Nothing to be done" in study.run("mine")
    shutil.rmtree(study.path / ".snakemake")  # and with it, what the results were made from
    assert "audit_log" in study.run("mine", "--dry-run")


def test_each_log_is_scored_once_and_an_edit_reruns_only_its_method(study):
    (study.path / "model.py").write_text(COUNTED)
    sweep = {"grid": {"times": [1, 2]}, "method_parameters": "times", "model": "model.py:Counted"}
    study.configure(sweeps={"s": sweep | {"methods": ["contraction", "mine.py:flat"]}})
    helper = study.path / "helping.py"
    for share in (0.25, 0.35):
        helper.write_text(f"SHARE = {share}\n")
        os.utime(helper, (1e9, 1e9))
        output = study.run("s")
        flat = study.table("paper/s.curves.csv").query("method == 'flat' and times == 1")
        assert list(flat["failure_rate"]) == pytest.approx(list(share * flat["acceptance_rate"]))
    assert (study.path / "fits").read_text() == "xx"
    started = re.findall(r"output: results/work/(\S+)", output)
    assert sorted(started) == [f"sweeps/s/times_{n}/0-1.flat.csv" for n in (1, 2)]


def test_a_run_of_one_study_takes_the_claims_away_and_names_the_rest(study):
    git = ["git", "-C", study.path, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for command in (["init", "-q"], ["add", "config.yaml"], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *command], check=True)
    assert "Note." not in study.run("paper")
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert (study.provenance["git_commit"], study.provenance["git_dirty"]) == (commit, False)

    study.configure(replicates=3)
    output = study.run("ar_fr_curves")
    assert not (study.path / "results/paper/claims.csv").exists()
    assert "claims.csv is gone" in output
    assert "did not make 'results/paper/beta_z'. " in output
    last, (earlier,) = study.provenance, study.provenance["earlier_runs"]
    for run, replicates, table in ((last, 3, "ar_fr_curves"), (earlier, 2, "beta_z")):
        assert run["config"]["replicates"] == replicates
        assert all(table in path for path in run["results_sha256"])
    assert last["git_dirty"]
    assert "Note." not in study.run()
    assert study.provenance["earlier_runs"] == []


def test_a_second_run_is_refused_and_a_killed_one_resumes(study):
    study.configure(methods=["mine.py:waiting"])
    (study.path / "wait").touch()
    reproduce = [sys.executable, "-c", "from selective_labels.cli import app; app()", "reproduce"]
    command = [*reproduce, study.path, "--", "mean_curves"]
    with subprocess.Popen(command, start_new_session=True) as first:
        try:
            while not (study.path / "started").exists():
                assert first.poll() is None
                time.sleep(0.05)
            assert "Another run is building" in study.run("beta_z", status=1)
            second = subprocess.run(command, capture_output=True, text=True)
            assert second.returncode and "Another run is building" in second.stderr
            assert "method_curves" in (study.path / LOG).read_text()
            study.run("--dry-run")
        finally:
            os.killpg(first.pid, signal.SIGKILL)
    (study.path / "wait").unlink()
    subprocess.run(command, check=True)
    assert set(study.table("paper/ar_fr_curves.csv")["method"]) == {"waiting"}


OUTER = """
import yaml

rule all:
    input: "sub/results/paper/claims.csv"

module labels:
    snakefile: {snakefile!r}
    config: yaml.safe_load(open("config.yaml"))
    prefix: "sub"

use rule * from labels as labels_*
"""


def test_it_is_a_module_of_another_workflow_with_a_world_of_the_users(study):
    sl.simulate(judges=6, cases_per_judge=100).to_csv(study.path / "log.csv")
    sweep = {"parameter": "beta_z", "values": [1], "methods": ["contraction", "mine.py:flat"]}
    logs = {"mine": {"path": "log.csv", **ROLES}, "drawn": {"simulate": {}, **ROLES}}
    study.configure(world="mine.py:ward", features="age", sweeps={"beta_z": sweep}, logs=logs)
    (study.path / "scripts").rename(study.path / "elsewhere")
    (study.path / "Snakefile").write_text(OUTER.format(snakefile=str(ROOT / "Snakefile")))
    assert "audit_log" not in study.run("--dry-run")
    study.run("labels_all")
    results = study.path / "sub/results"
    for name in ("paper/ar_fr_curves.png", "paper/beta_z.curves.png", "logs/mine/report.html"):
        assert (results / name).exists()
    assert "age" in pd.read_parquet(results / "work/ar_fr_curves/0-1/cases.parquet")
    assert not (study.path / "results").exists()
    assert not (results / "provenance.json").exists()
    assert "Nothing to be done" in study.run("labels_all")
