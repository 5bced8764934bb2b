"""Text files against pandas' own writer."""

import gzip
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from selective_labels.files import csv_text
from selective_labels.files.writing import write_table

COLUMNS = {
    "floats": [1.0, np.nan, -0.0, 1e-5, 0.0001, 123456789012.5, -np.inf],
    "halves": np.array([0.1, 1, np.nan, 1e-5, 1234.5, 6e4, 0.0001], np.float16),
    "singles": np.array([0.7, 1, np.nan, 1e-5, 1234567.5, 3e20, 0.0001], np.float32),
    "whole": [1, -2, 3, 2**62, 0, 1, 1],
    "whole with gaps": pd.array([1, None, -3, 2**62 + 1, 0, 1, 1], "Int64"),
    "from Arrow": pd.array([1, None, -3, 2**62 + 1, 0, 1, 1], pd.ArrowDtype(pa.int64())),
    "yes, or no": [True, False] * 3 + [True],
    "unsure": pd.array([True, None, False, True, True, True, True], "boolean"),
    'a "text"': ["a,b", 'say "x"', "two\nlines", None, " é ", "a;b\tc", "-1.5"],
    "mixed": [1, 2.5, "x", None, date(2024, 3, 1), Decimal("1.10"), b"\xff"],
    "lists": [[1, 2], [], None, {"a": 1}, (1,), "", np.nan],
    "levels": pd.Categorical(["b", None, "a,", "b", "b", "b", "b"]),
    "numbered levels": pd.Categorical([1, 2, 1, 1, 1, 1, 3]),
    "days": pd.to_datetime(["2024-03-01", None, *["2024-12-31"] * 5]),
    "times": pd.to_datetime(["2024-03-01 10:00", None, *["2024-12-31 00:00"] * 5]),
    "zoned": pd.date_range("2024-03-30", periods=7, tz="Europe/Paris"),
    "spans": pd.to_timedelta([1, 2, None, 4, 5, 6, 7], unit="h"),
    "empty": [None] * 7,
    7: [""] * 7,
}


@pytest.mark.parametrize("digits", [None, 10])
@pytest.mark.parametrize(
    "dialect",
    [
        {},
        {"sep": ";", "decimal": ",", "lineterminator": "\r\n", "encoding": "utf-8-sig"},
        {"sep": "\t", "encoding": "utf-16"},
        {"sep": " ", "encoding": "cp1252"},
        {"sep": "|"},
        {"decimal": ","},
    ],
)
def test_every_type_is_written_as_pandas_writes_it(tmp_path, monkeypatch, digits, dialect):
    monkeypatch.setattr(csv_text, "ROWS_AT_ONCE", 3)
    whole = pd.DataFrame(COLUMNS)
    for table in (whole, whole[:0], whole[2:5], whole[["floats"]], whole[[7]]):
        assert write_table(table, tmp_path / "ours.csv", digits, **dialect) == 0
        form = digits and f"%.{digits}g"
        table.to_csv(tmp_path / "theirs.csv", index=False, float_format=form, **dialect)
        assert (tmp_path / "ours.csv").read_bytes() == (tmp_path / "theirs.csv").read_bytes()


def test_floats_of_any_size_keep_every_digit(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=5000) * 10.0 ** rng.integers(-20, 20, 5000)
    write_table(pd.DataFrame({"x": values}), tmp_path / "t.csv.gz", digits=None)
    lines = gzip.decompress((tmp_path / "t.csv.gz").read_bytes()).decode().split()
    assert lines == ["x", *map(repr, values.tolist())]


def test_a_lone_carriage_return_stays_inside_its_cell(tmp_path):
    write_table(pd.DataFrame({"a": ["x\ry"], "b": [1]}), tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv").to_dict("list") == {"a": ["x\ry"], "b": [1]}
