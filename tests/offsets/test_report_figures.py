"""The numbers on a report's charts, and in its sentences."""

import re

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from typer.testing import CliRunner

from selective_labels.cli import app
from selective_labels.offsets.report.charts import _ticks


def test_ticks_are_those_that_matplotlib_would_choose():
    rng = np.random.default_rng(0)
    for low, span in rng.normal(size=(500, 2)) * 10.0 ** rng.integers(-6, 9, (500, 1)):
        high = low + abs(span)
        theirs = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        ours = [tick for tick, _ in _ticks(low, high)]
        inside = theirs[(low <= theirs) & (theirs <= high)]
        np.testing.assert_allclose(ours, inside, atol=1e-9 * abs(span))


def test_a_runaway_prediction_is_reported_in_a_few_digits(tmp_path):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    rows = pd.DataFrame({"x": x, "z": z, "y": rng.poisson(np.exp(0.8 * x))})
    rows.loc[5, "x"] = 400
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    flags = ["--target", "y", "--versus", "blind={ignore: [x]}", "--out", str(tmp_path / "fit")]
    said = CliRunner().invoke(app, ["offsets", "fit", str(file), *flags]).output
    assert "so D² is far below 0" in " ".join(said.split())
    page = (tmp_path / "fit" / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"\b\d{20,}\b", said + page)
