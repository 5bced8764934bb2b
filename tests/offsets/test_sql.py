"""A model's SQL gives what `predict` gives, on SQLite and on DuckDB."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from helpers import estimator, mean_of, target_of
from tariff_cases import MARGIN, MODELS, X, fitted, oddly_named, unfamiliar

import selective_labels as sl
from selective_labels.offsets import load

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")


@pytest.fixture(params=["sqlite", "duckdb"])
def in_sql(request):
    def run(model, rows):
        query, rows = f"SELECT {model.to_sql()} FROM t ORDER BY n", rows.assign(n=range(len(rows)))
        engine = sqlite3 if request.param == "sqlite" else pytest.importorskip("duckdb")
        with closing(engine.connect(":memory:")) as database:
            if engine is sqlite3:
                rows.to_sql("t", database)
            else:
                database.register("t", rows)
            return np.array(database.execute(query).fetchall(), dtype=float)[:, 0]

    return run


@pytest.mark.parametrize("name", MODELS)
def test_every_term_with_caps_gaps_and_unseen_levels(name, in_sql):
    model, new = fitted(name), unfamiliar()
    assert in_sql(model, new) == pytest.approx(mean_of(model, new), rel=1e-11)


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
