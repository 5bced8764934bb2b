"""Frequency times severity, from Python and from files."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import ROOT, claims
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from typer.testing import CliRunner

import selective_labels as sl
from selective_labels.cli import app
from selective_labels.files.table import Table
from selective_labels.offsets import FrequencySeverity, Notice, OffsetRegressor, load
from selective_labels.offsets.jobs.claim_files import add_claims
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.storage.files import _checksum
from selective_labels.studies.sections import ModelEntry

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
SAVED = ROOT / "tests/saved_models/2"


def portfolio():
    """Policies, and a row for each claim. Most claims are in the city, most exposure in town."""
    rows, number, _ = claims(500, seed=3)
    rows = rows.drop(columns="rule").assign(n=number)
    rows.loc[rows["area"] == "town", "years"] *= 1.5
    each = rows.loc[rows.index.repeat(number)]
    mean = 500 * np.exp(0.01 * each["age"] + 0.4 * (each["area"] == "farm"))
    each = each.assign(paid=np.random.default_rng(4).gamma(2, mean / 2).round(2))
    return rows, each, each["paid"].groupby(level=0).sum().reindex(rows.index, fill_value=0)


X, EACH, PAID = portfolio()
NEW = X.drop(columns="n")
CLAIMED = X.index[X["n"] > 0]


def premium(severity=None, **frequency):
    parts = OffsetRegressor(exposure="years", **frequency), OffsetRegressor(**severity or {})
    return FrequencySeverity(*parts, claims="n")


def by_statsmodels(counts=X["n"], each=EACH):
    """The severity is fitted to single claims, so no weight or average enters it."""
    poisson, gamma = sm.families.Poisson(), sm.families.Gamma(sm.families.links.Log())
    often = smf.glm("n ~ age + area", X.assign(n=counts), family=poisson, exposure=X["years"])
    dear = smf.glm("paid ~ age + area", each, family=gamma)
    return (often.fit().predict(X) * X["years"] * dear.fit(tol=1e-12).predict(X)).to_numpy()


def test_the_premium_is_the_product_of_two_statsmodels_glms():
    model = premium().fit(X.assign(paid=PAID), PAID)
    assert model.frequency_.features_ == model.severity_.features_ == ["age", "area"]
    assert model.predict(NEW) == pytest.approx(by_statsmodels(), rel=1e-6)
    yearly = model.predict(NEW.drop(columns="years"), per_exposure=True)
    assert yearly * X["years"].to_numpy() == pytest.approx(model.predict(NEW))


def test_a_cap_on_the_count_leaves_the_average_claim_alone():
    model = premium(caps={"n": [None, 1]}).fit(X, PAID)
    assert model.predict(NEW) == pytest.approx(by_statsmodels(X["n"].clip(upper=1)), rel=1e-6)
    assert "What a cap takes off is not priced" in model.notes_[-1]


@pytest.mark.parametrize(
    ("amount", "said"), [(0, "closed at no cost"), (np.nan, "priced, and measured, as an average")]
)
def test_claims_with_no_amount_are_treated_as_the_notice_says(amount, said):
    lost = X.index.isin(CLAIMED[::4])
    with pytest.warns(Notice, match=f"{X['n'][lost].sum()} claims in {lost.sum()} rows.*{said}"):
        model = premium().fit(X, PAID.mask(lost, amount))
    counts = X["n"].mask(lost & (amount == 0), 0)
    expected = by_statsmodels(counts, EACH.drop(X.index[lost]))
    assert model.predict(NEW) == pytest.approx(expected, rel=1e-6)


def test_a_missing_amount_with_no_claim_is_zero():
    model = premium().fit(X, PAID.where(X["n"] > 0))
    assert model.predict(NEW) == pytest.approx(by_statsmodels(), rel=1e-6)
    assert not any("amount" in note for note in model.notes_)


def test_a_weight_counts_as_repeated_rows():
    weight = 1 + X.index % 3
    repeated = premium().fit(X.loc[X.index.repeat(weight)], PAID.repeat(weight))
    assert premium().fit(X, PAID, weight).predict(NEW) == pytest.approx(repeated.predict(NEW))


@pytest.mark.parametrize(
    ("model", "rows", "amounts", "message"),
    [
        (premium(), X, PAID + 5, "'5' is an amount with no claim: 'n' is 0"),
        (premium(), X, -PAID, "is a negative amount"),
        (premium(), X, 0 * PAID, "No claim has an amount"),
        (premium(), X.assign(n=X["n"] / 2), PAID, "is not a number of claims"),
        (premium(), NEW, PAID, "no column 'n'"),
        (premium(features=["age", "n"]), X, PAID, "'n' can't be used by the frequency"),
        (premium({"bands": {"n": [2]}}), X, PAID, "'n' can't be used by the severity"),
        (premium({"logs": "years"}), X, PAID, "severity: it is the exposure"),
        (premium({"exposure": "years"}), X, PAID, "Severity is per claim"),
        (premium({"family": "gaussian"}), X, PAID, "can't be gaussian"),
        (premium({"bands": {"age": [99]}}), X, PAID, "Severity: 'age' has no rows in the band"),
    ],
)
def test_bad_input_is_refused(model, rows, amounts, message):
    with pytest.raises(sl.InputError, match=message):
        model.fit(rows, amounts)


def test_it_works_in_a_search_and_leaves_its_parts_as_they_were():
    model = premium()
    search = GridSearchCV(model, {"severity__features": [[], ["age"]]}, cv=2).fit(X, PAID)
    assert len(set(search.cv_results_["mean_test_score"].round(6))) == 2
    best = pickle.loads(pickle.dumps(search.best_estimator_))
    assert np.array_equal(best.predict(NEW), clone(best).fit(X, PAID).predict(NEW))
    assert best.severity.ignore is None and not hasattr(best.severity, "features_")


def test_relativities_multiply_out_though_the_parts_have_other_bases_and_bands():
    model = premium({"bands": {"age": [40, 50]}}, bands={"age": [40]}).fit(X, PAID)
    table = model.relativities(NEW).set_index(["feature", "level"])
    assert table.loc[("area", "town"), ["base", "severity", "relativity"]].tolist() == [True, 1, 1]
    assert model.severity_.relativities(NEW).query("base")["level"].tolist()[-1] == "city"
    rows = [("(base rate)", ""), ("area", "farm"), ("age", "40 and over")]
    price = table["relativity"][[*rows, ("age (severity)", "40 to <50")]].prod()
    assert model.predict(pd.DataFrame({"age": [45], "area": "farm", "years": 1})) == pytest.approx(
        price
    )


def test_the_tariff_multiplies_out_and_a_fixed_table_is_not_learned_again():
    rows = X.assign(bonus=X.index % 2)
    model = premium({"logs": "age"}, fixed={"bonus": {0: 1, 1: 0.8}}).fit(rows, PAID)
    tariff, margin = model.tariff(), np.zeros(len(X))
    for row in tariff.itertuples():
        values = rows.get(row.feature)
        amount = {"base": lambda _: 1, "number": np.asarray, "log": np.log}.get(row.kind)
        if row.kind != "missing":
            margin += row.coefficient * (
                amount(values) if amount else values.astype(str) == row.level
            )
    assert np.exp(margin).to_numpy() == pytest.approx(model.predict(rows), rel=1e-9)
    assert tariff["feature"].value_counts()[["area", "bonus"]].tolist() == [3, 2]
    assert model.relativities(rows).query("feature == 'bonus'")["relativity"].tolist() == [1, 0.8]


def test_a_price_is_checked_against_both_parts():
    rows = X.assign(area=X["area"].mask((X["n"] == 0) & (X.index % 9 == 0), "isle"))
    with pytest.warns(Notice, match="Severity: 'area' has levels not seen in training.*'isle'"):
        model = premium().fit(rows, PAID)
    new = pd.DataFrame({"age": [40, 40, 120], "area": ["city", "isle", "city"], "years": 1})
    assert list(model.flags(new)) == ["", "unseen level in area", "out of range in age"]
    with pytest.raises(sl.InputError, match="refuses 2 rows"):
        model.predict(new, strict=True)


def test_a_saved_premium_opens_and_predicts_as_it_did(tmp_path):
    rows, model = pd.read_csv(SAVED / "premium.csv"), load(SAVED / "premium.json")
    assert model.predict(rows) == pytest.approx(rows["premium"], rel=1e-9)
    model.save(tmp_path)
    assert np.array_equal(load(tmp_path).predict(rows), model.predict(rows))
    assert clone(model).fit(X, PAID).predict(rows) == pytest.approx(rows["premium"], rel=1e-6)


@pytest.mark.parametrize(
    ("change", "signed", "message"),
    [
        (lambda c: c.update(notes=["edited"]), False, "changed since it was saved"),
        (lambda c: c.pop("severity"), True, "is damaged"),
        (lambda c: c.update(claims="age"), False, "changed since it was saved"),
        (lambda c: c.update(severity=c["frequency"]), False, "changed since it was saved"),
        (lambda c: c["severity"]["options"].update(family="poisson"), True, "ask for poisson"),
    ],
)
def test_a_damaged_premium_is_refused(change, signed, message, tmp_path):
    content = json.loads((SAVED / "premium.json").read_text())
    checksum = content.pop("checksum")
    change(content)
    content["checksum"] = _checksum(content) if signed else checksum
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(sl.InputError, match=message):
        load(tmp_path)


def test_held_out_premiums_come_from_parts_that_never_saw_those_rows():
    rows, test = X.assign(test=X.index % 3 == 0), X.index % 3 == 0
    found = sl.compare({"premium": premium()}, rows, PAID, holdout="test").metrics.iloc[0]
    by_hand = premium().fit(X[~test], PAID[~test])
    assert found["expected"] == pytest.approx(by_hand.predict(X[test]).sum())
    assert found["d2"] == pytest.approx(by_hand.score(X[test], PAID[test]))


def test_a_cap_on_a_claim_holds_in_fitting_and_measuring_and_its_cost_is_told():
    model, paid = premium({"caps": {"paid": [None, 900]}}), PAID.rename("paid")
    found = sl.compare({"capped": model}, X, paid).metrics.iloc[0]
    assert found["actual"] == pytest.approx(np.minimum(PAID, 900 * X["n"]).sum())
    share = model.fit(X, paid).predict(X).sum() / PAID.sum()
    said = f"total from {PAID.sum():,.0f} to {found['actual']:,.0f}."
    assert [note.endswith(said) for note in model.notes_ if "was capped" in note] == [True]
    assert f"total {share:.3g} times their amounts" in model.notes_[-1]


def run(*arguments, exit_code=0):
    result = CliRunner().invoke(app, ["offsets", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return " ".join(result.output.split())


@pytest.fixture
def fit(tmp_path):
    def write_and_fit(policies, each, *flags, **how):
        policies.to_csv(tmp_path / "policies.csv", index_label="id")
        each[["paid"]].to_csv(tmp_path / "claims.csv", index_label="id")
        roles = ["--target", "paid", "--claims", "n", "--exposure", "years", "--policy-id", "id"]
        files = ["--claims-file", tmp_path / "claims.csv", "--out", tmp_path / "out"]
        return run("fit", tmp_path / "policies.csv", *roles, *files, *flags, **how)

    return write_and_fit


def test_the_command_goes_from_two_files_to_prices(fit, tmp_path):
    strays = pd.DataFrame({"paid": [700, 300]}, index=[9001.0, 9001.0])
    said = fit(X, pd.concat([strays, EACH[::-1]]), "--versus", "tweedie={claims: null}")
    assert "2 claims in claims.csv, worth 1,000 in all" in said and "tweedie against glm" in said
    out = tmp_path / "out"
    assert list(pd.read_csv(out / "unmatched_claims.csv")["row"]) == [2, 3]
    assert {"frequency", "severity"} < set(pd.read_csv(out / "relativities.csv"))
    assert "Would another model do better?" in (out / "report.html").read_text(encoding="utf-8")
    NEW.to_csv(tmp_path / "new.csv", index=False)
    run("predict", out, tmp_path / "new.csv", "--out", tmp_path / "priced.csv")
    priced = pd.read_csv(tmp_path / "priced.csv")["prediction"]
    assert priced.to_numpy() == pytest.approx(by_statsmodels(), rel=1e-6)


@pytest.mark.parametrize("case", ["zero", "unknown"])
def test_a_claims_file_shows_which_claims_lack_an_amount(case, fit, tmp_path, monkeypatch):
    monkeypatch.setattr("selective_labels.offsets.jobs.fit.write_report", lambda *_: None)
    each = EACH.drop(CLAIMED[::4])
    fit(X, each, *["--missing-amounts", case] * (case == "unknown"))
    counts = X["n"].mask(X.index.isin(CLAIMED[::4]) & (case != "unknown"), 0)
    assert load(tmp_path / "out").predict(NEW) == pytest.approx(
        by_statsmodels(counts, each), rel=1e-6
    )


def test_a_single_rival_is_fitted_to_the_amounts_that_it_is_measured_on(tmp_path, monkeypatch):
    monkeypatch.setattr("selective_labels.offsets.jobs.fit.write_report", lambda *_: None)
    rows = X.assign(paid=PAID.mask(X.index % 2 == 0), test=X.index % 3 == 0)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    roles = ["--target", "paid", "--claims", "n", "--holdout", "test"]
    rival = "flat={claims: null, features: []}"
    run("fit", tmp_path / "rows.csv", *roles, "--versus", rival, "--out", tmp_path / "out")
    average = rows["paid"].sum() / rows["n"][rows["paid"] > 0].sum()
    seen = rows["paid"].fillna(average * rows["n"])[~rows["test"]]
    found = pd.read_csv(tmp_path / "out/comparison.csv", index_col="model")
    assert found["expected"]["flat"] == pytest.approx(seen.mean() * rows["test"].sum())


@pytest.mark.parametrize(
    ("own", "ids"), [("007", ["007", "100000", "x1"]), ("7", ["7.0", "1e+05", "3"])]
)
def test_claims_are_counted_by_ids_that_match_as_numbers_or_else_as_text(own, ids, tmp_path):
    (file := tmp_path / "claims.csv").write_text("id,paid\n{},5\n{},6\n{},9\n".format(*ids))
    entry = {"path": str(file), "target": "paid", "claims": "n", "policy_id": "id"}
    entry = ModelEntry.checked(entry | {"claims_file": str(file), "versus": "lightgbm"})
    policies = Table(pd.DataFrame({"id": ["100000", own, "8"]}), typed=False)
    options = FileOptions.checked(entry.model_dump(exclude={"path"}))
    unmatched = add_claims(policies, options).tables["unmatched_claims"]
    assert (list(policies.frame["paid"]), list(unmatched["amount"])) == ([6, 5, 0], [9])
    assert list(policies.frame["n"]) == [1, 1, 0]
    assert entry.files == [str(file)]


@pytest.mark.parametrize(
    ("policies", "each", "flags", "message"),
    [
        (pd.concat([X, X.loc[CLAIMED[:1]]]), EACH, [], "row 502: .* could belong to either"),
        (X, EACH.rename(index="P{}".format), [], "No 'id' in claims.csv is among the policies"),
        (X.assign(n=0), EACH, [], "an amount with no claim"),
        (X, EACH.assign(paid="lots"), [], "In claims.csv: Column 'paid', row 2"),
        (X, EACH, ["--severity", "feature=age"], "In --severity: .* Did you mean 'features'"),
        (X, EACH, ["--family", "gamma"], "give for example --severity family=tweedie"),
    ],
)
def test_bad_files_and_flags_are_refused(fit, policies, each, flags, message):
    assert re.search(message, fit(policies, each, *flags, exit_code=1))


def test_amounts_left_in_the_table_are_no_feature_even_if_y_has_no_name():
    X = pd.DataFrame({"age": [20, 30, 40, 50] * 3, "claims": [0, 1, 2] * 4})
    X["cost"] = X["claims"] * X["age"] * 10.0
    premium = FrequencySeverity(OffsetRegressor(), OffsetRegressor(), claims="claims")
    premium.fit(X, X["cost"].to_numpy())
    assert premium.frequency_.features_ == premium.severity_.features_ == ["age"]


def test_both_parts_read_a_column_as_all_its_rows_show_it(tmp_path):
    zone = np.where((X["n"] == 0) & (X.index % 5 == 0), 9, 10 + X.index % 3)
    rows = X[["years", "n"]].assign(zone=[f"{z:02}" for z in zone], paid=PAID * (1 + zone % 2))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    flags = f"--target paid --claims n --exposure years --out {tmp_path / 'out'}".split()
    flags.append("--credibility=")
    assert (
        CliRunner().invoke(app, ["offsets", "fit", str(tmp_path / "rows.csv"), *flags]).exit_code
        == 0
    )
    priced = rows.assign(price=load(tmp_path / "out").predict(rows)).groupby("zone").sum()
    assert priced["price"].to_numpy() == pytest.approx(priced["paid"], abs=0.1)


def test_a_category_is_not_taken_for_an_id_because_claims_are_few():
    rows = pd.DataFrame({"zone": [f"z{i % 30}" for i in range(300)], "years": 1, "n": 0})
    rows.loc[:29, "n"] = 1
    paid = rows["n"] * (100 + rows.index)
    assert premium().fit(rows, paid).predict(rows[:30]) == pytest.approx(paid[:30] / 10)


@pytest.mark.parametrize("base", [None, {"age": 42}])
@pytest.mark.parametrize("edges", [[40, 45, 60], [45, 60]])
def test_a_band_with_no_claim_is_flagged_and_gets_the_base_severity(edges, base, tmp_path):
    quiet = (X["age"] < 45) & (X["age"] >= (40 if 40 in edges else 0))
    rows, paid = X.assign(n=X["n"].mask(quiet, 0)), PAID.mask(quiet, 0)
    severity = {"bands": {"age": edges}, "features": "age", "base_levels": base}
    premium(severity).fit(rows, paid).save(tmp_path)
    model, new = load(tmp_path), pd.DataFrame({"age": [42, 50, 62], "area": "city", "years": 1})
    assert model.flags(new).tolist() == ["unseen level in age", "", ""]
    totals = rows.assign(paid=paid).groupby(np.digitize(X["age"], edges))[["n", "paid"]].sum()
    average = totals["paid"] / totals["n"]
    expected = [average[totals["n"].idxmax()], *average.iloc[-2:]]
    assert model.severity_.predict(new) == pytest.approx(expected)
    bands = model.tariff().query("kind == 'band'").set_index("level")
    assert bands.loc["45 to <60", ["start", "end"]].tolist() == [45, 60]


@pytest.mark.parametrize("knots", [[], [33, 52], [33, 95]])
@pytest.mark.parametrize("pairs", [[], [["age", "area"]]])
def test_a_spline_in_both_parts_is_shown_at_the_same_ages(knots, pairs):
    rows, calm = X.astype({"age": float}), X.index[X["n"] == 0]
    rows.loc[calm[:3], "age"] = [16, 99, np.nan]
    severity = {"splines": {"age": knots}, "interactions": pairs}
    model = premium(severity, splines="age").fit(rows, PAID)
    table = model.relativities(rows).set_index(["feature", "level"])
    shown = table.loc["age"]
    ages = pd.to_numeric(shown.index.str.removeprefix("at "), errors="coerce")
    assert {16, 99, *knots} <= set(ages) and shown["relativity"][shown["base"]].tolist() == [1]
    exposure = [rows["years"][rows["age"].isin([age])].sum() for age in ages]
    assert shown["exposure"].tolist() == pytest.approx(exposure)
    for area in ("farm", "town"):
        factor = table["relativity"]
        prices = [
            factor[[("(base rate)", ""), ("area", area), ("age", level)]].prod()
            * factor.get(("age * area", f"{level} * {area}"), 1)
            for level in shown.index
        ]
        new = pd.DataFrame({"age": ages, "area": area, "years": 1})
        assert prices == pytest.approx(model.predict(new))


def test_a_gap_that_no_claim_has_is_shown_at_the_severity_that_it_is_priced_at():
    rows = X.assign(age=X["age"].mask((X["n"] == 0) & (X.index % 9 == 0)))
    model = premium({"features": "age"}).fit(rows, PAID)
    severity = model.relativities(rows).set_index("level")["severity"]
    gap = rows[rows["age"].isna()][:1]
    assert model.severity_.predict(gap) == pytest.approx(severity[""] * severity["(missing)"])
