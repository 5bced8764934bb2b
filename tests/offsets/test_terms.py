"""Terms agree with statsmodels, and the tariff with `predict`. Bad terms are refused by name."""

import csv
import math
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import LEARNERS, estimator, mean_of, target_of
from tariff_world import BONUS, KNOTS, PAIRS, TERMS, amount, policies

import selective_labels as sl
from selective_labels.files.table import Table
from selective_labels.files.writing import write_table
from selective_labels.offsets import Notice, OffsetRegressor, load
from selective_labels.offsets.learners import packing
from selective_labels.terms.categories import Category
from selective_labels.terms.design import Design, Interaction
from selective_labels.terms.numbers import Spline

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")


def natural_spline(x, knots):
    """Truncated powers, as in Hastie, Tibshirani and Friedman's (5.4) and (5.5)."""
    d = [np.maximum(x - knot, 0) ** 3 / (knots[-1] - knot) for knot in knots[:-1]]
    return np.column_stack([x, *(each - d[-1] for each in d[:-1])])


def by_hand(X, training, pairs):
    """The columns and offset that `TERMS` stands for."""
    knots = [training["car"].min(), *KNOTS, training["car"].max()]
    columns = {
        "age": np.column_stack([X["age"] < 25, (X["age"] >= 25) & (X["age"] < 50)]),
        "sex": X[["sex"]] == "F",
        "power": np.column_stack([X["power"] == 4, X["power"] == 5]),
        "miles": X[["miles"]].clip(2, 30),
        "density": np.log(X[["density"]]),
        "area": X[["area"]].map({"low": 1, "mid": 2, "high": 3}.get),
        "car": natural_spline(X["car"].clip(knots[0], knots[-1]).to_numpy(), knots),
    }
    columns = {name: np.asarray(block, dtype=float) for name, block in columns.items()}
    crossed = [u * v for a, b in pairs for u, v in product(columns[a].T, columns[b].T)]
    design = np.column_stack([np.ones(len(X)), *columns.values(), *crossed])
    return design, np.log(X["years"].clip(upper=1) * X["bonus"].clip(upper=3).map(BONUS))


@pytest.fixture(scope="module")
def fitted():
    X, margin = policies()
    y = target_of("poisson", margin)
    return estimator("poisson", **TERMS, interactions=PAIRS).fit(X, y), X, y


@pytest.mark.parametrize(
    ("family", "reference"),
    [
        ("poisson", sm.families.Poisson()),
        ("cloglog", sm.families.Binomial(sm.families.links.CLogLog())),
    ],
)
def test_every_term_matches_statsmodels_on_new_rows_and_after_saving(family, reference, tmp_path):
    (X, margin), new = policies(), policies(300, seed=1)[0].assign(car=lambda X: X["car"] * 1.2 - 1)
    y = target_of(family, margin - 1)
    model = estimator(family, **TERMS, interactions=PAIRS).fit(X, y)
    design, offset = by_hand(X, X, PAIRS)
    expected = sm.GLM(y, design, reference, offset=offset).fit(tol=1e-12)
    design, offset = by_hand(new, X, PAIRS)
    offset += np.log(new["years"].clip(lower=1))  # a price is for the whole term
    model.save(tmp_path)
    for each in (model, load(tmp_path)):
        assert mean_of(each, new) == pytest.approx(
            expected.predict(design, offset=offset), rel=1e-6
        )


def test_coefficients_and_errors_match_statsmodels():
    X, margin = policies()
    y, pairs = target_of("poisson", margin), PAIRS[:3]
    options = TERMS | {"splines": None, "ignore": "car", "base_levels": {"age": 60}}
    table = estimator("poisson", **options, interactions=pairs).fit(X, y).coefficients()
    design, offset = by_hand(X, X, pairs)
    design = np.delete(design, range(9, 13), axis=1)  # the spline
    expected = sm.GLM(y, design, sm.families.Poisson(), offset=offset).fit(tol=1e-12)
    assert table["estimate"].to_numpy() == pytest.approx(expected.params, abs=1e-6)
    assert table["se"].to_numpy() == pytest.approx(expected.bse, rel=1e-5)
    assert table["term"][9] == "age * sex: under 25 * F"


