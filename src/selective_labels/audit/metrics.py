"""How well a score ranks all cases and each subgroup, and whether it is right as a probability.

Every array has an entry for each distinct score, lowest risk first. Counts may be fractions. `auc`
and `ks` also take a row for each of several logs.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.audit.verdicts import BestEstimate
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.columns import Score
from selective_labels.decision_log.ranking import equal_bands
from selective_labels.methods.method import Fit
from selective_labels.methods.selection.cells import Cells
from selective_labels.methods.selection.draws import Completed, Draws
from selective_labels.methods.selection.method import SelectionFit

MOST_TRIED = 2**16  # counts of unseen failures; between them a metric moves by about 1e-5
MOST_SCORES = 2**16  # beyond this, neighbours count as tied, which moves a metric by about 1e-5
Row = dict[str, Any]
FIGURES = ["estimate", "ci_low", "ci_high", "accepted_only", "lower_bound", "upper_bound"]
METRICS = ["metric", *FIGURES, "column", "group", "note"]
CALIBRATION = ["predicted", "cases", *FIGURES, "column", "group"]
CALIBRATION_BANDS = 10


def auc(failures: np.ndarray, successes: np.ndarray) -> Any:
    """The chance that a failure is rated riskier than a success. A tie counts half."""
    successes = _shares(successes)
    return np.sum(_shares(failures) * (np.cumsum(successes, axis=-1) - successes / 2), axis=-1)


def ks(failures: np.ndarray, successes: np.ndarray) -> Any:
    """The most by which a cut-off's share of the successes exceeds its share of the failures."""
    return np.cumsum(_shares(successes) - _shares(failures), axis=-1).max(axis=-1, initial=0)


def auc_bounds(
    failures: np.ndarray, successes: np.ndarray, unseen: np.ndarray
) -> tuple[float, float]:
    """If k unseen cases fail, it is lowest when they are the k safest, and highest the other way.

    By Mann and Whitney, AUC = (the failures' sum of mid-ranks − F²/2) / (F·S), for F failures and
    S successes. The extremes are then taken over k.
    """
    size = failures + successes + unseen
    rank, total = np.cumsum(size) - size / 2, int(unseen.sum())
    k = np.linspace(0, total, min(total, MOST_TRIED) + 1).round()
    counted, rank_sum = (np.append(0, np.cumsum(terms)) for terms in (unseen, unseen * rank))
    safest = np.interp(k, counted, rank_sum)
    riskiest = rank_sum[-1] - np.interp(total - k, counted, rank_sum)
    failed = failures.sum() + k
    known, pairs = failures @ rank - failed**2 / 2, failed * (size.sum() - failed)
    return float(np.min((known + safest) / pairs)), float(np.max((known + riskiest) / pairs))


def ks_bounds(
    failures: np.ndarray, successes: np.ndarray, unseen: np.ndarray
) -> tuple[float, float]:
    """At a cut-off, the gap is widest if just the unseen cases above it fail.

    With k unseen failures, every gap is narrowest when they are the k safest. Raising k then
    narrows the gaps above those cases, and widens the gaps among them. So the least KS lies where
    the widest of each kind cross, which bisection finds.
    """
    failed, succeeded, hidden = (np.cumsum(counts) for counts in (failures, successes, unseen))
    total = int(hidden[-1])

    def gaps(k: np.ndarray | int, of_k_below: np.ndarray) -> np.ndarray:
        good = (succeeded + hidden - of_k_below) / (succeeded[-1] + total - k)
        return good - (failed + of_k_below) / (failed[-1] + k)

    def widest(k: int) -> tuple[float, float]:
        among, above = np.split(gaps(k, np.minimum(hidden, k)), [hidden.searchsorted(k, "right")])
        return among.max(initial=0), above.max(initial=0)

    crossing = bisect_left(range(total), True, key=lambda k: bool(np.greater_equal(*widest(k))))
    lowest = min(max(widest(k)) for k in (max(crossing - 1, 0), crossing))
    return float(lowest), float(gaps(total - hidden, np.zeros_like(hidden)).max(initial=0))


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300)


