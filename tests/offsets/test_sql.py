"""A model's SQL gives what `predict` gives, on SQLite and on DuckDB."""

from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import estimator, mean_of, run_offsets, target_of
from tariff_cases import MARGIN, MODELS, X, fitted, oddly_named, unfamiliar, with_more_codes

import selective_labels as sl
from selective_labels import InputError
from selective_labels.offsets import OffsetRegressor, load
from selective_labels.terms.features import Piece
from selective_labels.terms.numbers import Number

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")


def run_sql(name, model, rows, source="t"):
    query = f"SELECT {model.to_sql()} FROM {source} ORDER BY n"
    engine, rows = pytest.importorskip(name), rows.assign(n=range(len(rows)))
    with closing(engine.connect(":memory:")) as database:
        if name == "sqlite3":
            rows.to_sql("t", database)
        else:
            database.register("t", rows)
        return np.array(database.execute(query).fetchall(), dtype=float)[:, 0]


@pytest.fixture(params=["sqlite3", "duckdb"])
def in_sql(request):
    return partial(run_sql, request.param)


def priced_as_listed(values, **terms):
    """A model in which the values of `x` cost 1, 2, 3 and so on, with its rows and their prices."""
    rows, prices = pd.DataFrame({"x": values}), np.arange(len(values)) + 1.0
    return estimator("gamma", **terms).fit(rows, prices), rows, prices


@pytest.mark.parametrize("name", MODELS)
def test_every_term_with_caps_gaps_and_unseen_levels(name, in_sql):
    model, new = fitted(name), unfamiliar()
    assert in_sql(model, new) == pytest.approx(mean_of(model, new), rel=1e-11)


@pytest.mark.parametrize("name", ["coded", "premium coded"])
def test_a_code_matches_only_itself(name, in_sql):
    model, new = fitted(name), with_more_codes(unfamiliar())
    for rows in (new, new.assign(age=new["age"] + 0.5, car=new["car"] - 1, miles=new["miles"] + 1)):
        assert in_sql(model, rows) == pytest.approx(mean_of(model, rows), rel=1e-11)
    single = new.astype({"car": np.float32})  # which holds 999999999 as 1e9
    expected = mean_of(model, new)
    assert run_sql("duckdb", model, single) == pytest.approx(expected, rel=1e-5)
    assert mean_of(model, single) == pytest.approx(expected, rel=1e-5)


def test_a_code_among_capped_levels(in_sql):
    terms = {"categorical": "x", "caps": {"x": [None, 3]}, "codes": {"x": [999]}}
    model, *_ = priced_as_listed([1, 2, 3, 999], **terms)
    assert in_sql(model, pd.DataFrame({"x": [2, 7, 999, 1000]})) == pytest.approx([2, 3, 4, 3])


@pytest.mark.parametrize("terms", [{}, {"bands": {"x": [1]}}, {"categorical": "x"}])
@pytest.mark.parametrize("words", [["FALSE", "TRUE"], ["no", " Yes"], ["N", "Y"], ["0", "1"]])
def test_a_boolean_may_come_as_text(words, terms, in_sql):
    model, _, prices = priced_as_listed([False, True], **terms)
    new = pd.DataFrame({"x": words})
    assert in_sql(model, new) == pytest.approx(prices)
    assert model.predict(new) == pytest.approx(prices)


@pytest.mark.parametrize("level", ["city", "inner city", "36"])
def test_a_no_break_space_around_a_level_is_dropped(level, in_sql):
    model, *_ = priced_as_listed(["town", level], base_levels={"x": "town"})
    new = pd.DataFrame({"x": [f"{level}\u00a0", f"\u00a0 {level}"]})
    assert in_sql(model, new) == pytest.approx([2, 2])
    assert model.predict(new) == pytest.approx([2, 2])


def test_a_dotted_capital_is_matched_as_the_manual_says():
    model, *_ = priced_as_listed(["Ankara", "İzmir"], base_levels={"x": "Ankara"})
    new = pd.DataFrame({"x": ["İzmir", "İZMIR", "izmir"]})
    assert model.predict(new) == pytest.approx([2, 2, 1])
    assert run_sql("sqlite3", model, new) == pytest.approx([2, 2, 1])
    assert run_sql("duckdb", model, new) == pytest.approx([2, 2, 2])


