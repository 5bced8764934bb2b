"""`reproduce` with a user's own arguments for Snakemake."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest
import yaml

from selective_labels.core.errors import InputError
from selective_labels.studies.launch import LOG, Launch
from selective_labels.studies.layout import lay_out, quick_overlay

COMMAND = [sys.executable, "-c", "from selective_labels.cli import app; app()", "reproduce"]


def reproduce(cwd, *arguments):
    return subprocess.check_output(
        [*COMMAND, "study", *arguments], cwd=cwd, stderr=subprocess.STDOUT, text=True
    )


def test_quick_and_every_config_file_apply_in_order(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "mine.yaml").write_text("replicates: 7\nreplicates_per_job: 2")
    (tmp_path / "study/more.yaml").write_text("replicates_per_job: 4")
    plan = reproduce(
        tmp_path, "--quick", "--", "--configfile", "mine.yaml", "-n", "--configfile=more.yaml"
    )
    assert "results/work/sweeps/beta_z/5/4-6.csv" in plan
    assert "results/work/sweeps/beta_z/1/" not in plan


@pytest.mark.slow
def test_results_are_claimed_only_when_built(tmp_path):
    lay_out(tmp_path / "study")
    target = "results/made.txt"
    (tmp_path / "study/Snakefile").write_text(f"rule made:\n    output: touch({target!r})\n")
    for options, built in (
        (["-nq"], False),
        ([], True),
        (["--touch", "--force"], False),
        (["--delete-all-output"], False),
    ):
        output = reproduce(tmp_path, "--quick", "--", target, *options)
        assert ("Results are in" in output, "Nothing was built" in output) == (built, not built)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["--configfile", "both.yaml"], "Give the full path"),
        (["--configfile", "absent.yaml"], "no config file"),
        (["--config", "seed=1", "--config", "seed=2"], "'seed' more than once"),
        (["-c1"], "--cores was given more than once"),
        (["-j1"], "would override --jobs 1"),
    ],
)
def test_arguments_that_leave_doubt_are_refused(tmp_path, monkeypatch, given, message):
    monkeypatch.chdir(tmp_path)
    (study := tmp_path / "study").mkdir()
    (tmp_path / "both.yaml").write_text("seed: 1")
    (study / "both.yaml").write_text("seed: 2")
    with pytest.raises(InputError, match=message):
        Launch.of(study, given, cores="2")


@pytest.mark.parametrize(
    "given", ["-j 1", "-j1", "--jobs=1", "-kj1", "-kc 1", "--core 1", "--profile mine"]
)
def test_all_cores_are_used_only_if_the_user_sets_no_limit(tmp_path, given):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.yaml").write_text("jobs: 1")
    assert Launch.of(tmp_path, given.split(), None).arguments == given.split()


def test_all_cores_are_the_default(tmp_path):
    assert Launch.of(tmp_path, ["-k"], None).arguments == ["--cores", "all", "-k"]


@pytest.mark.parametrize(
    ("given", "quiet"),
    [("paper -k", True), ("-n", False), ("-nq", False), ("--dag", False), ("--summary", False)],
)
def test_only_a_run_that_builds_is_quiet(tmp_path, given, quiet):
    assert Launch.of(tmp_path, given.split(), None).only_builds == quiet


def test_edits_outrank_the_quick_settings(tmp_path):
    lay_out(tmp_path)
    config = yaml.safe_load((tmp_path / "config.yaml").read_text())
    config["replicates"], config["sweeps"]["beta_z"]["values"] = 3, [2]
    del config["sweeps"]["judge_noise"]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    assert "replicates, sweeps.beta_z.values, sweeps.judge_noise take" in quick_overlay(tmp_path)[1]
    (study := tmp_path / "study").mkdir()
    (study / "config.yaml").write_text(yaml.safe_dump(config))
    plan = reproduce(tmp_path, "--quick", "--only", "beta_z", "--", "-n")
    assert set(re.findall(r"output: ([^,\s]+)", plan)) == {
        "results/work/environment.json",
        "results/work/sweeps/beta_z/2/0-2.csv",
        "results/paper/beta_z.csv",
    }


def test_ctrl_c_waits_for_snakemake_and_keeps_its_last_words(tmp_path):
    lay_out(tmp_path)
    (tmp_path / "Snakefile").write_text(
        "import atexit, time\n"
        "atexit.register(lambda: time.sleep(1) or print('Last words'))\n"
        "rule wait:\n    shell: 'touch started; sleep 60'\n"
    )
    with subprocess.Popen(
        [*COMMAND, str(tmp_path)],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    ) as process:
        while not (tmp_path / "started").exists():
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        assert "Run the same command" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert "Last words" in (tmp_path / LOG).read_text()
