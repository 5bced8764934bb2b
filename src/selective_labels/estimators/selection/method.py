"""Fill in the rejected cases from the selection model, and read off the curve."""

from functools import partial

import numpy as np

from selective_labels.estimators.cases import FAILED, REJECTED, SUCCEEDED, UNKNOWN, Cases
from selective_labels.estimators.contraction import envelope
from selective_labels.estimators.curve import FINE_RATES, Curve, Interval
from selective_labels.estimators.leniency import NARROW_SPREAD, Leniency
from selective_labels.estimators.selection.cells import Cells
from selective_labels.estimators.selection.misfit import Misfit
from selective_labels.estimators.selection.probit import NotConverged, Probit
from selective_labels.estimators.uncertainty import critical_value, share_interval

FEWEST_OUTCOMES = 20  # of each kind
# The curve is held inside the bounds' interval at this level, whatever level is reported.
CLIPPING_CONFIDENCE = 0.95


def selection_model(cases: Cases, rates: np.ndarray) -> Curve:
    """Use every decision-maker's cases. Defined at all rates, or at none."""
    decisions = cases.decisions
    if not Leniency.of(decisions.postings).beyond_chance:
        return _no_estimate("leniency varies no more than chance")
    if decisions.postings.counts[:, SUCCEEDED:].sum(axis=0).min() < FEWEST_OUTCOMES:
        return _no_estimate(f"it needs {FEWEST_OUTCOMES} failures and as many successes")
    cells = Cells.of(cases)
    if cells.spread == 0:
        return _no_estimate("decision-makers have too few cases to show who is lenient")
    try:
        probit = Probit.fit(cells.counts)
    except (NotConverged, np.linalg.LinAlgError):
        return _no_estimate("its fit did not converge")

    filled = np.repeat(probit.rejected_risk[0], cells.band_size)
    np.copyto(filled, cases.expected_failed, where=decisions.accepted)
    fitted = cases.ranking.failure_rate(filled, np.append(FINE_RATES, rates))
    best_case, worst_case = envelope(cases, FINE_RATES, CLIPPING_CONFIDENCE)
    floor = np.maximum.accumulate(best_case.failure_rate)
    ceiling = np.minimum.accumulate(worst_case.failure_rate[::-1])[::-1]
    fine, asked = np.split(fitted, [len(FINE_RATES)])
    failure_rate = np.clip(asked, *(np.interp(rates, FINE_RATES, v) for v in (floor, ceiling)))

    warnings = []
    if cells.spread < NARROW_SPREAD:
        cause = (
            "Leniency varies so little"
            if Leniency.of(decisions.postings).narrow
            else "Leniency varies, but people's records show so little of who is lenient"
        )
        warnings.append(
            f"{cause} that the selection model's estimate leans on its assumed form more than on "
            "the log."
        )
    if (misfit := Misfit.of(cells, probit)).serious:
        warnings.append(
            f"The log contradicts the selection model: {misfit.size:.0%} of failures are not where "
            "it expects them, by score and leniency, which is beyond chance."
        )
    if np.max(np.abs(fine - np.clip(fine, floor, ceiling))) > 0.02 * fine[-1]:
        warnings.append(
            "The log contradicts the selection model: its curve left the bounds, and was moved "
            "back inside them."
        )
    interval = partial(_interval, cells, probit, rates, failure_rate)
    return Curve(rates, failure_rate, interval, tuple(warnings))


def _no_estimate(reason: str) -> Curve:
    return Curve.undefined(f"The selection model gives no estimate: {reason}.")


def _interval(
    cells: Cells, probit: Probit, rates: np.ndarray, failure_rate: np.ndarray, confidence: float
) -> Interval:
    """The delta method. A case counts through its own outcome, and through the fit."""
    counts, share, (risk, risk_slope) = cells.counts, cells.band_share, probit.rejected_risk
    tally, total = counts.sum(axis=1), counts.sum()
    outcome = np.zeros_like(tally)
    outcome[:, REJECTED], outcome[:, FAILED] = risk, 1
    outcome[:, UNKNOWN] = tally[:, FAILED] / np.maximum(tally[:, SUCCEEDED:].sum(axis=1), 1)

    tops = np.cumsum(share)
    kept = np.clip(1 + (rates - tops[:, None]) / share[:, None], 0, 1)
    band_risk = np.average(outcome, axis=1, weights=tally)
    marginal = band_risk[np.searchsorted(tops[:-1], rates)]
    own = kept[:, None] * (outcome[..., None] - marginal) + marginal * rates - failure_rate

    chance, slope = probit.states
    pull = probit.covariance @ (risk_slope.T @ (kept * tally[:, [REJECTED]] / total))
    through_fit = (slope / chance[..., None] @ pull).reshape(*counts.shape, -1)
    from_priors = np.sum(pull**2, axis=0)
    variance = cells.variance(own[:, None] / total + through_fit) + from_priors
    critical = critical_value(confidence, cells.independent_units())
    low, high = share_interval(failure_rate, rates, variance, critical, total)
    return np.floor(low * total) / total, high  # the model never expects none, but none may fail