def test_columns_that_were_imported_as_text(in_sql):
    model, new = fitted("poisson"), unfamiliar()
    text = new.astype(object).map(lambda value: "" if pd.isna(value) else str(value))
    assert in_sql(model, text) == pytest.approx(model.predict(new), rel=1e-11)


def test_an_edited_tariff(in_sql, tmp_path):
    table = fitted("premium shaped apart").tariff()
    selected = (1.01 * table["relativity"]).where(table["role"] != "exposure")
    table.assign(selected=selected).to_csv(tmp_path / "tariff.csv", index=False)
    model, new = load(tmp_path / "tariff.csv"), unfamiliar()
    assert in_sql(model, new) == pytest.approx(model.predict(new), rel=1e-11)


def test_columns_are_named_as_the_data_spelled_them(in_sql, tmp_path):
    rows = X.rename(columns={"age": "Driver  age ", "years": " Years"})
    terms = {"features": "driver age", "bands": {"Driver age": [25]}, "exposure": "years"}
    model = estimator("poisson", **terms).fit(rows, target_of("poisson", MARGIN))
    model.save(tmp_path)
    model.tariff().replace({"years": " Years"}).to_csv(tmp_path / "tariff.csv", index=False)
    for each in (model, load(tmp_path), load(tmp_path / "tariff.csv")):
        assert in_sql(each, rows) == pytest.approx(model.predict(rows))


def test_the_command_names_columns_as_its_file_spelled_them(in_sql, tmp_path):
    rows = X.rename(columns={"age": "Driver age "}).assign(n=target_of("poisson", MARGIN))
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    run_offsets("fit", file, "--target", "n", "--features", "Driver age", "--out", tmp_path / "m")
    model = load(tmp_path / "m")
    assert (tmp_path / "m/tariff.sql").read_text() == model.to_sql() + "\n"
    assert in_sql(model, rows) == pytest.approx(model.predict(rows))


def test_names_and_levels_stay_text(in_sql):
    model, rows = oddly_named()
    shouted = rows.iloc[:, 0].str.upper().str.replace(" ", "  ") + " "
    for new in (rows, rows.assign(**{rows.columns[0]: shouted})):
        assert in_sql(model, new) == pytest.approx(model.predict(new, strict=True), rel=1e-11)


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ([True, False], [True, False, None]),
        (["yes", "no"], [True, False]),
        (["Y", "N"], [1.0, 0.0, np.nan]),
        ([1, 2, 30], [1.0, 30.0, 4.0, np.nan]),
        ([1e-5, 0.1 + 0.2, 2e15], [1e-5, 0.1 + 0.2, 2e15]),
        (["a", "b", None], ["A", "n/a", "", "NA", "?", None]),
    ],
)
def test_levels_are_found_whatever_the_columns_type(trained, given, in_sql):
    rows, new = pd.DataFrame({"x": trained * 3}), pd.DataFrame({"x": given})
    y = np.tile(np.arange(len(trained)) + 1.0, 3)
    for base in trained[:2]:
        model = estimator("gamma", categorical="x", base_levels={"x": base}).fit(rows, y)
        assert in_sql(model, new) == pytest.approx(model.predict(new))


@pytest.mark.parametrize(
    ("levels", "kind"),
    [
        ([0, 12, 60, 100, -30], "DECIMAL(10, 2)"),
        ([0, 12, 60, 100, -30], "DECIMAL(10, 0)"),
        ([0, 0.5, -0.25], "DECIMAL(6, 6)"),
        ([0.5, 1.25, 10.1, 100, 0.00001], "DECIMAL(38, 18)"),
        (["0.50", "1.25", "100.00"], "DECIMAL(8, 3)"),
        (["12345678901234567", "12345678901234568"], "DECIMAL(22, 2)"),
        ([0.1, 0.7, 1 / 3, 100], "FLOAT"),
    ],
)
def test_levels_are_found_in_decimal_and_single_columns(levels, kind):
    typed = f"(SELECT n, CAST(CAST(x AS VARCHAR) AS {kind}) AS x FROM t)"
    for base in levels[:2]:
        model, rows, prices = priced_as_listed(levels, categorical="x", base_levels={"x": base})
        assert run_sql("duckdb", model, rows, typed) == pytest.approx(prices)


