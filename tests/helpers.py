"""Shorthands, and slow literal implementations to compare the library with."""

import numpy as np
import pandas as pd

import selective_labels as sl

ROLES = {"decision_maker": "judge", "decision": "accepted", "outcome": "failed", "score": "x"}
FLAGS = [word for role, name in ROLES.items() for word in (f"--{role.replace('_', '-')}", name)]


def evaluate(log, **options):
    return sl.evaluate(log, **ROLES | options)


def curve(result, method, column="failure_rate"):
    return result.curves[result.curves["method"] == method].set_index("acceptance_rate")[column]


def status(result, check):
    return result.checks.set_index("check").loc[check, "status"]


def assert_same_result(first, second):
    for name in ("curves", "verdicts", "checks", "differences", "groups"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


def random_log(seed):
    """A small, awkward log: tied scores, unequal caseloads and no structure to lean on."""
    rng = np.random.default_rng(seed)
    size = rng.integers(60, 300)
    judge = rng.choice(4, size, p=[0.4, 0.3, 0.2, 0.1])
    x = rng.integers(0, rng.choice([3, 10, 10_000]), size).astype(float)
    would_fail = rng.random(size) < 0.2 + 0.5 * x / x.max()
    accepted = rng.random(size) < np.array([0.9, 0.7, 0.5, 0.4])[judge] - 0.3 * would_fail
    columns = {"judge": judge, "x": x, "accepted": accepted, "would_fail": would_fail}
    return pd.DataFrame(columns).assign(failed=np.where(accepted, would_fail, np.nan))


def literal_failures(scores, outcomes, room, weights=None):
    """Admit one score at a time until `room` is used up."""
    weights = np.ones(len(scores)) if weights is None else weights
    failures = 0.0
    for level in sorted(set(scores)):
        tied = [(y, w) for s, y, w in zip(scores, outcomes, weights, strict=True) if s == level]
        size = sum(w for _, w in tied)
        admitted = min(room, size)
        failures += admitted / size * sum(y * w for y, w in tied)
        room -= admitted
    return failures


def literal_contraction(cases, rate):
    accepted = cases[cases["accepted"] == 1]
    return literal_failures(accepted["x"], accepted["failed"], rate * len(cases)) / len(cases)


def literal_bound(cases, rate, unseen):
    outcomes = cases["failed"].fillna(unseen)
    return literal_failures(cases["x"], outcomes, rate * len(cases)) / len(cases)
