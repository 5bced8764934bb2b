"""Shorthands, and slow literal implementations to compare the library with."""

from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

import selective_labels as sl
from selective_labels.cli import app
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.options import LogOptions
from selective_labels.files.table import Table
from selective_labels.offsets import OffsetClassifier, OffsetRegressor

ROOT = Path(__file__).parents[1]
LEARNERS = ["glm", "lightgbm", "xgboost", "kernel", "neural"]
FAMILIES = ["gaussian", "poisson", "gamma", "tweedie", "logit", "cloglog"]
LENDER = {
    **{"judges": 30, "cases_per_judge": 2000, "min_rate": 0.5, "max_rate": 0.8, "rate_step": 0.01},
    **{"intercept": -3, "outcome_rule": "random", "decision_rule": "threshold"},
    **{"noise_sd": 0.25, "beta_z": 0.6},
}
DECISIONS = ("policies", "swaps", "sensitivity", "trial")
ROLES = {"decision_maker": "judge", "decision": "accepted", "outcome": "failed", "score": "x"}
HONEST = ["out_of_sample", "unsampled"]  # as every simulated log is
FLAGS = [word for role, name in ROLES.items() for word in (f"--{role.replace('_', '-')}", name)]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_offsets(*arguments, exit_code=0):
    result = run("offsets", *arguments)
    assert result.exit_code == exit_code, result.output
    return " ".join(result.output.split())


def evaluate(log, **options):
    return sl.evaluate(log, **ROLES | {"assume": HONEST} | options)


def prepared(log, **options):
    return DecisionLog.read(Table(log), LogOptions.checked(ROLES | options))


def curve(result, method, column="failure_rate"):
    return result.curves[result.curves["method"] == method].set_index("acceptance_rate")[column]


def policy(result, name):
    return result.policies.set_index("policy").loc[name]


def with_trial(log, chance, seed=0):
    chance = np.where(log["accepted"] == 0, chance, 0)
    drawn = np.random.default_rng(seed).random(len(log)) < chance
    return log.assign(
        chance=chance, drawn=drawn, failed=log["failed"].mask(drawn, log["would_fail"])
    )


def status(result, check):
    return result.checks.set_index("check").loc[check, "status"]


def assert_same_result(first, second, but=()):
    but = list(but)
    for name in ("curves", "verdicts", "checks", "differences", "groups", "metrics", *DECISIONS):
        tables = (getattr(r, name).drop(columns=but, errors="ignore") for r in (first, second))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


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
    failures, by_score = 0.0, {}
    for score, outcome, weight in zip(scores, outcomes, weights, strict=True):
        by_score.setdefault(score, []).append((outcome, weight))
    for _, tied in sorted(by_score.items()):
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


def claims(size=3000, seed=0):
    """Poisson counts whose rate follows age and area. The young have short contracts."""
    rng = np.random.default_rng(seed)
    age, area = rng.uniform(18, 80, size), rng.choice(["city", "town", "farm"], size)
    years = np.clip(rng.uniform(0, 1, size) * age / 60, 0.02, 1)
    X = pd.DataFrame({"age": age, "area": area, "years": years, "rule": rng.normal(0, 0.3, size)})
    rate = np.exp(1 - 0.02 * age + X["area"].map({"city": 0.5, "town": 0, "farm": -0.4}))
    return X, rng.poisson(rate * years * np.exp(X["rule"])), rate.to_numpy()


def target_of(family, margin, seed=0):
    """Draws from `family`, or from a binary link, with this margin."""
    rng, mean = np.random.default_rng([seed, 1]), np.exp(margin)  # apart from `claims`' stream
    draw = {
        "gaussian": lambda: rng.normal(margin, 0.5),
        "poisson": lambda: rng.poisson(mean),
        "gamma": lambda: rng.gamma(3, mean / 3),
        "tweedie": lambda: rng.gamma(rng.poisson(2 * np.sqrt(mean)), np.sqrt(mean) / 2),
        "logit": lambda: rng.random(len(mean)) < mean / (1 + mean),
        "cloglog": lambda: rng.random(len(mean)) < 1 - np.exp(-mean),
    }
    return draw[family]() * 1


def estimator(family, learner="glm", **options):
    if family in ("logit", "cloglog"):
        return OffsetClassifier(learner, link=family, **options)
    return OffsetRegressor(learner, family=family, **options)


def mean_of(model, X, **options):
    if isinstance(model, OffsetClassifier):
        return model.predict_proba(X, **options)[:, 1]
    return model.predict(X, **options)
