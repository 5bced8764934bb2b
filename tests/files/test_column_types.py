"""Text is parsed by its file's convention, and a value that has a type is believed."""

from datetime import datetime
from decimal import Decimal
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from selective_labels import InputError
from selective_labels.files.reading import read_table
from selective_labels.files.table import Table
from selective_labels.offsets import OffsetRegressor


@pytest.fixture
def text_file(tmp_path):
    def read(cells, sep=";", decimal=None):
        pd.DataFrame({"id": "a", "x": cells}).to_csv(tmp_path / "t.csv", sep=sep, index=False)
        return read_table(tmp_path / "t.csv", ["id", "x"], decimal=decimal)

    return read


@pytest.fixture
def workbook(tmp_path):
    def read(cells, decimal=None):
        book = openpyxl.Workbook()
        for row in [("id", "x"), *enumerate(cells)]:
            book.active.append(row)
        book.save(tmp_path / "t.xlsx")
        return read_table(tmp_path / "t.xlsx", ["id", "x"], decimal=decimal)

    return read


def frame(cells, decimal=None):
    return Table(pd.DataFrame({"x": cells}), decimal)


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["0", "1.250", "30"], ",", [0, 1250, 30]),
        (["0", "1.250", "30"], ".", [0, 1.25, 30]),
        (["0", "1,250", "30"], ".", [0, 1250, 30]),
        (["0", "1,250", "30"], ",", [0, 1.25, 30]),
    ],
)
def test_a_stated_decimal_mark_is_obeyed(text_file, cells, decimal, expected):
    assert list(text_file(cells, decimal=decimal).numbers("x")) == expected
    assert list(text_file(cells, decimal=decimal).feature("x")) == expected
    assert list(frame(cells, decimal).numbers("x")) == expected


@pytest.mark.parametrize("role", [Table.numbers, Table.feature])
@pytest.mark.parametrize(
    ("cells", "sep", "decimal", "message"),
    [
        (["1.125", "2.375", "1,5"], ",", ".", "row 4: '1,5' is not a finite number under"),
        (["0.5", "0.25"], ",", ",", "row 2 .* '0.5' is not a finite number under"),
        (["1.125", "2.375", "1,5"], ",", None, "row 2 .* decimals or thousands"),
        (["0", "1.250", "30"], ";", None, "row 3: '1.250' could hold decimals or thousands"),
        (["0,5", "0,25", "0.75"], ";", None, "row 4: '0.75' is not a finite number"),
    ],
)
def test_a_number_against_the_convention_is_refused(text_file, role, cells, sep, decimal, message):
    with pytest.raises(InputError, match=message):
        role(text_file(cells, sep, decimal), "x")


def test_typed_numbers_are_never_parsed_again(workbook):
    assert list(workbook([1.125, 2.375], ",").numbers("x")) == [1.125, 2.375]
    assert list(workbook([1.125, "2.375", "1,5"], ",").feature("x")) == [1.125, 2375, 1.5]
    assert list(frame([Decimal("1.125"), 2.375, "1,5"], ",").numbers("x")) == [1.125, 2.375, 1.5]


def test_typed_dates_stay_dates(workbook):
    assert workbook([datetime(2024, 2, 1), None]).column("x").iloc[0] == datetime(2024, 2, 1)


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "=1+1"])
@pytest.mark.parametrize("other", [1, "a"])
def test_a_failed_formula_is_refused_only_where_it_is_used(workbook, cell, other):
    table = workbook([other, cell])
    assert list(table.numbers("id")) == [0, 1]
    for role in (table.feature, table.names, table.quantities):
        with pytest.raises(InputError, match=r"'x', row 3: .* error or an uncalculated formula"):
            role("x")


def test_a_formula_gives_its_stored_value(workbook, tmp_path):
    workbook(["=1+1", "=T(1)"])
    stored = {
        b"><f>1+1</f><v /></c>": b"><f>1+1</f><v>2</v></c>",
        b"><f>T(1)</f><v /></c>": b' t="str"><f>T(1)</f><v></v></c>',
    }
    with ZipFile(tmp_path / "t.xlsx") as old, ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"<v></v>", b"<v />").replace(b"<v/>", b"<v />")
            for before, after in stored.items():
                content = content.replace(before, after)
            new.writestr(name, content)
    values = read_table(tmp_path / "saved.xlsx", ["id", "x"]).feature("x")
    np.testing.assert_array_equal(values, [2, np.nan])


@pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
@pytest.mark.parametrize("levels", [["F", "N"], ["T", "Y"], ["11", "12", "20"], ["NA", "EU", None]])
def test_each_level_of_text_has_its_own_mean(levels):
    X, y = pd.DataFrame({"x": levels * 20}), np.tile([1.0, 5, 2][: len(levels)], 20)
    noise = np.repeat([0.1, -0.1], len(y) // 2)
    model = OffsetRegressor(family="gaussian").fit(X, y + noise)
    assert model.predict(X) == pytest.approx(y, abs=1e-3)


def test_digits_are_numbers_in_a_text_file_and_names_in_a_typed_one(text_file):
    assert list(text_file(["11", "12"]).feature("x")) == [11, 12]
    assert list(text_file(["007", "7"]).feature("x")) == ["007", "7"]
    typed = frame(["11", "12"])
    assert list(typed.feature("x")) == ["11", "12"]
    assert "its numbers are categories" in typed.notes[0]
    assert list(typed.numbers("x")) == [11, 12]


@pytest.mark.parametrize("name", ["t.parquet", "t.feather"])
def test_large_integers_beside_a_null_stay_exact(tmp_path, name):
    ids = pd.DataFrame({"x": pd.array([2**60, 2**60 + 1, None], "Int64")})
    getattr(ids, f"to_{name[2:]}")(tmp_path / name)
    names = read_table(tmp_path / name, ["x"]).names("x", allow_missing=True)
    assert list(names.categories) == [str(2**60), str(2**60 + 1)]


def test_na_is_a_name_only_among_names(text_file):
    regions = text_file(["NA", "EU", "AS", ""])
    assert list(regions.feature("x").categories) == ["AS", "EU", "NA"]
    assert "'NA' was read as a name" in regions.notes[0]
    np.testing.assert_array_equal(text_file(["NA", "2"]).feature("x"), [np.nan, 2])
    assert list(text_file(["NA", "yes"]).answers("x", None)[1]) == [True, False]


def test_a_word_among_numbers_is_offered_as_a_category(text_file):
    with pytest.raises(InputError, match=r"row 32: '5\+' .* `categorical`"):
        text_file(["2", "3", "4"] * 10 + ["5+"]).feature("x")


@pytest.mark.parametrize(
    ("cells", "yes", "expected"),
    [
        (["a", "B", "c"], ["A", "b"], [True, True, False]),
        (["a", "b"], ["a"], [True, False]),
        ([1, 2, 0], (1, "2"), [True, True, False]),
        (["F", "N"], "F", [True, False]),
        (["Yes", "y", "F", "N"], None, [True, True, False, False]),
    ],
)
def test_every_named_value_counts_as_yes(cells, yes, expected):
    assert list(frame(cells).answers("x", yes, "accepted")[0]) == expected


def test_a_named_value_that_never_occurs_is_noted():
    table = frame(["granted", "waived"])
    table.answers("x", ["granted", "wavied"], "accepted")
    assert table.notes == ["`accepted` names 'wavied', which 'x' never holds."]


def test_a_categoricals_unused_values_are_no_names():
    column = pd.Categorical(["b", "a", None] * 3, categories=["b", "B", "NA", "a", "c"])
    table = Table(pd.DataFrame({"kind": column}))
    names = table.names("kind", allow_missing=True)
    assert (list(names.categories), list(names.codes[:3])) == (["a", "b"], [1, 0, -1])
    assert table.notes == []


@pytest.mark.parametrize("first", ["7", "7.25"])
@pytest.mark.parametrize(
    ("late", "number"), [("", np.nan), ("NaN", np.nan), (" 8 ", 8), ("8.5", 8.5), ("5%", 0.05)]
)
def test_a_late_cell_is_read_as_an_early_one_would_be(first, late, number):
    cells = pd.concat([pd.Series(part, dtype="string") for part in ([first] * 1500, [late])])
    values = Table(cells.to_frame("x")).numbers("x", allow_missing=True)
    np.testing.assert_array_equal(values, [float(first)] * 1500 + [number])
