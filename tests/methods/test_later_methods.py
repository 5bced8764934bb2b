"""Extrapolation and the latent logit, each in a world where its own assumptions hold."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import evaluate, prepared
from scipy.special import expit

from selective_labels.decision_log.cases import Cases
from selective_labels.methods.extrapolation import extrapolation
from selective_labels.methods.latent_logit import latent_logit

RATES = np.array([0.3, 0.6, 0.9])


def as_log(judge, x, accepted, chance, rng):
    failed = rng.random(len(x)) < chance
    columns = {"judge": judge, "court": judge % 2, "x": x, "accepted": accepted, "chance": chance}
    return pd.DataFrame(columns).assign(failed=np.where(accepted, failed, np.nan))


def polynomial_world(seed, size=12_000, degree=1):
    """Who accepts the share a sees its cases fail at a rate that is a polynomial in a."""
    rng = np.random.default_rng(seed)
    judge, (x, hidden) = rng.integers(0, 24, size), rng.random((2, size))
    chance = 0.2 * x + 0.6 * hidden**degree + 0.1 * (judge % 2)
    return as_log(judge, x, hidden < 0.3 + judge / 40, chance, rng)


def logistic_world(seed, size=12_000):
    rng = np.random.default_rng(seed)
    judge, (x, z) = rng.integers(0, 24, size), rng.normal(size=(2, size))
    rejected = rng.random(size) < expit(x + 2 * z + (judge - 14) / 5)
    return as_log(judge, x, ~rejected, expit(x + 2 * z - 1 + judge % 2), rng)


def ranked(log, **options):
    read = prepared(log, strata="court", **options)
    return Cases.ranked(read, read.scores["x"].risk)


def truth(log):
    return np.array([log["chance"] @ (log["x"] <= log["x"].quantile(r)) for r in RATES]) / len(log)


@pytest.mark.parametrize("degree", [1, 2])
def test_extrapolation_is_a_weighted_regression_within_strata(degree):
    log = polynomial_world(0, 2000)
    under = log.nsmallest(1200, "x")
    people = under.groupby(["court", "judge"]).agg(
        a=("accepted", "mean"), n=("accepted", "sum"), y=("failed", "mean")
    )
    formula = "y ~ C(court) + a" + (" + I(a**2)" if degree == 2 else "")
    fit = smf.wls(formula, people.reset_index(), weights=people["n"].to_numpy()).fit()
    expected = fit.predict(under.assign(a=1)).sum() / len(log)
    found = extrapolation(ranked(log), np.array([0.6]), degree)
    assert found.failure_rate == pytest.approx([expected], rel=1e-9)


@pytest.mark.parametrize(
    ("method", "world"), [(extrapolation, polynomial_world), (latent_logit, logistic_world)]
)
def test_each_is_unbiased_and_covers_in_its_own_world(method, world):
    """Of 40 logs' intervals at 95%, more than 6 miss less than once in 200 runs."""
    true, errors, covered = truth(world(999, 2_000_000)), [], []
    for seed in range(40):
        curve = method(ranked(world(seed)), RATES)
        low, high = curve.limits(0.95)
        errors.append(curve.failure_rate - true)
        covered.append((low <= true) & (true <= high))
    errors = pd.DataFrame(errors)
    assert (errors.mean().abs() < 3 * errors.sem()).all()
    assert (np.sum(covered, axis=0) >= 34).all()
    assert ((high - low) < 6 * errors.std()).all()


def test_a_square_term_follows_a_curved_world():
    log = polynomial_world(0, 600_000, degree=2)
    linear, square = (
        extrapolation(ranked(log), RATES, d).failure_rate - truth(log) for d in (1, 2)
    )
    assert abs(square[-1]) < abs(linear[-1]) / 3


def test_both_run_in_an_audit_whatever_its_row_order():
    log = logistic_world(0, 3000).assign(
        case=lambda t: t.index // 2, size=lambda t: 1 + t.index % 5
    )
    log = log.assign(x=log["x"].round(1).mask(log.index % 9 == 0))
    options = {"methods": ["extrapolation", "latent_logit"], "cluster": "case", "amount": "size"}
    first, second = (
        evaluate(t, missing_score="riskiest", **options).curves for t in (log, log[::-1])
    )
    pd.testing.assert_frame_equal(first, second)
    assert list(first.groupby("method").size()) == [20, 20]
    assert first.eval("0 <= ci_low <= failure_rate <= ci_high <= acceptance_rate").all()


def test_people_without_colleagues_give_nothing_to_extrapolate():
    log = polynomial_world(0).eval("court = judge")
    assert len(extrapolation(ranked(log), RATES).failure_rate) == 0
