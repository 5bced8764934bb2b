from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from selective_labels import InputError
from selective_labels.files.dates import read_date, read_dates
from selective_labels.files.table import Table

MARCH_1 = np.datetime64("2024-03-01")
TIMES = pd.date_range("2022-11-05 23:30", periods=500, freq="25h")
DAYS = TIMES.to_numpy("datetime64[D]")


def read(cells, order=None):
    return read_dates(Table(pd.DataFrame({"day": cells})), "day", order)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f-08:00", "%Y/%m/%d", "%Y%m%d"),
        *("%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y, %H:%M", "%d.%m.%Y %H.%M", "%d-%m-%y"),
        *("%m/%d/%y", "%d %b %Y", "%d-%b-%y", "%A, %B %d, %Y at %H:%M", "%d%b%Y", "%d.%m.%y"),
        *("%d%b%Y:%H:%M:%S", "%Y%m%dT%H%M%S", "%Y年%m月%d日", "%Y年%m月%d日%H時%M分"),
    ],
)
def test_text_gives_the_day_that_was_written(form):
    days = read([time.strftime(form) for time in TIMES], "dmy" if form == "%d-%b-%y" else None)
    assert days.dtype == "datetime64[D]"
    assert (days == DAYS).all()


@pytest.mark.parametrize(
    "cells",
    [
        TIMES,
        TIMES.date,
        TIMES.tz_localize("Asia/Tokyo"),
        TIMES.tz_localize("Asia/Tokyo").astype(pd.ArrowDtype(pa.timestamp("us", "Asia/Tokyo"))),
        pd.Categorical(TIMES),
        TIMES.strftime("%Y%m%d").astype(int),
        TIMES.strftime("%Y%m%d").astype(float),
        [*TIMES[:9].to_pydatetime(), *TIMES[9:].strftime("%d/%m/%Y")],
    ],
)
def test_typed_cells_give_their_local_day(cells):
    assert (read(cells) == DAYS).all()


@pytest.mark.parametrize(
    "value",
    [
        *("2024-03", "Mar 2024", "March 1st, 2024", " 01MAR2024 ", "２０２４年３月１日", 20240301),
        *(date(2024, 3, 1), datetime(2024, 3, 1, 23), np.datetime64("2024-03-01T05"), MARCH_1),
        pd.Timestamp("2024-03-01 23:00", tz="America/Lima"),
    ],
)
def test_one_date(value):
    assert read_date(value) == MARCH_1


def test_a_stated_order_is_obeyed():
    assert read_date("1.3.2024", "dmy") == read_date("3-1-24", "mdy") == MARCH_1
    assert read_date("2024-03-01", "dmy") == MARCH_1
    with pytest.raises(InputError, match=r"row 1: '13/03/2024' is not a date under"):
        read(["01/03/2024", "13/03/2024"], "mdy")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/01/2024", "01/03/2024"], "row 1: '01/03/2024' could have its day or its month"),
        (["13/03/2024", "03/14/2024"], "row 1: '03/14/2024' has its month first"),
        (TIMES.strftime("%y-%m-%d"), "could have its year first"),
    ],
)
def test_an_order_in_doubt_is_asked_for(cells, cause):
    with pytest.raises(InputError, match=f'{cause}.*`date_order="dmy"` or `date_order="mdy"`'):
        read(cells)


@pytest.mark.parametrize(
    "cell",
    [None, "", "N/A", "today", "2024-02-30", "9999-12-31", "Mar-24", 45352, 2024, 202411, 2024.1],
)
def test_what_is_no_date_is_refused(cell):
    with pytest.raises(InputError, match="Column 'day', row 2"):
        read(["2024-03-01", "2024-03-01", cell])
    with pytest.raises(InputError, match="date"):
        read_date(cell)


@pytest.mark.parametrize("form", ["%y-%b-%d", "%y/%m/%d", "%Y-%m-%d", "%d %b %Y"])
def test_the_year_may_be_first(form):
    assert (read(TIMES.strftime(form), "ymd") == DAYS).all()


@pytest.mark.parametrize("form", ["%d%m%Y", "%m%d%Y"])
@pytest.mark.parametrize("kind", [str, int])
def test_digits_that_end_in_the_year(form, kind):
    assert (read(TIMES.strftime(form).astype(kind)) == DAYS).all()


@pytest.mark.parametrize(
    ("other", "order", "first"),
    [
        ("24-Feb-02", "dmy", "2001-01-23"),
        ("24-Feb-02", "ymd", "2023-01-01"),
        ("24-Feb-99", None, "2001-01-23"),
    ],
)
def test_a_year_that_could_be_first_must_be_settled(other, order, first):
    table = Table(pd.DataFrame({"day": ["23-Jan-01", other]}))
    assert read_dates(table, "day", order)[0] == np.datetime64(first)
    if order:
        with pytest.raises(InputError, match=r"day or its year first\. Give `date_order"):
            read_dates(table, "day")


def test_a_year_that_must_be_first_names_the_option():
    with pytest.raises(InputError, match=r"row 1: '99-Jan-02'.*ymd"):
        read(["01-Jan-02", "99-Jan-02"])


@pytest.mark.parametrize(("form", "order"), [("%d/%m/%Y", None), ("%m/%d/%y", "mdy")])
def test_dates_that_a_spreadsheet_turned_round_are_refused(form, order):
    cells = [datetime(t.year, t.day, t.month) if t.day <= 12 else t.strftime(form) for t in TIMES]
    with pytest.raises(InputError, match=r"row 0 .*swapped"):
        read(cells, order)


def test_typed_dates_may_stand_among_text_with_no_order():
    cells = [t.to_pydatetime() if t.day <= 12 else t.strftime("%Y-%m-%d") for t in TIMES]
    assert (read(cells) == DAYS).all()


def test_a_typed_placeholder_is_refused_as_a_written_one_is():
    with pytest.raises(InputError, match=r"row 1: '9999-12-31.* stands for no date"):
        read(np.array(["2024-03-01", "9999-12-31"], "datetime64[us]"))


def test_a_column_of_years_and_months_is_read_as_months():
    assert np.array_equal(read([202411, 202501]), np.array(["2024-11-01", "2025-01-01"], "M8[D]"))
