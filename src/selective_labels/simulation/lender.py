"""A simulated log in the form of an extract from a lender's systems."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from selective_labels.errors import InputError
from selective_labels.simulation.world import World

# Defaults are rare, and officers know something that the model doesn't, but are noisy.
LENDER = {
    "judges": 30,
    "cases_per_judge": 2000,
    "min_rate": 0.5,
    "max_rate": 0.8,
    "rate_step": 0.01,
    "beta_z": 0.6,
    "intercept": -3,
    "outcome_rule": "random",
    "decision_rule": "threshold",
    "noise_sd": 0.25,
    "days": 1461,
    "drift_x": -0.1,
    "drift_z": -0.1,
    "desks": 15,
    "drift_rate": 0.02,
    "amount_spread": 0.7,
    "amount_risk": 0.2,
    "failure_lag": 180,
}
UNDECIDED_PER_DECIDED = 0.08
MAX_DEBT_TO_INCOME = 0.6
UNSCORED_SHARE = 0.005
CONDITIONAL_SHARE = 0.2
REGIONS = {"North": 0.3, "South": 0.3, "East": 0.25, "West": 0.15}


def lender_world(changes: dict[str, Any]) -> World:
    """The lender's world, with room in each caseload for applications that nobody decides."""
    world = World.checked(LENDER | changes)
    if world.days is None or world.amount_spread is None:
        raise InputError("A lender's extract has dates and amounts: keep days and amount_spread.")
    caseload = round(world.cases_per_judge * (1 + UNDECIDED_PER_DECIDED))
    return World.checked(world.model_dump() | {"cases_per_judge": caseload})


def as_extract(log: pd.DataFrame, world: World, rng: np.random.Generator) -> pd.DataFrame:
    log = log.iloc[rng.permutation(len(log))].sort_values("date", kind="stable", ignore_index=True)
    x = log["x"].to_numpy()
    features = _features(x, rng)
    decision = _decision_codes(log["accepted"], features["debt_to_income"], rng)
    bureau_risk = 0.7 * x + 0.7 * rng.standard_normal(len(x))
    unscored = rng.random(len(x)) < UNSCORED_SHARE
    extract = pd.DataFrame(
        {
            "application_id": [f"A{row + 1:06}" for row in log.index],
            "date": log["date"],
            "officer": [f"U{judge + 1:02}" for judge in log["judge"]],
            "region": rng.choice(list(REGIONS), len(x), p=list(REGIONS.values())),
            "amount": 100 * np.ceil(log["amount"] / 100).astype(int),
            **features,
            "bureau_score": np.clip(680 - 55 * bureau_risk, 300, 850).round().astype(int),
            "pd": np.where(unscored, np.nan, _default_probability(x, world).round(5)),
            "decision": decision,
            "defaulted": log["failed"].where(np.isin(decision, ["approved", "conditional"])),
            "would_default": log["would_fail"],
        }
    )
    return extract.assign(branch=log["court"]) if "court" in log else extract


def _features(x: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Three independent traits whose sum is X, so that a model trained on them can match `pd`."""
    noise = rng.standard_normal((3, len(x)))
    debt, use, instability = x / np.sqrt(3) + noise - noise.mean(axis=0)
    return {
        "debt_to_income": (0.32 * np.exp(0.33 * debt)).round(3),
        "utilisation": expit(0.8 * use - 0.4).round(3),
        "years_employed": (5 * np.exp(-0.5 * instability)).round(1),
    }


def _decision_codes(
    accepted: pd.Series, debt_to_income: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    approval = np.where(rng.random(len(accepted)) < CONDITIONAL_SHARE, "conditional", "approved")
    codes = np.where(accepted, approval, "declined").astype(object)
    barred = debt_to_income > MAX_DEBT_TO_INCOME
    codes[barred] = "policy_decline"
    decided = round(len(codes) / (1 + UNDECIDED_PER_DECIDED))
    codes[rng.permutation(np.flatnonzero(~barred))[decided:]] = "withdrawn"
    return codes


def _default_probability(x: np.ndarray, world: World) -> np.ndarray:
    """The chance of failure given X, by the probit approximation to a logistic-normal mean."""
    hidden_variance = world.beta_z**2 + world.beta_w**2
    return expit((world.intercept + world.beta_x * x) / np.sqrt(1 + np.pi / 8 * hidden_variance))
