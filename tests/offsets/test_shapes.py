"""A scorecard's automatic bands follow their own failure rates, unless that costs too much."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from selective_labels.offsets import OffsetClassifier

pytestmark = pytest.mark.filterwarnings("ignore::selective_labels.offsets.Notice")


def fit(X, margin, seed=1, **options):
    y = np.random.default_rng(seed).random(len(X)) < expit(margin)
    return OffsetClassifier(**{"bands": dict.fromkeys(X, "auto")} | options).fit(X, y)


def ways(model, name):
    """1 for each stretch over which the risk rises, and −1 for each over which it falls."""
    bands = model.tariff().query("kind == 'band' and feature == @name")
    signs = np.sign(np.diff(bands["coefficient"]))
    return signs[np.diff(signs, prepend=0) != 0].tolist()


def reversal(model):
    return " ".join(note for note in model.notes_ if note.code == "points_reversed")


def normals(size, names, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(size, len(names))), columns=names)


@pytest.mark.parametrize("seed", range(4))
def test_bands_rise_fall_or_turn_once_as_the_risk_does(seed):
    X = normals(12_000, ["up", "down", "valley", "noise"], seed)
    model = fit(X, 0.3 * X["up"] - 0.3 * X["down"] + 0.3 * X["valley"] ** 2 - 2, seed + 9)
    assert [ways(model, name) for name in X.columns[:3]] == [[1], [-1], [-1, 1]]
    assert len(ways(model, "noise")) <= 2
    assert not reversal(model)


def test_a_wave_that_matters_is_kept():
    X = normals(20_000, ["x"])
    assert len(ways(fit(X, np.sin(4 * X["x"]) - 2), "x")) > 2


@pytest.mark.parametrize(("effect", "kept"), [(0.6, True), (0.12, False)])
def test_a_loans_size_goes_against_its_own_rates_only_for_a_clear_gain(effect, kept):
    X = normals(40_000, ["income", "size"])
    X["size"] = 0.8 * X["income"] + 0.6 * X["size"]
    model = fit(X, effect * X["size"] - 1.2 * X["income"] - 2)
    assert (1 in ways(model, "size")) == kept
    assert ("'size'" in reversal(model)) == kept
    assert ways(model, "income") == [-1]


def test_a_constraint_comes_before_the_features_own_rates():
    X = normals(8000, ["x"])
    params = {"monotone_constraints": {"x": 1}}
    assert ways(fit(X, X["x"] ** 2 / 2 - 2, learner_params=params), "x") == [1]


def test_given_bands_whose_points_run_against_their_rates_get_a_note():
    rng = np.random.default_rng(0)
    searches = rng.poisson(1.5, 8000)
    fresh = rng.binomial(searches, 0.08)
    X = pd.DataFrame({"searches": searches, "older": searches - fresh})
    model = fit(X, 0.2 * searches + fresh - 2, bands={name: [1, 2, 3, 5] for name in X})
    assert reversal(model).startswith("The points of 'older' run against")


def test_real_loans_get_simple_shapes_and_rank_as_well_as_with_free_ones(public_data):
    loans = pd.read_csv(public_data / "lending_club_log.csv.gz")
    numbers = ["amount", "term", "income", "dti", "inquiries", "delinquencies", "utilisation"]
    options = {"features": [*numbers, "purpose"], "bands": dict.fromkeys(numbers, "auto")}
    train, test = loans[::2], loans[1::2]
    shaped, free = (
        OffsetClassifier(**options, link=link).fit(train, train["truth"])
        for link in ("logit", "cloglog")
    )
    assert max(len(ways(shaped, name)) for name in numbers) <= 2
    ours, theirs = (
        roc_auc_score(test["truth"], m.predict_proba(test)[:, 1]) for m in (shaped, free)
    )
    assert ours > theirs - 0.003
