"""The limits of actual against expected cover the truth, whatever the family and weights."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from selective_labels.offsets.assessment.experience import Variation
from selective_labels.offsets.families import Family
from selective_labels.offsets.observations import Observations

GROUPS, TABLES = 10, 150


def limits(family, y, mean, cell, weight=None, exposure=None, repeats=False):
    y, ones = np.asarray(y, float), np.ones(len(y))
    exposure, weight = (ones if v is None else v * ones for v in (exposure, weight))
    data = Observations(ones[:, None], ones[:, None], exposure, y, weight, np.arange(len(y)))
    family = Family.named("binary", link=family) if "log" in family else Family.named(family)
    return Variation(family, replace(data, repeats=repeats), mean * ones).limits(np.asarray(cell))


def compound(rng, claims, size):
    return size * rng.gamma(2 * rng.poisson(claims), 1 / 2)


def lognormal_claims(rng, claims):
    owner = np.repeat(np.arange(len(claims)), rng.poisson(claims))
    return np.bincount(owner, rng.lognormal(-0.5, 1, len(owner)), len(claims))


def whole(rng, size):
    return rng.integers(1, 9, size)


# The family, the rows in each group, and a draw of y and the weight, given the true mean.
WORLDS = {
    "rare counts": ("poisson", 15, lambda r, m, e: (r.poisson(m), None)),
    "counts": ("poisson", 200, lambda r, m, e: (r.poisson(m), None)),
    "overdispersed": ("poisson", 200, lambda r, m, e: (r.negative_binomial(m / 2, 1 / 3), None)),
    "mixed rates": ("poisson", 200, lambda r, m, e: (r.poisson(m * r.gamma(0.5, 2, len(m))), None)),
    "rates": ("poisson", 100, lambda r, m, e: (r.poisson(m * (w := 9 * e)) / w, w)),
    "sampling weights": ("poisson", 200, lambda r, m, e: (r.poisson(m), r.gamma(2, 20, len(m)))),
    "few amounts": ("gamma", 5, lambda r, m, e: (r.gamma(2, m / 2), None)),
    "averages": ("gamma", 50, lambda r, m, e: (r.gamma(w := whole(r, len(m)), m / w), w)),
    "long tails": ("gamma", 100, lambda r, m, e: (m * r.lognormal(-0.5, 1, len(m)), None)),
    "few claims": ("tweedie", 20, lambda r, m, e: (compound(r, m, 1), None)),
    "premiums": ("tweedie", 300, lambda r, m, e: (lognormal_claims(r, m), None)),
    "offset only": ("tweedie", 200, lambda r, m, e: (compound(r, m**0.5, m**0.5), None)),
    "normal": ("gaussian", 4, lambda r, m, e: (r.normal(m, 3), None)),
    "unequal spread": ("gaussian", 50, lambda r, m, e: (r.normal(m, e), None)),
    "chances": ("logit", 30, lambda r, m, e: (r.random(len(m)) < m, None)),
    "weighted chances": ("cloglog", 200, lambda r, m, e: (r.random(len(m)) < m, r.random(len(m)))),
}


def coverage(world, wrong):
    """Of each group, from the shortest exposures up. A `wrong` model errs by up to a half."""
    (family, size, draw), rng, covered = WORLDS[world], np.random.default_rng(0), []
    cell = np.arange(GROUPS * size) // size
    error = np.resize([0.7, 1.5, 1.2], GROUPS)[cell] if wrong else 1
    for _ in range(TABLES):
        exposure = np.sort(rng.uniform(0.1, 1, len(cell)))
        truth = exposure * rng.uniform(0.1, 0.6, len(cell))
        y, weight = draw(rng, truth, exposure)
        found = limits(family, y, error * truth, cell, weight, exposure)
        total = np.bincount(cell, truth * (1 if weight is None else weight))
        covered.append(found["actual_low"].le(total) & found["actual_high"].ge(total))
    return np.mean(covered, axis=0)


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("wrong", [False, True])
def test_limits_cover_the_true_total_whether_or_not_the_model_is_right(world, wrong):
    covered = coverage(world, wrong)
    assert 0.93 <= covered.mean() <= 0.985  # its standard error is 0.006
    assert covered.min() >= 0.88  # and that of each group 0.018


def test_no_events_or_only_events_have_the_exact_limit():
    counts = limits("poisson", np.zeros(40), 0.1, np.zeros(40, int)).iloc[0]
    assert counts["actual_low"] == 0
    assert counts["actual_high"] == pytest.approx(stats.chi2.ppf(0.975, 2) / 2, rel=0.06)
    found = limits("logit", np.repeat([0, 1], 20), 0.3, np.repeat([0, 1], 20))
    exact = stats.binomtest(0, 20).proportion_ci().high
    assert found["actual_low"].tolist() == pytest.approx([0, 20 * (1 - exact)])
    assert found["actual_high"].tolist() == pytest.approx([20 * exact, 20])
    assert found["p_value"].tolist() == pytest.approx([2 * 0.7**20, 2 * 0.3**20], rel=1e-4)


def test_one_normal_group_has_students_limits():
    y = np.tile([-1.0, 1.0], 6) + 0.5
    found, test = limits("gaussian", y, 0, np.zeros(12, int)).iloc[0], stats.ttest_1samp(y, 0)
    assert found[["actual_low", "actual_high"]].tolist() == pytest.approx(
        12 * np.array(test.confidence_interval())
    )
    assert found["p_value"] == pytest.approx(test.pvalue)


@pytest.mark.parametrize("family", ["poisson", "logit"])
def test_whole_weights_are_repeated_rows(family):
    rng = np.random.default_rng(0)
    y = rng.negative_binomial(1, 0.5, 60) if family == "poisson" else rng.integers(0, 2, 60)
    mean, cell, weight = rng.uniform(0.2, 0.8, 60), np.arange(60) % 3, whole(rng, 60)
    repeated = limits(family, *(np.repeat(values, weight) for values in (y, mean, cell)))
    weighted = limits(family, y, mean, cell, weight, repeats=True)
    assert weighted.to_numpy() == pytest.approx(repeated.to_numpy())


def test_a_large_miss_is_not_taken_for_overdispersion():
    cell = np.arange(40) % 2
    y = np.random.default_rng(0).poisson(np.where(cell, 150, 100))
    found = limits("poisson", y, 100, cell)
    assert found["dispersion"][0] < 1.5
    assert found["actual_low"][1] > 20 * 140


def test_amounts_with_one_row_in_each_group_have_no_limits():
    assert limits("gamma", [1, 2], 1.5, [0, 1]).isna().all(axis=None)
