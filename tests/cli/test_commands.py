import io
import re
import sys
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from helpers import FLAGS, evaluate, run
from typer.core import TyperOption
from typer.main import get_command

import selective_labels as sl
from selective_labels.cli import app
from selective_labels.cli.common import progress_display


def test_simulate_then_evaluate(tmp_path):
    log, out = tmp_path / "log.csv", tmp_path / "out"
    assert run("simulate", "--out", log, "--seed", 3, "--set", "judges=10").exit_code == 0
    done = run("evaluate", log, *FLAGS, "--rates", 0.3, "--rates", 0.5, "--out", out)
    assert "Recommendation. " in done.stdout
    expected = evaluate(sl.simulate(3, judges=10), rates=[0.3, 0.5]).curves
    pd.testing.assert_frame_equal(pd.read_csv(out / "curves.csv"), expected)

    before = {file: file.read_bytes() for file in out.iterdir()}
    assert sorted(file.suffix for file in before) == [".csv"] * 19 + [".html", ".json"]
    failed = run("evaluate", log, *FLAGS, "--score", "xx", "--out", out)
    assert failed.exit_code == 1
    assert failed.stderr == "Error: There is no column 'xx'. Did you mean 'x'?\n"
    assert {file: file.read_bytes() for file in out.iterdir()} == before


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", r"=$\frac{$ {{7*7}} 佐藤"])
@pytest.mark.renders
def test_users_text_stays_text(small_log, tmp_path, name):
    log = small_log.assign(judge=name + small_log["judge"].astype(str), **{name: small_log["x"]})
    evaluate(log, score=[name, "z"], group="judge").save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert name.replace("<", "&lt;").replace(">", "&gt;") in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    for table in tmp_path.glob("*.csv"):
        assert not re.search(r'(^|,)"?=', table.read_text(encoding="utf-8"), re.MULTILINE)


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name), command


def test_no_flag_keeps_only_its_last_value():
    flags = [
        (path, flag.opts[0])
        for path, command in commands(get_command(app))
        for flag in command.params
        if isinstance(flag, TyperOption) and not flag.multiple and not flag.is_flag
    ]
    assert (("offsets", "fit"), "--target") in flags
    for path, flag in flags:
        assert f"{flag} was given more than once" in run(*path, flag, 1, f"{flag}=2").stderr
    assert "more than once" in run("offsets", "predict", "--with-offset", "--without-offset").stderr


def test_a_repeated_key_is_refused(tmp_path):
    done = run("simulate", "--out", tmp_path / "a.csv", "--set", "judges=5", "--set", "judges=6")
    assert "'judges' was given more than once" in done.stderr


def test_several_values_can_mean_accepted_or_failed(small_log, tmp_path):
    odd = small_log.index % 2 == 1
    worded = small_log.assign(
        accepted=np.where(small_log["accepted"], np.where(odd, "bail", "free"), "jail"),
        failed=small_log["failed"].map({0: "came", 1: "fled"}),
    )
    worded.loc[odd & (worded["failed"] == "fled"), "failed"] = "arrested"
    worded.to_csv(log := tmp_path / "log.csv", index=False)
    values = ["--accepted", "bail", "--accepted", "free", "--failure=fled", "--failure=arrested"]
    assert run("evaluate", log, *FLAGS, *values, "--out", tmp_path).exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "curves.csv"), evaluate(small_log).curves)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(terminal, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    stream.isatty = lambda: terminal
    with progress_display() as progress:
        progress("Fitting [a model]")
    assert ("Fitting [a model]" in stream.getvalue()) == bool(stream.getvalue()) == terminal


@pytest.mark.parametrize(
    "world",
    [
        "--set judges=10 --set courts=2 --set days=30 --set amount_spread=1",
        "--set judges=10 --set judges_per_case=2",
        "--extract lender",
        "--extract scorecard",
    ],
)
def test_simulate_replaces_only_a_simulation(tmp_path, world):
    simulate = ["simulate", "--out", file := tmp_path / "log.csv", *world.split()]
    assert [run(*simulate).exit_code, run(*simulate, "--seed", 1).exit_code] == [0, 0]
    for mine in (pd.read_csv(file, nrows=2).assign(own_score=1).to_csv(index=False), "a,b\n1,2\n"):
        file.write_text(mine)
        assert "is not a simulated log" in run(*simulate).stderr
        assert file.read_text() == mine


@pytest.mark.parametrize(
    ("error", "message"),
    [(OSError(27, "Too large"), "log.csv': File too large."), (MemoryError(), "not enough memory")],
)
def test_a_failed_write_names_the_file_or_the_cause(tmp_path, monkeypatch, error, message):
    monkeypatch.setattr("selective_labels.files.csv_text.CsvText.blocks", Mock(side_effect=error))
    assert message in run("simulate", "--out", tmp_path / "log.csv", "--set", "judges=10").stderr
    assert not list(tmp_path.iterdir())
