"""Labels for rejected cases, against a literal likelihood and against the hidden truth."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import prepared
from scipy import optimize, stats

import selective_labels as sl
from selective_labels.methods.selection import bivariate
from selective_labels.simulation.training_worlds import draw_training_log
from selective_labels.training import predictors as sample
from selective_labels.training.correction import corrected_labels
from selective_labels.training.probit import Acceptance, Block, Regression, once_accepted


def labelled(frame, features=("x",), **options):
    """The frame in the log's order, with each case's label as `chance`."""
    log = prepared(frame, score=[], features=list(features), **options)
    labels = corrected_labels(log)
    return frame.iloc[log.row].assign(chance=labels.chance), labels


def error_among(cases):
    return cases["chance"].mean() - cases["would_fail"].mean()


def probit_log(rho, size=12_000, judges=20, spread=1.0, seed=0):
    """`rho` is a function of the feature `kind`."""
    rng = np.random.default_rng(seed)
    (x, u, luck), kind = rng.normal(size=(3, size)), rng.integers(2, size=size)
    judge = rng.integers(judges, size=size)
    accepted = u < 0.3 - 0.5 * x + np.linspace(-spread, spread, judges)[judge]
    would_fail = 0.6 * x - 0.4 + rho(kind) * u + np.sqrt(1 - rho(kind) ** 2) * luck > 0
    frame = pd.DataFrame({"x": x, "kind": kind, "judge": judge, "accepted": accepted})
    return frame.assign(would_fail=would_fail, failed=np.where(accepted, would_fail, np.nan))


@pytest.fixture(scope="module")
def log():
    return probit_log(lambda kind: 0.6)


def test_the_failure_stage_maximises_a_literal_posterior():
    cases = probit_log(lambda kind: 0.2 + 0.5 * kind, size=1500).query("accepted")
    accept = (0.3 - 0.5 * cases["x"] + np.linspace(-1, 1, 20)[cases["judge"]]).to_numpy()
    designs = [np.column_stack([np.ones(len(cases)), cases[name]]) for name in ("x", "kind")]
    failed = cases["would_fail"].to_numpy()
    nodes, weights = np.polynomial.legendre.leggauss(60)
    u = -7 + (accept[:, None] + 7) * (nodes + 1) / 2  # the reasons to reject, up to the threshold
    mass = weights * stats.norm.pdf(u)

    def loss(b):
        fail, rho = designs[0] @ b[:2], 0.995 * np.tanh(designs[1] @ b[2:])[:, None]
        given_u = stats.norm.cdf((fail[:, None] + rho * u) / np.sqrt(1 - rho**2))
        chance = np.average(given_u, axis=1, weights=mass)
        return b @ b / 2 - np.log(np.where(failed, chance, 1 - chance) + 1e-12).sum()

    counts, states = np.column_stack([~failed, failed]), partial(once_accepted, accept)
    fitted = bivariate.maximise(counts, designs, states, np.zeros(4), tolerance=1e-8)
    assert fitted == pytest.approx(optimize.minimize(loss, np.zeros(4)).x, abs=1e-3)


def test_a_regression_is_statsmodels_probit_and_narrows_only_idle_effects():
    from statsmodels.api import Probit

    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 20))
    yes = 0.5 * x[:, 0] + rng.normal(size=len(x)) > 0
    counts, expected = np.column_stack([~yes, yes]), Probit(yes, x).fit(disp=0).params
    wide, narrow = (
        Regression.fit(counts, [[Block(1, x, adapts)]], bivariate.one_probit).coefficients
        for adapts in (False, True)
    )
    assert wide == pytest.approx(expected, abs=0.008)  # it stops a third of an error from the top
    assert narrow[0] == pytest.approx(expected[0], abs=0.02)
    assert np.abs(narrow[1:]).sum() < np.abs(expected[1:]).sum() / 2


def test_private_information_is_found_where_it_is_and_only_there():
    cases, labels = labelled(probit_log(lambda kind: 0.8 * kind, size=30_000), ["x", "kind"])
    assert labels.corrected and not labels.notices
    seen = cases[cases["accepted"]]
    assert seen["chance"].equals(seen["failed"])
    for _, rejected in cases[~cases["accepted"]].groupby("kind"):
        assert abs(error_among(rejected)) < 0.06  # a constant ρ would be out by 0.2 in each


def test_rejects_are_safer_than_accepted_cases_only_on_clear_evidence(monkeypatch):
    def chance_if_rejected(error):
        monkeypatch.setattr(Acceptance, "correlation_error", lambda *_: error)
        cases, _ = labelled(probit_log(lambda kind: -0.5))
        return cases.loc[~cases["accepted"], "chance"].mean()

    assert chance_if_rejected(0.05) == chance_if_rejected(0)
    assert chance_if_rejected(0.29) > chance_if_rejected(0) + 0.15


def test_bends_are_not_taken_for_private_information():
    frame = draw_training_log("nothing_hidden_curved", 20_000, np.random.default_rng(0))
    cases, _ = labelled(frame, [f"x{i}" for i in range(1, 6)])
    rejected = cases.query("accepted == 0")
    risk = rejected.eval("-1 + 0.6 * x1 + 0.5 * x2 ** 2 + 0.7 * x3 * x4")
    assert np.abs(rejected["chance"] - stats.norm.cdf(risk)).mean() < 0.12


def test_strata_that_differ_in_risk_need_not_be_features():
    courts = {"courts": 4, "court_risk_shift": 1, "court_rate_shift": 0.15}
    frame = sl.simulate(0, **courts, judges=40, min_rate=0.25, max_rate=0.75)
    cases, _ = labelled(frame, strata="court")
    for _, rejected in cases.query("accepted == 0").groupby("court"):
        assert abs(error_among(rejected)) < 0.06


def test_awkward_features_do_no_harm(log):
    outliers = log["x"].mask(log.index % 100 == 0, 1e9)
    awkward = {"skewed": np.exp(3 * outliers.clip(upper=9)), "coded": outliers, "constant": 1.0}
    awkward |= {"twice": 2 * outliers, "never_accepted": ~log["accepted"] & (log.index < 50)}
    cases, _ = labelled(log.assign(**awkward), awkward)
    rejected = cases[~cases["accepted"]]
    clean = labelled(log)[0]["chance"]
    assert (rejected["chance"] - clean).abs().mean() < 0.04


def test_a_thinned_log_gives_the_same_answer_in_any_order(log, monkeypatch):
    monkeypatch.setattr(sample, "MOST_PER_STATE", 2000)
    cases, shuffled = (labelled(f)[0] for f in (log, log.sample(frac=1, random_state=0)))
    assert cases.equals(shuffled)
    assert abs(error_among(cases[~cases["accepted"]])) < 0.08


def test_outcomes_outside_train_are_not_used(log):
    def labels(frame):
        ready = prepared(frame, score=[], features=["x"], strata="kind")
        return pd.Series(corrected_labels(ready, ready.row % 3 > 0).chance, ready.row).sort_index()

    outside = log.index % 3 == 0
    chance = labels(log)
    assert np.array_equal(chance.isna(), outside)
    assert chance.equals(labels(log.assign(failed=log["failed"].mask(outside, 1 - log["failed"]))))


def test_unknown_outcomes_fail_as_accepted_cases_do_and_trial_outcomes_are_kept(log):
    lost, drawn = log["accepted"] & (log.index % 3 == 0), ~log["accepted"] & (log.index % 20 == 0)
    frame = log.assign(lost=lost, drawn=drawn, lot=0.05 * ~log["accepted"])
    frame["failed"] = log["failed"].mask(lost).mask(drawn, log["would_fail"].astype(float))
    cases, _ = labelled(frame, missing_outcome="unknown", trial_chance="lot", trial_drawn="drawn")
    assert abs(error_among(cases[cases["lost"]])) < 0.025
    assert cases[cases["drawn"]].eval("chance == would_fail").all()


@pytest.mark.parametrize(
    ("world", "options", "cause"),
    [
        ({}, {"decision_maker": None}, "`decision_maker`"),
        ({"spread": 0}, {}, "no more than chance"),
        ({"judges": 3000, "spread": 0.7}, {}, "too few cases"),
        ({"size": 60, "judges": 2, "spread": 2}, {}, "at least 20"),
        ({"size": 1500, "judges": 2, "spread": 0.2}, {}, "varies too little"),
        ({}, {"features": ["x", "desk"]}, "names the decision-maker"),
    ],
)
def test_it_falls_back_and_names_the_cause(world, options, cause):
    frame = probit_log(lambda kind: 0.6, **{"size": 6000} | world)
    cases, labels = labelled(frame.assign(desk="desk " + frame["judge"].astype(str)), **options)
    assert not labels.corrected
    assert cause in labels.notices[0]
    assert cases["chance"].equals(cases["failed"])


def test_it_falls_back_when_the_fit_does_not_converge(log, monkeypatch):
    monkeypatch.setattr(bivariate, "MOST_STEPS", 1)
    _, labels = labelled(log[:3000])
    assert not labels.corrected
    assert "did not converge" in labels.notices[0]
