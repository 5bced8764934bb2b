"""The package as users get it."""

import os
import subprocess
import sys
from importlib import metadata

import pytest
import yaml
from helpers import ROOT

import selective_labels as sl
from selective_labels.core.notes import Notice
from selective_labels.studies import layout

HEAVY = {"sklearn", "matplotlib", "lightgbm", "xgboost", "glum"}


def test_laying_out_again_keeps_edits_and_upgrades_the_rest(tmp_path, monkeypatch):
    newer, folder = tmp_path / "newer", tmp_path / "study"
    for place in (newer, folder):
        assert layout.lay_out(place) == []
    for name in ("config.yaml", "scripts/split.py"):
        (newer / name).write_text("upgraded")
    (folder / "config.yaml").write_text("mine")
    (newer / "scripts/claims.py").unlink()
    monkeypatch.setattr(layout, "shipped", lambda: newer)
    assert layout.lay_out(folder) == layout.lay_out(folder) == ["config.yaml"]
    assert (folder / "config.yaml").read_text() == "mine"
    assert (folder / "scripts/split.py").read_text() == "upgraded"
    assert not (folder / "scripts/claims.py").exists()
    (folder / "Snakefile").write_text("mine")
    (newer / "Snakefile").write_text("upgraded")
    with pytest.warns(Notice, match="changed Snakefile"):
        layout.lay_out(folder)


def test_a_studys_environment_installs_this_very_package(tmp_path):
    layout.lay_out(study := tmp_path / "study")
    listed = yaml.safe_load((study / "envs/environment.yaml").read_text())
    *pins, ours = listed["dependencies"][-1]["pip"]
    assert f"pandas=={metadata.version('pandas')}" in pins
    install = [ROOT / ".tools/bin/uv", "pip", "install", "--python", sys.executable, "--offline"]
    target = ["--no-deps", "--no-cache", "--target", site := tmp_path / "site"]
    subprocess.run([*install, *target, ours], cwd=study / "envs", check=True)
    command = [site / "bin/selective-labels", "reproduce", "again", "--", "paper", "-nq"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert (site / "selective_labels/studies/files/Snakefile").exists()
    assert (tmp_path / "again/scripts/split.py").exists()


def test_another_pipeline_is_left_alone(tmp_path):
    (tmp_path / "Snakefile").write_text("rule mine:")
    with pytest.raises(sl.InputError, match="another pipeline"):
        layout.lay_out(tmp_path)


@pytest.mark.parametrize(
    "command",
    [["-c", "from selective_labels.cli import app; app()", "--help"], ["-m", "snakemake", "-n"]],
)
def test_help_and_planning_load_nothing_heavy(tmp_path, command):
    layout.lay_out(tmp_path)
    run = [sys.executable, "-X", "importtime", *command]
    lines = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in lines.splitlines()}
    assert "selective_labels" in loaded
    assert not loaded & HEAVY
