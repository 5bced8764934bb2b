"""`offsets predict` returns the user's columns as they came, and overwrites nothing with less."""

from datetime import date, datetime
from decimal import Decimal

import duckdb
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from selective_labels import InputError
from selective_labels.files.reading import read_table
from selective_labels.offsets import OffsetRegressor
from selective_labels.offsets.jobs.predict import predict_file


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Predicts 2x."""
    path = tmp_path_factory.mktemp("model") / "model.json"
    X = pd.DataFrame({"x": [0.0, 0, 1, 1, 2, 2] * 5})
    OffsetRegressor(family="gaussian").fit(X, 2 * X["x"] + [0.1, -0.1] * 15).save(path)
    return path


def predict(model, path, out, encoding="utf-8"):
    return predict_file(
        model, path, out, column="prediction", with_offset=True, encoding=encoding, decimal=None
    )


@pytest.mark.parametrize("out", ["in.csv", "out.csv"])
@pytest.mark.parametrize(
    ("lines", "sep", "mark", "end", "encoding"),
    [
        (["id, X ,note,", "007,0.250,-,", '7,1.75,"a,b",'], ",", ".", "\n", "utf-8"),
        (["\ufeffid;x;note", "007;0,250;NA", "7;1,75;-5 %"], ";", ",", "\r\n", "utf-8"),
        (["id|x|note", "007|0.25|佐藤", "7|1.75|"], "|", ".", "\r\n", "cp932"),
        (["id\tx", "José\t0,25", "7\t1,75"], "\t", ",", "\n", "utf-16"),
    ],
)
def test_text_gains_one_cell_a_line(model, tmp_path, out, lines, sep, mark, end, encoding):
    (tmp_path / "in.csv").write_bytes((end.join(lines) + end).encode(encoding))
    predict(model, tmp_path / "in.csv", tmp_path / out, encoding)
    written = (tmp_path / out).read_bytes().decode(encoding).removesuffix(end).split(end)
    kept, added = zip(*(line.rsplit(sep, 1) for line in written), strict=True)
    assert list(kept) == lines
    assert all(mark in cell for cell in added[1:])
    assert [float(c.replace(mark, ".")) for c in added[1:]] == pytest.approx([0.5, 3.5], abs=1e-3)


@pytest.mark.parametrize("out", ["in.parquet", "out.parquet"])
def test_parquet_keeps_its_types_and_metadata(model, tmp_path, out):
    columns = {
        "x": pa.array([0.25, 1.75], pa.float32()),
        "id": [2**60 + 1, None],
        "day": [date(2024, 2, 1), None],
        "price": [Decimal("1.10"), None],
        "flag": [True, None],
        "zone": pa.array(["b", "a"]).dictionary_encode(),
    }
    original = pa.table(columns, metadata={"source": "registry"})
    pq.write_table(original, tmp_path / "in.parquet")
    predict(model, tmp_path / "in.parquet", tmp_path / out)
    written = pq.read_table(tmp_path / out)
    assert written.drop_columns("prediction").equals(original)
    assert written.schema.metadata == {b"source": b"registry"}
    assert written["prediction"].to_pylist() == pytest.approx([0.5, 3.5], abs=1e-3)


def test_a_column_of_bytes_can_be_written_as_text(model, tmp_path):
    pq.write_table(pa.table({"x": [0.25, 1.75], "key": [b"\xff1", None]}), tmp_path / "in.parquet")
    predict(model, tmp_path / "in.parquet", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert list(written["key"]) == [r"b'\xff1'", ""]
    assert list(written["prediction"]) == pytest.approx([0.5, 3.5], abs=1e-3)


def test_text_gets_the_types_that_it_plainly_has(model, tmp_path):
    (tmp_path / "in.csv").write_text(
        "id;x;n;sum;flag;day;phone;long;note\n"
        f"007;25 %;3;1.200,5;TRUE;2024-02-01;+4420;{2**59 + 1};=1+1\n"
        "7;1,75;NA;;;;+4421;1;a\x01b\n"
    )
    first = ["007", 0.25, 3, 1200.5, True, date(2024, 2, 1), "+4420", 2**59 + 1, "=1+1"]
    second = ["7", 1.75, None, None, None, None, "+4421", 1, "a\x01b"]
    predict(model, tmp_path / "in.csv", tmp_path / "out.parquet")
    rows = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert [list(row.values())[:-1] for row in rows] == [first, second]

    predict(model, tmp_path / "in.csv", tmp_path / "out.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx", data_only=True).active.values
    first[5], first[7], second[8] = pd.Timestamp(first[5]), str(first[7]), "a_x0001_b"
    assert [list(row[:-1]) for row in rows] == [first, second]


def test_a_workbook_keeps_each_cell_s_type(model, tmp_path):
    cells = {"x": [0.25, 1], "id": ["007", 7], "day": pd.to_datetime(["2024-02-01", None])}
    pd.DataFrame(cells).to_excel(tmp_path / "in.xlsx", index=False)
    predict(model, tmp_path / "in.xlsx", tmp_path / "out.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert [row[:-1] for row in rows] == [(0.25, "007", cells["day"][0]), (1, 7, None)]
    predict(model, tmp_path / "in.xlsx", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == ["007", "7"]


@pytest.mark.parametrize(
    ("name", "content", "loss"),
    [
        ("in.xlsx", None, "other sheets"),
        ("in.csv", "Policies\nid,x\na,1\n", "rows above the data"),
        ("in.csv", "id,x\n=a,1\n", "looks like a formula"),
    ],
)
def test_the_input_is_not_replaced_by_less(model, tmp_path, name, content, loss):
    path = tmp_path / name
    if content:
        path.write_text(content)
    else:
        pd.DataFrame({"x": [1]}).to_excel(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=f"{loss}.* `out`"):
        predict(model, path, tmp_path / ".." / tmp_path.name / name)
    assert path.read_bytes() == before


def test_neither_the_model_nor_a_folder_of_data_is_written_over(model, tmp_path):
    pd.DataFrame({"x": [1, 2], "id": "a"}).to_parquet(tmp_path / "data", partition_cols=["x"])
    with pytest.raises(InputError, match="part of the data"):
        predict(model, tmp_path / "data", tmp_path / "data/out.parquet")
    with pytest.raises(InputError, match=r"Can't write .*model\.json"):
        predict(model, tmp_path / "data", model)


FAR = pa.array([datetime(9999, 12, 31), datetime(1, 1, 1), None], pa.timestamp("us"))
FINE = pa.array([1_700_000_000_123_456_789, 1, None], pa.timestamp("ns"))


def write_int96(path, **columns):
    table = pa.table({"x": [0.0, 1, 2], **columns})
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)


def test_int96_times_keep_their_years_digits_and_type_in_place(model, tmp_path):
    path = tmp_path / "spark.parquet"
    early = pa.array([datetime(1950, 6, 1, 12, 30), datetime(2024, 1, 1), None], FAR.type)
    spells = pa.ListArray.from_arrays([0, 2, 2, 3], pa.StructArray.from_arrays([FAR], ["end"]))
    stamps = pa.MapArray.from_arrays([0, 2, 2, 3], ["a", "b", "c"], FINE)
    write_int96(path, far=FAR, fine=FINE, early=early, spells=spells, stamps=stamps)
    query = f"select far::text, early::text, spells::text from '{path}'"
    before = duckdb.sql(query).fetchall()
    predict(model, path, path)
    assert duckdb.sql(query).fetchall() == before
    assert before[0][:2] == ("9999-12-31 00:00:00", "1950-06-01 12:30:00")
    after = pq.read_table(path)
    assert after["fine"].chunk(0).equals(FINE)
    assert after["stamps"].chunk(0).items.equals(FINE)
    assert pq.read_metadata(path).schema.column(1).physical_type == "INT96"


@pytest.mark.parametrize("out", ["out.parquet", "out.feather", "out.csv", "out.xlsx"])
def test_a_folder_of_int96_times_keeps_them_in_every_format(model, tmp_path, out):
    write_int96(tmp_path / "in" / "a.parquet", far=FAR)
    pq.write_table(pa.table({"x": [0.0, 1, 2], "far": FAR}), tmp_path / "in" / "b.parquet")
    predict(model, tmp_path / "in", tmp_path / out)
    cells = read_table(tmp_path / out, ["x", "far"]).column("far")
    days = [str(cell).split()[0].zfill(10) for cell in cells.iloc[[0, 1, 3, 4]]]
    assert days == ["9999-12-31", "0001-01-01"] * 2


def test_times_that_no_type_can_hold_are_read_but_not_copied(model, tmp_path):
    write_int96(tmp_path / "in" / "a.parquet", end=FAR)
    write_int96(tmp_path / "in" / "b.parquet", end=FINE)
    assert read_table(tmp_path / "in", ["end"]).column("end").iloc[0].year == 9999
    with pytest.raises(InputError, match="'end' has both nanoseconds and dates outside"):
        predict(model, tmp_path / "in", tmp_path / "out.parquet")


def test_our_own_output_is_priced_the_same_again(tmp_path):
    rows = pd.DataFrame({"=age": ["-25 ans", "25+", "25+"] * 10, "y": [3.0, 1, 1.5] * 10})
    OffsetRegressor(family="gaussian").fit(rows[["=age"]], rows["y"]).save(tmp_path / "m.json")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    predict(tmp_path / "m.json", tmp_path / "rows.csv", tmp_path / "a.csv")
    guarded = pd.read_csv(tmp_path / "a.csv").drop(columns="prediction")
    assert guarded["'=age"][0] == "'-25 ans"
    guarded.to_csv(tmp_path / "a.csv", index=False)
    predict(tmp_path / "m.json", tmp_path / "a.csv", tmp_path / "b.csv")
    again = pd.read_csv(tmp_path / "b.csv")
    assert list(again["prediction"]) == pytest.approx([3, 1.25, 1.25] * 10)
    assert again[list(guarded)].equals(guarded)
