import re

import pandas as pd
import pytest
from helpers import FLAGS, evaluate
from typer.testing import CliRunner

import selective_labels as sl
from selective_labels.cli import app


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_simulate_then_evaluate(tmp_path):
    log, out = tmp_path / "log.csv", tmp_path / "out"
    assert run("simulate", "--out", log, "--seed", 3, "--set", "judges=10").exit_code == 0
    done = run("evaluate", log, *FLAGS, "--rates", 0.3, "--rates", 0.5, "--out", out)
    assert "At the people's overall acceptance rate" in done.stdout
    expected = evaluate(sl.simulate(3, judges=10), rates=[0.3, 0.5]).curves
    pd.testing.assert_frame_equal(pd.read_csv(out / "curves.csv"), expected)

    before = {file: file.read_bytes() for file in out.iterdir()}
    assert {"curves.png", "curves.pdf", "report.html", "verdicts.csv"} <= {f.name for f in before}
    failed = run("evaluate", log, *FLAGS, "--score", "xx", "--out", out)
    assert failed.exit_code == 1
    assert failed.stderr == "Error: There is no column 'xx'. Did you mean 'x'?\n"
    assert {file: file.read_bytes() for file in out.iterdir()} == before


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", r"=$\frac{$ {{7*7}} 佐藤"])
def test_users_text_stays_text(small_log, tmp_path, name):
    log = small_log.assign(judge=name + small_log["judge"].astype(str), **{name: small_log["x"]})
    evaluate(log, score=[name, "z"], group="judge").save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert name.replace("<", "&lt;").replace(">", "&gt;") in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    for table in tmp_path.glob("*.csv"):
        assert not re.search(r'(^|,)"?=', table.read_text(encoding="utf-8"), re.MULTILINE)
