"""One replicate: simulate, split, fit the risk model, estimate its curves."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, prefixed
from selective_labels.core.notes import Notes
from selective_labels.core.own_code import blamed
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.decision_log.options import LogOptions
from selective_labels.files.table import Table
from selective_labels.methods.contraction import agreement_rate
from selective_labels.methods.method import NoAnswer
from selective_labels.methods.registry import resolve
from selective_labels.methods.risk_models import own_classifier
from selective_labels.simulation.rule import AUTOMATIC
from selective_labels.studies.experiments.study import ESTIMATE, FIT, SIMULATE, SPLIT, Study
from selective_labels.training.fitted import Fitted

Step = Callable[[Study, int, pd.DataFrame], pd.DataFrame]
Logs = Iterator[tuple[int, pd.DataFrame]]  # each with its replicate
TRAIN, SCORE = "(train)", "(score)"  # in brackets, so that no feature has either name


def simulate_cases(study: Study, replicate: int) -> pd.DataFrame:
    return study.draw(replicate)


def split_cases(study: Study, replicate: int, log: pd.DataFrame) -> pd.DataFrame:
    """Mark a random share of each judge's cases for training, and drop what no model may see."""
    judge = log["judge"].to_numpy() - min(log["judge"].min(), 0)  # a rule is a judge of its own
    order = np.argsort(judge + study.rng(replicate, SPLIT).random(len(log)))
    caseload = np.bincount(judge)
    place = np.empty(len(log), dtype=int)
    place[order] = np.arange(len(log)) - np.repeat(np.cumsum(caseload) - caseload, caseload)
    training_cases = np.clip(np.round(caseload * study.train_share), 1, caseload - 1)
    hidden = [name for name in ("z", "w") if name in log and name not in study.features]
    shown = {name: column for name, column in log.items() if name not in hidden}
    return pd.DataFrame(shown | {TRAIN: place < training_cases[judge]}, copy=False)


def score_test_cases(study: Study, replicate: int, log: pd.DataFrame) -> pd.DataFrame:
    """Fit on the accepted training cases; return the test cases with their scores."""
    marked = log[TRAIN].to_numpy()
    train, test = marked & (log["accepted"].to_numpy() == 1), np.flatnonzero(~marked)
    if not train.any():
        raise InputError("No training case was accepted. Raise max_rate or cases_per_judge.")
    table, outcome = Table(log), np.where(train, log["failed"], np.nan)
    features = pd.DataFrame({name: table.feature(name) for name in study.feature_names})
    encoder, seed = FeatureEncoder.learn(features, Notes()), study.start(replicate, FIT)
    model = own_classifier(study.model, seed)
    if np.nanmin(outcome) == np.nanmax(outcome):
        score = np.full(len(test), np.nanmax(outcome))
    else:
        with blamed(f"The model {study.model}"):
            score = Fitted.of(model, encoder, features, outcome, seed).risk(features.take(test))
    kept = {name: column.array[test] for name, column in log.items() if name != TRAIN}
    return pd.DataFrame(kept | {SCORE: score}, copy=False)


def estimate_curves(study: Study, replicate: int, test: pd.DataFrame) -> pd.DataFrame:
    judge = test["judge"].to_numpy()
    roles = {
        "decision_maker": "judge",
        "decision": "accepted",
        "outcome": "failed",
        "score": SCORE,
        "features": study.feature_names,
        "strata": "court" if "court" in test else None,
        "cluster": "case" if "case" in test else None,
        "automatic": AUTOMATIC if AUTOMATIC in judge else None,
        "incumbent": "incumbent" if study.simulation.rule_cutoffs else None,
        "date": "date" if len(study.simulation.rule_cutoffs or []) > 1 else None,
        "lenient": pd.unique(judge[test["lenient"]]) if "lenient" in test else None,
    }
    study.start(replicate, ESTIMATE)
    log = DecisionLog.read(Table(test), LogOptions.checked(roles))
    return curves_beside_truth(study, log, test["would_fail"].to_numpy()[log.row])