def test_text_loses_final_zeros_only_where_predict_drops_them(in_sql):
    model, *_ = priced_as_listed(["36", "360", "1.1", "a"], base_levels={"x": "a"})
    new = pd.DataFrame({"x": ["36.00", "360.0000", "360", "1.10", "3.60", "a.0"]})
    assert in_sql(model, new) == pytest.approx([1, 2, 2, 4, 4, 4])
    assert model.predict(new) == pytest.approx([1, 2, 2, 4, 4, 4])


@pytest.mark.parametrize("kind", ["FLOAT", "DECIMAL(20, 10)"])
@pytest.mark.parametrize("edges", [[0.1, 0.7, 0.9], [0.1234567891, 16_777_217]])
def test_a_value_on_an_edge_is_in_the_band_that_starts_there(edges, kind):
    model, rows, prices = priced_as_listed([0, *edges], bands={"x": edges})
    typed = f"(SELECT n, CAST(x AS {kind}) AS x FROM t)"
    assert run_sql("duckdb", model, rows, typed) == pytest.approx(prices)


def test_a_double_just_under_an_edge_stays_under_it(in_sql):
    model, *_ = priced_as_listed([0, 0.7], bands={"x": [0.7]})
    new = pd.DataFrame({"x": [np.nextafter(0.7, 0), float(np.float32(0.7)), 0.7]})
    assert in_sql(model, new) == pytest.approx([1, 1, 2])


@pytest.mark.parametrize("name", ["poisson", "learned"])
def test_every_term_in_single_precision(name):
    model, new = fitted(name), unfamiliar().round(2)
    new = new.astype(dict.fromkeys(new.select_dtypes("number"), np.float32))
    # An offset or exposure is widened by `predict`, which moves its eighth digit.
    assert run_sql("duckdb", model, new) == pytest.approx(mean_of(model, new), rel=1e-6)


@pytest.mark.parametrize("column", X.columns)
def test_an_absent_column_gives_null_on_sqlite(column):
    assert np.isnan(run_sql("sqlite3", fitted("poisson"), X.head(3).drop(columns=column))).all()


@pytest.mark.parametrize(("name", "values"), [("diesel", ["diesel", "petrol"]), ("0", [0, 1])])
def test_a_value_may_be_the_name_of_its_column(name, values, in_sql):
    rows = pd.DataFrame({name: values})
    assert in_sql(estimator("gamma").fit(rows, [1, 2]), rows) == pytest.approx([1, 2])


@pytest.mark.parametrize(
    "fault",
    [
        *({"years": value} for value in (0, -1, np.nan)),
        *({"bonus": value} for value in (0, np.nan)),
        {"rule": np.nan},
        {"density": 0},
        {"area": "unheard of"},
    ],
)
def test_what_predict_refuses_is_null(fault, in_sql):
    model, new = fitted("poisson"), X.head(2).assign(**fault)
    with pytest.raises(sl.InputError):
        model.predict(new)
    assert np.isnan(in_sql(model, new)).all()


def test_fixed_factors_of_numbers_are_found_by_value(in_sql):
    rows = X.assign(excess=X["bonus"].clip(upper=2) / 2)
    model = estimator("poisson", features="sex", fixed={"excess": {"0.500": 2, "1.0": 3}})
    model.fit(rows, target_of("poisson", MARGIN))
    assert in_sql(model, rows.head(9)) == pytest.approx(model.predict(rows.head(9)))


def test_no_exposure_costs_nothing_where_it_is_allowed(in_sql):
    model = estimator("poisson", features="sex", exposure="years", drop_zero_exposure=True)
    model.fit(X, target_of("poisson", MARGIN))
    assert in_sql(model, X.head(2).assign(years=0)).tolist() == [0, 0]


def test_a_booster_says_why_it_has_none():
    with pytest.raises(sl.InputError, match="lightgbm has no table of factors"):
        estimator("poisson", "lightgbm").fit(X, target_of("poisson", MARGIN)).to_sql()


def test_a_kind_of_term_that_no_row_holds_gives_no_sql(monkeypatch):
    rows = pd.DataFrame({"x": np.arange(1.0, 41)})
    model = OffsetRegressor(family="gaussian").fit(rows, rows["x"] % 7)
    monkeypatch.setattr(Number, "_curve_pieces", lambda self: ([Piece("square")], np.ones((1, 1))))
    with pytest.raises(InputError, match="no row holds a term of the kind square"):
        model.to_sql()
