"""Hold-outs, intervals and paired comparisons of offset models."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import claims, estimator
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import selective_labels as sl
from selective_labels.cli import app
from selective_labels.files.table import Table
from selective_labels.offsets import FrequencySeverity, Notice, OffsetClassifier, OffsetRegressor
from selective_labels.offsets.assessment.fit import fit_and_assess
from selective_labels.offsets.assessment.holdout import Holdout, HoldoutOptions
from selective_labels.offsets.assessment.intervals import Units, null_margin
from selective_labels.offsets.families import Family
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.report.fit import summary_text

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
X, Y, RATE = claims(600)
X = X.assign(test=X.index % 3 == 0)
TWEEDIE = Family.named("tweedie")


def poisson(**options):
    return OffsetRegressor(family="poisson", exposure="years", **{"features": "age"} | options)


def observations(exposure, y, weight=None):
    size = len(y)
    weight = np.ones(size) if weight is None else weight
    offsets = np.log(exposure)[:, None]
    return Observations(np.empty((size, 0)), offsets, exposure, y, weight, np.arange(size))


def literal_gini(rate, exposure, y):
    pairs = np.outer(exposure, y) * np.sign(np.subtract.outer(rate, rate)).T
    return pairs.sum() / exposure.sum() / y.sum()


def holdout(column, **options):
    table = Table(pd.DataFrame({"c": column, "g": np.arange(len(column)) % 2}))
    model = SimpleNamespace(data=observations(np.ones(len(column)), np.ones(len(column))))
    return Holdout.of(table, [model], HoldoutOptions(**options)), table.notes


@pytest.mark.parametrize("grouped", [False, True])
def test_the_jackknife_equals_leaving_each_unit_out(grouped):
    rng, years = np.random.default_rng(0), X["years"].to_numpy()[:80]
    rate, weight = RATE[:80].round(1), rng.uniform(0.5, 2, 80)
    data = observations(years, Y[:80] * rng.gamma(2, 0.5, 80), weight)
    groups = rng.permutation(80) % 16 if grouped else np.arange(80)
    found = Units.of(TWEEDIE, data, groups if grouped else None).measures(rate * years, rate)
    for unit in np.unique(groups):
        rest, left = data.take(keep := groups != unit), rate[keep]
        gini = literal_gini(left, rest.exposure * rest.weight, rest.y * rest.weight)
        fitted = rest.weight @ TWEEDIE.deviance(rest.y, left * rest.exposure)
        flat = TWEEDIE.mean(null_margin(TWEEDIE, rest))
        d2 = 1 - fitted / (rest.weight @ TWEEDIE.deviance(rest.y, flat))
        assert found["gini"].without[unit] == pytest.approx(gini, abs=1e-12)
        assert found["d2"].without[unit] == pytest.approx(d2, abs=2e-3)  # by one Newton step


def literal_gini_in_folds(rate, exposure, y, unit, fold):
    """Pairs of two units in one fold stand for all pairs of two units."""
    weight, order = np.outer(exposure, y), np.sign(np.subtract.outer(rate, rate)).T
    own, ranked = np.equal.outer(unit, unit), np.equal.outer(fold, fold)
    between = np.average(order[ranked & ~own], weights=weight[ranked & ~own])
    return np.average(np.where(own, order, between), weights=weight)


@pytest.mark.parametrize("kind", ["rows", "groups", "repeats"])
def test_gini_over_folds_and_its_jackknife_equal_a_count_of_pairs(kind):
    rng, years, rate = np.random.default_rng(0), X["years"].to_numpy()[:80], RATE[:80].round(1)
    unit = rng.permutation(80) % (16 if kind == "groups" else 80)
    weight, fold = rng.integers(1, 4, 80) + 0.5 * (kind != "repeats"), unit % 5
    data = replace(observations(years, Y[:80] * 1.0, weight), repeats=kind == "repeats")
    groups = unit if kind == "groups" else None
    found = Units.of(Family.named("poisson"), data, groups, fold).measures(rate * years, rate)
    left = [weight * (unit != each) for each in range(16)]
    if kind != "groups":
        left = weight - np.diag(np.ones(80) if kind == "repeats" else weight)
    gini = [literal_gini_in_folds(rate, w * years, w * Y[:80], unit, fold) for w in [weight, *left]]
    assert [found["gini"].estimate, *found["gini"].without] == pytest.approx(gini, abs=1e-12)


def held_out(found):
    return found.tables["metrics"].set_index("sample").loc["holdout"]


def assessed(rows, **options):
    given = FileOptions.checked({"target": "n", "exposure": "years"} | options)
    return fit_and_assess(Table(rows), given, lambda step: None)


@pytest.mark.parametrize("how", [{}, {"holdout_group": "fleet"}, {"claims": "n", "target": "paid"}])
def test_the_folds_intercepts_rank_no_rows(how):
    rows = X.assign(n=Y, fleet=X.index % 4, paid=Y * X["age"])
    tables = assessed(rows, features=[], versus={"same": {"seed": 1}}, **how).tables
    for name in {"metrics", "comparison", "part_metrics"} & tables.keys():
        assert tables[name][["gini", "gini_low", "gini_high"]].abs().max(axis=None) < 1e-12
    assert len(tables["lift"]) == len(tables["double_lift"]) == 1
    assert list(tables["lorenz"]["actual_share"]) == pytest.approx(np.arange(101) / 100)


def test_lift_over_folds_keeps_each_level_in_one_band():
    y = Y + X["area"].map({"farm": 0, "town": 1, "city": 2})  # so clear that all folds agree
    lift = assessed(X.assign(n=y), features="area").tables["lift"]
    assert list(lift["actual"]) == [y[X["area"] == area].sum() for area in ("farm", "town", "city")]


def test_double_lift_over_folds_ignores_the_ratio_of_the_intercepts():
    flat = OffsetRegressor(family="tweedie", exposure="years", features=[])
    assert len(sl.compare({"a": poisson(features=[]), "b": flat}, X, Y).double_lift) == 1


@pytest.mark.slow
def test_gini_over_folds_is_unbiased_and_covers_where_the_fit_is_all_luck():
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        rows = pd.DataFrame(rng.normal(size=(1000, 3)), columns=list("abc")).assign(years=1.0)
        found.append(
            sl.compare({"m": poisson(features=None)}, rows, rng.poisson(0.1, 1000)).metrics
        )
    found = pd.concat(found)
    assert abs(found["gini"].mean()) < 3 * found["gini"].sem()
    assert 0.9 < ((found["gini_low"] <= 0) & (found["gini_high"] >= 0)).mean() < 0.99


@pytest.mark.parametrize("held", [0, 1])
@pytest.mark.parametrize("family", ["poisson", "tweedie", "binary"])
def test_a_hold_out_with_one_claim_or_none_is_not_measured(family, held):
    y = np.minimum(Y, 1) * ~X["test"] + held * (X.index == 0)
    found = assessed(X.assign(n=y), family=family, holdout="test", versus={"b": {"features": []}})
    assert held_out(found).filter(regex="d2|gini").isna().all()
    assert "Too few claims to measure" in (said := summary_text(found)) and "nan" not in said
    model = estimator(family.replace("binary", "cloglog"), exposure="years")
    assert "Too few claims to measure" in str(sl.compare({"m": model}, X, y, holdout="test"))
    assert np.isnan(model.fit(X, y).d2(X[X["test"]], y[X["test"]])) == (held == 0)


def test_equal_amounts_leave_nothing_to_explain():
    rows = X.assign(n=np.where(X["test"], 0.7, 1 + Y))
    found = assessed(rows, family="gaussian", exposure=None, holdout="test")
    assert "D² can't be measured" in summary_text(found)


def book(rng, size, spread, group_size):
    """Amounts with a lognormal tail. A group shares its rate, and its luck."""
    group = np.arange(size) // group_size
    rate = 0.3 * np.exp(0.4 * rng.normal(size=size))[group]
    years, luck = rng.uniform(0.1, 1, size), rng.gamma(1, size=size)[group]
    number = rng.poisson(rate * years * luck)
    amounts = rng.lognormal(-(spread**2) / 2, spread, number.sum())
    y = np.bincount(np.repeat(np.arange(size), number), amounts, size)
    return observations(years, y), rate, group


@pytest.mark.parametrize(
    ("spread", "group_size", "told", "low", "high"),
    [(1.5, 1, False, 0.9, 0.99), (0.2, 30, True, 0.9, 0.99), (0.2, 30, False, 0, 0.85)],
)
def test_intervals_cover_with_long_tails_and_with_groups(spread, group_size, told, low, high):
    def measures(size, group_size):
        data, rate, group = book(rng, size, spread, group_size)
        units = Units.of(TWEEDIE, data, group if told else None)
        return units.measures(rate * data.exposure, rate).values()

    rng = np.random.default_rng(1)
    truth = np.array([measure.estimate for measure in measures(300_000, 1)])
    limits = np.array([[m.interval() for m in measures(1500, group_size)] for _ in range(500)])
    covered = ((limits[..., 0] <= truth) & (truth <= limits[..., 1])).mean(axis=0)
    assert ((low < covered) & (covered < high)).all(), covered


def test_one_large_claim_is_named_and_the_interval_reaches_the_result_without_it():
    amounts = Y * 100.0
    model = OffsetRegressor(family="tweedie", exposure="years", features="age")
    row = X[X["test"] & (Y > 0)]["age"].idxmax()
    usual = sl.compare({"glm": model}, X, amounts, holdout="test").metrics.iloc[0]
    amounts[row] = 30_000
    with pytest.warns(Notice, match=f"comes from row {row}, whose target is 30,000"):
        found = sl.compare({"glm": model}, X, amounts, holdout="test").metrics.iloc[0]
    assert found["gini"] < usual["gini_low"]
    assert found["gini_low"] < usual["gini"] < found["gini_high"]


@pytest.mark.parametrize("how", ["fixed", "offset", "stage_one_score"])
def test_what_is_imposed_counts_in_gini_and_lift_but_exposure_does_not(how):
    rows = X.assign(factor=X["area"].map(factors := {"city": 1.6, "town": 1, "farm": 0.7}))
    given = {"fixed": {"area": factors}, "offset": "log", "stage_one_score": "factor"}[how]
    rows["log"] = np.log(rows["factor"])
    found = poisson(features=[], **{how: given}).fit(rows, Y).diagnostics(rows, Y)
    gini = literal_gini(rows["factor"].to_numpy(), X["years"], Y)
    assert found.summary["gini"] == pytest.approx(gini)
    assert list(found.lift["actual"]) == list(pd.Series(Y).groupby(rows["factor"]).sum())


def test_neither_a_rival_nor_a_term_nor_a_learner_changes_the_folds():
    rows = X.assign(years=1.0, age=X["age"] // 10)  # so that many rows are tied
    options = HoldoutOptions()

    def folds(*models):
        fitted = [model.fit(rows, Y).backtest(Table(rows), Y, None) for model in models]
        return np.argmax(Holdout.of(Table(rows), fitted, options).folds, axis=0)

    for other in (poisson(bands={"age": [4]}), poisson(categorical="age", learner="kernel")):
        assert np.array_equal(folds(poisson()), folds(other))
    alone = sl.compare({"m": poisson()}, rows, Y).metrics
    beside = sl.compare({"m": poisson(), "rival": poisson(features="area")}, rows, Y).metrics
    pd.testing.assert_frame_equal(beside.head(1), alone)


def test_groups_are_held_out_whole_whatever_the_order_of_rows():
    names = np.array([f"c{i}" for i in np.random.default_rng(0).integers(0, 30, 200)])
    found, notes = holdout(names, holdout_group="c")
    fold = np.argmax(found.folds, axis=0)
    assert np.all(np.sum(found.folds, axis=0) == 1) and len(found.folds) == 5 and not notes
    assert pd.Series(fold).groupby(names).nunique().max() == 1
    assert np.array_equal(holdout(names[::-1], holdout_group="c")[0].folds[0][::-1], found.folds[0])


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m", "%Y%m%d", "%d%m%Y", "%m%d%Y", "%Y%j", None]
)
def test_the_latest_rows_are_held_out_and_no_day_is_split(form):
    days = pd.Series(pd.date_range("2020-01-31", periods=20, freq="ME").repeat(3)[::-1])
    found, notes = holdout(days.dt.strftime(form) if form else days, holdout_time="c")
    assert [list(np.flatnonzero(fold)) for fold in found.folds] == [list(range(12))]
    assert not notes


@pytest.mark.parametrize(("order", "latest"), [("dmy", 0), ("mdy", 1)])
def test_eight_digits_that_have_lost_a_zero_follow_the_date_order(order, latest):
    found, _ = holdout([1122020, 12012020], holdout_time="c", date_order=order)
    assert list(np.flatnonzero(found.folds[0])) == [latest]


@pytest.mark.parametrize("times", [[9, 10], [2021150, 2022001], [21915, 22100], [5, 500_000]])
def test_period_numbers_are_sorted_as_numbers(times):
    assert list(holdout(times, holdout_time="c")[0].folds[0]) == [False, True]


@pytest.mark.parametrize("times", [[251020, 10121], [102020, 12021], [92020, 12021]])
def test_digits_that_may_end_in_their_year_are_not_sorted_as_numbers(times):
    with pytest.raises(sl.InputError, match="Write it as year-month-day"):
        holdout(times, holdout_time="c")


def test_a_date_order_leaves_years_with_their_months_alone():
    found, notes = holdout([201012, 201101], holdout_time="c", date_order="dmy")
    assert (list(found.folds[0]), notes) == ([False, True], [])


def test_groups_on_both_sides_of_a_hold_out_are_noted():
    assert (
        "2 of the 2 held-out rows" in holdout(range(10), holdout_time="c", holdout_group="g")[1][0]
    )


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ([3.2024, 4.2023], {"holdout_time": "c"}, "neither a date nor a whole number"),
        ([1122020, 12012020], {"holdout_time": "c"}, "day or its month first"),
        ([25102020, 26102020, 99999999], {"holdout_time": "c"}, "row 2: '99999999' stands for"),
        ([25102020, 31022020], {"holdout_time": "c"}, "row 1: .* can't be read as a date"),
        ([2020, None], {"holdout_time": "c"}, "row 1: the empty cell"),
        ([2020, 2020], {"holdout_time": "c"}, "same in every row"),
        (["a", None], {"holdout_group": "c"}, "row 1: the empty cell is missing"),
        (["a", "a"], {"holdout_group": "c"}, "no group can be held out"),
    ],
)
def test_a_column_that_can_t_split_the_rows_is_refused(column, options, message):
    with pytest.raises(sl.InputError, match=message):
        holdout(column, **options)


def test_a_comparison_equals_fitting_each_model_by_hand():
    models = {"age": poisson(), "all": poisson(features=None, offset="rule")}
    found = sl.compare(models, X, Y, holdout="test")
    seen, unseen = (rows.drop(columns="test") for _, rows in X.groupby("test"))
    y, fits = Y[X["test"]], [model.fit(seen, Y[~X["test"]]) for model in models.values()]
    d2 = [1 - fit.deviance(unseen, y) / fits[0].null_deviance(unseen, y) for fit in fits]
    gini = [literal_gini(f.predict(unseen, per_exposure=True), unseen["years"], y) for f in fits]
    assert found.metrics[["d2", "gini"]].to_numpy() == pytest.approx(np.c_[d2, gini])
    assert list(found.differences["difference"]) == pytest.approx(np.diff([d2, gini]).ravel())
    ratio = found.double_lift["expected"] / found.double_lift["expected_against"]
    assert ratio.is_monotonic_increasing and found.double_lift["actual"].sum() == y.sum()


def test_pairing_cancels_the_luck_that_models_share():
    found = sl.compare({"a": poisson(), "same": poisson()}, X, Y, holdout="test")
    assert (found.metrics["d2_high"] - found.metrics["d2_low"]).min() > 0.02
    assert found.differences[["ci_low", "ci_high"]].abs().max(axis=None) < 1e-9
    assert set(found.differences["verdict"]) == {"undecided"}


def test_a_clear_gap_gets_a_verdict_and_a_chart():
    y, flat = np.round(20 * RATE * X["years"]), poisson(features=[])
    models = {"age": poisson(), "full": poisson(features=["age", "area"]), "flat": flat}
    found = sl.compare(models, X, y, holdout="test")
    assert list(found.differences["verdict"]) == ["better", "better", "worse", "worse"]
    assert "full against age: better on D²" in str(found)
    assert len(found.plot().axes) == 2


def test_a_model_that_learns_its_groups_by_heart_is_found_out():
    rng, group = np.random.default_rng(2), X.index % 30
    rows, y = X.assign(fleet=group), rng.poisson(4 * rng.gamma(1, size=30)[group] * X["years"])
    model = {"glm": poisson(features="fleet", categorical="fleet")}
    assert sl.compare(model, rows, y).metrics["d2_low"][0] > 0
    assert sl.compare(model, rows, y, holdout_group="fleet").metrics["d2"][0] < 0


def test_a_chance_can_t_be_compared_with_a_count():
    with pytest.raises(sl.InputError, match="only one of them predicts a chance"):
        sl.compare({"n": poisson(), "p": estimator("logit")}, X, 1 * (Y > 0), holdout="test")


def test_a_rival_has_the_first_model_s_options_but_for_its_changes():
    first = {"target": "y", "bands": {"age": [30], "power": [5]}, "ignore": "id", "logs": "km"}
    first |= {
        "learner_params": {"alpha": 1},
        "interactions": [["age", "km"]],
        "caps": {"km": [0, 9]},
    }
    versus = {"trees": "lightgbm", "small": {"ignore": "km"}, "smooth": {"splines": "age"}}
    trees, small, smooth = FileOptions.checked(first | {"versus": versus}).rivals().values()
    assert (trees.learner, trees.learner_params, trees.logs) == ("lightgbm", {}, ["km"])
    assert (small.ignore, small.logs, small.interactions, small.caps) == (["id", "km"], [], [], {})
    assert (smooth.bands, smooth.splines) == ({"power": [5]}, {"age": []})
    with pytest.raises(sl.InputError, match="In `versus` 'b': 'target' can't be set"):
        FileOptions.checked(first | {"versus": {"b": {"target": "z"}}})


def test_a_rival_of_another_learner_is_said_to_inherit_the_terms():
    versus = {
        "trees": "lightgbm",
        "free": {"learner": "lightgbm", "bands": {}},
        "few": {"ignore": "area"},
    }
    terms = {"bands": {"age": [40]}, "caps": {"years": [None, 0.9], "n": [None, 3]}}
    notes = assessed(X.assign(n=Y), holdout="test", versus=versus, **terms).saved.notes
    (note,) = (note for note in notes if "inherits" in note)
    assert "'trees' inherits the first model's terms (bands of 'age')" in note
    assert "{learner: lightgbm, bands: {}}" in note


PAID = (Y * X["age"]).rename("paid")
PREMIUM = FrequencySeverity(poisson(features=None), OffsetRegressor(), claims="n")


@pytest.mark.parametrize("order", [1, -1])
def test_a_premium_s_rival_sees_neither_the_count_nor_the_amount(order):
    tweedie = OffsetRegressor(family="tweedie", exposure="years")
    models = dict([("premium", PREMIUM), ("tweedie", tweedie)][::order])
    found = sl.compare(models, X.assign(n=Y, cost=PAID), PAID, holdout="test").metrics
    alone = sl.compare({"tweedie": tweedie}, X, PAID, holdout="test").metrics
    assert found.set_index("model")["d2"]["tweedie"] == pytest.approx(alone["d2"][0])


def test_a_rival_that_asks_for_the_count_is_refused():
    rows, message = X.assign(n=Y, paid=PAID), "'b': Column 'n' holds the number of claims"
    with pytest.raises(sl.InputError, match=message):
        sl.compare({"a": PREMIUM, "b": poisson(features="n")}, rows, PAID)
    with pytest.raises(sl.InputError, match=message):
        assessed(rows, target="paid", claims="n", versus={"b": {"claims": None, "features": "n"}})


def test_a_premium_whose_parts_miss_in_opposite_ways_gives_each_total():
    test = np.arange(4000) < 2000
    rows = pd.DataFrame({"test": test, "years": 1.0, "n": np.where(test, 1, 2), "paid": 100.0})
    rows["paid"] += np.arange(4000) % 2 * 20
    found = assessed(rows, target="paid", claims="n", holdout="test")
    said = " ".join(summary_text(found).split())
    assert "Predictions total 220,000, against an actual 220,000." in said
    assert "frequency predicts 4,000 claims, against an actual 2,000 (+100.0%)" in said
    assert "paid at 110,000, against an actual 220,000 (-50.0%)" in said
    assert "Frequency: Predictions for the held-out rows total 2 times" in said


def test_the_command_compares_as_python_does(tmp_path, monkeypatch):
    monkeypatch.setattr("selective_labels.offsets.jobs.fit.write_report", lambda *_: None)
    rows = X[["age", "area", "years"]].assign(fleet=X.index % 40)
    rows.assign(n=Y).to_csv(tmp_path / "rows.csv", index=False)
    flags = ["--target", "n", "--exposure", "years", "--holdout-group", "fleet", "--versus"]
    arguments = [tmp_path / "rows.csv", *flags, "small={ignore: [area]}", "--out", tmp_path / "out"]
    result = CliRunner().invoke(app, ["offsets", "fit", *map(str, arguments)])
    assert "small against glm: " in result.output
    models = {"glm": poisson(features=None), "small": poisson()}
    found = sl.compare(models, rows, Y, holdout_group="fleet")
    for name, table in {"comparison": found.metrics, "differences": found.differences}.items():
        pd.testing.assert_frame_equal(
            pd.read_csv(tmp_path / f"out/{name}.csv"), table, check_dtype=False
        )


@pytest.mark.parametrize("grouped", [False, True])
def test_the_gini_of_yes_or_no_and_its_jackknife_are_twice_the_auc_less_one(grouped):
    rng, rate, y = np.random.default_rng(0), RATE[:80].round(1), 1.0 * (Y[:80] > 0)
    weight = rng.uniform(0.5, 2, 80)
    groups = rng.permutation(80) % 16 if grouped else np.arange(80)
    data = observations(X["years"].to_numpy()[:80], y, weight)
    units = Units.of(Family.named("binary", link="cloglog"), data, groups if grouped else None)
    found = units.measures(1 - np.exp(-rate * data.exposure), rate)["gini"]
    left = [weight * (groups != unit) for unit in np.unique(groups)]
    gini = [2 * roc_auc_score(y, rate, sample_weight=w) - 1 for w in [weight, *left]]
    assert [found.estimate, *found.without] == pytest.approx(gini, abs=1e-12)


def test_fit_and_compare_give_a_lenders_gini():
    rows, y = X.assign(n=1 * (Y > 0)), Y > 0
    model = estimator("logit", features="age")
    risk = model.fit(X[~X["test"]], y[~X["test"]]).predict_proba(X[X["test"]])[:, 1]
    gini = pytest.approx(2 * roc_auc_score(y[X["test"]], risk) - 1)
    assert sl.compare({"m": model}, X, y, holdout="test").metrics["gini"][0] == gini
    fit = assessed(rows, exposure=None, features="age", holdout="test")
    assert held_out(fit)["gini"] == gini


@pytest.mark.parametrize(("cap", "advised"), [(50_000, True), (20_000, False)])
def test_a_cap_is_advised_only_for_a_row_that_is_below_it(cap, advised):
    rows = X.assign(n=Y * 100.0)
    rows.loc[0, "n"] = 30_000
    found = assessed(rows, family="tweedie", features="age", caps={"n": [None, cap]})
    (note,) = (note for note in found.saved.notes if "uncertainty" in note)
    assert ("cap the target" in note) == advised


def test_a_cap_is_not_advised_for_yes_or_no():
    x = np.append(np.linspace(-2, 2, 200), -20)
    y = np.append(np.random.default_rng(0).random(200) < expit(3 * x[:-1]), True)
    with pytest.warns(Notice, match="comes from row 200") as notices:
        sl.compare({"m": estimator("logit")}, pd.DataFrame({"x": x}), y)
    assert not any("`caps`" in str(notice.message) for notice in notices)


@pytest.mark.parametrize(("power", "warned"), [(1.01, False), (1.1, True)])
def test_an_exposures_coefficient_is_doubted_only_if_it_moves_prices(power, warned):
    counts = np.random.default_rng(0).poisson(10_000 * X["years"] ** power)
    found = assessed(X.assign(n=counts), features=[])
    assert found.tables["offset_test"]["p_value"][0] < 1e-4
    assert ("coefficient of 'years'" in summary_text(found)) == warned


@pytest.mark.parametrize("learner", ["glm", "lightgbm"])
def test_a_feature_that_tells_the_target_is_named(learner):
    status = np.where(Y > 0, "claimed", np.where(X.index % 2, "lapsed", "in force"))
    rows = X.assign(n=Y, status=status, paid=Y * X["age"], words=[f"{n} claims" for n in Y])
    notes = assessed(rows, learner=learner).saved.notes
    named = [note.split("'")[1] for note in notes if "reveals the target. Unless" in note]
    assert named == ["status", "paid", "words"]


def panel(shared, jitter, customers=600):
    """Four rows each. The features say nothing of a new customer."""
    rng, customer = np.random.default_rng(0), np.repeat(np.arange(customers), 4)
    numbers = rng.normal(size=(customers, 4))[customer] + rng.normal(0, jitter, (len(customer), 4))
    luck = rng.gamma(0.7, 1 / 0.7, customers)[customer] if shared else np.ones(len(customer))
    return pd.DataFrame(numbers, columns=list("abcd")).assign(customer=customer), rng.poisson(luck)


@pytest.mark.parametrize(("jitter", "has_id"), [(0, False), (0.01, False), (1, True)])
def test_a_customers_rows_are_held_out_together_unasked(jitter, has_id):
    rows, y = panel(True, jitter)
    customer = rows["customer"] if has_id else rows.pop("customer")
    model = OffsetRegressor(family="poisson", features=list("abcd")).fit(rows, y)

    def folds(order):
        table = Table(rows.iloc[order])
        found = Holdout.of(table, [model.backtest(table, y[order], None)], HoldoutOptions())
        return pd.Series(np.argmax(found.folds, axis=0), order).sort_index()

    fold = folds(np.arange(len(y)))
    assert fold.groupby(customer).nunique().mean() < 1.02
    assert fold.equals(folds(np.random.default_rng(0).permutation(len(y))))


def test_a_learner_gets_no_credit_for_recalling_customers():
    rows, y = panel(True, 0.01)
    found = assessed(rows.drop(columns="customer").assign(n=y), exposure=None, learner="lightgbm")
    assert held_out(found)["gini_low"] < 0 < held_out(found)["gini_high"]


def test_rows_that_share_no_outcomes_or_only_a_price_are_held_out_singly():
    rows, y = panel(False, 0.01)
    assert "each held out in turn" in assessed(rows.assign(n=y), exposure=None).held_out
    rows, y = panel(True, 1)
    priced = rows.assign(n=y, customer=rows["customer"] + 0.5)
    found = assessed(priced, exposure=None, features=list("abcd"))
    assert "each held out in turn" in found.held_out


@pytest.mark.parametrize("no_id", [None, "UNKNOWN"])
def test_rows_with_no_id_do_not_hide_the_other_customers(no_id):
    rows, y = panel(True, 1)
    ids = rows["customer"].map("C{}".format).mask(rows["customer"] < 60, no_id)
    found = assessed(rows.assign(n=y, customer=ids), exposure=None, features=list("abcd"))
    assert "in whole groups of rows with the same 'customer'" in found.held_out


def test_a_table_of_counts_is_held_out_as_its_cases_would_be():
    rng = np.random.default_rng(0)
    zone = rng.integers(0, 8, 20_000)
    failed = rng.random(20_000) < (1 + zone) / 12
    cases = pd.DataFrame({"zone": zone.astype(str), "n": 1 * failed})
    counts = cases.value_counts().reset_index()
    how = {"exposure": None, "family": "binary"}
    each, counted = (
        held_out(found)
        for found in (assessed(cases, **how), assessed(counts, weight="count", **how))
    )
    for measure in ("d2", "gini", "gini_low"):
        assert counted[measure] == pytest.approx(each[measure], abs=0.01)


def test_classifiers_of_different_events_are_not_compared():
    models = {event: OffsetClassifier(features="age", event=event) for event in ("bad", "good")}
    with pytest.raises(sl.InputError, match="different classes"):
        sl.compare(models, X, np.where(Y > 0, "bad", "good"))


def test_a_cap_on_exposure_gets_the_total_of_the_real_prices():
    rows = X.assign(n=Y)
    found = assessed(rows, features=[], caps={"years": [None, 0.5]})
    total = Y.sum() / X["years"].clip(upper=0.5).sum() * X["years"].sum()
    said = float(found.notes.coded("whole_exposure")[0].split()[-1].rstrip("."))
    assert said == pytest.approx(total, rel=0.01)  # each fold has a rate of its own
