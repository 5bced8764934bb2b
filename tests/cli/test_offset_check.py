"""`offsets check`, and the fit report that is signed."""

import hashlib
import html
import re

import numpy as np
import pandas as pd
import pytest
from helpers import estimator, mean_of, run_offsets, target_of
from tariff_world import BONUS, TERMS, policies

from selective_labels.core.words import number
from selective_labels.offsets import FrequencySeverity, OffsetClassifier, OffsetRegressor
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.jobs.fit import fit_file

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

HOSTILE = '<script>"$x^$" & {{ 1 }}</title></svg>'


@pytest.fixture(scope="module")
def world():
    (X, margin), rng = policies(1500), np.random.default_rng(3)
    model = estimator("poisson", **TERMS).fit(X, target_of("poisson", margin))
    X["years"] = X["years"].clip(upper=1)  # as a check caps it, and a price doesn't
    rows = X.assign(
        broker=rng.choice(["b10", "b2", "b1"], len(X)), income=rng.normal(30, 5, len(X))
    )
    rows["claims"] = rng.poisson(model.predict(X) * np.where(rows["broker"] == "b2", 1.5, 1))
    return model, rows.assign(paid=rng.gamma(2 * rows["claims"], 500).round(2))


@pytest.fixture
def check(tmp_path):
    def run(model, rows, *flags, target="claims", exit_code=0):
        if hasattr(model, "save"):
            model.save(model := tmp_path / "model.json")
        rows.to_csv(file := tmp_path / "rows.csv", index=False)
        flags = "--target", target, "--out", tmp_path / "out", *flags
        said = run_offsets("check", model, file, *flags, exit_code=exit_code)
        if exit_code:
            return said
        table = pd.read_csv(tmp_path / "out/actual_expected.csv", dtype={"band": str})
        return said, table.set_index("column")

    return run


def words(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    return " ".join(
        html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.S)).split()
    )


def test_totals_are_those_of_predict_and_every_column_counts_every_row(world, check):
    model, rows = world
    rows = rows.assign(w=np.resize([1, 2.5], len(rows)), income=rows["income"].mask(rows.index < 7))
    said, table = check(model, rows, "--by", "Broker", "--by", "income", "--weight", "w")
    amounts = {"exposure": rows["years"].clip(upper=1), "actual": rows["claims"]}
    amounts = pd.DataFrame(amounts).assign(expected=model.predict(rows)).mul(rows["w"], axis=0)
    for column, groups in {"broker": rows["broker"], "bonus": rows["bonus"].clip(upper=3)}.items():
        sums = amounts.groupby(groups.astype(str)).sum().loc[table.loc[column, "band"]]
        assert table.loc[column, list(amounts)].to_numpy() == pytest.approx(sums.to_numpy())
    assert table.loc["broker", "band"].tolist() == ["b1", "b2", "b10"]
    assert table.loc["area", "band"].tolist() == ["low", "mid", "high"]
    assert table.loc["income", ["band", "rows"]].to_numpy()[10].tolist() == ["(missing)", 7]
    assert set(table.groupby("column")["rows"].sum()) == {len(rows)}
    assert set(table.index) >= {*model.features_, "years", "(predicted rate)", "(all rows)"}
    assert "Where 'broker' is 'b2'" in said


def test_values_that_are_only_priced_as_the_base_are_shown_apart(world, check):
    model, rows = world
    first = rows.index < 4
    rows = rows.assign(sex=rows["sex"].mask(first, "X"), miles=rows["miles"].mask(first))
    said, table = check(
        model, rows.assign(area=rows["area"].mask(first), age=rows["age"].mask(first))
    )
    last = table.groupby("column").last().loc[["sex", "miles", "area", "age"]]
    assert last["band"].tolist() == ["(unseen level)", *["(missing)"] * 3]
    assert set(last["rows"]) == {4} and "levels not seen in training" in said