def test_the_offset_test_frees_a_fixed_table_beside_interactions(fitted):
    model, X, y = fitted
    free = np.log([X["bonus"].clip(upper=3).map(BONUS), X["years"].clip(upper=1)]).T
    design = np.column_stack([by_hand(X, X, PAIRS)[0], free])
    expected = sm.GLM(y, design, sm.families.Poisson()).fit(tol=1e-12).params[-2:]
    test = model.diagnostics(X, y).offset_test
    assert test["column"].tolist() == ["bonus", "years"]
    assert test["coefficient"].to_numpy() == pytest.approx(expected, abs=1e-6)


def test_the_cap_on_the_target_holds_in_fitting_and_in_measuring(fitted):
    _, X, y = fitted
    X, capped = X[["sex"]], np.minimum(y, 2)
    with pytest.warns(Notice, match=f"target was capped in {(y > 2).sum()} rows"):
        model = estimator("poisson", caps={"n": [None, 2]}).fit(X, pd.Series(y, name="n"))
    plain = estimator("poisson").fit(X, capped)
    assert model.deviance(X, y) == pytest.approx(plain.deviance(X, capped))


def test_a_target_that_inherits_a_features_name_does_not_get_its_cap():
    X = pd.DataFrame({"age": [1, 2, 3, 4]})
    model = estimator("gaussian", caps={"age": [None, 9]}).fit(X, 100 * X["age"])
    assert model.predict(X) == pytest.approx([100, 200, 300, 400])


@pytest.mark.parametrize("learner", LEARNERS[1:])
def test_other_learners_see_the_terms(learner, fitted, tmp_path):
    _, X, y = fitted
    params = {"kernel": {"n_components": 10}, "neural": {"max_iter": 10}}
    options = {"learner_params": params.get(learner, {"n_estimators": 20}), "interactions": PAIRS}
    estimator("poisson", learner, **TERMS, **options).fit(X, y).save(tmp_path)
    model, row = load(tmp_path), X.assign(age=25, power=6, miles=30, car=X["car"].max(), bonus=1)
    alike = row.assign(age=49, power=12, miles=90, car=99, bonus=2)
    assert model.predict(alike) == pytest.approx(0.9 * model.predict(row))
    assert model.predict(X.assign(age=24)).mean() > 1.2 * model.predict(X.assign(age=25)).mean()
    with pytest.raises(sl.InputError, match=f"can't be written as a tariff.*{learner}"):
        model.tariff()


def test_shap_values_of_an_interaction_are_shapleys(fitted):
    _, X, y = fitted
    X = X[["age", "miles"]]
    model = estimator("poisson", bands=TERMS["bands"], interactions=[list(X)]).fit(X, y)
    age, miles = X.iloc[0]

    def worth(**known):
        return np.log(model.predict(X.assign(**known))).mean()

    of_age = (worth(age=age) - worth() + worth(age=age, miles=miles) - worth(miles=miles)) / 2
    found = model.contributions(X).iloc[0]
    assert found[["age", "base"]].tolist() == pytest.approx([of_age, worth()])
    assert found.sum() == pytest.approx(worth(age=age, miles=miles))


@pytest.mark.parametrize(
    ("levels", "options"),
    [
        ([-10, -2, -1.5, 0.25, 0.5, 3, 20], {"categorical": "x"}),
        (["B1", "B2", "B10", None], {}),
        (pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True), {}),
    ],
)
def test_levels_keep_their_order_wherever_the_base_is(levels, options, tmp_path):
    X = pd.DataFrame({"x": levels}).iloc[[*range(len(levels)), 1][::-1]]
    estimator("poisson", **options).fit(X, y := np.ones(len(X))).save(tmp_path)
    model, names = load(tmp_path), [str(level or "(missing)") for level in levels]
    table = model.relativities(X)[1:]
    assert table["level"].tolist() == names == model.diagnostics(X, y).by_feature["band"].tolist()
    assert table["level"][table["base"]].tolist() == names[1:2]


def test_a_price_per_unit_of_exposure_keeps_what_is_imposed(fitted):
    model, X, _ = fitted
    price = model.predict(X.drop(columns="years"), per_exposure=True)
    assert price == pytest.approx(model.predict(X) / X["years"])
    factor = X["bonus"].clip(upper=3).map(BONUS)
    assert price == pytest.approx(model.predict(X, with_offset=False) * factor)