@dataclass(frozen=True)
class Outcomes:
    """Arrays have an entry for each distinct score. They count cases, whatever their amounts."""

    cases: Cases
    confidence: float
    starts: np.ndarray  # each score's first position
    size: np.ndarray
    failures: np.ndarray
    successes: np.ndarray
    unseen: np.ndarray
    expected: np.ndarray  # all failures, seen or not, if there are `draws`
    draws: Draws | None

    @classmethod
    def of(cls, cases: Cases, fit: Fit | None, confidence: float) -> Self:
        starts = _starts(cases.score)

        def total(values: np.ndarray) -> np.ndarray:
            counted = values if cases.count is None else values * cases.count
            return np.add.reduceat(counted, starts, dtype=float)

        failures, seen, unseen = total(cases.outcome), total(cases.observed), total(~cases.observed)
        expected, draws = failures, None
        if cases.accepted.all():
            expected, draws = total(cases.expected_failed), Draws(Cells.of(cases), None)
        elif isinstance(fit, SelectionFit):
            expected, draws = total(fit.risk()), fit.draws
        return cls(
            cases,
            confidence,
            starts,
            seen + unseen,
            failures,
            seen - failures,
            unseen,
            expected,
            draws,
        )

    def with_interval(
        self, estimate: float, figure: Callable[[Completed], np.ndarray], cases: float
    ) -> dict[str, float]:
        """By the rule of three, a figure made of so many `cases` is never surer than 3 / cases."""
        assert self.draws is not None
        below, above = np.hypot(self.draws.margins(figure, self.confidence), 3 / cases)
        limits = {"ci_low": max(estimate - below, 0), "ci_high": min(estimate + above, 1)}
        return {"estimate": estimate, **limits}


def _starts(sorted_score: np.ndarray) -> np.ndarray:
    rises = sorted_score[1:] != sorted_score[:-1]
    if np.count_nonzero(rises) < MOST_SCORES:
        return np.append(0, np.flatnonzero(rises) + 1)
    return equal_bands(sorted_score, MOST_SCORES)[:-1]


MEASURES = {"auc": (auc, auc_bounds), "ks": (ks, ks_bounds)}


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
    if cases.log.decisions.amount is not None:  # large ones may fail more often than small ones
        cases = replace(cases, weight=cases.count)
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
    unit = outcomes.cases.counts.min()  # the bounds count whole unseen failures
    lower, upper = bounds(*(counts / unit for counts in (*seen, outcomes.unseen)))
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
    count = None if outcomes.cases.count is None else outcomes.cases.count[scored]
    edges = scored.start + equal_bands(risk[scored], CALIBRATION_BANDS, count)
    positions = np.append(outcomes.starts, len(risk))
    for first, end in pairwise(np.unique(np.searchsorted(positions, edges))):
        rows = slice(positions[first], positions[end])
        predicted = np.average(risk[rows], weights=outcomes.cases.counts[rows])
        rates = _failure_rates(outcomes, slice(first, end), rows)
        yield {"predicted": predicted + score.higher_is_safer, **rates}


def _failure_rates(outcomes: Outcomes, band: slice, rows: slice) -> Row:
    size, failures, successes = (
        counts[band].sum() for counts in (outcomes.size, outcomes.failures, outcomes.successes)
    )
    row = {
        "cases": round(size),
        "accepted_only": failures / (failures + successes) if failures + successes else np.nan,
        "lower_bound": failures / size,
        "upper_bound": 1 - successes / size,
    }
    if outcomes.draws is None:
        return row
    edges = outcomes.draws.cells.edges
    inside = np.diff(np.clip(edges, rows.start, rows.stop)) / np.diff(edges)  # of each drawn band

    def failure_rate(logs: Completed) -> np.ndarray:
        return logs.failures @ inside / np.maximum(logs.cases @ inside, 1e-300)

    estimate = outcomes.expected[band].sum() / size
    return row | outcomes.with_interval(estimate, failure_rate, rows.stop - rows.start)


def _scored(sorted_score: np.ndarray) -> slice:
    return slice(sorted_score.searchsorted(-np.inf, "right"), sorted_score.searchsorted(np.inf))


def _table(rows: list[Row], columns: list[str]) -> pd.DataFrame:
    numbers = dict.fromkeys([*FIGURES, "predicted"], float) | {"cases": int}

    def column(name: str) -> Any:
        values = [row.get(name) for row in rows]
        return np.array(values, numbers[name]) if name in numbers else pd.array(values, "string")

    return pd.DataFrame({name: column(name) for name in columns})