def test_dates_come_in_periods_and_many_levels_are_all_kept(world, check, tmp_path):
    model, rows = world
    days = pd.Series(pd.date_range("2021-01-01", periods=len(rows))).mask(rows.index == 0)
    rows = rows.assign(day=days, policy=[f"p{i}" for i in rows.index])
    _, table = check(model, rows, "--by", "day", "--by", "policy", "--categorical", "age")
    assert table.loc["day", "band"].iloc[[0, -2, -1]].tolist() == ["2021Q1", "2025Q1", "(missing)"]
    assert table.loc["day", "rows"].iloc[0] == 89
    assert len(table.loc["policy"]) == len(rows) and len(table.loc["age"]) == 62
    assert "the 25 largest of 1,500 levels" in words(tmp_path / "out")


def test_levels_that_look_alike_get_a_note(world, check):
    rows = world[1].assign(broker=world[1]["broker"].replace("b10", "b1."))
    assert "'b1' and 'b1.' look alike" in check(world[0], rows, "--by", "broker")[0]


def test_rows_that_are_left_out_are_counted_and_listed(world, check, tmp_path):
    model, rows = world[0], world[1].assign(w=1).astype({"claims": float})
    rows.loc[0, "w"], rows.loc[[1, 2], ["years", "claims"]], rows.loc[5, "claims"] = 0, (0, 2), None
    said, table = check(model, rows, "--weight", "w")
    listed = pd.read_csv(tmp_path / "out/left_out.csv").set_index("row")["reason"].to_dict()
    assert listed == {2: "zero weight", 3: "zero exposure", 4: "zero exposure", 7: "no target"}
    assert table.loc["(all rows)", "rows"] == 1496
    assert "2 rows with zero exposure, with a total 'claims' of 4" in said
    assert "1,500 read and 1,496 used" in words(tmp_path / "out")


@pytest.mark.parametrize("learner", ["glm", "lightgbm"])
def test_a_classifier_reads_its_own_classes_or_a_named_event(world, check, learner):
    rows = world[1].assign(status=np.where(world[1]["claims"], "late", "good"))
    model = estimator("logit", learner, features=["age", "sex"]).fit(rows, rows["status"])
    expected = [(rows["claims"] > 0).sum(), mean_of(model, rows).sum()]
    renamed = rows.replace({"late": "Charged Off", "good": "Paid"})
    for given, flags in ((rows, []), (renamed, ["--event", "charged off"])):
        table = check(model, given, *flags, target="status")[1]
        assert table.loc["(all rows)", ["actual", "expected"]].tolist() == pytest.approx(expected)
    assert "--event" in check(model, renamed, target="status", exit_code=1)
    none = check(model, rows.query("claims == 0"), target="status")[1].loc["(all rows)"]
    assert none["actual"] == none["actual_low"] == 0 < none["actual_high"] < 5


def test_where_effects_add_a_miss_is_a_difference(world, check):
    rows = world[1].assign(change=world[1]["income"] - 30)
    model = estimator("gaussian", features=["sex"]).fit(rows, rows["change"] - 1)
    assert "a difference of 1,500" in check(model, rows, target="change")[0]


def test_a_premium_is_checked_whole_and_in_both_parts(world, check, tmp_path):
    rows = world[1]
    often, dear = (
        OffsetRegressor(exposure="years", features=["sex"]),
        OffsetRegressor(features=["area"]),
    )
    model = FrequencySeverity(often, dear, "claims").fit(rows[:700], rows["paid"][:700])
    table = check(model, rows, "--by", "broker", target="paid")[1]
    overall = table.loc["(all rows)"].set_index("part")
    assert overall["actual"].tolist() == pytest.approx(rows[["paid", "claims", "paid"]].sum())
    severity = model.severity_.predict(rows) @ rows["claims"]
    expected = [model.predict(rows).sum(), model.frequency_.predict(rows).sum(), severity]
    assert overall["expected"].tolist() == pytest.approx(expected)

    said, alone = check(model, rows.drop(columns="claims"), "--by", "broker", target="paid")
    pd.testing.assert_frame_equal(alone, table.query("part == 'premium'"))
    assert "can't be checked apart" in said
    unknown = rows.drop(columns="claims").replace({"paid": {0: None}})
    assert "--missing-amounts zero" in check(model, unknown, target="paid", exit_code=1)

    each = rows.loc[rows.index.repeat(rows["claims"])].eval("paid / claims").rename("paid")
    pd.concat([each, pd.Series({-1: 5.0}, name="paid")]).to_csv(
        file := tmp_path / "c.csv", index_label="id"
    )
    policies_only = rows.drop(columns="paid").reset_index(names="id")
    flags = "--by", "broker", "--claims-file", file, "--policy-id", "id"
    pd.testing.assert_frame_equal(check(model, policies_only, *flags, target="paid")[1], table)
    assert len(pd.read_csv(tmp_path / "out/unmatched_claims.csv")) == 1


