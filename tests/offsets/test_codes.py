"""A special code is a level of its own in every kind of term, and matches only itself."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import LEARNERS, ROOT, estimator, mean_of, run_offsets, target_of
from tariff_cases import fitted, unfamiliar, with_more_codes
from tariff_world import amount, rules_of

import selective_labels as sl
from selective_labels.offsets import FrequencySeverity, Notice, load
from selective_labels.offsets.jobs.file_options import FileOptions

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

CODE = 999999999
RNG = np.random.default_rng(0)
AMOUNTS = RNG.uniform(1, 10, 6000).round(2)
KIND = np.arange(len(AMOUNTS)) % 20
X = pd.DataFrame(
    {
        "x": np.select([KIND == 0, KIND == 1, KIND == 2], [CODE, -1, np.nan], AMOUNTS),
        "sex": RNG.choice(["F", "M"], len(AMOUNTS)),
    }
)
Y = target_of("poisson", np.select([KIND == 0, KIND == 1], [-1, 2], 0.2 * AMOUNTS - 0.5))
ORDINARY = KIND > 2
SPECIAL = pd.DataFrame({"x": [CODE, -1, np.nan], "sex": "F"})
OWN_MEANS = [Y[kind == KIND].mean() for kind in range(3)]
SHAPES = {
    "number": {},
    "capped": {"caps": {"x": [2, 8]}},
    "log": {"logs": "x"},
    "spline": {"splines": "x"},
    "bands": {"bands": {"x": [3, 6]}},
    "capped bands": {"bands": {"x": [3, 6]}, "caps": {"x": [2, 8]}},
}


def amounts(*values):
    return pd.DataFrame({"x": values, "sex": "F"})


@pytest.mark.parametrize("shape", SHAPES)
def test_amounts_are_fitted_as_if_the_codes_were_not_there(shape, tmp_path):
    model = estimator("poisson", features="x", **SHAPES[shape])
    new = amounts(1, 4.5, 10, 11)
    expected = model.fit(X[ORDINARY], Y[ORDINARY]).predict(new)
    with pytest.warns(Notice, match="has a level of its own: -1, 999999999 in 'x'"):
        model.fit(X, Y).save(tmp_path)
    model.tariff().to_csv(tmp_path / "tariff.csv", index=False)
    for each in (model, load(tmp_path), load(tmp_path / "tariff.csv")):
        assert each.predict(new) == pytest.approx(expected)
        assert each.predict(SPECIAL, strict=True) == pytest.approx(OWN_MEANS)
    table = model.relativities(X).set_index("level")
    assert table.loc[["code -1", "code 999999999"], "exposure"].tolist() == [300, 300]
    assert table["relativity"].iloc[0] * table["relativity"]["code -1"] == pytest.approx(
        OWN_MEANS[1]
    )


def test_an_interaction_with_codes_matches_statsmodels():
    columns = [np.where(ORDINARY, X["x"], 0), *(kind == KIND for kind in range(3))]
    main = np.column_stack([np.ones(len(X)), *columns])
    design = np.hstack([main, main * (X[["sex"]] == "M").to_numpy()])
    expected = sm.GLM(Y, design, sm.families.Poisson()).fit()
    model = estimator("poisson", interactions=[["x", "sex"]]).fit(X, Y)
    assert model.predict(X) == pytest.approx(expected.fittedvalues)
    assert np.exp(model.contributions(X).sum(axis=1).to_numpy()) == pytest.approx(model.predict(X))


@pytest.mark.parametrize("name", ["coded", "premium coded"])
def test_a_tariff_with_codes_multiplies_out(name, tmp_path):
    model, new = fitted(name), with_more_codes(unfamiliar()).drop(index=9)
    new.loc[0, "miles"] = -8  # declared, but never seen
    rules = rules_of(model.tariff())
    margin = [
        sum(float(r["coefficient"]) * amount(r, row) * amount(r, row, "other_") for r in rules)
        for row in new.to_dict("records")
    ]
    mean = mean_of(model, new)
    assert np.exp(margin) == pytest.approx(mean / (1 - mean) if name == "coded" else mean)
    model.tariff().to_csv(tmp_path / "tariff.csv", index=False)
    assert mean_of(load(tmp_path / "tariff.csv"), new) == pytest.approx(mean, rel=1e-9)


@pytest.mark.parametrize("learner", [name for name in LEARNERS if name != "glm"])
def test_every_learner_keeps_codes_apart_from_amounts(learner, tmp_path):
    estimator("poisson", learner, features="x", learner_params={}).fit(X, Y).save(tmp_path)
    model = load(tmp_path)
    assert model.predict(SPECIAL) == pytest.approx(OWN_MEANS, rel=0.2)
    assert model.predict(amounts(2, 9)) == pytest.approx(np.exp([-0.1, 1.3]), rel=0.2)
    if learner in ("lightgbm", "xgboost"):
        beyond = model.predict(amounts(-5, -0.5, CODE - 1, 2 * CODE))
        assert beyond == pytest.approx(model.predict(amounts(1, 1, 10, 10)))


@pytest.mark.parametrize("learner", ["glm", "lightgbm", "xgboost"])
def test_a_monotone_constraint_binds_the_amounts_alone(learner):
    params = {"monotone_constraints": {"x": 1}}
    model = estimator("poisson", learner, features="x", learner_params=params).fit(X, Y)
    rising = model.predict(amounts(*np.linspace(0, 12, 50)))
    assert (np.diff(rising) >= 0).all()
    assert model.predict(SPECIAL)[0] < 0.9 * rising[-1]


def test_a_code_with_a_band_to_itself_stays_in_it():
    model = estimator("poisson", features="x", bands={"x": [0, 5]}).fit(X, Y)
    levels = ["under 0", "0 to <5", "5 and over", "code 999999999", "(missing)"]
    assert model.tariff()["level"].tolist()[1:] == levels


def test_a_declared_code_may_have_a_band_to_itself():
    terms = {"features": "x", "bands": {"x": [0, 5, 900]}, "codes": {"x": [-1, CODE, CODE + 1]}}
    model = estimator("poisson", **terms).fit(X, Y)
    assert model.predict(SPECIAL, strict=True) == pytest.approx(OWN_MEANS)
    assert model.flags(amounts(CODE + 1)).tolist() == ["unseen level in x"]
    assert not model.notes_.coded("undeclared_code")
    model.fit(X.assign(x=X["x"].mask(KIND == 2, CODE + 1)), Y)
    assert model.predict(amounts(CODE, -1, CODE + 1)) == pytest.approx(OWN_MEANS)


@pytest.mark.parametrize("codes", [None, {"x": [-99, CODE, 77]}])
def test_a_cap_on_a_category_leaves_a_code_its_own_level(codes, tmp_path):
    terms = {"features": "x", "categorical": "x", "caps": {"x": [2, 8]}, "codes": codes}
    model = estimator("poisson", **terms).fit(rows := X.round().replace(-1, -99), Y)
    model.save(tmp_path)
    model.tariff().to_csv(tmp_path / "tariff.csv", index=False)
    top, new = Y[ORDINARY & (rows["x"] >= 8)].mean(), amounts(77)
    for each in (model, load(tmp_path), load(tmp_path / "tariff.csv")):
        assert each.predict(amounts(CODE, -99, np.nan), strict=True) == pytest.approx(OWN_MEANS)
        assert each.predict(amounts(8, 70)) == pytest.approx([top, top])
        assert each.predict(new) == pytest.approx(model.predict(new))
    assert model.flags(new).tolist() == ["unseen level in x" if codes else ""]
    merged = model.set_params(codes={"x": []}).fit(rows, Y).predict(amounts(8, CODE))
    assert merged[0] == merged[1]


def test_a_code_among_capped_levels_has_its_own_points():
    terms = {"features": "x", "categorical": "x", "caps": {"x": [2, 8]}}
    model, new = estimator("logit", **terms).fit(X.round(), Y > 0), amounts(CODE, 9, 3)
    exact = 600 + 20 * np.log2((1 / mean_of(model, new) - 1) / 50)
    assert model.points(new, reasons=1)["points"].to_numpy() == pytest.approx(exact, abs=1)


@pytest.mark.parametrize("shape", [*SHAPES.values(), {"bands": {"x": "auto"}}])
def test_a_declared_code_may_look_like_any_amount(shape):
    rows = X.assign(x=np.where(KIND == 1, 5, np.where(AMOUNTS == 5, 5.01, AMOUNTS)))
    model = estimator("poisson", features="x", codes={"x": [5, 77]}, **shape).fit(rows, Y)
    new = amounts(5, 5.001, 77)
    own, beside, unseen = model.predict(new)
    assert own == pytest.approx(OWN_MEANS[1])
    assert beside == pytest.approx(np.exp(0.5), rel=0.2)
    assert min(model.predict(amounts(1, 10))) <= unseen <= max(model.predict(amounts(1, 10)))
    assert model.flags(new).tolist() == ["", "", "unseen level in x"]


def test_a_new_gap_is_priced_at_the_median_though_that_is_a_code():
    rows = amounts(*[-2, -1, 0, 1, 2] * 4)
    model = estimator("gamma", features="x", codes={"x": 0}).fit(rows, [1, 2, 50, 8, 16] * 4)
    assert model.predict(amounts(np.nan, 0)) == pytest.approx([4, 50])


def test_an_empty_list_takes_every_value_as_an_amount():
    model = estimator("poisson", features="x", bands={"x": [5]}, codes={"x": []}).fit(X, Y)
    assert model.predict(amounts(CODE, -1)) == pytest.approx(model.predict(amounts(9, 2)))
    with pytest.warns(Notice, match="`codes` does not list it: 999999999"):
        model.set_params(codes={"x": [-1]}).fit(X, Y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"codes": {"sex": [9]}}, "'sex', which is a category"),
        ({"codes": {"x": [9]}, "categorical": "x"}, "it is read as levels"),
        ({"codes": {"x": [9]}, "features": "sex"}, "not among `features`"),
        ({"codes": {"x": [9]}, "caps": {"x": [None, 9]}}, "is an end of its cap"),
        ({"codes": {"x": ["none"]}}, "valid number"),
        ({"codes": {"x": [np.nan]}}, "finite"),
        ({"codes": {"y": [9]}}, "no column 'y'"),
    ],
)
def test_codes_that_cannot_be_meant_are_refused(options, message):
    with pytest.raises(sl.InputError, match=message):
        estimator("poisson", **options).fit(X, Y)


def test_a_code_with_no_claim_is_no_amount_to_the_severity():
    claims = np.where(KIND == 0, 0, Y)
    paid = claims * np.exp(0.1 * np.where(ORDINARY, AMOUNTS, 0))
    parts = [estimator(family, features="x") for family in ("poisson", "gamma")]
    premium = FrequencySeverity(*parts, "n").fit(X.assign(n=claims), paid)
    median = X["x"][ORDINARY & (claims > 0)].median()
    assert premium.severity_.predict(amounts(CODE)) == pytest.approx(np.exp(0.1 * median))
    assert "code 999999999" in set(premium.relativities(X)["level"])


@pytest.mark.parametrize("stored", ["saved_models", "pickles"])
@pytest.mark.parametrize("name", ["card", "monotone", "monotone_trees"])
def test_in_a_stored_model_a_code_matches_only_itself(name, stored):
    file = ROOT / f"tests/{stored}/41ab865/offsets_{name}"
    if stored == "pickles":
        model = pickle.loads(gzip.decompress(file.with_suffix(".pickle.gz").read_bytes()))["fitted"]
    else:
        model = load(file.with_suffix(".json"))
    rows = pd.read_parquet(ROOT / "tests/pickles/41ab865/policies.parquet").iloc[[0] * 3]
    beyond, ends = rows.assign(income=[-20, -8.5, 120_000]), rows.assign(income=[10, 10, 90])
    assert mean_of(model, beyond) == pytest.approx(mean_of(model, ends))
    if name == "card":
        assert model.points(beyond).equals(model.points(ends))


def test_a_stored_scorecard_keeps_its_ranges_and_says_so():
    with pytest.warns(Notice, match=r"'code -9', covers \[-inf to -8\)"):
        load(ROOT / "tests/saved_models/41ab865/tariff_card.csv")


def test_a_code_can_be_edited_but_not_in_its_label_or_one_term_alone(tmp_path):
    table = estimator("poisson", interactions=[["x", "sex"]]).fit(X, Y).tariff()
    is_code = table["level"] == "code -1"

    def loaded(edited):
        edited.to_csv(tmp_path / "tariff.csv", index=False)
        return load(tmp_path / "tariff.csv")

    doubled = (2 * table["relativity"]).where(is_code & (table["role"] == "fitted"))
    new = amounts(-1, -1.001, CODE)
    ratio = loaded(table.assign(selected=doubled)).predict(new) / loaded(table).predict(new)
    assert ratio == pytest.approx([2, 1, 1])
    with pytest.raises(sl.InputError, match="labelled 'code -2', but its 'start' is -1"):
        loaded(table.replace({"level": {"code -1": "code -2"}}))
    with pytest.raises(sl.InputError, match="has the code -1 in only one"):
        loaded(table[~(is_code & (table["role"] == "interaction"))])


def test_the_command_takes_codes_and_shows_them(tmp_path):
    X.assign(n=Y).to_csv(file := tmp_path / "rows.csv", index=False)
    flags = "--target", "n", "--codes", "x=-1,999999999,5", "--out", tmp_path / "out"
    run_offsets("fit", file, *flags)
    assert load(tmp_path / "out").codes == {"x": [-1, 5, CODE]}
    for name, column in {"factors": "level", "actual_expected": "band"}.items():
        table = pd.read_csv(tmp_path / f"out/{name}.csv").set_index(column)
        assert table.loc["code 999999999", "exposure"] > 0
    effects = pd.read_csv(tmp_path / "out/feature_effects.csv").query("feature == 'x'")
    assert effects["value"].astype(float).between(1, 10).all()


def test_a_rival_keeps_the_codes_unless_it_reads_levels():
    rivals = {"curve": {"splines": "x"}, "levels": {"categorical": "x"}, "less": {"ignore": "x"}}
    options = FileOptions.checked({"target": "n", "codes": {"x": [-1]}, "versus": rivals})
    assert [rival.codes for rival in options.rivals().values()] == [{"x": [-1]}, {}, {}]
