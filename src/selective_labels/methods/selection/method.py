"""Fill in the rejected cases from the selection model, and read off the curve."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from scipy.special import expit, logit

from selective_labels.log.cases import Cases
from selective_labels.log.decisions import FAILED, REJECTED, SUCCEEDED, UNKNOWN
from selective_labels.log.leniency import NARROW_SPREAD
from selective_labels.methods.contraction import whole_envelope
from selective_labels.methods.curve import FINE_RATES, Curve, Interval
from selective_labels.methods.method import Fit, Method, NoAnswer
from selective_labels.methods.selection.bivariate import TINY, NotConverged
from selective_labels.methods.selection.cells import Cells
from selective_labels.methods.selection.misfit import Misfit
from selective_labels.methods.selection.probit import Probit
from selective_labels.methods.uncertainty import critical_value, share_interval

FEWEST_OUTCOMES = 20  # of each kind
CLEAR_EVIDENCE = 2  # standard errors
# The model's form is never quite right, so no log makes the failures that it fills in surer than
# a count of them among this many cases would be.
FORM_IS_WORTH = 10_000
# The curve is held inside the bounds' interval at this level, whatever level is reported.
CLIPPING_CONFIDENCE = 0.95


def fit(cases: Cases) -> Fit:
    """Use every decision-maker's cases. The curve is defined at all rates, or at none."""
    if not cases.log.leniency.beyond_chance:
        return _no_estimate("leniency varies no more than chance")
    failures = np.count_nonzero(cases.failed)
    if min(failures, np.count_nonzero(cases.observed) - failures) < FEWEST_OUTCOMES:
        return _no_estimate(f"it needs {FEWEST_OUTCOMES} failures and as many successes")
    cells = Cells.of(cases)
    if cells.spread == 0:
        return _no_estimate("decision-makers have too few cases to show who is lenient")
    try:
        probit = Probit.fit(cells.counts)
    except (NotConverged, np.linalg.LinAlgError):
        return _no_estimate("its fit did not converge")
    if cells.spread < NARROW_SPREAD and probit.hunch_evidence < CLEAR_EVIDENCE:
        return _no_estimate(
            "people's records differ too little to show whether they know more than the score"
        )
    return _SelectionFit(cells, probit)


SELECTION_MODEL = Method(
    "selection_model",
    "Selection model",
    fit,
    default=True,
    needs_people=True,
    precedence=2,
    passed_check="Failures fall where the selection model expects them, by score and leniency.",
)


def _no_estimate(reason: str) -> Fit:
    return NoAnswer(
        f"The selection model gives no estimate: {reason}. The best estimate falls back on "
        "contraction, which flatters the model if people know more than the score."
    )


class _SelectionFit(Fit):
    has_risk = True

    def __init__(self, cells: Cells, probit: Probit) -> None:
        self._cases, self._cells, self._probit = cells.cases, cells, probit
        best_case, worst_case = self._cases.once(whole_envelope, CLIPPING_CONFIDENCE)
        self._floor = np.maximum.accumulate(best_case.failure_rate)
        self._ceiling = np.minimum.accumulate(worst_case.failure_rate[::-1])[::-1]
        self.warnings = tuple(self._warnings())

    def curve(self, rates: np.ndarray) -> Curve:
        limits = (np.interp(rates, FINE_RATES, limit) for limit in (self._floor, self._ceiling))
        failure_rate = np.clip(self._unclipped(rates), *limits)
        return Curve(rates, failure_rate, partial(self._interval, rates, failure_rate))

    def risk(self) -> np.ndarray:
        risk = np.repeat(self._probit.rejected_risk[0], self._cells.band_size)
        np.copyto(risk, self._cases.expected_failed, where=self._cases.accepted)
        return risk

    def risk_if_rejected(self, positions: np.ndarray, confidence: float) -> np.ndarray:
        """Each band moves as it covaries with the total, by the delta method on its log-odds."""
        cells, (risk, risk_slope) = self._cells, self._probit.rejected_risk
        rejected = cells.counts[..., REJECTED].sum(axis=1) / cells.counts.sum()
        total_slope = rejected @ risk_slope
        pull = self._probit.covariance @ total_slope[:, None]
        from_fit = cells.variance(self._through_fit(pull)) + np.sum(pull**2)
        error = np.sqrt(from_fit + rejected @ risk / FORM_IS_WORTH)
        reach = critical_value(confidence, cells.independent_units()) * error
        move = reach * (risk_slope @ pull / (total_slope @ pull + TINY**2))[:, 0]
        by_band = expit(logit(risk) + np.outer([0, -1, 1], move / (risk * (1 - risk) + TINY)))
        return by_band[:, np.searchsorted(np.cumsum(cells.band_size), positions, "right")]

    @cached_property
    def _unclipped(self) -> Callable[[np.ndarray], np.ndarray]:
        return self._cases.ranking.failure_curve(self.risk())

    def _warnings(self) -> Iterator[str]:
        if self._cells.spread < NARROW_SPREAD:
            cause = (
                "Leniency varies so little"
                if self._cases.log.leniency.narrow
                else "Leniency varies, but people's records show so little of who is lenient"
            )
            yield (
                f"{cause} that the selection model's estimate leans on its assumed form more than "
                "on the log."
            )
        if (misfit := Misfit.of(self._cells, self._probit)).serious:
            yield (
                f"The log contradicts the selection model: {misfit.size:.0%} of failures are not "
                "where it expects them, by score and leniency, which is beyond chance."
            )
        fitted = self._unclipped(FINE_RATES)
        if np.abs(fitted - np.clip(fitted, self._floor, self._ceiling)).max() > 0.02 * fitted[-1]:
            yield (
                "The log contradicts the selection model: its curve left the bounds, and was moved "
                "back inside them."
            )

    def _interval(self, rates: np.ndarray, failure_rate: np.ndarray, confidence: float) -> Interval:
        """The delta method. A case counts through its own outcome, and through the fit.

        Its own part is kept·(outcome − m) + m·r − F: an accepted case adds its outcome, and
        displaces one of the marginal risk m. Through the fit it is its score vector times
        `pull`, the covariance times ∂F/∂coefficients. Unit priors add |pull|².
        """
        cells, probit = self._cells, self._probit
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

        pull = probit.covariance @ (risk_slope.T @ (kept * tally[:, [REJECTED]] / total))
        from_priors = np.sum(pull**2, axis=0)
        variance = cells.variance(own[:, None] / total + self._through_fit(pull)) + from_priors
        critical = critical_value(confidence, cells.independent_units())
        low, high = share_interval(failure_rate, rates, variance, critical, total)
        from_form = critical * np.sqrt(risk * tally[:, REJECTED] / total @ kept / FORM_IS_WORTH)
        low = np.maximum(failure_rate - np.hypot(failure_rate - low, from_form), 0)
        high = np.minimum(failure_rate + np.hypot(high - failure_rate, from_form), rates)
        return np.floor(low * total) / total, high  # none may fail, though it never expects so

    def _through_fit(self, pull: np.ndarray) -> np.ndarray:
        """The score vector of a case in each cell and state, times `pull`."""
        chance, slope = self._probit.states
        return (slope / chance[..., None] @ pull).reshape(*self._cells.counts.shape, -1)
