"""Which rows are cases, and which of them were accepted."""

import numpy as np
import pandas as pd
import pytest

from selective_labels import InputError
from selective_labels.decision_log.options import LogOptions
from selective_labels.decision_log.rows import Rows
from selective_labels.files.table import Table

YEAR = [str(day) for day in np.arange("2023-01-01", "2024-01-01", dtype="datetime64[D]")]


def rows(columns, **options):
    return Rows.of(Table(pd.DataFrame(columns)), LogOptions(decision="d", outcome="y", **options))


def dated(days, last="yes", typed=True, **options):
    decisions = ["yes"] * (len(days) - 1) + [last]
    columns = {"d": decisions, "day": np.array(days, "datetime64[s]") if typed else days}
    return rows(columns, date="day", ignore_decisions="withdrawn", **options)


@pytest.mark.parametrize(
    ("cells", "options", "accepted"),
    [
        ("ADNP", {"accepted": ["A", "P"], "rejected": ["D", "N"], "ignore_decisions": "F"}, "1001"),
        ("AN", {"accepted": "A", "rejected": "no", "ignore_decisions": "F"}, "10"),
        ("AN", {"accepted": "A", "rejected": "N", "ignore_decisions": "no"}, "10"),
        ("YN", {"ignore_decisions": ["F", "T", 0]}, "10"),
        ("AYD", {"accepted": ["A", "true"], "rejected": ["Y", "D"]}, "100"),
        ("TF", {"accepted": "Y", "rejected": "N"}, "10"),
        ([1.0, 0.0, 2.0], {"rejected": "no", "ignore_decisions": "2.0"}, "10"),
    ],
)
def test_one_option_s_spelling_takes_no_other_s_value(cells, options, accepted):
    assert list(rows({"d": list(cells)}, **options).accepted) == [a == "1" for a in accepted]


def test_a_code_is_no_spelling_of_another_code():
    with pytest.raises(InputError, match="'N' is a decision with no meaning given"):
        rows({"d": list("ADN")}, accepted="A", rejected=["D", "F"])


@pytest.mark.parametrize("typed", [True, False])
@pytest.mark.parametrize("last", ["yes", "withdrawn"])
@pytest.mark.parametrize("day", ["9999-12-31", "2099-12-31", "2032-06-01"])
def test_a_far_date_is_not_the_day_of_the_extract(day, last, typed):
    with pytest.raises(InputError, match=f"'day', row 365: '{day}"):
        dated([*YEAR, day], last, typed, matures_after=30)
    stated = dated([*YEAR, day], "withdrawn", typed, matures_after=30, as_of=YEAR[-1])
    assert stated.too_young.sum() == 30


def test_a_placeholder_on_many_rows_is_refused():
    with pytest.raises(InputError, match=r"399 more rows.*end on 2023-12-31.*`as_of`"):
        dated(YEAR + ["2099-12-31"] * 400, matures_after=30)


@pytest.mark.parametrize(
    ("days", "young"),
    [
        (["1900-01-01", *YEAR], 30),
        ([day.replace("2023", "2015") for day in YEAR] + YEAR[:60], 30),
        (["2016-01-01", "2018-01-01", "2020-01-01", "2022-01-01"], 1),
    ],
)
def test_other_gaps_are_accepted(days, young):
    assert dated(days, matures_after=30).too_young.sum() == young


def test_a_latest_date_some_months_after_the_rest_is_noted():
    found = dated([*YEAR, "2024-06-01"], "withdrawn", matures_after=30)
    assert not found.too_young.any()
    assert "nearly all end by 2023-12-31" in found.table.notes[0]


def test_as_of_alone_is_noted():
    assert "`as_of` has no effect" in "".join(dated(YEAR, as_of=YEAR[-1]).table.notes)
