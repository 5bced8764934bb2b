"""A tariff is a model. It can be edited in a spreadsheet, and a faulty one is refused by row."""

import csv
import pickle
import re
import shutil
import subprocess
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import estimator, mean_of, target_of
from sklearn.base import clone
from tariff_cases import MARGIN, MODELS, X, fitted, oddly_named, unfamiliar
from tariff_world import amount, rules_of

import selective_labels as sl
from selective_labels.files.writing import write_table
from selective_labels.offsets import Notice, OffsetClassifier, OffsetRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

BY_HAND = """role,feature,kind,level,start,end,coefficient,relativity,selected,link
base,,base,,,,,0.1,,log
fitted,age,band,,,25,,2,,log
fitted,age,band,,25,50,,1,,log
fitted,age,band,,50,,,0.5,,log
fitted,cover,level,yes,,,,1.5,,log
fitted,cover,level,no,,,,3,,log
fitted,density,log,,,,0.5,,,log
"""
QUOTES = pd.DataFrame({"age": [24, 25, 50], "cover": ["yes", "no", "no"], "density": [1, 4, 9]})
PRICES = [0.1 * 2 * 1.5, 0.1 * 3 * 2, 0.1 * 0.5 * 3 * 3]


@pytest.fixture
def reloaded(tmp_path):
    def write_and_load(table, name="tariff.csv", **dialect):
        if isinstance(table, str):
            (tmp_path / name).write_text(table)
        else:
            write_table(table, tmp_path / name, digits=15, **dialect)
        return load(tmp_path / name)

    return write_and_load


@pytest.mark.parametrize("name", MODELS)
def test_a_tariff_prices_as_its_model_did(name, reloaded):
    model, new = fitted(name), unfamiliar()
    for file, dialect in {"a.csv": {}, "b.csv": {"sep": ";", "decimal": ","}, "c.xlsx": {}}.items():
        again = reloaded(model.tariff(), file, **dialect)
        assert type(again) in (OffsetRegressor, OffsetClassifier)
        for how in ({}, {"per_exposure": True}, {"with_offset": False}):
            assert mean_of(again, new, **how) == pytest.approx(mean_of(model, new, **how), rel=1e-9)
    assert list(again.tariff()) == list(model.tariff())
    assert again.tariff().columns[-1] == "link"
    assert "unseen level in sex" in again.flags(new)[7]
    assert mean_of(pickle.loads(pickle.dumps(again)), new) == pytest.approx(mean_of(model, new))


@pytest.mark.parametrize("name", ["poisson", "logit", "gaussian", "two stages"])
def test_a_tariff_can_be_measured_and_saved(name, reloaded, tmp_path):
    model = fitted(name)
    family = "logit" if name == "logit" else model.family_
    again, y = reloaded(model.tariff().assign(family=model.family_)), target_of(family, MARGIN)
    capped = X.assign(years=X["years"].clip(upper=1))  # the tariff has no cap on the exposure
    assert again.deviance(capped, y) == pytest.approx(model.deviance(X, y))
    assert again.diagnostics(capped, y).summary["d2"] == pytest.approx(model.d2(X, y))
    assert again.summary().startswith("Model: ")
    again.save(tmp_path)
    for copy in (load(tmp_path), reloaded(load(tmp_path).tariff())):
        assert mean_of(copy, unfamiliar()) == pytest.approx(mean_of(model, unfamiliar()))


def test_each_of_the_levels_that_were_joined_can_be_edited_by_itself(reloaded):
    model, new = fitted("learned"), X.head(4).assign(age=999, power=[10, 11, 10, 11])
    table = model.tariff()
    assert {"code -1", "code 999"} <= set(table["level"])
    assert len(set(model.predict_proba(new.iloc[[0, 0]].assign(power=[10, 11]))[:, 1])) == 1
    selected = (2 * table["relativity"]).where(table["level"] == "10")
    before, after = (
        m.predict_proba(new) for m in (model, reloaded(table.assign(selected=selected)))
    )
    odds_ratio = after[:, 1] / after[:, 0] * before[:, 0] / before[:, 1]
    assert odds_ratio == pytest.approx([2, 1, 2, 1])


