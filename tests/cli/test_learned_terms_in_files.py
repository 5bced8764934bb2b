"""Learned terms in `offsets fit` and `compare`. No held-out row has a say in any band."""

import numpy as np
import pandas as pd
import pytest
from helpers import run_offsets

import selective_labels as sl
from selective_labels.offsets import FrequencySeverity, OffsetRegressor, load
from selective_labels.offsets.jobs.file_options import FileOptions

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")
AUTO = {"age": "auto"}
NORTH = {"zone": {"north": ["N1", "N2"]}}


@pytest.fixture(scope="module")
def rows():
    """Only the held-out rows have a step at 60."""
    rng, test = np.random.default_rng(0), np.arange(4000) % 2
    age = rng.integers(18, 80, len(test))
    n = rng.poisson(np.exp((age < 25) + test * (age >= 60) - 0.5))
    zone = rng.choice(["N1", "N2", "S", "X", "Y"], len(test), p=[0.3, 0.3, 0.34, 0.03, 0.03])
    cost = rng.gamma(3 * n) * (1 + test * (age < 40))
    return pd.DataFrame({"age": age, "zone": zone, "test": test, "n": n, "cost": cost})


@pytest.mark.parametrize("target", ["n", "cost"])
def test_held_out_figures_are_those_of_a_fit_that_never_saw_the_rows(rows, target):
    model = OffsetRegressor(features="age", bands=AUTO)
    model = model if target == "n" else FrequencySeverity(model, model, "n")
    X, y, held = rows.drop(columns=target), rows[target], rows["test"] == 1
    found = sl.compare({"auto": model}, X, y, holdout="test").metrics
    expected = model.fit(X[~held], y[~held]).score(X[held], y[held])
    assert found["d2"].item() == pytest.approx(expected, abs=1e-8)


def test_the_flags_reach_a_premium_its_severity_and_a_rival(rows, tmp_path):
    rows.assign(client=rows.index // 2).to_csv(file := tmp_path / "rows.csv", index=False)
    run_offsets(
        *("fit", file, "--target", "cost", "--claims", "n", "--ignore", "test"),
        *("--bands", "age=auto", "--merge", "zone=north:N1,N2", "--min-level-share", 0.05),
        *("--severity", "features=[age]", "--versus", "flat={ignore: [zone]}"),
        *("--holdout-group", "client", "--out", tmp_path / "out"),
    )
    premium = load(tmp_path / "out")
    levels = premium.frequency_.relativities(rows).query("feature == 'zone'")["level"]
    assert levels.tolist() == ["north", "S", "(other)"]
    assert premium.frequency_.learner_params == {"validation_group": "client"}
    assert load(tmp_path / "out/tariff.csv").predict(rows) == pytest.approx(premium.predict(rows))


def test_a_rival_may_merge_what_was_banded_or_rank_what_was_merged():
    changes = {"merge": {"age": {"young": [18, 19]}}, "ranks": {"zone": ["N1", "N2"]}}
    given = {"target": "n", "bands": AUTO, "merge": NORTH, "versus": {"other": changes}}
    rival = FileOptions.checked(given).rivals()["other"]
    assert (rival.bands, list(rival.merge), list(rival.ranks)) == ({}, ["age"], ["zone"])
