"""How near does each way of treating rejected cases come to training on all outcomes?"""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

from selective_labels.core.notes import Notice
from selective_labels.methods.risk_models import RiskModel, make_classifier
from selective_labels.simulation.training_worlds import draw_training_log
from selective_labels.studies.experiments.study import FIT, NEXT_LOG, SIMULATE
from selective_labels.training.classifier import SelectionClassifier
from selective_labels.training.fractional import final_step, fit_to_chances

TEST_CASES = 20_000
LARGEST_WEIGHT = 20
PARCELS, PARCEL_ODDS = 10, 3  # lenders assume that rejects have 2 to 8 times the odds


def training_batch(
    world: str, model: RiskModel, cases: int, seed: int, replicates: Iterable[int]
) -> pd.DataFrame:
    """A row per replicate and method, measured on new cases, accepted or not."""
    rows = []
    for replicate in replicates:
        for_log, for_test, for_fit = (
            np.random.default_rng([seed, replicate, step]) for step in (SIMULATE, NEXT_LOG, FIT)
        )
        log = draw_training_log(world, cases, for_log)
        test = draw_training_log(world, TEST_CASES, for_test)
        truth = test["would_fail"]
        for method, risk in _risks(model, log, _features(test), for_fit).items():
            measures = {"log_loss": log_loss(truth, risk), "auc": roc_auc_score(truth, risk)}
            rows.append({"replicate": replicate, "method": method, **measures})
    return pd.DataFrame(rows)


def parcelled(risk: np.ndarray, failed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rejects fail by lot, at `PARCEL_ODDS` times the odds of accepted cases in their band."""
    seen = ~np.isnan(failed)
    band = np.searchsorted(np.quantile(risk[seen], np.arange(1, PARCELS) / PARCELS), risk)
    failures, cases = (np.bincount(band[seen], w, PARCELS) for w in (failed[seen], None))
    chance = expit(logit((failures + 0.5) / (cases + 1)) + np.log(PARCEL_ODDS))
    return np.where(seen, failed, rng.random(len(risk)) < chance[band])


def reweighted(model: RiskModel, features: np.ndarray, failed: np.ndarray) -> Any:
    """Fitted to accepted cases, each weighted by 1 / P(accepted | features)."""
    seen = ~np.isnan(failed)
    propensity = make_classifier(model).fit(features, seen).predict_proba(features[seen])[:, 1]
    weight = 1 / np.maximum(propensity, 1 / LARGEST_WEIGHT)
    estimator = make_classifier(model)
    prefix = "" if final_step(estimator) is estimator else f"{estimator.steps[-1][0]}__"
    return estimator.fit(features[seen], failed[seen], **{f"{prefix}sample_weight": weight})


def _risks(
    model: RiskModel, log: pd.DataFrame, new: pd.DataFrame, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    features, failed = _features(log).to_numpy(), log["failed"].to_numpy()

    def trained(chance: np.ndarray) -> Any:
        estimator, known = make_classifier(model), ~np.isnan(chance)
        fit_to_chances(estimator, features[known], chance[known], seed=0)
        return estimator

    usual = trained(failed)
    risk = usual.predict_proba(features)[:, 1]
    rivals = {
        "accepted_only": usual,
        "reweighting": reweighted(model, features, failed),
        "parcelling": trained(parcelled(risk, failed, rng)),
        "fuzzy_augmentation": trained(np.where(np.isnan(failed), risk, failed)),
    }
    corrected = SelectionClassifier(model, decision_maker="judge", decision="accepted")
    # A fall-back counts as the correction's result, and new cases are bound to set new extremes.
    with warnings.catch_warnings(action="ignore", category=Notice):
        corrected.fit(log.drop(columns=["failed", "would_fail"]), log["failed"])
        correction = corrected.predict_proba(new)[:, 1]
    ideal = trained(log["would_fail"].to_numpy(float))
    return {
        **{name: rival.predict_proba(new.to_numpy())[:, 1] for name, rival in rivals.items()},
        "correction": correction,
        "all_outcomes": ideal.predict_proba(new.to_numpy())[:, 1],
    }


def _features(log: pd.DataFrame) -> pd.DataFrame:
    return log.drop(columns=["judge", "accepted", "failed", "would_fail"])