def test_a_tariff_can_be_fitted_again_and_then_forgets_its_file(reloaded):
    options = {"features": ["age", "sex"], "bands": {"age": [25, 50]}, "exposure": "years"}
    first, second = (target_of("poisson", MARGIN, seed) for seed in (0, 1))
    again = reloaded(estimator("poisson", **options).fit(X, first).tariff())
    expected = estimator("poisson", **options).fit(X, second).tariff()
    for model in (clone(again), again):
        pd.testing.assert_frame_equal(model.fit(X, second).tariff(), expected)


def test_a_tariff_with_two_shapes_of_a_column_can_be_saved(reloaded, tmp_path):
    model, new = fitted("premium shaped apart"), unfamiliar()
    reloaded(model.tariff()).save(tmp_path)
    for copy in (load(tmp_path), reloaded(load(tmp_path).tariff())):
        assert copy.predict(new) == pytest.approx(model.predict(new), rel=1e-9)


@pytest.mark.parametrize("name", ["poisson", "both stages", "premium", "premium shaped apart"])
def test_every_relativity_can_be_replaced_at_once(name, reloaded, tmp_path):
    table, new = fitted(name).tariff(), unfamiliar().drop(index=9)
    free = table["role"].isin(["base", "fitted", "interaction", "fixed"])
    nudge = np.random.default_rng(0).uniform(0.97, 1.03, len(table))
    selected = (table["relativity"] * nudge).where(free)
    edited = reloaded(table.assign(selected=selected))
    table["coefficient"] = np.log(selected).fillna(table["coefficient"])
    rules = rules_of(table)
    margins = [
        sum(float(r["coefficient"]) * amount(r, row) * amount(r, row, "other_") for r in rules)
        for row in new.to_dict("records")
    ]
    assert edited.predict(new) == pytest.approx(np.exp(margins), rel=1e-9)
    assert edited.changes()["row"].tolist() == (selected.dropna().index + 2).tolist()
    before = load(tmp_path / "tariff.csv", selected=False)
    assert before.predict(new) == pytest.approx(fitted(name).predict(new))
    assert reloaded(edited.tariff()).predict(new) == pytest.approx(np.exp(margins), rel=1e-9)


def test_an_edit_is_announced_and_moves_only_its_own_policies(reloaded):
    with pytest.warns(Notice, match=r"changes 1 row.*row 6, 'cover', 'yes': 1.5 to 1.8 \(\+20"):
        model = reloaded(BY_HAND.replace(",1.5,,", ",1.5,1.8,").replace(",3,,", ",3,3,"))
    assert model.predict(QUOTES) == pytest.approx(np.multiply(PRICES, [1.2, 1, 1]))
    assert model.changes().values.tolist() == [[6, "cover", "yes", 1.5, 1.8, pytest.approx(0.2)]]


def test_a_value_that_meets_no_row_has_the_factor_one_and_a_flag(reloaded):
    model = reloaded(BY_HAND.replace(",25,50,,1,", ",25,50,,1.1,"))
    new = pd.DataFrame({"age": [np.nan, 60], "cover": ["yes", "perhaps"], "density": 1})
    assert model.predict(new) == pytest.approx([0.1 * 1.5, 0.1 * 0.5])
    assert model.flags(new).tolist() == ["gap in age", "unseen level in cover"]
    assert model.predict(QUOTES.assign(cover=[True, False, False]))[[0, 2]] == pytest.approx(
        PRICES[::2]
    )


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("band,,,25", "band,,-inf,25").replace(",50,,,", ",50,Inf,,"),
        lambda text: text.replace(",,", ",NA,").replace(",,", ",NA,"),  # as R writes it
        lambda text: "\n".join([text.splitlines()[0], *text.splitlines()[:0:-1]]),
        lambda text: "Motor, from January\n\n" + text.upper(),
    ],
)
def test_other_ways_to_write_the_same_tariff(respell, reloaded):
    assert reloaded(respell(BY_HAND)).predict(QUOTES) == pytest.approx(PRICES)