def test_unfamiliar_rows_get_a_notice_a_flag_or_a_refusal(fitted):
    model, X, _ = fitted
    rows = X.head(5).assign(
        age=[30, 130, 30, 30, 30],
        sex=["F", "X", "F", None, "F"],
        density=[99, 99, 1e9, np.nan, 99],
        miles=900,  # but capped
    )
    assert model.flags(rows).tolist() == [
        "",
        "out of range in age; unseen level in sex",
        "out of range in density",
        "gap in sex; gap in density",
        "",
    ]
    with pytest.warns(Notice, match="'density' is outside its training range.* in 1 row"):
        model.predict(rows)
    with pytest.raises(sl.InputError, match=r"refuses 3 rows .*first is row 1\).*'age'"):
        model.predict(rows, strict=True)
    assert model.predict(X, strict=True) == pytest.approx(model.predict(X))


def test_a_combination_that_training_lacked_is_flagged(fitted):
    _, X, y = fitted
    X, new = X[["sex", "area"]], (X["sex"] == "M") & (X["area"] == "mid")
    model = estimator("poisson", interactions=[["sex", "area"]]).fit(X[~new], y[~new])
    assert model.flags(X).tolist() == np.where(new, "unseen level in sex * area", "").tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"interactions": PAIRS, "offset": "rule"},
        {"splines": "car", "stage_one_features": ["age", "car"], "stage_one_score": "rule"},
    ],
)
def test_the_tariff_multiplies_out_to_the_prediction(options, fitted, tmp_path):
    _, X, y = fitted
    X = X.assign(rule=1 + X.index % 7 / 10, miles=X["miles"].mask(X.index % 9 == 0))
    model = estimator("poisson", **TERMS | options).fit(X, y)
    write_table(model.tariff(), tmp_path / "tariff.csv", digits=15)  # all that a spreadsheet keeps
    rules = list(csv.DictReader((tmp_path / "tariff.csv").read_text().splitlines()))
    new = X.head(60).assign(car=np.linspace(-5, 25, 60), age=np.arange(10, 70))
    for place, column in enumerate(["age", "sex", "density", "car", "area"]):
        new[column] = new[column].mask(new.index % 11 == place)
    new.loc[5, "sex"] = "X"
    prices = [
        math.prod(
            math.exp(float(r["coefficient"]) * amount(r, policy) * amount(r, policy, "other_"))
            for r in rules
        )
        for policy in new.to_dict("records")
    ]
    assert prices == pytest.approx(model.predict(new), rel=1e-9)


def test_relativities_multiply_out_with_fixed_factors_and_missing_numbers(fitted):
    _, X, y = fitted
    X = pd.DataFrame({"density": X["density"].mask(X["age"] < 25), "bonus": X["bonus"] % 3 + 1})
    model = estimator("poisson", fixed={"bonus": BONUS}).fit(X, y)
    factor = model.relativities(X).set_index("level")["relativity"]
    of_density = (factor["(per unit)"] ** X["density"]).fillna(factor["(missing)"])
    prices = factor[""] * of_density * X["bonus"].astype(str).map(factor)
    assert prices.to_numpy() == pytest.approx(model.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": {"age": [50, 25]}}, "bands.age: The edges must rise.* 25 follows 50"),
        ({"bands": {"age": [25, np.inf]}}, "only the inner edges"),
        ({"bands": {"age": []}}, "at least one edge"),
        ({"bands": {"age": [18, 50]}}, "'age' has no rows in the band 'under 18'.* 18 to 79"),
        ({"bands": {"sex": [1]}}, "'sex', row 0.* is not a finite number"),
        ({"caps": {"age": [60, 20]}}, "caps.age: The lower end, 60, must be below"),
        ({"caps": {"age": 60}}, "two ends"),
        ({"caps": {"agee": [None, 60]}}, "`caps` names 'agee'.*Did you mean 'age'"),
        ({"logs": "miles", "caps": {"miles": [None, 0]}}, "'miles', row 0.* has no logarithm"),
        ({"splines": {"age": [90]}}, "knots of 'age' must lie inside"),
        ({"ranks": {"area": ["low", "mid"]}}, "'high' is not listed in `ranks`"),
        ({"fixed": {"bonus": BONUS}}, r"'bonus', row \d+ .*'4' is not listed in `fixed`"),
        ({"fixed": {"bonus": BONUS | {4: 0}}}, "level '4' of 'bonus' is 0, but must be a positive"),
        ({"fixed": {"bonus": BONUS | {"3": 1}}}, "'3' is listed twice"),
        ({"fixed": {"bonus": "nowhere.csv"}}, "no file 'nowhere.csv'"),
        ({"fixed": {"bonus": BONUS}, "family": "gaussian"}, "multiply, but effects add"),
        ({"bands": {"age": [30]}, "splines": "age"}, "'age' can't be a spline: it is banded"),
        ({"fixed": {"bonus": BONUS}, "features": "bonus"}, "a feature: it is given fixed factors"),
        ({"logs": "years", "exposure": "years"}, "'years' can't be a feature: it is an offset"),
        ({"logs": "density", "features": "age"}, "'density' .* is not among `features`"),
        ({"interactions": ["age", "sex"]}, "a pair of different columns"),
        ({"interactions": PAIRS[:1], "stage_one_features": "age"}, "one stage must have them both"),
    ],
)
def test_bad_terms_are_named(options, message, fitted):
    with pytest.raises(sl.InputError, match=message):
        OffsetRegressor(**{"family": "poisson"} | options).fit(*fitted[1:])


