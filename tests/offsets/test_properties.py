"""What must hold for any table and any combination of options.

`pytest --hypothesis-profile search` draws many new examples.
"""

import re
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from helpers import FAMILIES, LEARNERS, estimator, mean_of, target_of
from hypothesis import assume, given, reject
from hypothesis import strategies as st
from tariff_world import amount, rules_of

import selective_labels as sl
from selective_labels.offsets import FrequencySeverity, OffsetRegressor, load
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.jobs.fit import fit_file

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
FEATURES = ["age", "km", "power", "area"]
BINARY = ("logit", "cloglog")
QUICK = {
    "glm": {},
    "lightgbm": {"n_estimators": 5},
    "xgboost": {"n_estimators": 5},
    "kernel": {"n_components": 8},
    "neural": {"hidden_units": 2, "max_iter": 5},
}
TERMS = [
    [
        {},
        {"bands": {"age": [35, 55]}},
        {"bands": {"age": "auto"}},
        {"splines": "age"},
        {"splines": {"age": [45]}},
    ],
    [{}, {"logs": "km"}, {"caps": {"km": [2, 20]}}],
    [{}, {"categorical": "power"}, {"merge": {"power": {"high": [5, 6]}}}],
    [{}, {"min_level_share": 0.3}],
    [
        {},
        {"ranks": {"area": ["farm", "town", "city"]}},
        {"base_levels": {"area": "farm"}},
        {"credibility": ["area"]},
    ],
    [{}, {"interactions": [["km", "area"]]}, {"interactions": [["age", "km"]]}],
    [{}, {"offset": "rule"}],
    [{}, {"frequency_weights": True}],
    [{}, {"codes": {"age": [30]}}],
]
ODDITIES = {
    "ties": lambda rows: rows.assign(age=rows["age"] // 30 * 30, km=rows["km"] // 16 + 1),
    "gaps": lambda rows: rows.assign(
        **{c: rows[c].mask(rows.index % 5 == i) for i, c in enumerate(FEATURES)}
    ),
    "an empty column": lambda rows: rows.assign(km=np.nan),
    "a constant column": lambda rows: rows.assign(power=4),
    "twin columns": lambda rows: rows.assign(km=rows["age"]),
    "a tiny level": lambda rows: rows.assign(area=np.where(rows.index == 0, "farm", "town")),
    "an outlier": lambda rows: rows.assign(km=rows["km"].mask(rows.index == 1, 2.0**30)),
    "no claims": lambda rows: rows.assign(y=0, n=0),
    "one claim": lambda rows: rows.assign(y=1 * (rows.index == 0), n=1 * (rows.index == 0)),
    "two claims": lambda rows: rows.assign(y=1 * (rows.index < 2), n=1 * (rows.index < 2)),
    "one class": lambda rows: rows.assign(y=1, n=1),
    "separation": lambda rows: rows.assign(y=1 * (rows["age"] > 50), n=1 * (rows["age"] > 50)),
    "zero weights": lambda rows: rows.assign(w=rows["w"] * (rows["area"] != "city")),
    "few rows": lambda rows: rows.head(9),
    "three rows": lambda rows: rows.head(3),
    "one row": lambda rows: rows.head(1),
}


def portfolio(family, size, seed):
    """Every number is one that float32 and a text file hold exactly."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "age": rng.integers(18, 80, size),
            "km": rng.integers(4, 128, size) / 4,
            "power": rng.integers(4, 7, size),
            "area": rng.choice(["farm", "town", "city"], size),
            "bonus": rng.integers(1, 3, size),
            "rule": rng.integers(-4, 5, size) / 16,
            "years": rng.integers(4, 9, size) / 8,
            "w": rng.integers(1, 4, size),
            "fleet": rng.integers(0, 8, size),
            "test": np.arange(size) % 4 // 3,
        }
    )
    margin = (0.4 - 0.01 * rows["age"] + 0.3 * (rows["area"] == "city")).to_numpy()
    number = rng.poisson(np.exp(margin))
    y = rng.gamma(3 * number) if family == "premium" else target_of(family, margin, seed)
    return rows.assign(n=number, y=np.ceil(y * 16) / 16)


@dataclass(frozen=True)
class Case:
    family: str  # or a binary link, or "premium"
    options: dict
    weighted: bool
    size: int
    seed: int
    oddities: tuple = ()

    @property
    def rows(self):
        rows = portfolio(self.family, self.size, self.seed)
        for name in self.oddities:
            rows = ODDITIES[name](rows)
        return rows

    def model(self, **changes):
        options = {"features": FEATURES} | self.options | changes
        if self.family != "premium":
            return estimator(self.family, **options)
        imposed = ("exposure", "offset", "fixed")
        severity = OffsetRegressor(**{k: v for k, v in options.items() if k not in imposed})
        return FrequencySeverity(OffsetRegressor(**options), severity, claims="n")

    def arguments(self, rows):
        return rows.drop(columns="y"), rows["y"], rows["w"] if self.weighted else None

    def fitted(self, rows):
        return self.model().fit(*self.arguments(rows))

    def compared(self, rows, **how):
        plain = replace(self, options={k: v for k, v in self.options.items() if k == "exposure"})
        models = {"drawn": self.model(), "plain": plain.model(features="age")}
        return sl.compare(models, *self.arguments(rows), **how)

    def fit_file(self, file, out, **how):
        options = {"target": "y", "features": FEATURES, "weight": "w" if self.weighted else None}
        role = "link" if self.family in BINARY else "family"
        options |= {"claims": "n"} if self.family == "premium" else {role: self.family}
        return fit_file(file, FileOptions.checked(options | self.options | how), out)


@st.composite
def cases(draw, learners=("glm", *LEARNERS), penalised=True, odd=False):
    family = draw(st.sampled_from([*FAMILIES, "premium"]))
    learner = draw(st.sampled_from(learners))
    choices = list(TERMS)
    if family not in ("gaussian", "logit"):
        choices.append([{}, {"exposure": "years"}])
    if family != "gaussian":
        choices.append([{}, {"fixed": {"bonus": {1: 1, 2: 0.75}}}])
    if learner == "glm" and penalised:
        penalties = [{}, {"alpha": 0.01}, {"alpha": 0.01, "l1_ratio": 0.5}]
        choices.append([{"learner_params": penalty} for penalty in penalties])
    if learner in ("lightgbm", "xgboost"):
        choices.append([{}, {"learner_params": QUICK[learner] | {"early_stopping_rounds": 2}}])
    options = {"learner": learner, "learner_params": QUICK[learner]}
    for choice in choices:
        options |= draw(st.sampled_from(choice))
    if learner != "glm" or "l1_ratio" in options["learner_params"]:
        options.pop("credibility", None)
    oddities = draw(st.lists(st.sampled_from(list(ODDITIES)), max_size=2 * odd, unique=True))
    size = draw(st.sampled_from([20, 60, 200] if odd else [200]))
    return Case(family, options, draw(st.booleans()), size, draw(st.integers(0, 999)), (*oddities,))


HOLDOUTS = st.sampled_from(
    [{}, {"holdout": "test"}, {"holdout_group": "fleet"}, {"holdout_time": "fleet"}]
)


@contextmanager
def unless_refused():
    try:
        yield
    except sl.InputError:
        reject()


def assert_same_comparison(first, second, tolerance):
    for name in ("metrics", "differences"):
        tables = getattr(first, name), getattr(second, name)
        pd.testing.assert_frame_equal(*tables, rtol=tolerance, atol=tolerance)


def as_float32(rows):
    return rows.astype(dict.fromkeys(rows.select_dtypes("number"), "float32"))


RESTYLINGS = {
    "column order": lambda rows: rows.iloc[:, ::-1],
    "unused columns": lambda rows: rows.assign(
        note="a", empty=np.nan, day=pd.Timestamp(2020, 1, 1)
    ),
    "nullable types": lambda rows: rows.convert_dtypes(),
    "arrow types": lambda rows: rows.convert_dtypes(dtype_backend="pyarrow"),
    "float32": as_float32,
    "another index": lambda rows: rows.set_axis(["same"] * len(rows)),
}


@pytest.mark.slow
@given(
    cases(),
    st.booleans(),
    st.lists(st.sampled_from(list(RESTYLINGS)), min_size=1, unique=True),
    HOLDOUTS,
)
def test_how_a_frame_stores_its_values_changes_nothing(case, gaps, restylings, how):
    rows = other = ODDITIES["gaps"](case.rows) if gaps else case.rows
    for name in sorted(restylings, key=list(RESTYLINGS).index):  # pandas fails on some orders
        other = RESTYLINGS[name](other)
    with unless_refused():
        model, found = case.fitted(rows), case.compared(rows, **how)
    expected = pytest.approx(mean_of(model, rows), rel=1e-9)
    assert mean_of(model, other) == expected
    assert mean_of(case.fitted(other), rows) == expected
    assert_same_comparison(found, case.compared(other, **how), 1e-9)


WRITERS = {
    "rows.csv": lambda rows, file: rows.to_csv(file, index=False),
    "german.csv": lambda rows, file: rows.to_csv(file, index=False, sep=";", decimal=","),
    "rows.xlsx": lambda rows, file: rows.to_excel(file, index=False),
    "rows.parquet": lambda rows, file: as_float32(rows).to_parquet(file),
    "rows.feather": lambda rows, file: rows.convert_dtypes().to_feather(file),
    "rows.dta": lambda rows, file: rows.fillna({"area": ""}).to_stata(file, write_index=False),
}


@pytest.mark.slow
@given(cases(), st.booleans(), st.sampled_from(list(WRITERS)))
def test_a_file_of_any_format_gives_the_model_that_python_does(case, gaps, name):
    rows = ODDITIES["gaps"](case.rows) if gaps else case.rows
    with unless_refused():
        expected = mean_of(case.fitted(rows), rows)
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("selective_labels.offsets.jobs.fit.write_report", lambda *_: None)
        WRITERS[name](rows, file := Path(folder, name))
        case.fit_file(file, out := Path(folder, "out"), holdout="test")
        assert mean_of(load(out), rows) == pytest.approx(expected, rel=1e-9)


@given(cases(), st.booleans(), HOLDOUTS)
def test_row_order_changes_nothing(case, ties, how):
    rows = ODDITIES["ties"](case.rows) if ties else case.rows
    shuffled = rows.sample(frac=1, random_state=case.seed)
    with unless_refused():
        expected, found = mean_of(case.fitted(rows), rows), case.compared(rows, **how)
    assert mean_of(case.fitted(shuffled), rows) == pytest.approx(expected, rel=1e-6)
    assert_same_comparison(found, case.compared(shuffled, **how), 1e-6)


@given(cases(learners=["glm"], penalised=False))
def test_weights_stand_for_repeated_rows_in_an_unpenalised_glm(case):
    assume(case.options.get("bands") != {"age": "auto"})  # the cases fall into other folds
    case = replace(case, options=case.options | {"credibility": []})  # which counts the cases
    rows = case.rows
    with unless_refused():
        repeated = replace(case, weighted=False).fitted(rows.loc[rows.index.repeat(rows["w"])])
    weighted = replace(case, weighted=True).fitted(rows)
    assert mean_of(weighted, rows) == pytest.approx(mean_of(repeated, rows), rel=1e-5, abs=1e-7)


def assert_in_order(table, *columns):
    """Each of the columns, or numbers, is at most the next, wherever both are known."""
    values = np.broadcast_arrays(
        *(table[c].astype(float) if isinstance(c, str) else c for c in columns)
    )
    assert not (np.diff(values, axis=0) < -1e-9).any(), table


def assert_measures_in_range(metrics):
    assert_in_order(metrics, "d2_low", "d2", "d2_high", 1)
    assert_in_order(metrics, -1, "gini_low", "gini", "gini_high", 1)
    assert_in_order(metrics, 0, "mean_deviance")


@pytest.mark.slow
@given(cases(odd=True), HOLDOUTS, st.booleans())
def test_any_table_gives_a_report_whose_estimates_are_in_range_or_an_input_error(case, how, rival):
    with TemporaryDirectory() as folder:
        case.rows.to_csv(file := Path(folder, "rows.csv"), index=False)
        versus = {"flat": {"features": []}} if rival else {}
        with unless_refused():
            said = case.fit_file(file, out := Path(folder, "out"), versus=versus, **how)
        assert not re.search(r"\b(nan|inf)\b|\d{20}", said), said
        assert "Does it predict well?" in (out / "report.html").read_text(encoding="utf-8")
        for name in ("metrics", "part_metrics", "comparison"):
            if (out / f"{name}.csv").exists():
                assert_measures_in_range(pd.read_csv(out / f"{name}.csv"))
        limited = {
            "offset_test": "coefficient",
            "differences": "difference",
            "part_relativities" if case.family == "premium" else "relativities": "relativity",
        }
        for name, estimate in limited.items():
            if (out / f"{name}.csv").exists():
                assert_in_order(pd.read_csv(out / f"{name}.csv"), "ci_low", estimate, "ci_high")


@given(cases(odd=True), HOLDOUTS)
def test_any_table_gives_predictions_and_a_comparison_in_range_or_an_input_error(case, how):
    rows = case.rows
    with unless_refused():
        mean = mean_of(case.fitted(rows), rows)
    assert np.isfinite(mean).all()
    if case.family in BINARY:
        assert ((mean >= 0) & (mean <= 1)).all()
    elif case.family != "gaussian":
        assert (mean > 0).all()
    try:
        found = case.compared(rows, **how)
    except sl.InputError:
        return
    assert_measures_in_range(found.metrics)
    assert_in_order(found.differences, "ci_low", "difference", "ci_high")
    assert found.double_lift["actual"].sum() == pytest.approx(found.metrics["actual"][0])
    assert not re.search(r"\b(nan|inf)\b|\d{20}", str(found)), str(found)


@given(cases(learners=["glm"], odd=True))
def test_the_tariff_multiplies_out_to_the_prediction(case):
    with unless_refused():
        model = case.fitted(case.rows)
    rules, rows = rules_of(model.tariff()), case.rows.head(20)
    margin = np.array(
        [
            sum(float(r["coefficient"]) * amount(r, row) * amount(r, row, "other_") for r in rules)
            for row in rows.to_dict("records")
        ]
    )
    inverse_links = {
        "gaussian": lambda m: m,
        "logit": lambda m: (1 + np.tanh(m / 2)) / 2,
        "cloglog": lambda m: 1 - np.exp(-np.exp(m)),
    }
    with np.errstate(over="ignore"):
        expected = inverse_links.get(case.family, np.exp)(margin)
    assert mean_of(model, rows) == pytest.approx(expected, rel=1e-6, abs=1e-9)


@given(cases(learners=["glm"], odd=True))
def test_a_tariffs_file_and_its_sql_give_the_prediction(case):
    with unless_refused():
        model = case.fitted(case.rows)
    rows = case.rows.head(20)
    expected = pytest.approx(mean_of(model, rows), rel=1e-6, abs=1e-9)
    with TemporaryDirectory() as folder:
        model.tariff().to_csv(file := Path(folder, "tariff.csv"), index=False)
        assert mean_of(load(file), rows) == expected
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("t", database)
        assert [row[0] for row in database.execute(f"SELECT {model.to_sql()} FROM t")] == expected