def test_bands_can_be_joined_into_one(reloaded):
    model = reloaded(re.sub(r"(.*,band,.*\n)+", "fitted,age,band,,,,,2,,log\n", BY_HAND))
    assert model.predict(QUOTES.assign(age=[-5, 0, 50])) == pytest.approx([0.3, 1.2, 1.8])


def test_a_band_that_training_lacked_leaves_no_gap(reloaded):
    weight, y = ~X["age"].between(25, 49), target_of("poisson", MARGIN)
    model = estimator("poisson", features="age", bands={"age": [25, 50]}).fit(X, y, weight)
    assert reloaded(model.tariff()).predict(X) == pytest.approx(model.predict(X))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",link\n", ",note\n", "no column 'link'.*Add one that holds log"),
        ("0.5,,,log", "0.5,,,logit", "'link', row 8: 'logit' differs from 'log'"),
        (",25,50,", ",26,50,", "Row 4: 'age' has a gap from 25, where row 3 ends, to 26"),
        (",25,50,", ",20,50,", "Row 4: 'age' has an overlap.* before row 3 ends"),
        (",25,50,", ",25,,", "Row 5: 'age' has an overlap"),
        (",25,50,", ",50,25,", "Row 4: its start, 50, must be below its end"),
        ("band,,,25", "band,,18,25", "Row 3: 'age' has a gap under 18"),
        (",50,,,", ",50,99,,", "Row 5: 'age' has a gap from 99 up"),
        ("level,no", "level, YES", "Row 7: the level 'yes' of 'cover' is repeated from row 6"),
        ("fitted,density,log", "base,,base", "Row 8: the base is repeated from row 2"),
        ("base,,base,,,,,0.1,,log\n", "", "no row with the role 'base'"),
        ("level,no", "level,", "Row 7: it names no level"),
        ("level,no", "levle,no", "Row 7.*Did you mean 'level'"),
        ("level,no", "number,", "Row 7: 'cover' is a number here, but a level in row 6"),
        ("0.5,,,log", "0.5,,1.1,log", "'selected', row 8: '1.1' has no relativity to replace"),
        (",3,,", ",3,0,", "'selected', row 7: '0' must be positive"),
        (",3,,", ",3,#N/A,", "'selected', row 7: '#N/A' is not a number"),
        (",3,,", ',3,"1,050",', "'selected', row 7: '1,050' must have the decimal mark '.'"),
        (",,3,,", ",1,3,,", "'relativity', row 7: '3' is not EXP.*column 'selected'"),
        (",,3,,", ",,,,", "'coefficient', row 7: the empty cell is missing"),
        ("fitted,density", "exposure,density", "Row 8: the exposure 'density' must keep"),
    ],
)
def test_a_faulty_tariff_is_refused_by_row(old, new, message, reloaded):
    assert old in BY_HAND
    with pytest.raises(sl.InputError, match=f"tariff.csv' can't be used.*({message})"):
        reloaded(BY_HAND.replace(old, new))


def test_faults_in_splines_interactions_and_the_identity_link_are_refused(reloaded):
    table = fitted("poisson").tariff()
    spline, cell = (table.query(q).index[5] for q in ("kind == 'spline'", "role == 'interaction'"))
    bent = table.assign(coefficient=table["coefficient"] + 0.01 * (table.index == spline))
    for faulty, message in [
        (bent, "'car'.* no longer join into a smooth curve"),
        (table.drop(index=spline), "'car' needs four powers"),
        (table.drop(index=cell), "has a gap at the band of 'age' from 50 with the level 'M'"),
        (pd.concat([table, table.loc[[cell]]]), f"is repeated from row {cell + 2}"),
        (fitted("gaussian").tariff().assign(selected=2), "row 2 .*has no relativity to replace"),
    ]:
        with pytest.raises(sl.InputError, match=message):
            reloaded(faulty)


