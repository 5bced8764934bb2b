"""A simulated log in the form of an extract from a lender's systems."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from selective_labels.core.errors import InputError
from selective_labels.simulation.rule import AUTOMATIC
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
# A scorecard decides five cases in six. Its cut-off is tightened once, and `pd` knows more than it.
SCORECARD = {
    "judges": 16,
    "cases_per_judge": 3750,
    "min_rate": 0.3,
    "max_rate": 0.8,
    "rate_step": 0.01,
    "beta_x": 0.9,
    "beta_w": 0.45,
    "beta_z": 0.7,
    "intercept": -2.7,
    "outcome_rule": "random",
    "decision_rule": "threshold",
    "rule_cutoffs": [0.65, 0.55],
    "rule_band": 0.25,
    "incumbent_noise": 0.35,
    "challenger_noise": 0.2,
    "days": 1461,
    "amount_spread": 0.6,
}
LIVE = {"live": True, "failure_lag": 730, "failure_peak": 0.3, "failure_haste": 0.2}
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
    log = _by_date(log, rng)
    x = log["x"].to_numpy()
    features = _features(x, rng)
    decision = _decision_codes(log["accepted"], features["debt_to_income"], rng)
    bureau_risk = 0.7 * x + 0.7 * rng.standard_normal(len(x))
    unscored = rng.random(len(x)) < UNSCORED_SHARE
    extract = pd.DataFrame(
        {
            **_applications(log, rng),
            **features,
            "bureau_score": np.clip(680 - 55 * bureau_risk, 300, 850).round().astype(int),
            "pd": np.where(unscored, np.nan, _default_probability(x, world).round(5)),
            "decision": decision,
            "defaulted": log["failed"].where(np.isin(decision, ["approved", "conditional"])),
            "would_default": log["would_fail"],
        }
    )
    return extract.assign(branch=log["court"]) if "court" in log else extract


def scorecard_world(changes: dict[str, Any]) -> World:
    world = World.checked(SCORECARD | changes)
    if None in (world.days, world.amount_spread, world.rule_cutoffs):
        raise InputError("This extract needs days, amount_spread and rule_cutoffs. Keep them.")
    return world


def as_scorecard_extract(log: pd.DataFrame, world: World, rng: np.random.Generator) -> pd.DataFrame:
    log = _by_date(log, rng)
    known = world.beta_x**2 + world.beta_w**2
    share = known / (known + world.challenger_noise**2 + 1e-12)  # of the challenger that is signal
    hidden = world.beta_z**2 + known * (1 - share)
    extract = pd.DataFrame(
        {
            **_applications(log, rng),
            **_features(log["x"].to_numpy(), rng),
            "days_overdrawn": np.round(8 * np.exp(0.5 * log["w"])).astype(int),
            "scorecard": np.floor(600 - 40 * log["incumbent"]).astype(int),
            "pd": _mean_chance(world.intercept + share * log["challenger"], hidden).round(5),
            "decision": np.where(log["accepted"], "approved", "declined"),
            "defaulted": log["failed"],
            **({"defaulted_on": log["failed_on"]} if world.live else {}),
            "would_default": log["would_fail"],
        }
    )
    return extract.assign(branch=log["court"]) if "court" in log else extract


def _by_date(log: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Within a day, in no order."""
    return log.iloc[rng.permutation(len(log))].sort_values("date", kind="stable", ignore_index=True)


def _applications(log: pd.DataFrame, rng: np.random.Generator) -> dict[str, Any]:
    """The first columns of every extract."""
    officers = ["SYSTEM" if judge == AUTOMATIC else f"U{judge + 1:02}" for judge in log["judge"]]
    return {
        "application_id": [f"A{row + 1:06}" for row in log.index],
        "date": log["date"],
        "officer": officers,
        "region": rng.choice(list(REGIONS), len(log), p=list(REGIONS.values())),
        "amount": 100 * np.ceil(log["amount"] / 100).astype(int),
    }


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
    return _mean_chance(world.intercept + world.beta_x * x, world.beta_z**2 + world.beta_w**2)


def _mean_chance(log_odds: np.ndarray, hidden_variance: float) -> np.ndarray:
    """By the probit approximation to a logistic-normal mean."""
    return expit(log_odds / np.sqrt(1 + np.pi / 8 * hidden_variance))