@pytest.mark.parametrize(
    "text",
    ["why,level,factor\n,1,1\n,2.0,0.9\nnew,3,.75\n", "Faktor;Bonus\r\n1;1\r\n0,9;2\r\n0,75;3\r\n"],
)
def test_a_fixed_table_from_a_file_is_kept_in_the_model(text, fitted, tmp_path):
    (_, X, y), file = fitted, tmp_path / "bonus.csv"
    file.write_text(text)
    options = TERMS | {"fixed": {"bonus": file}, "interactions": PAIRS}
    estimator("poisson", **options).fit(X, y).save(tmp_path)
    file.unlink()
    assert load(tmp_path).predict(X) == pytest.approx(fitted[0].predict(X))


@pytest.mark.parametrize(
    ("family", "separated"), [("gamma", False), ("logit", False), ("poisson", True)]
)
def test_packing_categories_changes_no_fit(family, separated, monkeypatch):
    X, margin = policies()
    X["twin"] = X["sex"]  # adds nothing, so it has no estimate
    y = target_of(family, margin - 1) * ~(separated & (X["power"] == 4))
    options = TERMS | {"interactions": PAIRS, "exposure": None, "fixed": None}
    quick = estimator(family, **options).fit(X, y)
    monkeypatch.setattr(packing, "MOST_COMBINATIONS", 1)
    slow = estimator(family, **options).fit(X, y)
    assert quick.notes_ == slow.notes_
    assert mean_of(quick, X) == pytest.approx(mean_of(slow, X), abs=1e-6)
    if not separated:
        pd.testing.assert_frame_equal(quick.coefficients(), slow.coefficients(), atol=1e-5)


@pytest.mark.parametrize("most", [1, 3, 400])
def test_a_packed_design_has_the_products_of_the_matrix_itself(fitted, most, monkeypatch):
    model, X, _ = fitted
    monkeypatch.setattr(packing, "MOST_COMBINATIONS", most)
    design, x = Design(model.saved_.model.features), model.saved_.inputs(Table(X), False)[0]
    packed, whole = packing.packed(design.matrix(x)), design.sparse_matrix(x).toarray()
    weight, coefficients = map(np.random.default_rng(0).random, whole.shape)
    assert packed.matvec(coefficients) == pytest.approx(whole @ coefficients)
    assert packed.transpose_matvec(weight) == pytest.approx(weight @ whole)
    assert packed.sandwich(weight) == pytest.approx((whole.T * weight) @ whole)


@pytest.mark.parametrize("other", ["area", "built"])
def test_an_interaction_with_a_number_far_from_zero_is_fitted(other):
    rng = np.random.default_rng(0)
    month, built = rng.integers(0, 6, (2, 600))
    X = pd.DataFrame({"month": month, "area": np.array(list("aabbcc"))[built], "built": built})
    X, y = X[["month", other]], rng.poisson(np.exp(0.05 * month * built))
    expected = sm.Poisson.from_formula(f"y ~ month * {other}", X.assign(y=y)).fit(disp=False)
    far = X.assign(month=month + 202401, **{"built": built + 1990} if other == "built" else {})
    model = OffsetRegressor(family="poisson", interactions=[["month", other]]).fit(far, y)
    np.testing.assert_allclose(model.predict(far), expected.predict(X), rtol=1e-6)


