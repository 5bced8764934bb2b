"""Files as people save them give the clean file's result, or a message that names the cause."""

import csv
import gzip
from decimal import Decimal
from uuid import UUID

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import evaluate

import selective_labels as sl
from selective_labels.files.reading import read_table
from selective_labels.files.writing import write_table


@pytest.fixture(scope="module")
def log():
    log = sl.simulate(seed=2, judges=4, cases_per_judge=60)[["judge", "x", "accepted", "failed"]]
    return log.assign(
        x=log["x"].round(3), judge=log["judge"].map(["007", "7", "José", "佐藤"].__getitem__)
    )


def text(log, **options):
    return log.to_csv(index=False, **options)


def reworded(log, yes, no, missing):
    words = {1: yes, 0: no}
    return log.assign(
        accepted=log["accepted"].map(words), failed=log["failed"].map(words).fillna(missing)
    )


def recased(log):
    return log.assign(judge=log["judge"].mask(log.index % 3 == 0, log["judge"].str.upper() + " "))


def as_r_writes(log, sep):
    return log.rename(index=str).to_csv(
        sep=sep, index_label=False, na_rep="NA", quoting=csv.QUOTE_NONNUMERIC
    )


SAVED = {
    "tabs": lambda log: text(log, sep="\t"),
    "decimal commas": lambda log: text(log, sep=";", decimal=","),
    "quoted decimal commas": lambda log: text(log, decimal=","),
    "bom and crlf": lambda log: "\ufeff" + text(log, lineterminator="\r\n"),
    "title": lambda log: 'Judge\n\n"Decisions, 2024\nall courts",,\n' + text(log),
    "excel separator line": lambda log: "sep=;\n" + text(log, sep=";"),
    "empty rows": lambda log: text(log).replace("\n", "\n\n,,,\n  \n", 3),
    "trailing delimiter": lambda log: text(log).replace("\n", ",\n"),
    "spaces": lambda log: text(log).replace(",", " ,\u00a0"),
    "header case": lambda log: text(log.rename(columns=str.upper)),
    "value case": lambda log: text(recased(log)),
    "yes and no": lambda log: text(reworded(log, "Yes", "no", "N/A")),
    "true and false": lambda log: text(reworded(log, "TRUE", "FALSE", "NA")),
    "decomposed accent": lambda log: text(log).replace("é", "e\u0301", 5),
    "trimmed rows": lambda log: text(log).replace(",\n", "\n"),
    "rows that end in a delimiter": lambda log: (
        text(log).replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "write.table": lambda log: as_r_writes(log, " "),
    "write.table with commas": lambda log: as_r_writes(log, ","),
    "typographic minus": lambda log: text(log).replace("-", "−"),
}


def assert_reads_like(log, path, **options):
    result = evaluate(path, **options)
    pd.testing.assert_frame_equal(result.curves, evaluate(log).curves)
    assert set(result.decision_makers["decision_maker"]) == {"007", "7", "José", "佐藤"}


@pytest.mark.parametrize("way", SAVED)
def test_text_files(log, tmp_path, way):
    (tmp_path / "log.csv").write_bytes(SAVED[way](log).encode())
    assert_reads_like(log, tmp_path / "log.csv")


@pytest.mark.parametrize(
    "name", ["log.parquet", "log.xlsx", "log.csv.gz", "log.tsv", "log.feather"]
)
def test_formats(log, tmp_path, name):
    write_table(log, tmp_path / name)
    assert_reads_like(log, tmp_path / name)


def test_stata(log, tmp_path):
    labelled = log.astype({"judge": "category"})
    labelled.to_stata(tmp_path / "log.dta", write_index=False, version=118)
    assert_reads_like(log, tmp_path / "log.dta")


@pytest.mark.parametrize("by", ["judge", "accepted"])
def test_a_folder_of_parquet_files(log, tmp_path, by):
    log.to_parquet(tmp_path / "log", partition_cols=[by])
    assert_reads_like(log, tmp_path / "log")


def test_codes_in_folder_names_keep_their_zeros(tmp_path):
    pd.DataFrame({"id": ["007", "7"], "x": 1}).to_parquet(tmp_path / "t", partition_cols=["id"])
    assert list(read_table(tmp_path / "t", ["id"]).names("id")) == ["007", "7"]


@pytest.mark.parametrize("name", ["log.pkl", "log.csv.zip", "log.csv.xz"])
def test_other_binary_formats_get_a_remedy(log, tmp_path, name):
    log.to_pickle(tmp_path / name)
    with pytest.raises(sl.InputError, match=f"{name} is not utf-8 text.* save it as .csv"):
        evaluate(tmp_path / name)


def test_trimmed_rows_keep_their_place_and_are_noted(tmp_path):
    (tmp_path / "t.csv").write_text("x,note\n1,a\n2\n3,c\n4\n")
    table = read_table(tmp_path / "t.csv", ["x", "note"])
    assert table.frame.to_dict("list") == {"x": list("1234"), "note": ["a", "", "c", ""]}
    assert "2 rows shorter than the header (the first is row 3)" in table.notes[0]


def test_row_names_are_no_feature(tmp_path):
    (tmp_path / "t.txt").write_text("x\ty\n1\t5\ta\n2\t6\tb\n")
    table = read_table(tmp_path / "t.txt", ["x"], every_column=True)
    assert table.frame.to_dict("list") == {"x": ["5", "6"], "y": ["a", "b"]}


def test_workbook_with_a_cover_sheet_and_a_title(log, tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as workbook:
        pd.DataFrame({"About": ["Decisions"]}).to_excel(workbook, sheet_name="Cover")
        reworded(log, True, False, "").to_excel(workbook, startrow=3, startcol=1, index=False)
    assert_reads_like(log, tmp_path / "log.xlsx")


@pytest.mark.parametrize("encoding", ["utf-16", "euc_jp"])
def test_other_encodings_are_asked_for(log, tmp_path, encoding):
    (tmp_path / "log.csv").write_bytes(text(log).encode(encoding))
    with pytest.raises(sl.InputError, match=r"`encoding`.*cp932"):
        evaluate(tmp_path / "log.csv")
    assert_reads_like(log, tmp_path / "log.csv", encoding=encoding)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('a\n"1,234.5"\n12\n', [1234.5, 12]),
        ("a;b\n1.234,5;x\n12;y\n", [1234.5, 12]),
        ("a;b\n1.234;0,5\n12;1\n", [1234, 12]),
        ('a,b\n"1,234",0.5\n12,1\n', [1234, 12]),
        ("a,b\n1.234,x\n12,y\n", [1.234, 12]),
        ("a;b\n12,5 %;x\n1 000 %;y\n", [0.125, 10]),
        ("a,b\n$5,x\n(2.50),y\n", [5, -2.5]),
    ],
)
def test_numbers(tmp_path, content, expected):
    (tmp_path / "t.csv").write_text(content)
    assert list(read_table(tmp_path / "t.csv", ["a"]).numbers("a")) == expected


