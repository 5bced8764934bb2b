"""Worlds for training: several features, and people who may see more than the features show.

Each gives a case a true risk and the risk that people perceive. A case fails if its true risk,
plus luck, is above 0. Each person accepts the cases that they perceive below a threshold of
their own, and cases are dealt out at random.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from selective_labels.simulation.rule import AUTOMATIC

JUDGES = 40
STRICTEST, MOST_LENIENT = 0.35, 0.85


@dataclass(frozen=True)
class Applicants:
    features: dict[str, np.ndarray]
    risk: np.ndarray
    perceived: np.ndarray


def family_support(rng: np.random.Generator, size: int) -> Applicants:
    """The paper's story: the young are risky unless a family stands by them, which only people see.

    So the young who are released do well, and a model of them learns that youth is safe.
    """
    young, alone = rng.random(size) < 0.4, rng.random(size) < 0.5
    record, charge, noise = rng.normal(size=(3, size))
    risk = -0.6 + 0.4 * record + 0.2 * charge + young * np.where(alone, 2.2, -0.6)
    features = {"young": young.astype(float), "record": record, "charge": charge}
    return Applicants(features, risk, risk + 0.7 * noise)


def thin_files(rng: np.random.Generator, size: int) -> Applicants:
    """A lender: rare failures, skewed incomes, and interviews that count most in thin files."""
    thin = rng.random(size) < 0.35
    bureau, log_income, debt, interview, noise = rng.normal(size=(5, size))
    risk = -2 - 0.6 * bureau - 0.3 * log_income + 0.3 * debt + np.where(thin, 1.6, 0.5) * interview
    income = 30_000 * np.exp(0.8 * log_income)
    features = {"thin": thin.astype(float), "bureau": bureau, "income": income, "debt": debt}
    return Applicants(features, risk, risk + 0.5 * noise)


def clinic(rng: np.random.Generator, size: int) -> Applicants:
    """Risk bends and interacts, most features are idle, and the doctor's own sign is skewed."""
    x, noise = _readings(rng, 10, size), rng.logistic(size=size)
    sign = rng.exponential(size=size) - 1
    risk = -1.2 + 0.6 * x[0] + 0.5 * x[1] ** 2 + 0.5 * x[2] * x[3] + 1.3 * sign
    return Applicants(_numbered(x), risk, risk + 0.3 * noise)


def nothing_hidden(rng: np.random.Generator, size: int) -> Applicants:
    """People see only the features, so there is nothing to correct."""
    x, noise = _readings(rng, 5, size), rng.normal(size=size)
    risk = -0.5 + 0.7 * x[0] + 0.4 * x[1] - 0.3 * x[2]
    return Applicants(_numbered(x), risk, risk + 0.7 * noise)


def nothing_hidden_curved(rng: np.random.Generator, size: int) -> Applicants:
    """The same, with bends that a straight-line probit would take for private information."""
    x, noise = _readings(rng, 5, size), rng.normal(size=size)
    risk = -1 + 0.6 * x[0] + 0.5 * x[1] ** 2 + 0.7 * x[2] * x[3]
    return Applicants(_numbered(x), risk, risk + 0.7 * noise)


WORLDS: dict[str, Callable[[np.random.Generator, int], Applicants]] = {
    world.__name__: world
    for world in (family_support, thin_files, clinic, nothing_hidden, nothing_hidden_curved)
}


def draw_training_log(world: str, size: int, rng: np.random.Generator) -> pd.DataFrame:
    """The features, then `judge`, `accepted`, `failed` (where accepted) and `would_fail`."""
    cases = WORLDS[world](rng, size)
    judge = rng.integers(JUDGES, size=size)
    threshold = np.quantile(cases.perceived, np.linspace(STRICTEST, MOST_LENIENT, JUDGES))
    accepted = cases.perceived < threshold[judge]
    would_fail = (cases.risk + rng.normal(size=size) > 0).astype(int)
    return pd.DataFrame(cases.features).assign(
        judge=judge,
        accepted=accepted.astype(int),
        failed=np.where(accepted, would_fail, np.nan),
        would_fail=would_fail,
    )


def overruled(log: pd.DataFrame, barred: np.ndarray, named: bool = True) -> pd.DataFrame:
    """A rule rejects the `barred` cases. Unless it is `named`, they stay under their judges."""
    return log.assign(
        judge=log["judge"].mask(barred & named, AUTOMATIC),
        accepted=log["accepted"].mask(barred, 0),
        failed=log["failed"].mask(barred),
    )


def _readings(rng: np.random.Generator, features: int, size: int) -> np.ndarray:
    """To one decimal: scikit-learn's booster is very slow to bin many values that have weights."""
    return rng.normal(size=(features, size)).round(1)


def _numbered(columns: np.ndarray) -> dict[str, np.ndarray]:
    return {f"x{i}": column for i, column in enumerate(columns, 1)}
