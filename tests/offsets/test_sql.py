"""A model's SQL gives what `predict` gives, on SQLite, DuckDB and PostgreSQL."""

import os
import shutil
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
import sqlglot
from helpers import estimator, mean_of, run_offsets, target_of
from tariff_cases import MARGIN, MODELS, X, fitted, oddly_named, unfamiliar, with_more_codes

import selective_labels as sl
from selective_labels import InputError
from selective_labels.offsets import OffsetRegressor, load
from selective_labels.terms.features import Piece
from selective_labels.terms.numbers import Number

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")


def run_sql(name, model, rows, source="t", **how):
    query = f"SELECT {model.to_sql(**how)} FROM {source} ORDER BY n"
    engine, rows = pytest.importorskip(name), rows.assign(n=range(len(rows)))
    with closing(engine.connect(":memory:")) as database:
        if name == "sqlite3":
            rows.to_sql("t", database)
        else:
            database.register("t", rows)
        return np.array(database.execute(query).fetchall(), dtype=float)[:, 0]


@pytest.fixture(scope="module")
def postgres():
    """A connection to a server of our own, which listens only on a socket in its folder."""
    psycopg = pytest.importorskip("psycopg")
    programs = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not programs[0]:
        assert not os.environ.get("CI"), "CI must install PostgreSQL"
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it won't run as root
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(programs[0]).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "-U", "tester", "-E", "UTF8", "--locale", "C.UTF-8")
        run("pg_ctl", "start", "-l", "log", "-o", f"-k {folder} -c listen_addresses= -c jit=off")
        try:
            with psycopg.connect(host=folder, user="tester", dbname="postgres") as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def run_postgres(connection, model, rows, source="t", **how):
    from psycopg.sql import Identifier

    rows = rows.assign(n=range(len(rows))).infer_objects()
    types = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE PRECISION"}
    columns = (
        f"{Identifier(name).as_string()} {types.get(column.dtype.kind, 'TEXT')}"
        for name, column in rows.items()
    )
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE t ({', '.join(columns)})")
        with cursor.copy("COPY t FROM STDIN") as copy:
            for row in rows.astype(object).where(rows.notna(), None).itertuples(index=False):
                copy.write_row(row)
        cursor.execute(f"SELECT {model.to_sql('postgres', **how)} FROM {source} ORDER BY n")
        return np.array(cursor.fetchall(), dtype=float)[:, 0]


POSTGRES = pytest.param("postgres", marks=pytest.mark.slow)


@pytest.fixture(params=["sqlite3", "duckdb", POSTGRES])
def in_sql(request):
    if request.param == "postgres":
        return partial(run_postgres, request.getfixturevalue("postgres"))
    return partial(run_sql, request.param)


# Those that have decimals and single precision.
with_types = pytest.mark.parametrize("in_sql", ["duckdb", POSTGRES], indirect=True)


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
        ([0.1, 0.7, 1 / 3, 100], "REAL"),
    ],
)
@with_types
def test_levels_are_found_in_decimal_and_single_columns(levels, kind, in_sql):
    typed = f"(SELECT n, CAST(CAST(x AS VARCHAR) AS {kind}) AS x FROM t) AS typed"
    for base in levels[:2]:
        model, rows, prices = priced_as_listed(levels, categorical="x", base_levels={"x": base})
        assert in_sql(model, rows, typed) == pytest.approx(prices)


def test_text_loses_final_zeros_only_where_predict_drops_them(in_sql):
    model, *_ = priced_as_listed(["36", "360", "1.1", "a"], base_levels={"x": "a"})
    new = pd.DataFrame({"x": ["36.00", "360.0000", "360", "1.10", "3.60", "a.0"]})
    assert in_sql(model, new) == pytest.approx([1, 2, 2, 4, 4, 4])
    assert model.predict(new) == pytest.approx([1, 2, 2, 4, 4, 4])


@pytest.mark.parametrize("kind", ["REAL", "DECIMAL(20, 10)"])
@pytest.mark.parametrize("edges", [[0.1, 0.7, 0.9], [0.1234567891, 16_777_217]])
@with_types
def test_a_value_on_an_edge_is_in_the_band_that_starts_there(edges, kind, in_sql):
    model, rows, prices = priced_as_listed([0, *edges], bands={"x": edges})
    typed = f"(SELECT n, CAST(x AS {kind}) AS x FROM t) AS typed"
    assert in_sql(model, rows, typed) == pytest.approx(prices)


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


@with_types
@pytest.mark.parametrize("column", X.columns)
def test_an_absent_column_is_an_error_elsewhere(column, in_sql):
    with pytest.raises(Exception, match=rf'(?i)column "{column}" (not found|does not exist)'):
        in_sql(fitted("poisson"), X.head(3).drop(columns=column))


@pytest.mark.parametrize("name", ["logit", "learned", "coded"])
def test_points_are_exactly_those_of_the_model(name, in_sql):
    model, new = fitted(name), unfamiliar()
    assert in_sql(model, new, output="points").tolist() == model.points(new)["points"].tolist()


def test_an_edited_cards_points_are_rounded_alike(in_sql, tmp_path):
    card = estimator("logit", features="age").fit(X, target_of("logit", MARGIN)).scorecard()
    card.loc[1, "points_per_unit"] = 0.5
    card.to_csv(tmp_path / "card.csv", index=False)
    model, new = load(tmp_path / "card.csv"), pd.DataFrame({"age": np.arange(-6, 7)})
    assert in_sql(model, new, output="points").tolist() == model.points(new)["points"].tolist()


def test_successes_out_of_trials(in_sql):
    rows = X.assign(clicks=X["bonus"] * 10)
    model = OffsetRegressor(family="binomial", exposure="clicks", features=["sex", "miles"])
    model.fit(rows, target_of("poisson", MARGIN).clip(max=10))
    assert in_sql(model, rows) == pytest.approx(model.predict(rows), rel=1e-11)


@pytest.mark.parametrize("dialect", ["bigquery", "mysql", "snowflake", "spark", "tsql"])
def test_another_dialect_keeps_names_and_levels_as_text(dialect):
    model, rows = oddly_named()
    parsed = sqlglot.parse_one(model.to_sql(dialect), dialect)
    assert {column.name for column in parsed.find_all(sqlglot.exp.Column)} == set(rows)
    texts = {literal.name for literal in parsed.find_all(sqlglot.exp.Literal)}
    assert {"a\\", "o'neil", "x'); drop table t; --"} <= texts


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"dialect": "postgresql"}, "Did you mean 'postgres'"),
        ({"output": "score"}, "Unknown output"),
        ({"output": "points"}, "has no scorecard"),
    ],
)
def test_what_cannot_be_written_says_why(how, message):
    with pytest.raises(InputError, match=message):
        fitted("poisson").to_sql(**how)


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
