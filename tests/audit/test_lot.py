"""A score is credited only with what it adds among like cases."""

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, prepared
from scipy.special import expit

from selective_labels.audit.policies.lot import Lot
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.ranking import Cutoff

QUICK = {"methods": "lower_bound", "odds_ratios": [2]}
NOBODY = {"decision_maker": None}


def falling_risk(seed, size=20_000, step=1):
    """Failures fall over three years, and so does `x`, which is otherwise noise.

    They fall every `step` days.
    """
    rng = np.random.default_rng(seed)
    day, judge = rng.integers(1095, size=size), rng.integers(10, size=size)
    accepted = rng.random(size) < np.linspace(0.4, 0.9, 10)[judge]
    failed = rng.random(size) < expit(-1.5 - 1.5 * (day - day % step) / 1095)
    columns = {
        "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
        "x": rng.normal(size=size) - 3 * day / 1095,
        "amount": rng.lognormal(0, 0.5, size),
    }
    outcomes = {"accepted": accepted, "failed": np.where(accepted, failed, np.nan)}
    return pd.DataFrame(columns | outcomes | {"judge": judge, "year": day // 365})


def lead(log, cutoff, **options):
    read = prepared(log, **NOBODY, strata="year", **options)
    return Lot.of(Cases.ranked(read, read.scores["x"].risk)).lead(Cutoff(cutoff, 1.0))


def test_the_lead_is_over_removing_as_much_from_each_stratum_by_lot():
    log = falling_risk(0, 3000)
    saved = 0
    for _, year in log[log["accepted"]].groupby("year"):
        removed, rate = year[year["x"] > -1], np.average(year["failed"], weights=year["amount"])
        saved += removed["amount"] @ (removed["failed"] - rate)
    found = lead(log, -1, amount="amount").bounds.value.item()
    assert found == pytest.approx(saved / log["amount"].sum())


def test_its_standard_error_is_its_spread_over_logs():
    leads = [lead(falling_risk(seed, 2000, step=365), -1, amount="amount") for seed in range(300)]
    z = np.array([found.bounds.value / found.error for found in leads])
    assert abs(z.mean()) < 3 / np.sqrt(len(z))
    assert z.std() == pytest.approx(1, abs=3 / np.sqrt(2 * len(z)))


@pytest.mark.parametrize("money", [{}, {"earns": 1, "costs": 9}])
def test_noise_that_drifts_with_risk_is_not_advised(money):
    """At a true rate of 5%, four logs of 15 would be rare (p = 0.005)."""

    def advised(logs, **options):
        audits = (evaluate(log, **QUICK, **money, **options) for log in logs)
        return sum(audit.recommendation["policy"].item() != "" for audit in audits)

    logs = [falling_risk(seed) for seed in range(15)]
    assert advised(logs, date="date", matures_after=0) < 4
    assert advised(log.drop(columns="date") for log in logs) > 10


@pytest.mark.parametrize(("shift", "stretch"), [(0, 1), (100, 1), (-40, 3)])
def test_the_incumbent_does_not_beat_itself_on_strata_with_their_own_scales(shift, stretch):
    rng = np.random.default_rng(0)
    margin, region = np.round(40 * rng.normal(size=30_000)), rng.integers(2, size=30_000)
    failed = np.where(margin < 40, rng.random(30_000) < expit(-2.4 + margin / 50), np.nan)
    card = np.where(region == 1, shift - stretch * margin, -margin)
    log = pd.DataFrame({"x": margin, "card": card, "region": region, "failed": failed})
    options = {"incumbent": "card", "strata": "region", "earns": 0.07, "costs": 0.7}
    result = evaluate(log.assign(accepted=margin < 40), **NOBODY, **QUICK, **options)
    assert result.recommendation["action"].item() == "keep"
    assert result.overlay["fewer_failures"].abs().max() < 0.001


def test_more_scores_tried_need_a_clearer_lead():
    found = lead(falling_risk(0), -1)
    three_errors = found._replace(bounds=found.bounds._replace(low=2.8 * found.error))
    assert three_errors.is_clear(0.95, tries=1)
    assert not three_errors.is_clear(0.95, tries=20)  # which takes 3.02
