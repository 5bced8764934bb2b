"""One replicate: simulate, split, fit the risk model, estimate its curves."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from selective_labels.errors import InputError
from selective_labels.estimators.cases import Cases, Decisions
from selective_labels.estimators.contraction import agreement_rate
from selective_labels.estimators.leniency import LenientGroup
from selective_labels.estimators.registry import METHODS, TRUTH, true_curve
from selective_labels.estimators.risk_models import fit_and_predict
from selective_labels.experiments.study import FIT, SIMULATE, SPLIT, Study
from selective_labels.simulation.cases import draw_log

Step = Callable[[Study, int, pd.DataFrame], pd.DataFrame]


def simulate_cases(study: Study, replicate: int) -> pd.DataFrame:
    return draw_log(study.simulation, study.rng(replicate, SIMULATE))


def split_cases(study: Study, replicate: int, log: pd.DataFrame) -> pd.DataFrame:
    """Mark a random share of each judge's cases for training, and drop what no log would have."""
    judge = log["judge"].to_numpy()
    order = np.argsort(judge + study.rng(replicate, SPLIT).random(len(log)))
    caseload = np.bincount(judge)
    place = np.empty(len(log), dtype=int)
    place[order] = np.arange(len(log)) - np.repeat(np.cumsum(caseload) - caseload, caseload)
    training_cases = np.clip(np.round(caseload * study.train_share), 1, caseload - 1)
    return log.drop(columns=["z", "w"]).assign(train=place < training_cases[judge])


def score_test_cases(study: Study, replicate: int, log: pd.DataFrame) -> pd.DataFrame:
    """Fit on the accepted training cases; return the test cases with their scores."""
    train, test = log[log["train"] & (log["accepted"] == 1)], log[~log["train"]]
    if train.empty:
        raise InputError("No training case was accepted. Raise max_rate or cases_per_judge.")
    seed = int(study.rng(replicate, FIT).integers(2**31))
    score = fit_and_predict(
        study.model,
        train[["x"]].to_numpy(),
        train["failed"].to_numpy(),
        test[["x"]].to_numpy(),
        seed,
    )
    return test.drop(columns="train").assign(score=score)


def estimate_curves(study: Study, replicate: int, test: pd.DataFrame) -> pd.DataFrame:
    accepted = test["accepted"].to_numpy() == 1
    court = test["court"].to_numpy() if "court" in test else np.zeros(len(test), dtype=int)
    failed = test["failed"].to_numpy() == 1
    decisions = Decisions(test["judge"].to_numpy(), court, accepted, accepted, failed)
    lenient = LenientGroup.given(decisions, test["lenient"].to_numpy())
    cases = Cases.ranked(decisions, test["score"].to_numpy(), lenient, test[["x"]].to_numpy())
    return curves_beside_truth(study, cases, test["would_fail"].to_numpy())


def curves_beside_truth(study: Study, cases: Cases, would_fail: np.ndarray) -> pd.DataFrame:
    """A row per method and rate. `point` is the grid rate that the row stands for."""
    rates, tables = np.array(study.rates), []
    for name in study.methods:
        method = METHODS.get(name)
        curve = method.estimate(cases, rates) if method else true_curve(cases, would_fail, rates)
        point = (
            curve.acceptance_rate.round(1) if method and method.own_rates else curve.acceptance_rate
        )
        low, high = curve.limits(study.confidence)
        columns = {
            "method": name,
            "point": point,
            "acceptance_rate": curve.acceptance_rate,
            "failure_rate": curve.failure_rate,
            "ci_low": low,
            "ci_high": high,
            TRUTH: true_curve(cases, would_fail, curve.acceptance_rate).failure_rate,
            "warned": bool(curve.warnings),
        }
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables, ignore_index=True)
    on_grid = table["point"].between(
        min(rates[0], rates[0].round(1)), max(rates[-1], rates[-1].round(1))
    )
    return table[on_grid].assign(
        agreement=agreement_rate(cases), lenient_caseload=len(cases.lenient)
    )


def simulate_batch(study: Study, replicates: Iterable[int]) -> pd.DataFrame:
    return stack({i: simulate_cases(study, i) for i in replicates})


def apply_to_batch(step: Step, study: Study, batch: pd.DataFrame) -> pd.DataFrame:
    logs = batch.groupby("replicate")
    return stack({i: step(study, i, log.drop(columns="replicate")) for i, log in logs})


def run_batch(study: Study, replicates: Iterable[int]) -> pd.DataFrame:
    """All four steps, keeping only the curves."""
    curves = {}
    for replicate in replicates:
        table = simulate_cases(study, replicate)
        for step in (split_cases, score_test_cases, estimate_curves):
            table = step(study, replicate, table)
        curves[replicate] = table
    return stack(curves)


def stack(tables: dict[int, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["replicate"]).reset_index(0).reset_index(drop=True)