def test_ambiguous_numbers_are_not_guessed(tmp_path):
    (tmp_path / "t.csv").write_text("a;b\n12;x\n1.234;y\n")
    with pytest.raises(sl.InputError, match=r"row 3: '1.234' could hold .* `decimal="):
        read_table(tmp_path / "t.csv", ["a"]).numbers("a")
    assert list(read_table(tmp_path / "t.csv", ["a"], decimal=",").numbers("a")) == [12, 1234]


HEADER = "judge,x,accepted,failed\n"
ROWS = "a,1,1,0\na,2,1,1\nb,3,0,\nb,4,1,0\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "header but no rows"),
        (HEADER.replace("judge", "judges") + ROWS, "no column 'judge'. Did you mean 'judges'"),
        (HEADER + ROWS + "b,5,maybe,\n", "'accepted', row 6: 'maybe' is a third value"),
        (HEADER + ROWS + "b,5,,\n", "'accepted', row 6: the empty cell is missing"),
        ("Title\n\n" + HEADER + ROWS + " \n\nb,high,0,\n", "'x', row 10: 'high' is not a finite"),
        (HEADER + ROWS + "b,inf,0,\n", "'x', row 6: 'inf'"),
        (HEADER + ROWS + "b,N/A,0,\n", "'x', row 6: 'N/A' is missing"),
        (HEADER + ROWS + "b,5,1,\n", "'failed', row 6: .* accepted case with no outcome"),
        (HEADER + ROWS + ",5,0,\n", "'judge', row 6"),
        (HEADER + ROWS + "b,5,5,1,0\n", "row 6 has 5 cells where the header has 4"),
        (HEADER + ROWS + "Source: the courts\n\n", "row 6 has 1 cell .* not data"),
        (HEADER + ROWS * 3 + "All,30,1,1\n", "'x', row 14: '30' is the total"),
        (HEADER + ROWS + "b,5,0", "row 6 has 3 cells .* cut off"),
        (HEADER + 'b,"5,0,\n' + ROWS, "row 2 has 2 cells"),
        (HEADER + 'b,5,0,"\n' + ROWS, "row 2 has a quote that is never closed"),
        (HEADER + "a,0,5,1,0\nb,0,7,1,1\n", "row 2 has 5 cells"),
        (HEADER + ROWS.replace("b", "a"), "only one decision-maker, 'a'"),
        (HEADER + "a,1,grant,0\nb,2,deny,\n", "value that counts with `accepted`"),
        ("judge,x,x,accepted,failed\na,1,1,1,0\n", "2 columns are named 'x'"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    (tmp_path / "log.csv").write_text(content)
    with pytest.raises(sl.InputError, match=message):
        evaluate(tmp_path / "log.csv")


@pytest.mark.parametrize(
    "name", ["log.csv.gz", "log.xlsx", "log.parquet", "log.feather", "log.dta"]
)
def test_damaged_files_are_named(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress((HEADER + ROWS * 500).encode())[:-20])
    with pytest.raises(sl.InputError, match=name):
        evaluate(tmp_path / name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "contracton"}, "Did you mean 'contraction'"),
        ({"rates": [50]}, "rates"),
        ({"confidence": 95}, "confidence"),
        ({"lenient": "Jose"}, "Did you mean 'José'"),
        ({"accepted": "granted"}, "never 'granted'"),
        ({"features": "failed"}, "can't be a feature"),
        ({"score": None}, "score"),
    ],
)
def test_bad_options_are_named(log, options, message):
    with pytest.raises(sl.InputError, match=message):
        evaluate(log, **options)


