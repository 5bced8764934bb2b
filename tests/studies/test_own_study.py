"""The worked example, from a wheel outside the checkout."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from hatchling.builders.wheel import WheelBuilder
from helpers import ROOT

from selective_labels.studies.launch import LOG


class Example:
    def __init__(self, folder):
        self.home, self.study = folder, folder / "my study"
        (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
        zipfile.ZipFile(wheel).extractall(folder / "site")
        shutil.copytree(ROOT / "examples/clinic", self.study)

    def run(self, *options, config="clinic.yaml"):
        command = [sys.executable, "-c", "from selective_labels.cli import app; app()", "reproduce"]
        arguments = ["results/paper/clinic.png", *options, "--configfile", config]
        return subprocess.run(
            [*command, self.study.name, "--cores", "2", "--", *arguments],
            cwd=self.home,
            env=os.environ | {"PYTHONPATH": str(self.home / "site"), "PYTHONDONTWRITEBYTECODE": ""},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def with_method(self, method):
        config = (self.study / "clinic.yaml").read_text()
        (self.study / "more.yaml").write_text(config.replace("odds]", f"odds, {method}]"))
        return "more.yaml"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    example = Example(tmp_path_factory.mktemp("example"))
    done = example.run()
    assert done.returncode == 0, done.stdout
    assert list(example.home.glob("site/selective_labels/studies/__pycache__/workers.*"))
    assert "results/paper/clinic.csv" in done.stdout
    assert len(done.stdout) < 1000
    return example


def test_the_manual_shows_the_examples_config():
    config = (ROOT / "examples/clinic/clinic.yaml").read_text()
    assert config in (ROOT / "docs/tasks/own-study.md").read_text()
    world = runpy.run_path(ROOT / "examples/clinic/clinic.py")["clinic"]
    assert world(0, doctors=3)["judge"].nunique() == 3


def test_it_gives_a_figure_and_tables(example):
    results = example.study / "results/paper"
    table = pd.read_csv(results / "clinic.csv")
    assert list(table)[:5] == ["private", "doctors", "method", "mae", "se"]
    error = table.pivot_table("mae", "method", "private")
    assert error.loc["doubled_odds", 3] > 3 * error.loc["selection_model", 3]
    rows = pd.read_csv(results / "clinic.replicates.csv")
    means = rows.groupby(["private", "doctors", "method"], sort=False)["mae"].mean()
    assert list(means) == pytest.approx(list(table["mae"]))
    assert r"doubled\_odds" in (results / "clinic.tex").read_text()
    for figure in ("clinic.png", "clinic.curves.png"):
        assert (results / figure).read_bytes().startswith(b"\x89PNG")
    assert (example.home / "site/selective_labels/py.typed").exists()


def test_a_new_method_runs_alone_and_fails_plainly(example):
    (example.study / "helping.py").write_text("def share(cases):\n    return 1 / 0\n")
    (example.study / "new.py").write_text(
        "from helping import share\n\ndef guess(cases, rates):\n    return rates * share(cases)\n"
    )
    output = example.run(config=example.with_method("new.py:guess")).stdout
    assert re.search(r"at private=\S+ doctors=\d+\. In replicate 0, whose seed is \d+", output)
    assert "The method 'guess' raised" in output
    assert "return 1 / 0" in output
    started = re.findall(r"^ +output: (results/work/\S+)", output, re.MULTILINE)
    assert started
    assert all(name.endswith(".guess.csv") for name in started)
    assert re.search(r"input: .*helping\.py", (example.study / LOG).read_text())
