import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import prepared
from live_logs import HORIZON, LIVE, is_open, live_log

from selective_labels.decision_log.cell_sums import CellSums
from selective_labels.decision_log.decisions import FAILED, STATES, SUCCEEDED
from selective_labels.decision_log.pending import Pending
from selective_labels.methods.open_cases import hazard, projection
from selective_labels.methods.open_cases.projection import Projection


def projected(log, **options):
    read = prepared(log, **LIVE | options)
    return Projection.of(read, [score.risk for score in read.scores.values()])


def chances(log, **options):
    found = projected(log, **options)
    return pd.Series(found.chances[0], log.index[found.log.row]).reindex(log.index)


def test_the_hazard_is_the_ridge_poisson_fit_of_a_row_for_each_case_and_band():
    found = projected(live_log(cases_per_judge=150))
    terms, lives = found.hazard.terms, found.lives
    rows = np.flatnonzero(lives.at_risk)
    days = terms.ages.days(0, 1 + np.minimum(lives.age, lives.failed_at)[rows])
    at, edges = lives.failed_at[rows], terms.ages.edges[:, None]
    failed = (edges[:-1] <= at) & (at < edges[1:])
    design = (terms.columns(rows).toarray() @ terms.by_band)[days > 0]
    offset = found.hazard.base + np.log(days[days > 0])
    model = sm.GLM(failed[days > 0] * 1.0, design, sm.families.Poisson(), offset=offset)
    coefficients = found.hazard.coefficients
    assert model.score(coefficients) == pytest.approx(coefficients, abs=1e-4)  # the prior's pull
    covariance = np.linalg.inv(np.eye(len(coefficients)) - model.hessian(coefficients))
    assert found.hazard.root @ found.hazard.root.T == pytest.approx(covariance, abs=1e-6)


def test_under_a_constant_hazard_the_chance_is_that_of_the_days_left():
    rng, size, rate, ratios = np.random.default_rng(0), 40_000, 1 / 3000, []
    for _ in range(8):
        age, lag = rng.integers(0, 1461, size), rng.exponential(1 / rate, size).astype(int)
        date = pd.Timestamp(LIVE["as_of"]) - pd.to_timedelta(age, "D")
        failed_on = pd.Series(date + pd.to_timedelta(lag, "D")).where(lag <= age)
        log = pd.DataFrame({"date": date, "failed_on": failed_on, "failed": 1 * (lag <= age)})
        log = log.assign(accepted=1, x=rng.random(size))
        found, expected = chances(log, decision_maker=None), -np.expm1(-rate * (HORIZON - age))
        assert (found[~is_open(log)] == 0).all()
        halves = is_open(log) & (age < 365), is_open(log) & (age >= 365)
        ratios.append([found[half].sum() / expected[half].sum() for half in halves])
    assert list(np.mean(ratios, axis=0)) == pytest.approx([1, 1], abs=0.04)


def test_failures_that_come_only_on_due_days_and_never_at_first_are_projected_without_bias():
    rng, size = np.random.default_rng(0), 80_000
    age, lag = 30 * rng.integers(0, 48, size), 30 * rng.integers(4, 25, size)
    fails, date = rng.random(size) < 0.2, pd.Timestamp(LIVE["as_of"]) - pd.to_timedelta(age, "D")
    failed_on = pd.Series(date + pd.to_timedelta(lag, "D")).where(fails & (lag <= age))
    log = pd.DataFrame({"date": date, "failed_on": failed_on, "failed": 1 * failed_on.notna()})
    log = log.assign(accepted=1, x=rng.random(size))
    total = (log["failed"] + chances(log, decision_maker=None))[age < 365]
    assert total.mean() == pytest.approx(0.2, rel=0.07)