def test_written_text_cannot_run_as_a_formula(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", "@x", "-2.5", "+A1"], "b": [-1.0, np.nan, 0, 1]})
    write_table(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "'=a,b\n'=1+1,-1\n'@x,\n-2.5,0\n'+A1,1\n"


def test_curly_quotes_make_no_new_name(tmp_path):
    (tmp_path / "names.csv").write_text("who\nO'Neil\nO’Neil\nO'Neil\n", encoding="utf-8")
    assert list(read_table(tmp_path / "names.csv", ["who"]).names("who").categories) == ["O'Neil"]


def with_notes(path, notes, rows=500, end="\n"):
    lines = [f"{row},{notes.get(row, 'none')},1" for row in range(2, rows + 2)]
    path.write_bytes(end.join(["x,note,y", *lines, ""]).encode())
    return path


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("second", "rows"), [(410, 500), (290_000, 300_000)])
def test_rows_between_two_stray_quotes_are_not_lost(tmp_path, end, second, rows):
    path = with_notes(tmp_path / "t.csv", {10: '"', second: '"'}, rows, end)
    with pytest.raises(sl.InputError, match=f"row 10 has a cell that spans {second - 9:,} lines"):
        read_table(path, ["x", "y"])


def test_a_cell_that_may_hold_a_row_is_noted_and_an_address_is_not(tmp_path):
    table = read_table(with_notes(tmp_path / "t.csv", {10: '"', 11: '"'}), ["x"])
    assert "row 10 spans 2 lines" in table.notes[0]
    table = read_table(with_notes(tmp_path / "t.csv", {10: '"1 High St\nLeeds, UK\nLS1"'}), ["x"])
    assert (len(table), table.notes) == (500, [])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([1], [2.5], [1, 2.5]),
        (pa.array([1], pa.int8()), [300], [1, 300]),
        (pa.array([0.5], pa.float32()), [0.1], [0.5, 0.1]),
        ([None], ["a"], [None, "a"]),
        ([True], [2], [1, 2]),
        ([Decimal("1.5")], [7], [1.5, 7]),
        ([7], ["007"], ["7", "007"]),
        ([7], ["A1"], ["7", "A1"]),
        (["1.5"], [2.5], [1.5, 2.5]),
        (pa.array(["a"]).dictionary_encode(), ["b"], ["a", "b"]),
    ],
)
def test_parquet_files_that_differ_lose_nothing(tmp_path, first, second, expected):
    pq.write_table(pa.table({"x": first, "unused": [[1]]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"new": [5], "x": second, "unused": ["a"]}), tmp_path / "2.parquet")
    table = read_table(tmp_path, ["x", "new"])
    assert pa.array(table.column("x"), from_pandas=True).to_pylist() == expected
    assert table.numbers("new", allow_missing=True) == pytest.approx([np.nan, 5], nan_ok=True)
    assert "'new' is absent from 1 file" in table.notes[-1]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_the_last_resort(tmp_path, state):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"x": [1], "old": [1]}).to_excel(book, sheet_name="Old", index=False)
        pd.DataFrame({"x": [2]}).to_excel(book, sheet_name="New", index=False)
        book.sheets["Old"].sheet_state = state
    assert list(read_table(path, ["x"]).numbers("x")) == [2]
    assert "'Old' is hidden" in read_table(path, ["x", "old"]).notes[-1]


