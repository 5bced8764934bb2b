"""One replicate: simulate, split, fit the risk model, estimate its curves."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from selective_labels.errors import InputError
from selective_labels.experiments.study import FIT, SIMULATE, SPLIT, Study
from selective_labels.log.cases import Cases
from selective_labels.log.decision_log import DecisionLog
from selective_labels.log.options import LogOptions
from selective_labels.methods.contraction import agreement_rate
from selective_labels.methods.registry import resolve
from selective_labels.methods.risk_models import fit_and_predict
from selective_labels.simulation.cases import draw_log
from selective_labels.tables.table import Table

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
    roles = {
        "decision_maker": "judge",
        "decision": "accepted",
        "outcome": "failed",
        "score": "score",
        "features": "x",
        "strata": "court" if "court" in test else None,
        "cluster": "case" if "case" in test else None,
        "lenient": test.loc[test["lenient"], "judge"].unique(),
    }
    return curves_beside_truth(study, test, LogOptions.checked(roles), test["would_fail"])


def curves_beside_truth(
    study: Study, frame: pd.DataFrame, roles: LogOptions, would_fail: pd.Series
) -> pd.DataFrame:
    """A row per method and rate. `point` is the grid rate that the row stands for."""
    log = DecisionLog.read(Table(frame), roles)
    (score,) = log.scores.values()
    cases, hidden = Cases.ranked(log, score.risk), would_fail.to_numpy()[log.row]
    truth, rates, tables = cases.ranking.failure_curve(hidden[cases.row]), np.array(study.rates), []
    for method in (resolve(given, hidden) for given in study.methods):
        fit = method.fit(cases)
        curve = fit.curve(rates)
        point = curve.acceptance_rate.round(1) if method.own_rates else curve.acceptance_rate
        low, high = curve.limits(study.confidence)
        columns = {
            "method": method.name,
            "point": point,
            "acceptance_rate": curve.acceptance_rate,
            "failure_rate": curve.failure_rate,
            "ci_low": low,
            "ci_high": high,
            "truth": truth(curve.acceptance_rate),
            "warned": bool(fit.warnings),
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
