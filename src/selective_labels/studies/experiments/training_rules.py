"""Where a rule rejects some cases, does the correction do harm?"""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from selective_labels.core.notes import Notice
from selective_labels.methods.risk_models import RiskModel, fit_and_predict
from selective_labels.simulation.cases import simulate
from selective_labels.simulation.lender import SCORECARD
from selective_labels.simulation.rule import AUTOMATIC
from selective_labels.simulation.training_worlds import draw_training_log, overruled
from selective_labels.studies.experiments.study import NEXT_LOG, SIMULATE
from selective_labels.training.classifier import SelectionClassifier

CASES = 20_000
CUT_OFF, UNRELATED = 0.2, 0.35  # the shares that a rule rejects
LENIENT: dict[str, Any] = {"judges": 40, "min_rate": 0.6, "max_rate": 0.95, "rate_step": 0.01}
BOTH = {"automatic": AUTOMATIC, "incumbent": "incumbent"}


@dataclass(frozen=True)
class RuleWorld:
    draw: Callable[[np.random.Generator], pd.DataFrame]
    features: list[str]
    options: dict[str, Any]  # what the classifier is told of the rule


def _cut_off(named: bool, rng: np.random.Generator) -> pd.DataFrame:
    log = draw_training_log("family_support", CASES, rng)
    barred = log["record"] > log["record"].quantile(1 - CUT_OFF)
    return overruled(log, barred.to_numpy(), named).assign(incumbent=log["record"])


def _unrelated(rng: np.random.Generator, named: bool = False, doomed: bool = False) -> pd.DataFrame:
    """With `doomed`, the log is the same, but every barred case would have failed."""
    log = simulate(seed=int(rng.integers(2**31)), **LENIENT)
    barred = rng.random(len(log)) < UNRELATED
    return overruled(log, barred, named).assign(
        would_fail=log["would_fail"].mask(barred & doomed, 1)
    )


def _scorecard(
    features: Iterable[str] = ("x", "w"), options: dict[str, Any] = BOTH, **changes: Any
) -> RuleWorld:
    world: dict[str, Any] = SCORECARD | {"rule_cutoffs": [0.55]} | changes
    return RuleWorld(
        lambda rng: simulate(seed=int(rng.integers(2**31)), **world), list(features), options
    )


_FAMILY = ["young", "record", "charge"]
RULE_WORLDS = {
    "cut_off": RuleWorld(partial(_cut_off, True), _FAMILY, BOTH),
    "cut_off_unnamed": RuleWorld(partial(_cut_off, False), _FAMILY, {"incumbent": "incumbent"}),
    "band_on_feature": _scorecard(incumbent_noise=0),
    "band": _scorecard(),
    "band_no_incumbent": _scorecard(options={"automatic": AUTOMATIC}),
    "incumbent_knows_more": _scorecard(features=["w"]),
    "nothing_hidden": _scorecard(beta_z=0),
    "knock_out": _scorecard(knock_out=0.05),
    "slope_halves": _scorecard(flattening=0.5),
    "unrelated": RuleWorld(partial(_unrelated, named=True), ["x"], {"automatic": AUTOMATIC}),
    "unrelated_untold": RuleWorld(_unrelated, ["x"], {}),
    "doomed_untold": RuleWorld(partial(_unrelated, doomed=True), ["x"], {}),
}


def rule_batch(name: str, model: RiskModel, seed: int, replicates: Iterable[int]) -> pd.DataFrame:
    """Log loss on new cases, accepted or not, with a row for each replicate.

    `true_labels` is the best that a correction could do: it knows the people's rejects' outcomes.
    """
    world, rows = RULE_WORLDS[name], []
    for replicate in replicates:
        log, new = (
            world.draw(np.random.default_rng([seed, replicate, step]))
            for step in (SIMULATE, NEXT_LOG)
        )
        risks = _risks(world, model, log, new[world.features])
        rows.append({method: log_loss(new["would_fail"], risk) for method, risk in risks.items()})
    return pd.DataFrame(rows)


def _risks(
    world: RuleWorld, model: RiskModel, log: pd.DataFrame, new: pd.DataFrame
) -> dict[str, np.ndarray]:
    def trained_on(cases: pd.Series) -> np.ndarray:
        known = log[cases]
        return fit_and_predict(model, known[world.features], known["would_fail"].to_numpy(), new)

    corrected = SelectionClassifier(
        model, decision_maker="judge", decision="accepted", features=world.features, **world.options
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)  # a fall-back counts as the correction's result
        corrected.fit(log, log["failed"])
        risk = corrected.predict_proba(new)[:, 1]
    accepted = log["accepted"] == 1
    return {
        "accepted_only": trained_on(accepted),
        "correction": risk,
        "true_labels": trained_on(accepted | (log["judge"] != AUTOMATIC)),
    }
