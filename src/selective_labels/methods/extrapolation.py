"""Extrapolate from people's records to someone who accepts every case.

It follows the idea of Arnold, Dobbie and Hull (2022) and of Angelova, Dobbie and Yang (2023).
Among the cases under a cut-off, a caseload j in stratum s has the acceptance rate aⱼ, and its
accepted cases fail at the rate yⱼ. Fit, with those cases as weights,

    yⱼ = αₛ + β₁·(aⱼ − 1) + … + β_d·(aⱼ − 1)ᵈ,

so that αₛ is the rate at which all of the stratum's cases under the cut-off would fail.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from selective_labels.core.errors import InputError
from selective_labels.core.keys import paired
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import CellSums
from selective_labels.decision_log.decisions import IS_ACCEPTED, IS_FAILED, IS_OBSERVED, STATES
from selective_labels.methods.curve import Curve, Interval, critical_value, share_interval
from selective_labels.methods.human import short_records


class _Reading(NamedTuple):
    """The failure rate at one cut-off, and each caseload's and state's influence on it."""

    failure_rate: float
    influence: np.ndarray
    freedom: int  # caseloads, less strata


def extrapolation(cases: Cases, rates: np.ndarray, degree: int = 1) -> Curve:
    """Σₛ αₛ·(stratum s's cases under the cut-off) / all cases, where acceptance rates differ."""
    if degree not in (1, 2):
        raise InputError(f"The degree of extrapolation must be 1 or 2, not {degree!r}.")
    cell, stratum = paired(cases.caseload, cases.state, STATES), cases.log.caseloads.stratum
    readings, size = {}, len(stratum) * STATES
    for rate in rates:
        totals = CellSums(cell, size, None, _share_under(cases, rate), pending=cases.open).totals
        if reading := _regress(totals.reshape(-1, STATES), stratum, int(degree)):
            readings[rate] = reading
    if not readings:
        return Curve.undefined(
            "Extrapolation gives no estimate: it needs more colleagues whose rates differ."
        )
    reached = np.array(list(readings))
    failure_rate = np.clip([reading.failure_rate for reading in readings.values()], 0, reached)
    interval = partial(_interval, cases, cell, readings, degree)
    return Curve(reached, failure_rate, interval, short_records(cases.log, "Extrapolation"))


def _share_under(cases: Cases, rate: float) -> np.ndarray:
    """Each case's share of the whole log, as far as the model accepts it at this rate."""
    size = cases.ranking.size
    return cases.ranking.cutoff(rate * size).kept(cases.score) * cases.weights / size


def _regress(totals: np.ndarray, stratum: np.ndarray, degree: int) -> _Reading | None:
    """`totals` is caseloads × states. Strata with no outcome yet are taken to be like the rest."""
    under, weight = totals.sum(axis=1), totals @ IS_OBSERVED
    if not weight.any():
        return None
    shortfall = _ratio(totals @ IS_ACCEPTED, under) - 1
    failed = _ratio(totals @ IS_FAILED, weight)
    stratum_weight = np.bincount(stratum, weight)

    def stratum_mean(values: np.ndarray) -> np.ndarray:
        return _ratio(np.bincount(stratum, weight * values), stratum_weight)[stratum]

    powers = shortfall[:, None] ** np.arange(1, degree + 1)
    means = np.column_stack([stratum_mean(power) for power in powers.T])
    centred = powers - means
    gram = centred.T @ (weight[:, None] * centred)
    distance = weight @ means**2
    if distance.any() and np.linalg.eigvalsh(gram)[0] <= 1e-12 * weight.sum():
        return None
    to_slopes = np.linalg.pinv(gram) @ (weight[:, None] * centred).T
    stands_for = np.bincount(stratum, under) * (stratum_weight > 0)
    stands_for *= under.sum() / stands_for.sum()
    # The estimate is linear in the yⱼ: each stratum's mean, moved along the slopes to aⱼ = 1.
    in_mean = weight * _ratio(stands_for, stratum_weight)[stratum]
    leverage = in_mean - in_mean @ powers @ to_slopes
    fitted = stratum_mean(failed) + centred @ (to_slopes @ failed)
    influence = _ratio(leverage, weight)[:, None] * (IS_FAILED - fitted[:, None] * IS_OBSERVED)
    return _Reading(
        float(leverage @ failed), influence, int(np.sum(weight > 0) - np.sum(stratum_weight > 0))
    )


def _interval(
    cases: Cases, cell: np.ndarray, readings: dict[float, _Reading], degree: int, confidence: float
) -> Interval:
    """The wider of the errors by case and by person. It takes the fitted form as right."""
    limits = []
    for rate, reading in readings.items():
        weight, size = _share_under(cases, rate), reading.influence.size
        variance = max(
            CellSums(cell, size, unit, weight, pending=cases.open).variance(reading.influence)[0]
            for unit in (cases.cluster, cases.decision_maker)
        )
        critical = critical_value(confidence, reading.freedom - degree + 1)
        estimate = np.clip(reading.failure_rate, 0, rate)
        limits.append(share_interval(estimate, rate, variance, critical, len(cases)))
    low, high = np.transpose(limits)
    return low, high


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