@pytest.mark.parametrize("form", ["tariff", "scorecard"])
@pytest.mark.parametrize("typed", ["+10%", "-10%", "10%", "10 %", "+0.1", "-0.1", "+1.1", "(5%)"])
def test_a_change_is_not_taken_for_a_relativity(typed, form, reloaded):
    table = getattr(crossed(), form)()
    table["selected"] = np.where(table.index == 1, typed, "")
    for file in ("tariff.csv", "tariff.xlsx"):
        with pytest.raises(sl.InputError, match=r"'selected', row 3: .* looks like a change"):
            reloaded(table, file)


def test_a_percentage_near_the_old_relativity_is_the_new_one(reloaded):
    model = reloaded(BY_HAND.replace(",1.5,,", ",1.5,180%,").replace(",0.1,,", ",0.1,9.5%,"))
    assert model.predict(QUOTES) == pytest.approx(np.multiply(PRICES, [1.2 * 0.95, 0.95, 0.95]))


@pytest.mark.parametrize("old", [1.79, 0.7])
def test_a_percentage_far_from_the_old_relativity_is_refused(old, reloaded):
    with pytest.raises(sl.InputError, match="row 6: '110%' looks like a change"):
        reloaded(BY_HAND.replace(",1.5,,", f",{old},110%,"))
    for before, typed in [(old, "1.1"), (1.2, "110%")]:
        model = reloaded(BY_HAND.replace(",1.5,,", f",{before},{typed},"))
        assert model.predict(QUOTES)[0] == pytest.approx(PRICES[0] / 1.5 * 1.1)


@pytest.mark.parametrize(("value", "shown"), [(0.1, "0%"), (0.1, "General"), (1.8, "0.0%")])
def test_a_workbook_shows_that_a_change_was_typed(value, shown, tmp_path):
    book = openpyxl.Workbook()
    for line in csv.reader(BY_HAND.splitlines()):
        book.active.append([as_excel_opens(cell) for cell in line])
    book.active["I6"], book.active["I6"].number_format = value, shown
    book.save(file := tmp_path / "tariff.xlsx")
    if shown == "0%":
        with pytest.raises(sl.InputError, match="row 6: '10%' looks like a change"):
            load(file)
    else:
        assert load(file).predict(QUOTES)[0] == pytest.approx(PRICES[0] / 1.5 * value)


def crossed(pair=("age", "sex")):
    terms = {"features": ["age", "sex"], "bands": {"age": [25, 50]}, "interactions": [pair]}
    return estimator("logit", **terms).fit(X, target_of("logit", MARGIN))


def moved(table, rows):
    """With the edge at 25 put at 30 in these rows."""
    ends = table.filter(regex="(start|end)$")
    return table.assign(**ends.mask(ends.eq(25) & rows.to_numpy()[:, None], 30))


@pytest.mark.parametrize("label", ["under 30", "<30", "18-29"])
@pytest.mark.parametrize("column", ["level", "other_level"])
def test_a_band_that_was_only_relabelled_is_refused(column, label, reloaded):
    table = crossed(("sex", "age")).scorecard().replace({column: {"under 25": label}})
    with pytest.raises(sl.InputError, match=rf"labelled '{label}', but covers \[-inf to 25\)"):
        reloaded(table)


@pytest.mark.parametrize("pair", [("age", "sex"), ("sex", "age")])
@pytest.mark.parametrize("role", ["fitted", "interaction"])
def test_an_edge_that_was_moved_in_one_term_alone_is_refused(role, pair, reloaded):
    table = crossed(pair).tariff()
    with pytest.raises(sl.InputError, match=r"'age' is cut at .* Move an edge in both"):
        reloaded(moved(table, table["role"] == role))