def curves_beside_truth(study: Study, log: DecisionLog, would_fail: np.ndarray) -> pd.DataFrame:
    """A row per method and rate. `point` is the grid rate that the row stands for."""
    (score,) = log.scores.values()
    cases, rates = Cases.ranked(log, score.risk), np.array(study.rates)
    truth, tables = cases.ranking.failure_curve(would_fail[cases.row]), []
    first, last = min(rates[0], rates[0].round(1)), max(rates[-1], rates[-1].round(1))
    for given in study.methods:
        method = resolve(given, would_fail).given(study.method_parameters)
        fit = method.fit(cases) if method.suits(log) else NoAnswer()
        curve = fit.curve(rates)
        point = curve.acceptance_rate.round(1) if method.own_rates else curve.acceptance_rate
        low, high = curve.limits(study.confidence)
        columns: dict[str, Any] = {
            "method": method.name,
            "point": point,
            "acceptance_rate": curve.acceptance_rate,
            "failure_rate": curve.failure_rate,
            "ci_low": low,
            "ci_high": high,
            "truth": truth(curve.acceptance_rate),
            "warned": bool(fit.warnings),
        }
        on_grid = (first <= point) & (point <= last)
        tables.append({k: np.broadcast_to(v, point.shape)[on_grid] for k, v in columns.items()})
    # One DataFrame for each method would cost more than most methods do.
    table = {name: np.concatenate([part[name] for part in tables]) for name in tables[0]}
    lenient = {"agreement": agreement_rate(cases), "lenient_caseload": len(cases.lenient)}
    return pd.DataFrame(table | lenient)


def simulate_batch(study: Study, replicates: Iterable[int]) -> pd.DataFrame:
    logs = stack(dict(_drawn(study, replicates)))
    mixed = [name for name in logs if "mixed" in pd.api.types.infer_dtype(logs[name])]
    return logs.astype(dict.fromkeys(mixed, "string"))  # Parquet gives a column one type


def apply_to_batch(step: Step, study: Study, batch: pd.DataFrame) -> pd.DataFrame:
    tables = {}
    for replicate, log in batch.groupby("replicate"):
        with _named_in_errors(study, replicate):
            tables[replicate] = step(study, replicate, log.drop(columns="replicate"))
    return stack(tables)


def run_batch(study: Study, replicates: Iterable[int]) -> pd.DataFrame:
    """All four steps, keeping only the curves."""
    return _curves(study, _scored(study, replicates))


def score_batch(study: Study, replicates: Iterable[int]) -> dict[int, pd.DataFrame]:
    """The first three steps, for several jobs to share. Apart, each log keeps its own types."""
    return dict(_scored(study, replicates))


def estimate_batch(study: Study, replicates: Iterable[int], scored: Path) -> pd.DataFrame:
    """The last step, on what `score_batch` gave."""
    logs = pd.read_pickle(scored)
    return _curves(study, ((replicate, logs[replicate]) for replicate in replicates))


def _drawn(study: Study, replicates: Iterable[int]) -> Logs:
    for turn, replicate in enumerate(replicates):
        with _named_in_errors(study, replicate):
            log = simulate_cases(study, replicate)
            if study.world and not turn and not log.equals(simulate_cases(study, replicate)):
                raise InputError(
                    f"The world {study.world} gave two different logs for one seed, so methods "
                    "could not be compared. Draw from np.random.default_rng(seed) inside it."
                )
        yield replicate, log


def _scored(study: Study, replicates: Iterable[int]) -> Logs:
    for replicate, log in _drawn(study, replicates):
        with _named_in_errors(study, replicate):
            test = score_test_cases(study, replicate, split_cases(study, replicate, log))
        yield replicate, test


def _curves(study: Study, scored: Logs) -> pd.DataFrame:
    curves = {}
    for replicate, test in scored:
        with _named_in_errors(study, replicate):
            curves[replicate] = estimate_curves(study, replicate, test)
    return stack(curves)


def _named_in_errors(study: Study, replicate: int) -> AbstractContextManager[None]:
    seed = study.seed_of(replicate, SIMULATE)
    return prefixed(f"In replicate {replicate}, whose seed is {seed}:")


def stack(tables: dict[int, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["replicate"]).reset_index(0).reset_index(drop=True)