def test_single_precision_numbers_meet_edges_and_levels_as_written():
    X = pd.DataFrame({"ratio": [0.1, 0.7, 0.9] * 4, "bonus": [0.7, 0.9] * 6})
    terms = {"bands": {"ratio": [0.7]}, "fixed": {"bonus": {0.7: 1, 0.9: 2}}}
    model = OffsetRegressor(family="poisson", **terms).fit(X, np.arange(12))
    np.testing.assert_array_equal(model.predict(X.astype("float32"), strict=True), model.predict(X))


@pytest.mark.parametrize("single", ["float32", "Float32", "float[pyarrow]", "category"])
@pytest.mark.parametrize("options", [{}, {"categorical": "x"}, {"splines": "x"}, {"logs": "x"}])
@pytest.mark.parametrize("top", [3.3, 10 / 3])
def test_single_precision_is_predicted_as_double_is(single, options, top):
    X, y = pd.DataFrame({"x": [0.7, 1.1, 2.2, top, np.nan] * 2}), np.arange(10)
    singles = X.astype("float32").astype(single)
    model = estimator("poisson", **options).fit(X, y)
    assert model.predict(singles, strict=True).tolist() == model.predict(X).tolist()
    if top == 3.3 and single != "category":
        other = estimator("poisson", **options).fit(singles, y)
        assert other.predict(X, strict=True).tolist() == model.predict(X).tolist()


def test_levels_that_were_learned_with_single_precisions_digits_still_match():
    singles = pd.DataFrame({"x": [1.1, 2.2]}, dtype="float32")
    model = estimator("poisson", categorical="x").fit(singles.astype(float), [1, 5])
    assert model.predict(singles, strict=True) == pytest.approx([1, 5])


def test_xgboost_says_when_it_merges_values_and_refuses_those_beyond_its_range():
    day = pd.DataFrame({"day": 20240101.0 + np.arange(40) % 4})
    model, y = estimator("poisson", "xgboost", learner_params={"n_estimators": 2}), np.arange(40)
    with pytest.warns(Notice, match="can't tell 20240103 from 20240104 in 'day'"):
        model.fit(day, y)
    for harmless in (day["day"] - 2e7, [0.1 + 0.2, 0.3, 1, 2] * 10):
        assert not model.fit(day.assign(day=harmless), y).notes_
    huge = day.assign(day=day["day"].mask(day.index == 7, -1e39))
    for call in (model.predict, lambda X: model.fit(X, y)):
        with pytest.raises(sl.InputError, match=r"'day', row 7: .* too large for xgboost"):
            call(huge)


def knots_of(model):
    tariff = model.tariff().query("kind == 'spline'")
    return [*tariff["start"].unique(), tariff["cap"].max()]


@pytest.mark.parametrize("unit", [1, 0.1])
@pytest.mark.parametrize("by", ["weight", "exposure"])
def test_a_spline_on_grouped_rows_is_that_of_the_rows_that_they_stand_for(by, unit):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": 18 + rng.gamma(2, 8, 900).round(), "years": unit})
    rows["n"] = rng.poisson(1 + 20 / rows["age"])
    cells = rows.groupby("age" if by == "exposure" else ["age", "years", "n"])
    grouped = (cells.sum() if by == "exposure" else cells.size().rename("w")).reset_index()
    options = {"exposure": "years", "splines": "age", "features": "age"}
    single = estimator("poisson", **options).fit(rows, rows["n"])
    model = estimator("poisson", **options).fit(grouped, grouped["n"], grouped.get("w"))
    assert knots_of(model) == knots_of(single)
    assert knots_of(model) == np.quantile(rows["age"], np.arange(7) / 6, method="nearest").tolist()
    new = rows.assign(age=rows["age"].mask(rows.index == 0))  # a gap gets the median
    assert model.predict(new) == pytest.approx(single.predict(new))