def test_an_edge_can_be_moved_with_or_without_its_labels(reloaded):
    model, new = crossed(), X.head(40).assign(age=range(20, 60))
    expected = mean_of(model, new.assign(age=new["age"].mask(new["age"] < 30, 20)))
    table = moved(model.tariff(), model.tariff()["role"] != "")
    for each in (table, reloaded(table).tariff(), table.drop(columns="range_as_written")):
        with pytest.warns(Notice, match=r"row 3, 'under 25', covers \[-inf to 30\)"):
            assert mean_of(reloaded(each), new) == pytest.approx(expected)
    labels = {"under 25": "young", "25 to <50": "30-50"}
    again = reloaded(table.replace({"level": labels}))
    assert (mean_of(again, new), again.notes_) == (pytest.approx(expected), [])


def test_a_band_can_be_split_in_its_main_effect_alone(reloaded):
    model = crossed()
    table = model.tariff()
    halves = table.loc[[2, 2]].assign(level="", start=[25, 35], end=[35, 50])
    assert mean_of(reloaded(pd.concat([table.drop(index=2), halves])), X) == pytest.approx(
        mean_of(model, X)
    )


def test_a_cap_in_one_term_alone_is_named(reloaded):
    table = crossed().tariff()
    with pytest.warns(Notice, match="'age' has another floor or cap in its interaction"):
        reloaded(table.assign(cap=np.where(table.index.isin([1, 2, 3]), 45, np.nan)))


def test_a_misspelled_column_is_not_passed_over_in_silence(reloaded):
    with pytest.warns(Notice, match="were not used: 'selcted'"):
        reloaded(BY_HAND.replace("selected", "selcted"))


def as_excel_opens(cell):
    """It keeps 15 digits, and guesses each cell's type."""
    if re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?%?", cell):
        return float(f"{float(cell.rstrip('%')):.15g}") / (100 if "%" in cell else 1)
    return {"": None, "TRUE": True, "1-2": date(2026, 1, 2), "MAR1": date(2026, 3, 1)}.get(
        cell, cell
    )


def test_names_outlast_a_spreadsheet_that_guesses_their_types(tmp_path):
    model, rows = oddly_named()

    def through_excel(table):
        write_table(table, tmp_path / "tariff.csv", digits=None)
        book = openpyxl.Workbook()
        for line in csv.reader((tmp_path / "tariff.csv").read_text("utf-8").splitlines()):
            book.active.append([as_excel_opens(cell) for cell in line])
        book.save(tmp_path / "tariff.xlsx")
        return load(tmp_path / "tariff.xlsx")

    with pytest.warns(Notice, match="'1' as '01'"):
        again = through_excel(model.tariff())
    assert again.predict(rows, strict=True) == pytest.approx(model.predict(rows), rel=1e-12)
    with pytest.raises(sl.InputError, match=r"'level', row \d+.* is a date or a formula"):
        through_excel(model.tariff().drop(columns="level_as_text"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_round_trip_through_libreoffice(tmp_path):
    cases = {"odd": oddly_named(), "premium": (fitted("premium shaped apart"), unfamiliar())}
    for name, (model, _) in cases.items():
        write_table(model.tariff(), tmp_path / f"{name}.csv", digits=None)

    def convert(kind, folder, files, *more):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", *more, "--convert-to", kind]
        subprocess.run([*command, "--outdir", tmp_path / folder, *files], check=True, timeout=120)

    # Commas and UTF-8, with dates and other special numbers detected. Then back, with semicolons.
    convert("xlsx", "book", tmp_path.glob("*.csv"), "--infilter=CSV:44,34,76,1,,1033,false,true")
    convert("csv:Text - txt - csv (StarCalc):59,34,76", "text", tmp_path.glob("book/*.xlsx"))
    for name, (model, rows) in cases.items():
        for file in (f"book/{name}.xlsx", f"text/{name}.csv"):
            assert load(tmp_path / file).predict(rows) == pytest.approx(model.predict(rows), 1e-9)
