"""The test of random assignment."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, prepared, status
from scipy.stats import f_oneway

from selective_labels.decision_log.assignment import Assignment, _Units, imbalance
from selective_labels.decision_log.decisions import Decisions


def assignment_p(values, judge, stratum):
    decisions = Decisions(judge, stratum, state=0 * judge)
    return imbalance(values, decisions, decisions.caseloads.of_case, None).p_value


def test_assignment_test_agrees_with_the_f_test_on_normal_data():
    rng, judge = np.random.default_rng(0), np.arange(5000) % 20
    values = rng.standard_normal(5000) + 0.004 * judge
    expected = f_oneway(*(values[judge == j] for j in range(20))).pvalue
    assert assignment_p(values, judge, 0 * judge) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("share_of_ones", [0.05, 0.5])
def test_assignment_test_keeps_its_size_with_tiny_unequal_caseloads(share_of_ones):
    rng = np.random.default_rng(0)
    judge = np.repeat(np.arange(400), rng.geometric(0.25, 400))
    draws = (rng.random((1500, len(judge))) < share_of_ones).astype(float)
    size = np.mean([assignment_p(values, judge, judge // 8) < 0.05 for values in draws])
    assert size == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("clustered", [False, True])
def test_a_categorys_levels_are_tested_as_their_indicators_would_be(clustered):
    rng = np.random.default_rng(0)
    judge, codes = rng.integers(0, 12, 900), rng.choice(3, 900, p=[0.6, 0.3, 0.1])
    cluster = rng.integers(0, 50, 900) if clustered else None
    decisions = Decisions(judge, judge // 4, state=0 * judge, cluster=cluster)
    caseload = decisions.caseloads.of_case
    found = _Units.of(decisions, caseload, cluster).test_levels(codes, 3)
    expected = [imbalance(1.0 * (codes == k), decisions, caseload, cluster) for k in range(3)]
    assert [f.p_value for f in found] == pytest.approx([e.p_value for e in expected])


@pytest.fixture(scope="module")
def desks():
    """Five of twenty officers get the small loans, from postcodes of their own."""
    rng, judge = np.random.default_rng(0), np.arange(4000) % 20
    x, small = rng.standard_normal(4000), judge < 5
    log = pd.DataFrame({"judge": judge, "x": x, "accepted": x < 0.5, "desk": small})
    return log.assign(
        failed=np.where(x < 0.5, rng.random(4000) < 0.2, np.nan),
        asked=rng.lognormal(9 - small, 1),
        product=np.where(rng.random(4000) < 0.2 + 0.3 * small, "card", "loan"),
        postcode=rng.integers(0, 30, 4000) + np.where(small, 0, rng.choice([30, 60, 90], 4000)),
    )


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"amount": "asked"}, "in the amount asked for"),
        ({"group": "product"}, "in 'product: loan'"),
        ({"group": "postcode"}, "in 'postcode: "),
    ],
)
def test_amounts_and_groups_that_were_not_dealt_at_random_are_found(desks, options, named):
    found = Assignment.of(prepared(desks, **options), {})
    assert not found.looks_random
    assert named in found.finding
    assert Assignment.of(prepared(desks, strata="desk", **options), {}).looks_random


def test_the_audit_doubts_a_log_only_once_it_is_given_the_amounts(desks):
    quick = {"methods": "contraction", "confidence": None}
    assert status(evaluate(desks, **quick), "random_assignment") == "ok"
    assert status(evaluate(desks, **quick, amount="asked"), "random_assignment") == "warning"


def test_a_report_by_decision_maker_is_no_sign_of_uneven_assignment(desks):
    assert Assignment.of(prepared(desks, group="judge"), {}) is None


@pytest.mark.parametrize("levels", [2, 150])
def test_repeated_applicants_raise_few_false_alarms(levels):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(800), rng.geometric(0.35, 800))
    frame = pd.DataFrame({"judge": person % 20, "person": person, "x": 0, "accepted": 1})
    log = prepared(frame.assign(failed=0), cluster="person")
    draws = rng.integers(0, levels, (600, 800))[:, log.decisions.cluster]
    found = [Assignment.of(replace(log, groups={"g": pd.Categorical(d)}), {}) for d in draws]
    assert np.mean([not f.looks_random for f in found]) < 0.025  # 1%, and 3.5 standard errors
