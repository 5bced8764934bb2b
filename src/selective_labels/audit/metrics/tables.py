"""The tables `metrics` and `calibration`, for all cases and for each subgroup."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.audit.metrics import separation
from selective_labels.audit.metrics.outcomes import Outcomes
from selective_labels.audit.verdicts import BestEstimate
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.columns import Score
from selective_labels.decision_log.ranking import equal_bands
from selective_labels.methods.selection.draws import Completed

Row = dict[str, Any]
FIGURES = ["estimate", "ci_low", "ci_high", "accepted_only", "lower_bound", "upper_bound"]
METRICS = ["metric", *FIGURES, "column", "group", "note"]
CALIBRATION = ["predicted", "cases", *FIGURES, "column", "group"]
CALIBRATION_BANDS = 10
MEASURES = {
    "auc": (separation.auc, separation.auc_bounds),
    "ks": (separation.ks, separation.ks_bounds),
}


def metric_tables(
    cases: Cases, score: Score, best: BestEstimate, confidence: float
) -> dict[str, pd.DataFrame]:
    metrics, calibration = [], []
    is_probability = score.is_probability
    for names, outcomes in _populations(cases, best, confidence):
        metrics += [row | names for row in _metrics(outcomes)]
        if is_probability:
            calibration += [row | names for row in _calibration(outcomes, score)]
    return {
        "metrics": _table(metrics, METRICS),
        "calibration": _table(calibration, CALIBRATION),
    }


def _populations(
    cases: Cases, best: BestEstimate, confidence: float
) -> Iterator[tuple[Row, Outcomes]]:
    """A subgroup is fitted afresh, since a score may mean something else there."""
    fit, method = best.fit, best.method if best.selection else None
    if cases.weight is not None:  # large amounts may fail more often than small ones
        cases = replace(cases, weight=None)
        fit = method.fit(cases) if method else None
    yield {"column": None, "group": None}, Outcomes.of(cases, fit, confidence)
    for column, name, members in cases.subgroups():
        fit = method.fit(members) if method else None
        yield {"column": column, "group": name}, Outcomes.of(members, fit, confidence)


def _metrics(outcomes: Outcomes) -> list[Row]:
    if not (outcomes.failures.any() and outcomes.successes.any()):
        note = "It needs a failure and a success among the accepted cases."
        return [{"metric": metric, "note": note} for metric in ("auc", "gini", "ks")]
    auc, ks = _measure(outcomes, "auc"), _measure(outcomes, "ks")
    gini = {name: 2 * value - 1 for name, value in auc.items()}
    note = "" if outcomes.draws else "The rejected cases' outcomes can't be estimated."
    rows = {"auc": auc, "gini": gini, "ks": ks}
    return [{"metric": metric, **row, "note": note} for metric, row in rows.items()]


def _measure(outcomes: Outcomes, metric: str) -> dict[str, float]:
    measure, bounds = MEASURES[metric]
    seen = outcomes.failures, outcomes.successes
    lower, upper = bounds(*seen, outcomes.unseen)
    row = {"accepted_only": measure(*seen), "lower_bound": lower, "upper_bound": upper}
    if outcomes.draws is None:
        return row
    failures = outcomes.expected
    return row | outcomes.with_interval(
        measure(failures, outcomes.size - failures),
        lambda logs: measure(logs.failures, logs.cases - logs.failures),
        len(outcomes.cases),
    )


def _calibration(outcomes: Outcomes, score: Score) -> Iterator[Row]:
    """A row for each tenth of the scored cases. A safety score is read as the chance of success."""
    risk, scored = outcomes.cases.score, _scored(outcomes.cases.score)
    if scored.start == scored.stop:
        return
    edges = scored.start + equal_bands(risk[scored], CALIBRATION_BANDS)
    positions = np.append(outcomes.starts, len(risk))
    for first, end in pairwise(np.unique(np.searchsorted(positions, edges))):
        predicted = risk[positions[first] : positions[end]].mean() + score.higher_is_safer
        yield {"predicted": predicted, **_failure_rates(outcomes, slice(first, end))}


def _failure_rates(outcomes: Outcomes, band: slice) -> Row:
    size, failures, successes = (
        counts[band].sum() for counts in (outcomes.size, outcomes.failures, outcomes.successes)
    )
    row = {
        "cases": size,
        "accepted_only": failures / (failures + successes) if failures + successes else np.nan,
        "lower_bound": failures / size,
        "upper_bound": 1 - successes / size,
    }
    if outcomes.draws is None:
        return row
    edges, first = outcomes.draws.cells.edges, outcomes.starts[band.start]
    inside = np.diff(np.clip(edges, first, first + size)) / np.diff(edges)  # of each drawn band

    def failure_rate(logs: Completed) -> np.ndarray:
        return logs.failures @ inside / np.maximum(logs.cases @ inside, 1e-300)

    return row | outcomes.with_interval(outcomes.expected[band].sum() / size, failure_rate, size)


def _scored(sorted_score: np.ndarray) -> slice:
    return slice(sorted_score.searchsorted(-np.inf, "right"), sorted_score.searchsorted(np.inf))


def _table(rows: list[Row], columns: list[str]) -> pd.DataFrame:
    numbers = dict.fromkeys([*FIGURES, "predicted"], float) | {"cases": int}

    def column(name: str) -> Any:
        values = [row.get(name) for row in rows]
        return np.array(values, numbers[name]) if name in numbers else pd.array(values, "string")

    return pd.DataFrame({name: column(name) for name in columns})
