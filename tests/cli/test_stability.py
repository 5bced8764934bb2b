"""`offsets check` says what has shifted since training, with or without outcomes."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, claims, estimator, run_offsets

from selective_labels.offsets import FrequencySeverity

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")

X, Y, _ = claims(6000)
NEW = claims(4000, seed=1)[0]


@pytest.fixture
def checked(tmp_path):
    def check(model, rows, *flags, exit_code=0):
        if hasattr(model, "save"):
            model.save(tmp_path / "model")
            model = tmp_path / "model"
        rows.to_csv(file := tmp_path / "new.csv", index=False)
        said = run_offsets(
            "check", model, file, *flags, "--out", tmp_path / "c", exit_code=exit_code
        )
        if exit_code:
            return said
        return said, pd.read_csv(tmp_path / "c/stability.csv", index_col="column")[
            "stability_index"
        ]

    return check


def poisson(learner="glm", **options):
    return estimator("poisson", learner, exposure="years", ignore="rule", **options)


def index_of(then, now):
    q, p = (pd.Series(v).value_counts(normalize=True).sort_index() for v in (then, now))
    return ((p - q) * np.log(p / q)).sum()


@pytest.mark.parametrize("learner", ["glm", "xgboost"])
def test_the_index_is_the_usual_one_and_needs_no_outcome_or_exposure(learner, checked):
    model = poisson(learner).fit(X, Y)
    new = NEW.assign(age=18 + (NEW["age"] - 18) ** 2 / 62).drop(columns="years")
    said, found = checked(model, new)
    assert found.index.tolist() == ["age", "area", "prediction"]
    assert found["area"] == pytest.approx(index_of(X["area"], new["area"]))
    rates = [model.predict(rows, with_offset=False) for rows in (X, new)]
    for name, (then, now) in {"age": (X["age"], new["age"]), "prediction": rates}.items():
        cuts = np.quantile(then, np.arange(1, 10) / 10)
        usual = index_of(*(np.searchsorted(cuts, values) for values in (then, now)))
        assert found[name] == pytest.approx(usual, rel=0.05)
    assert said.startswith(
        "WARNING. These have shifted since training, by their stability index: 'age'"
    )
    said, found = checked(model, X)
    assert said.startswith("Nothing has shifted") and found.max() < 1e-5


@pytest.mark.parametrize(("column", "value"), [("area", "isle"), ("area", None), ("age", None)])
def test_new_levels_and_gaps_are_not_hidden_in_the_base_level(column, value, checked):
    new = NEW.assign(**{column: NEW[column].mask(NEW.index % 10 == 0, value)})
    assert checked(poisson().fit(X, Y), new)[1][column] > 0.25


def test_a_feature_with_one_band_shifts_when_it_leaves_its_range(checked):
    model = poisson(bands={"term": "auto"}).fit(X.assign(term=36), Y)
    assert checked(model, NEW.assign(term=np.where(NEW.index % 3, 36, 60)))[1]["term"] > 0.25


@pytest.mark.parametrize("common", [0, 1])
def test_a_rare_value_of_a_number_has_its_own_cell(common, checked):
    then, now = (np.where(X.index % every == 0, 1 - common, common) for every in (40, 4))
    found = checked(poisson().fit(X.assign(flag=then), Y), X.assign(flag=now))[1]
    assert found["flag"] == pytest.approx(index_of(then, now))


def test_chance_raises_no_alarm_in_a_short_file_or_a_long_category(checked):
    rng = np.random.default_rng(0)
    rows, new = (r.assign(zone=rng.integers(600, size=len(r)).astype(str)) for r in (X, NEW))
    model = poisson(categorical="zone", credibility="zone").fit(rows, Y)
    assert checked(model, new[:1000])[0].startswith("Nothing has shifted")
    assert checked(model, new[:25])[0].startswith("These differ from training, but no more than")


def test_with_a_target_the_rows_that_lack_one_count_too(checked, tmp_path):
    model = poisson().fit(X, Y)
    said, found = checked(model, X.assign(n=np.where(X["age"] < 40, Y, np.nan)), "--target", "n")
    assert found.max() < 1e-5 and "Nothing has shifted" in said
    assert "Has anything shifted" in (tmp_path / "c/report.html").read_text()
    said = checked(model, X, "--by", "area", exit_code=1)
    assert "--by needs --target" in said


def test_a_premium_is_held_against_all_its_policies(checked):
    parts = poisson(features="area"), estimator("gamma", features="age")
    model = FrequencySeverity(*parts, claims="n").fit(
        X.assign(n=Y), Y * (100 + X["age"].to_numpy())
    )
    found = checked(model, X)[1]
    assert found.index.tolist() == ["area", "age", "prediction"] and found.max() < 1e-5


def test_a_scorecards_file_has_its_bands_shares_but_a_tariff_has_none(checked, tmp_path):
    model = estimator("logit", features=["age", "area"], bands={"age": [30, 50]}).fit(X, Y > 0)
    model.scorecard().to_csv(card := tmp_path / "card.csv", index=False)
    model.tariff().to_csv(tariff := tmp_path / "tariff.csv", index=False)
    new = NEW.assign(age=NEW["age"] * 0.7)
    assert checked(card, new)[1].to_dict() == pytest.approx(checked(model, new)[1][:2].to_dict())
    assert "holds no record of its training rows" in checked(tariff, new, exit_code=1)
    old = ROOT / "tests/saved_models/2/glm.json"
    assert "fit an older model again" in checked(old, new, exit_code=1)