def test_stata_codes_that_share_a_label_stay_apart(tmp_path):
    labels = {1: "Smith", 2: "Smith", 3: "Jones"}
    frame = pd.DataFrame({"x": [1.5, 2, 3], "both": [1, 2, 3], "one": [1, 3, 4]})
    path = tmp_path / "t.dta"
    frame.to_stata(path, write_index=False, value_labels={"both": labels, "one": labels})
    assert read_table(path, ["x"]).notes == []
    table = read_table(path, ["x"], every_column=True)
    assert list(table.names("both")) == ["Smith (1)", "Smith (2)", "Jones"]
    assert list(table.names("one")) == ["Smith", "Jones", "4"]
    assert "share a label" in table.notes[0]


def test_what_a_workbook_would_round_or_reject_is_text(tmp_path):
    text = ["12345678901234567890", "0.12345678901234567891", "0.00000001234567890123456"]
    cells = [*map(Decimal, text), UUID(int=1), Decimal("1.100000000000000000"), 7]
    write_table(pd.DataFrame({"a": cells}), tmp_path / "t.xlsx")
    written = [cell.value for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]]
    assert written == ["a", *text, str(UUID(int=1)), 1.1, 7]


@pytest.mark.parametrize("mark", ["_delta_log/0.json", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("part", ["", "year=2020"])
def test_a_table_that_keeps_superseded_files_is_refused(tmp_path, mark, part):
    (tmp_path / "year=2020").mkdir()
    pd.DataFrame({"x": [1]}).to_parquet(tmp_path / "year=2020/a.parquet")
    assert len(read_table(tmp_path / part, ["x"])) == 1
    (tmp_path / mark).parent.mkdir()
    (tmp_path / mark).write_text("{}")
    with pytest.raises(sl.InputError, match="superseded"):
        read_table(tmp_path / part, ["x"])


def test_text_that_was_read_once_follows_the_tables_rows_and_decimal_mark(tmp_path):
    (tmp_path / "t.csv").write_text("x;y\n1,500;a\n2,250;b\n")
    table = read_table(tmp_path / "t.csv", ["x", "y"], decimal=",")
    table.numbers("x")[:] = 0
    assert table.aside().numbers("x").tolist() == [1.5, 2.25]
    table.decimal = "."
    assert table.numbers("x").tolist() == [1500, 2250]
    assert list(table.names("y")) == ["a", "b"]
    table.frame = table.frame[::-1]
    assert table.numbers("x").tolist() == [2250, 1500]
    assert list(table.names("y")) == ["b", "a"]