@pytest.mark.parametrize(
    ("changes", "flags", "message"),
    [
        ({}, ["--by", "brokr"], "broker"),
        ({"claims": -1}, [], "is a negative count"),
        ({"years": 0}, [], "No row is left to check"),
        ({"years": None}, [], "every row needs a number"),
        ({"bonus": 0}, [], "is not listed"),
        ({}, ["--family", "gaussian"], "under the model's log link"),
        ({}, ["--event", "1"], "is for a classifier"),
        ({}, ["--missing-amounts", "zero"], "frequency times severity"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(
    world, check, tmp_path, changes, flags, message
):
    assert message in check(world[0], world[1].assign(**changes), *flags, exit_code=1)
    assert not (tmp_path / "out").exists()


def test_a_tariff_is_checked_as_its_model_and_then_shows_what_an_edit_changed(
    world, check, tmp_path
):
    model, rows = world
    (tariff := model.tariff()).to_csv(file := tmp_path / "tariff.csv", index=False)
    same = ["(all rows)", "age", "sex", "power", "area", "bonus", "years", "broker"]
    fitted, tabled = (check(each, rows, "--by", "broker")[1] for each in (model, file))
    pd.testing.assert_frame_equal(tabled.loc[same], fitted.loc[same], rtol=1e-6)

    tariff["selected"] = (1.2 * tariff["relativity"]).where(tariff["level"] == "F")
    tariff.to_csv(file, index=False)
    said, edited = check(file, rows, "--by", "broker")
    women = rows["sex"] == "F"
    assert edited.loc[same, "before_edit"].tolist() == pytest.approx(fitted.loc[same, "expected"])
    assert edited.loc["sex"].eval("expected / before_edit").tolist() == pytest.approx([1.2, 1])
    rise = 0.2 * model.predict(rows[women]).sum() / model.predict(rows).sum()
    assert f"of {women.sum()} rows, with changes from +20.0% to +20.0%" in said
    assert f"({rise:+.1%})" in said and re.search("The edits .* sex F", words(tmp_path / "out"))
    assert pd.read_csv(tmp_path / "out/edits.csv")["change"].tolist() == pytest.approx([0.2])
    assert "limits are those of tweedie" in check(file, rows, target="paid")[0]


def fit(rows, folder, flags):
    rows.to_csv(file := folder / "rows.csv", index=False)
    run_offsets("fit", file, "--exposure", "years", "--out", folder / "fit", *flags.split())
    return words(folder / "fit")


def test_the_fit_report_opens_with_its_specification_and_agrees_with_a_check(
    world, check, tmp_path
):
    rows = world[1].assign(years=world[1]["years"].mask(world[1].index < 2, 0))
    flags = """--target claims --drop-zero-exposure --features age --features sex --bands age=25,50
        --base-levels sex=F --caps claims=,3 --caps bonus=,3 --fixed bonus=1:1,2:0.9,3:0.75"""
    rows["test"] = rows.index % 3 == 0
    page = fit(rows, tmp_path, flags + " --holdout test")
    opening = page[: page.index("Findings")]
    for file in (tmp_path / "rows.csv", tmp_path / "fit/model.json"):
        assert (
            f"{file.name}, with the SHA-256 {hashlib.sha256(file.read_bytes()).hexdigest()}"
            in opening
        )
    for fact in (
        *("1,498 used. Left out: 2 with zero exposure", "Cap on the target at most 3"),
        *("Bands, cut at 25, 50 50 and over", "'F', 'M' F", "'3' × 0.75 at most 3", "The exposure"),
    ):
        assert fact in opening
    assert page.count("Dropping it: Wald chi-square") == 2
    assert page.count("Relativity. The tallest bar") == 3
    fixed = pd.read_csv(tmp_path / "fit/factors.csv").query("stage == 0")
    volumes = rows["years"].groupby(rows["bonus"].clip(upper=3)).sum()
    assert fixed["exposure"].tolist() == pytest.approx(volumes)

    seen, unseen = rows.query("not test"), rows.query("test")
    options = {"features": ["age", "sex"], "bands": {"age": [25, 50]}, "fixed": {"bonus": BONUS}}
    options |= {"caps": {"claims": [None, 3], "bonus": [None, 3]}, "drop_zero_exposure": True}
    model = estimator("poisson", exposure="years", **options).fit(seen, seen["claims"])
    in_fit = pd.read_csv(
        tmp_path / "fit/actual_expected.csv", dtype={"band": str}, index_col="column"
    )
    pd.testing.assert_frame_equal(in_fit, check(model, unseen)[1])


def test_a_premiums_report_specifies_and_tests_both_parts(world, tmp_path):
    flags = "--target paid --claims claims --features sex --severity features=[area,age]"
    page = fit(world[1], tmp_path, flags)
    assert re.search("Frequency Family poisson.*Severity Family gamma.*Findings", page)
    assert "overdispersed" in page and page.count("Wald F") == 3  # sex alone explains too little
    tests = pd.read_csv(tmp_path / "fit/drop_tests.csv")
    assert tests["part"].tolist() == ["frequency", "severity", "severity"]


def test_learned_bands_have_no_test_and_joined_levels_are_spelled_out(world, check, tmp_path):
    rows = world[1].assign(broker=world[1]["broker"].mask(world[1].index < 20, "tiny"))
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    options = {
        "target": "claims",
        "exposure": "years",
        "features": ["age", "sex", "broker", "area"],
    }
    options |= {"bands": {"age": "auto"}, "interactions": [["age", "sex"]], "min_level_share": 0.05}
    options |= {"merge": {"area": {"outer": ["low", "mid"]}}}
    fit_file(file, FileOptions.checked(options), tmp_path / "fit")
    page = words(tmp_path / "fit")
    assert "Bands learned from the target, cut at" in page and "No test is valid" in page
    assert "'outer' joins 'low', 'mid'" in page and re.search(r"joins [^.]*'tiny'", page)
    tests = pd.read_csv(tmp_path / "fit/drop_tests.csv", index_col="feature")["p_value"]
    assert tests.index[tests.isna()].tolist() == ["age", "age * sex"]
    table = check(tmp_path / "fit", rows, "--categorical", "broker")[1]
    assert set(table.loc["area", "band"]) == {"outer", "high"}
    assert table.loc["broker", "band"].tolist() == ["b1", "b2", "b10", "tiny"]


def test_a_booster_has_actual_against_expected_but_no_test(world, tmp_path):
    page = fit(world[1], tmp_path, "--target claims --features sex --learner lightgbm")
    assert page.count("Actual ÷ expected.") == 3 and "Wald" not in page


def test_users_text_stays_text(world, check, tmp_path):
    rows = world[1][["claims", "years"]].assign(**{HOSTILE: world[1]["sex"].replace("F", HOSTILE)})
    fit(rows, tmp_path, "--target claims")
    check(tmp_path / "fit", rows)
    for folder in (tmp_path / "fit", tmp_path / "out"):
        page = (folder / "report.html").read_text(encoding="utf-8")
        assert "<script" not in page and page.count("<svg") == page.count("</svg>")
        assert HOSTILE in words(folder) and not re.search(r'\bnan\b(?![^"]{99})', page)
    arguments = "check", tmp_path / "fit", tmp_path / "rows.csv", "--target", "claims"
    assert "Name another folder" in run_offsets(*arguments, "--out", tmp_path / "fit", exit_code=1)


def test_a_check_says_which_class_it_counted_and_never_silently_the_wrong_one(check, tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=600)})
    late = rows["x"] + rng.logistic(size=600) > 1
    rows = rows.assign(status=np.where(late, "late", "in time"), repaid=(~late).astype(int))
    model = OffsetClassifier(features=["x"], event="late").fit(rows, rows["status"])
    said, _ = check(model, rows, target="status")
    assert f"Actual 'late' in 'status' totals {late.sum()} " in said
    refusal = check(model, rows, "--event", "In time", target="status", exit_code=1)
    assert "gives the chance of 'late'" in refusal

    model.scorecard().to_csv(card := tmp_path / "card.csv", index=False)
    assert "ranks these rows backwards" in check(card, rows, target="repaid")[0]
    said, table = check(card, rows, "--event", "0", target="repaid")
    assert "backwards" not in said
    assert table.loc["(all rows)", "actual_to_expected"] == pytest.approx(1)


def test_groups_that_only_share_a_miss_of_the_total_are_not_named(world, check):
    model, rows = world
    said, _ = check(model, rows.assign(claims=3 * model.predict(rows)), "--by", "broker")
    assert "the ratio may be just that of all the rows" in said
    assert "Where" not in said
    said, _ = check(model, rows.assign(claims=3 * rows["claims"]), "--by", "broker")
    assert "Where 'broker' is 'b2'" in said


@pytest.mark.parametrize("premium", [False, True])
def test_a_capped_total_is_called_so_and_has_the_real_one_beside_it(world, check, premium):
    rows = world[1].assign(w=np.resize([0, 1, 2.5], len(world[1])))
    capped = {"features": "area", "caps": {"paid": [None, 800]}}
    model = OffsetRegressor(family="tweedie", **capped)
    if premium:
        model = FrequencySeverity(
            OffsetRegressor(features="area"), OffsetRegressor(**capped), "claims"
        )
    model.fit(rows, rows["paid"])
    said = check(model, rows, "--weight", "w", target="paid")[0]
    real, expected = rows["w"] @ rows["paid"], rows["w"] @ model.predict(rows)
    assert said.startswith("Actual 'paid', capped, totals")
    beside = f"Without the model's cap it totals {number(real)}, a ratio of {real / expected:.3f}."
    assert said.count(beside) == 1
    assert said.count("Without the model's cap") == 1 + premium  # the severity has one too
    assert "cap" not in check(model, rows[rows["paid"] < 800], target="paid")[0].split(" - ")[0]


@pytest.mark.parametrize("zero", [" -   ", "–", ""])
@pytest.mark.parametrize("family", ["poisson", "tweedie", "logit"])
def test_zeros_written_as_gaps_are_refused(world, check, family, zero):
    rows = world[1]
    y = {"poisson": rows["claims"], "tweedie": rows["paid"], "logit": 1 * (rows["paid"] > 0)}
    model = estimator(family, features="area").fit(rows, y[family])
    cells = y[family].astype(str).mask(y[family] == 0, zero)
    assert "may stand for 0" in check(model, rows.assign(claims=cells), exit_code=1)


def test_gaps_are_left_out_where_the_family_has_no_zero(world, check):
    rows = world[1]
    paid = rows[rows["paid"] > 0]
    model = estimator("gamma", features="area").fit(paid, paid["paid"])
    gappy = rows.assign(paid=rows["paid"].astype(str).mask(rows["paid"] == 0, "-"))
    assert check(model, gappy, target="paid")[1].loc["(all rows)", "rows"] == len(paid)
