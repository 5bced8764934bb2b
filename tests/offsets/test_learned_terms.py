"""Automatic bands find what is there and no more. Merged and pooled levels equal a recoding."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import FAMILIES, LEARNERS, estimator, mean_of, target_of
from tariff_world import amount, rules_of

import selective_labels as sl
from selective_labels.cli.terms import term_options
from selective_labels.offsets import (
    FrequencySeverity,
    Notice,
    OffsetClassifier,
    OffsetRegressor,
    load,
)
from selective_labels.offsets.cuts import round_edges, roundest

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
AUTO = {"age": "auto"}
ZONES = {"N1": 0.3, "N2": 0.2, "S": 0.36, "E": 0.08, "X": 0.03, "Y": 0.03}


def drivers(size=6000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, size).round(1),
            "zone": rng.choice(list(ZONES), size, p=list(ZONES.values())),
        }
    )
    return X, np.select([X["age"] < 25, X["age"] < 60], [1.0, -0.5], 0.5)


def edges_of(model, name="age"):
    return sorted(model.tariff().query("feature == @name")["start"].dropna())


def multiplied_out(model, X):
    rules = rules_of(model.tariff())
    return np.exp(
        [
            sum(float(r["coefficient"]) * amount(r, row) * amount(r, row, "other_") for r in rules)
            for row in X.to_dict("records")
        ]
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_true_steps_are_found_at_their_round_edges(family):
    X, margin = drivers()
    y = target_of(family, margin)
    model = estimator(family, bands=AUTO).fit(X, y)
    assert {25, 60} <= set(edges_of(model))
    given = estimator(family, bands={"age": edges_of(model)}).fit(X, y)
    assert mean_of(model, X) == pytest.approx(mean_of(given, X))


def test_noise_is_mostly_left_in_one_band():
    X, _ = drivers(1500)
    fits = [
        estimator("poisson", bands=AUTO).fit(X, target_of("poisson", np.zeros(len(X)), seed))
        for seed in range(20)
    ]
    flat = [fit for fit in fits if not edges_of(fit)]
    assert len(flat) > len(fits) / 2
    assert any("share one band" in note for note in flat[0].notes_)
    assert multiplied_out(flat[0], X[:20]) == pytest.approx(flat[0].predict(X[:20]))


def test_twin_columns_of_noise_do_not_vouch_for_each_other():
    X, _ = drivers(1500)
    X["twin"], terms = X["age"] * 1.3, {"bands": AUTO | {"twin": "auto"}}
    ys = (target_of("poisson", np.zeros(len(X)), seed) for seed in range(20))
    assert sum(not edges_of(estimator("poisson", **terms).fit(X, y)) for y in ys) > 10


def test_a_boosters_constraint_binds_the_bands_of_a_glm_before_it():
    X, y = untidy()
    stages = {"learner": "xgboost", "stage_one_features": "age", "bands": AUTO}
    params = {"monotone_constraints": {"age": -1}, "n_estimators": 5}
    model = estimator("poisson", **stages, learner_params=params).fit(X[["age"]], y)
    prices = model.predict(pd.DataFrame({"age": range(18, 80)}))
    assert (np.diff(prices) <= 0).all() and prices[0] > prices[-1]


@pytest.mark.parametrize("role", ["offset", "exposure", "features"])
def test_bands_are_learned_from_what_the_rest_of_the_model_leaves(role):
    X, _ = drivers()
    known = 2.0 * (X["age"] < 40) + np.random.default_rng(1).normal(0, 0.3, len(X))
    y = target_of("poisson", (known + 0.5 * (X["age"] >= 70)).to_numpy())
    X = X.assign(known=np.exp(known) if role == "exposure" else known)
    given = {} if role == "features" else {role: "known"}
    model = estimator("poisson", bands=AUTO, **given).fit(X, y)
    young, old, oldest = model.predict(X[:1].loc[[0] * 3].assign(age=[30, 50, 75]))
    assert 70 in edges_of(model)
    assert np.log([young / old, oldest / old]) == pytest.approx([0, 0.5], abs=0.15)


def test_a_table_of_counted_cases_gives_bands_too():
    X, margin = drivers(20_000)
    cases = pd.DataFrame({"age": X["age"] // 1, "y": target_of("logit", margin)})
    table = cases.value_counts().reset_index()
    model = estimator("logit", bands=AUTO).fit(table[["age"]], table["y"], table["count"])
    assert {25, 60} <= set(edges_of(model))


def test_each_band_has_its_share_of_the_exposure():
    X, margin = drivers()
    X["years"] = np.where(X["age"] < 25, 0.2, 1)
    y = target_of("poisson", margin + np.log(X["years"]).to_numpy())
    model = estimator("poisson", bands=AUTO, exposure="years", min_level_share=0.1).fit(X, y)
    exposure = model.relativities(X).query("feature == 'age'")["exposure"]
    assert len(exposure) > 1 and exposure.min() >= 0.1 * X["years"].sum()


@pytest.mark.parametrize(
    ("low", "high", "edge"),
    [(0, 1, 1), (23.2, 27.9, 25), (-3, 4, 0), (-0.37, -0.28, -0.3), (41_234, 43_001, 42_000)],
)
def test_the_roundest_number(low, high, edge):
    assert roundest(low, high) == edge


def test_edges_leave_a_share_between_them_whatever_the_ties():
    values = np.random.default_rng(0).lognormal(0, 2, 2000).round(1)
    edges = round_edges(values, np.ones(len(values)), 0.05)
    assert len(edges) >= 8
    assert np.bincount(np.digitize(values, edges)).min() >= 100


def untidy():
    X, margin = drivers()
    kind = np.arange(len(X)) % 20
    X["age"] = np.select([kind == 0, kind == 1, kind == 2], [np.nan, -1, 999], X["age"])
    margin = np.select([kind == 0, kind == 1, kind == 2], [-1, 1.5, -1.5], margin)
    return X, target_of("poisson", margin)


def test_gaps_and_special_codes_get_their_own_levels(tmp_path):
    X, y = untidy()
    model = estimator("poisson", bands=AUTO, features="age").fit(X, y)
    model.save(tmp_path)
    new = pd.DataFrame({"age": [np.nan, -1, 999, 79, 120, 5]})
    own = [y[rows].mean() for rows in (X["age"].isna(), X["age"] == -1, X["age"] == 999)]
    for each in (model, load(tmp_path)):
        assert each.predict(new)[:3] == pytest.approx(own)
        assert each.predict(new)[3] == each.predict(new)[4]
        assert (each.flags(new) != "").tolist() == [False] * 4 + [True] * 2
    assert multiplied_out(model, new) == pytest.approx(model.predict(new))
    assert not any("taken as an amount" in note for note in model.notes_)


def test_a_code_among_real_values_takes_none_of_them():
    rng = np.random.default_rng(0)
    income = np.where(np.arange(5000) < 100, 99_999, rng.lognormal(10, 0.7, 5000).round())
    X = pd.DataFrame({"income": income})
    y = target_of("poisson", np.where(income == 99_999, 1.5, 0))
    model = estimator("poisson", bands={"income": "auto"}).fit(X, y)
    new = pd.DataFrame({"income": [99_998, 99_999, 100_000]})
    assert model.predict(new)[1] == pytest.approx(y[:100].mean())
    assert model.predict(new)[[0, 2]] == pytest.approx(1, abs=0.3)
    assert multiplied_out(model, new) == pytest.approx(model.predict(new))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("learner", ["glm", "lightgbm", "xgboost"])
def test_bands_obey_a_monotone_constraint_that_leaves_a_glms_gaps_free(
    learner, direction, tmp_path
):
    X, y = untidy()
    params = {"monotone_constraints": {"age": direction}}
    estimator("poisson", learner=learner, bands=AUTO, learner_params=params).fit(X, y).save(
        tmp_path
    )
    ages = pd.DataFrame({"age": [np.nan, *range(18, 80)], "zone": "S"})
    gap, *prices = load(tmp_path).predict(ages)
    assert (np.diff(prices) * direction >= 0).all() and prices[0] != prices[-1]
    if learner == "glm":
        assert gap < min(prices)


def test_a_constraint_holds_beside_a_near_twin():
    X, _ = drivers(3000)
    for seed in range(5):
        X["twin"] = X["age"] + np.random.default_rng(seed).normal(0, 3, len(X))
        y = target_of("poisson", X["twin"].to_numpy() / 25, seed)
        params = {"monotone_constraints": {"age": 1, "twin": 1}}
        model = estimator("poisson", bands=AUTO | {"twin": "auto"}, learner_params=params).fit(X, y)
        for _, rows in model.tariff().query("kind == 'band'").groupby("feature"):
            assert rows["relativity"].is_monotonic_increasing


def test_given_bands_that_break_a_constraint_are_refused():
    X, margin = drivers()
    params = {"monotone_constraints": {"age": 1}}
    with pytest.raises(sl.InputError, match="goes the other way"):
        model = estimator("poisson", bands={"age": [25, 60]}, learner_params=params)
        model.fit(X, target_of("poisson", margin))


def test_copies_of_a_row_can_be_kept_from_vouching_for_each_other():
    X, _ = drivers(400)
    X, y = X.loc[X.index.repeat(10), ["age"]], np.repeat(target_of("poisson", np.zeros(400)), 10)
    leaky = estimator("poisson", bands=AUTO).fit(X, y)
    grouped = estimator("poisson", bands=AUTO, learner_params={"validation_group": "client"})
    assert len(edges_of(grouped.fit(X.assign(client=X.index), y))) < len(edges_of(leaky)) / 2


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_takes_the_terms_and_is_saved_with_them(learner, tmp_path):
    X, y = untidy()
    terms = {"bands": AUTO, "merge": {"zone": {"N": ["N1", "N2"]}}, "min_level_share": 0.05}
    model = estimator("poisson", learner=learner, **terms).fit(X[:1000], y[:1000])
    model.save(tmp_path)
    assert load(tmp_path).predict(X) == pytest.approx(model.predict(X))
    assert load(tmp_path).get_params()["bands"] == AUTO


def test_merged_and_pooled_levels_match_statsmodels_on_a_recoded_column():
    X, margin = drivers()
    y = target_of("poisson", margin)
    model = estimator(
        "poisson",
        features="zone",
        merge={"zone": {"north": ["n1", "N2", "N3"]}},
        min_level_share=0.05,
        base_levels={"zone": "N2"},
        learner_params={"standard_errors": "model"},
    )
    with pytest.warns(Notice) as notices:
        model.fit(X, y)
    assert "lists 'N3'" in str(notices[0].message) and "'X', 'Y'" in str(notices[1].message)
    design = np.column_stack(
        [np.ones(len(X)), *(X["zone"].isin(list(z)) for z in ("E", "S", "XY"))]
    )
    expected, found = sm.GLM(y, design, sm.families.Poisson()).fit(), model.coefficients()
    assert found["term"][1:].tolist() == ["zone: E", "zone: S", "zone: (other)"]
    assert found["estimate"].to_numpy() == pytest.approx(expected.params, abs=1e-6)
    assert found["se"].to_numpy() == pytest.approx(expected.bse, rel=1e-5)
    assert sorted(model.tariff()["level"][1:]) == sorted([*ZONES, "N3"])
    new = pd.DataFrame({"zone": ["N3", "Y", "north", "Z"]})
    assert (model.flags(new) != "").tolist() == [False, False, True, True]
    assert multiplied_out(model, new) == pytest.approx(model.predict(new))


def test_a_pool_that_is_itself_rare_joins_the_largest_level():
    X, margin = drivers()
    model = estimator("poisson", min_level_share=0.07).fit(X, target_of("poisson", margin))
    levels = model.relativities(X).query("feature == 'zone'")
    assert levels["level"].tolist() == ["E", "N1", "N2", "S"]
    assert levels["exposure"].iloc[-1] == X["zone"].isin(["S", "X", "Y"]).sum()


def test_numbers_and_gaps_can_be_merged():
    X = pd.DataFrame({"power": [4, 5, 6, 7, np.nan] * 20})
    y = np.arange(100) % 5 + 1
    model = estimator("poisson", merge={"power": {"high": [6, 7.0], 4: [None]}}).fit(X, y)
    assert model.predict(X[:5]) == pytest.approx([3, 2, 3.5, 3.5, 3])
    assert multiplied_out(model, X[:5]) == pytest.approx([3, 2, 3.5, 3.5, 3])


def test_a_premium_with_interacting_learned_terms_multiplies_out():
    X, number = untidy()
    cost = np.random.default_rng(0).gamma(3 * number) * np.where(X["age"] < 40, 2, 1)
    terms = {"bands": AUTO, "merge": {"zone": {"N": ["N1", "N2"]}}, "min_level_share": 0.05}
    frequency = OffsetRegressor(**terms, interactions=[["age", "zone"]])
    premium = FrequencySeverity(frequency, OffsetRegressor(**terms), "n").fit(
        X.assign(n=number), cost
    )
    assert 40 in edges_of(premium.severity_)
    assert multiplied_out(premium, X[:60]) == pytest.approx(premium.predict(X[:60]))
    assert "age (severity)" in set(premium.relativities(X)["feature"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": {"age": ["auto", 30]}}, "either the edges or 'auto'"),
        ({"bands": {"zone": "auto"}}, "not a finite number"),
        ({"bands": AUTO, "base_levels": {"age": "under 25"}}, "by a number in it"),
        ({"bands": AUTO, "merge": {"age": {"a": [1]}}}, "can't be merged: it is banded"),
        ({"merge": {"zone": ["N1", "N2"]}}, "Name each merged level"),
        ({"merge": {"zone": {"a": ["N1"], "b": ["n1"]}}}, "listed twice"),
        ({"merge": {"zone": {"a": []}}}, "lists no levels"),
        ({"merge": {"zone": {"a": "N1"}}, "features": "age"}, "not among `features`"),
        ({"min_level_share": 5}, "min_level_share"),
        ({"learner_params": {"validation_group": "zone"}}, "or automatic `bands`"),
    ],
)
def test_bad_terms_are_refused(options, message):
    X, margin = drivers(200)
    with pytest.raises(sl.InputError, match=message):
        estimator("poisson", **options).fit(X, target_of("poisson", margin))


def test_each_merge_flag_is_one_level():
    flags = {"merge": ["zone=north:N1,N2", 'zone=far:"X, Y",E']}
    assert term_options(flags)["merge"] == {"zone": {"north": ["N1", "N2"], "far": ["X, Y", "E"]}}
    with pytest.raises(sl.InputError, match="zone=north:N1,N2"):
        term_options({"merge": ["zone=N1,N2"]})


def test_goods_weighted_up_after_sampling_do_not_vouch_for_their_own_noise():
    split = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, bad = pd.DataFrame({"age": rng.normal(size=1500)}), rng.random(1500) < 0.5
        model = OffsetClassifier(bands=AUTO).fit(X, bad, sample_weight=np.where(bad, 1, 10))
        split += bool(edges_of(model))
    assert split <= 3