def test_a_spline_is_shown_with_each_knots_own_exposure_and_over_its_whole_range(fitted):
    _, X, y = fitted
    X = X[["age", "years"]].assign(age=X["age"].mask(X.index == 0, 99).mask(X.index == 1))
    model = estimator("poisson", exposure="years", splines="age").fit(X, y)
    exposure = [X["years"][X["age"] == knot].sum() for knot in knots_of(model)]
    assert model.relativities(X)["exposure"][1:].tolist() == pytest.approx(
        [*exposure, X["years"][1]]
    )
    ages = model.feature_effects(X)["value"]
    assert (ages.min(), ages.max()) == (18, 99) and ages.diff().max() < 5


def test_a_spline_times_a_long_category_takes_memory_only_for_its_entries():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(0, 400, 5000), rng.uniform(18, 90, 5000)])
    zone = Category(name="zone", levels=list(map(str, range(400))))
    age = Spline(name="age", asked=[]).learn(x[:, 1], np.ones(len(x)))
    for term in (Interaction(zone, age, (0, 1)), Interaction(age, zone, (1, 0))):
        tracemalloc.start()
        basis = term.basis(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert basis.nnz <= 6 * len(x) and peak < 100 * basis.nnz


@pytest.mark.parametrize("order", [["cover", "excess"], ["excess", "cover"]])
def test_a_price_that_the_data_leave_undetermined_is_flagged(order, tmp_path):
    X = pd.DataFrame(
        {"cover": ["none", "part", "part", "full"], "excess": ["nil", "low", "high", "low"]}
    )
    with pytest.warns(Notice, match="add nothing"):
        estimator("poisson").fit(X[order], [1, 2, 8, 3]).save(tmp_path)
    model = load(tmp_path)
    new = pd.DataFrame({"cover": ["none", "full", "full"], "excess": ["high", "nil", "high"]})
    flag = f"undetermined in {' and '.join(order)}"
    assert model.flags(new).tolist() == [flag, flag, ""]
    assert model.predict(new[2:], strict=True) == pytest.approx(12)  # new, but determined
    with pytest.raises(sl.InputError, match=r"refuses 2 rows.*can't tell apart"):
        model.predict(new, strict=True)


def test_undetermined_rows_are_those_that_raise_the_rank_of_the_design():
    def design(X):
        return sm.OLS.from_formula("miles ~ sex + area * car + miles + both", X).exog

    X = policies(200)[0][["sex", "area", "miles", "car"]]
    X = X.assign(car=X["car"].where(X["area"] != "low", 5.0), both=lambda X: X["miles"] + X["car"])
    model = estimator("poisson", interactions=[["area", "car"]]).fit(X, X.index % 3)
    new = X.head(30).copy()
    new.loc[:9, "both"] = 25.0
    new.loc[10:19, ["miles", "car", "both"]] = 10.0, 9.0, 19.0
    rank = np.linalg.matrix_rank(design(X))
    raises = [np.linalg.matrix_rank(design(pd.concat([X, new.loc[[i]]]))) > rank for i in new.index]
    assert model.flags(new).str.contains("undetermined").tolist() == raises
    assert 10 < sum(raises) < 20 and set(model.flags(X)) == {""}


@pytest.mark.parametrize(
    "terms", [{"fixed": {"x": {"0.5": 1, "0.50": 2}}}, {"ranks": {"x": ["0.5", "0.50"]}}]
)
def test_two_spellings_of_one_number_are_refused_unless_the_column_is_text(terms):
    with pytest.raises(sl.InputError, match=r"lists '0.5' and '0.50' for 'x'"):
        estimator("poisson", **terms).fit(pd.DataFrame({"x": [0.5, 0.5]}), [1, 2])
    with pytest.raises(sl.InputError, match=r"lists '0.5' and '0.50' for 'x'"):
        estimator("poisson", **terms).fit(
            Table(pd.DataFrame({"x": ["0.5"] * 2}), typed=False), [1, 2]
        )
    text = pd.DataFrame({"x": ["0.5", "0.50"]})
    assert estimator("poisson", **terms).fit(text, [1, 2]).predict(text) == pytest.approx([1, 2])


@pytest.mark.parametrize("typed", ["Town.", "\uff54\uff4f\uff57\uff4e"])
def test_levels_that_look_alike_stay_apart_with_a_notice(typed):
    X = pd.DataFrame({"area": ["town", "city", typed] * 20})
    with pytest.warns(Notice, match="look alike, but are separate levels"):
        model = OffsetRegressor(family="poisson").fit(X, [1, 2, 3] * 20)
    assert model.predict(X[:3]) == pytest.approx([1, 2, 3])
