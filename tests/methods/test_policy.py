"""Cell sums and policies, against the same figures worked out case by case."""

import inspect

import numpy as np
import pytest
import statsmodels.api as sm
from helpers import prepared

import selective_labels as sl
from selective_labels.audit.options import AuditOptions
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import CellSums
from selective_labels.decision_log.decisions import IS_ACCEPTED
from selective_labels.decision_log.ranking import Cutoff
from selective_labels.methods.policy import PEOPLE, Policy, Tally


@pytest.mark.parametrize("clustered", [False, True])
def test_the_variance_of_two_layers_is_that_of_the_units_totals(clustered):
    rng = np.random.default_rng(0)
    cluster, weights = rng.integers(0, 30, 500), rng.random((2, 500))
    cell, influence = cluster % 7, rng.normal(size=(3, 2, 7))
    by_case = np.einsum("ln,fln->fn", weights, influence[..., cell])
    by_unit = [np.bincount(cluster, row) for row in by_case] if clustered else by_case
    sums = CellSums(cell, 7, cluster if clustered else None, *weights)
    assert sums.variance(influence) == pytest.approx(np.sum(np.square(by_unit), axis=1))


def test_a_gain_has_the_clustered_error_of_a_weighted_mean():
    log = sl.simulate(judges=10, judges_per_case=5, amount_spread=0.5, cases_per_judge=4000)
    read = prepared(log, cluster="case", amount="amount")
    policy = Policy(IS_ACCEPTED, Cutoff(0.2, 1.0))
    gain = Tally(Cases.ranked(read, read.scores["x"].risk), [policy]).gain(policy, PEOPLE, 0.95)
    saved = ((log["failed"] == 1) & (log["x"] > 0.2)).astype(float)
    mean = sm.WLS(saved, np.ones(len(log)), log["amount"])
    fit = mean.fit(cov_type="cluster", cov_kwds={"groups": log["case"]})
    assert gain.only() == pytest.approx([*fit.params, *fit.conf_int().iloc[0]], abs=1e-5)


def test_unseen_outcomes_count_against_each_limit(hand_log):
    """The model takes scores to 7: it adds 4 rejects, and drops 8 and 9, of which 9 failed."""
    read, policy = prepared(hand_log), Policy(1.0, Cutoff(7.0, 1.0))
    tally = Tally(Cases.ranked(read, read.scores["x"].risk), [policy])
    worst, best = (20 * tally.value(tally.saved(policy, PEOPLE, side)) for side in (-1, 1))
    assert (worst, best) == pytest.approx((1 - 4, 1))


def test_every_option_is_declared_and_in_the_signature():
    listed = set(inspect.signature(sl.evaluate).parameters) - {"log", "progress"}
    assert listed == set(AuditOptions.declared()) == set(AuditOptions.model_fields)