@pytest.mark.parametrize("booked", ["at the month's end", "by month", "on Fridays"])
def test_failures_that_are_booked_in_batches_are_projected_without_bias(booked):
    rng, size, as_of = np.random.default_rng(0), 80_000, pd.Timestamp(LIVE["as_of"])
    date = pd.Series(as_of - pd.to_timedelta(rng.integers(0, 540, size), "D"))
    day = (date + pd.to_timedelta(rng.integers(0, 90, size), "D")).where(rng.random(size) < 0.16)
    if booked == "by month":
        date, day = (days.dt.to_period("M").dt.start_time for days in (date, day))
    else:
        day = day.dt.to_period("W-FRI" if booked == "on Fridays" else "M").dt.end_time.dt.floor("D")
    known, young = day.where(day <= as_of), date >= "2024-11"
    log = pd.DataFrame({"date": date, "failed_on": known, "failed": 1 * known.notna()})
    found = chances(
        log.assign(accepted=1, x=rng.random(size)), decision_maker=None, matures_after=125
    )
    assert (log["failed"] + found)[young].mean() == pytest.approx(0.16, rel=0.1)


def test_what_is_filled_in_follows_leniency_amounts_strata_and_subgroups():
    log = live_log(cases_per_judge=6000, beta_z=2.5, noise_sd=0.02, min_rate=0.3)
    log = log.assign(
        lenient=log.groupby("judge")["accepted"].transform("mean") > 0.6,
        branch=log["w"] + log["z"] > 0,
        area=log["z"] > 0.5,
        amount=np.exp(log["z"] / 4 + 0.2 * np.random.default_rng(0).normal(size=len(log))),
    )
    young = log[(log["accepted"] == 1) & (log["date"] >= "2024")]
    splits = {
        "lenient": {},
        "branch": {"strata": "branch"},
        "area": {"group": "area"},
        "amount": {"amount": "amount"},
    }
    for column, options in splits.items():
        side = young[column] > (1 if column == "amount" else 0)
        filled = (log["failed"] + chances(log, **options))[young.index]
        found, true = (np.diff(y.groupby(side).mean())[0] for y in (filled, young["would_fail"]))
        assert found == pytest.approx(true, rel=0.15), column


def test_a_large_log_is_thinned_to_the_same_projection_and_doubt(monkeypatch):
    log = live_log(cases_per_judge=4000)

    def total_and_error():
        decisions = projected(log).completed().decisions
        sums = CellSums(decisions.state, STATES, None, None, pending=decisions.open)
        return sums.totals[0, FAILED], np.sqrt(sums.variance(np.eye(STATES)[FAILED]).item())

    whole = total_and_error()
    monkeypatch.setattr(hazard, "MOST_FITTED", 8000)
    monkeypatch.setattr(projection, "MOST_SAMPLED", 3000)
    monkeypatch.setattr(projection, "BATCH", 5000)
    assert total_and_error() == pytest.approx(whole, rel=0.05)


@pytest.mark.parametrize("in_money", [False, True])
def test_the_variance_is_rubins_from_many_completed_logs(in_money):
    rng, size, draws = np.random.default_rng(0), 400, 40_000
    state, run = rng.choice([SUCCEEDED, FAILED], size, p=[0.8, 0.2]), rng.integers(0, 3, size)
    chance = rng.uniform(0.2, 0.5, size) * (state == SUCCEEDED) * (rng.random(size) < 0.7)
    errors, weight = 0.01 * rng.normal(0.3, 1, (size, 2)) * (chance > 0)[:, None], rng.random(size)
    pending = Pending(chance, chance > 1, np.arange(size), errors, 1, 1)
    by_run, outcome = np.array([1, -0.5, 2]), (state == FAILED) + chance
    influence = np.outer(by_run, 1 + 0 * np.arange(STATES) if in_money else np.eye(STATES)[FAILED])
    layer, stakes = (weight * outcome, [weight]) if in_money else (weight, [])
    sums = CellSums(run * STATES + state, 3 * STATES, None, layer, pending=pending, stakes=stakes)

    failed = rng.random((draws, size)) < outcome + rng.standard_normal((draws, 2)) @ errors.T
    terms = failed * weight * by_run[run]
    assert sums.totals[0] @ influence.ravel() == pytest.approx(terms.sum(axis=1).mean(), rel=0.005)
    rubin = np.sum(terms**2, axis=1).mean() + terms.sum(axis=1).var()
    assert sums.variance(influence).item() == pytest.approx(rubin, rel=0.02)
