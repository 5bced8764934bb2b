"""Fill in the rejected cases from the selection model, and read off the curve."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decisions import REJECTED
from selective_labels.decision_log.leniency import NARROW_SPREAD
from selective_labels.methods.contraction import whole_envelope
from selective_labels.methods.curve import FINE_RATES, Curve, Interval
from selective_labels.methods.method import Fit, Method, NoAnswer
from selective_labels.methods.selection.bivariate import NotConverged
from selective_labels.methods.selection.cells import Cells
from selective_labels.methods.selection.draws import Completed, Draws
from selective_labels.methods.selection.misfit import Misfit
from selective_labels.methods.selection.probit import Probit
from selective_labels.methods.selection.rejects import Rejects

FEWEST_OUTCOMES = 20  # of each kind
CLEAR_EVIDENCE = 2  # standard errors
# The curve is held inside the bounds' interval at this level, whatever level is reported.
CLIPPING_CONFIDENCE = 0.95


def fit(cases: Cases) -> Fit:
    """Use every case. The curve is defined at all rates, or at none.

    Under a rule, the trend among its acceptances stands in where leniency shows too little.
    """
    log = cases.log
    no_estimate = partial(_no_estimate, log.has_people)
    if not log.has_rule and not log.leniency.beyond_chance:
        return no_estimate("leniency varies no more than chance")
    failures = np.count_nonzero(cases.failed)
    if min(failures, np.count_nonzero(cases.observed) - failures) < FEWEST_OUTCOMES:
        return no_estimate(f"it needs {FEWEST_OUTCOMES} failures and as many successes")
    cells = Cells.of(cases)
    if not log.has_rule and cells.counts[~cells.by_person, REJECTED].any():
        return no_estimate("it needs `incumbent`, the score by which the rule rejected cases")
    if not log.has_rule and cells.spread == 0:
        return no_estimate("decision-makers have too few cases to show who is lenient")
    try:
        probit = Probit.fit(cells)
    except (NotConverged, np.linalg.LinAlgError):
        return no_estimate("its fit did not converge")
    if _leans_on_form(cells) and probit.hunch_evidence < CLEAR_EVIDENCE:
        return no_estimate(
            "people's records differ too little to show whether they know more than the score"
        )
    return SelectionFit(cells, probit)


SELECTION_MODEL = Method(
    "selection_model",
    "Selection model",
    fit,
    default=True,
    needs_people=True,
    reads_rule=True,
    precedence=2,
    passed_check="Failures fall where the selection model expects them, by score and leniency.",
)


def _no_estimate(has_people: bool, reason: str) -> Fit:
    fallback = (
        " The best estimate falls back on contraction, which flatters the model if people know "
        "more than the score."
    )
    return NoAnswer(
        f"The selection model gives no estimate: {reason}.{fallback if has_people else ''}"
    )


def _leans_on_form(cells: Cells) -> bool:
    return not cells.cases.log.has_rule and cells.spread < NARROW_SPREAD


class SelectionFit(Fit):
    def __init__(self, cells: Cells, probit: Probit) -> None:
        self._cases, self._cells, self._rejects = cells.cases, cells, Rejects(cells, probit)

    def curve(self, rates: np.ndarray) -> Curve:
        limits = (np.interp(rates, FINE_RATES, limit) for limit in self._floor_and_ceiling)
        failure_rate = np.clip(self._unclipped(rates), *limits)
        return Curve(rates, failure_rate, partial(self._interval, rates, failure_rate))

    def risk(self) -> np.ndarray:
        """Each case's chance of failure, given all that is known of it."""
        risk = self._cells.for_rejects(self._rejects.risk)
        np.copyto(risk, self._cases.expected_failed, where=self._cases.accepted)
        return risk

    def gain(self) -> float:
        """Over the latest rule and its people, had they decided every case of the log."""
        today = self.draws.expected
        return (today.failure_rate - self._unclipped(today.acceptance_rate)).item()

    @cached_property
    def draws(self) -> Draws:
        return Draws.of(self._cells, self._rejects)

    @cached_property
    def warnings(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self._warnings())

    @cached_property
    def _floor_and_ceiling(self) -> Interval:
        best, worst = self._cases.once(whole_envelope, CLIPPING_CONFIDENCE)
        floor = np.maximum.accumulate(best.failure_rate)
        return floor, np.minimum.accumulate(worst.failure_rate[::-1])[::-1]

    @cached_property
    def _unclipped(self) -> Callable[[np.ndarray], np.ndarray]:
        return self._cases.ranking.failure_curve(self.risk())

    def _warnings(self) -> Iterator[str]:
        if _leans_on_form(self._cells):
            cause = "Leniency varies, but people's records show so little of who is lenient"
            if self._cases.log.leniency.narrow:
                cause = "Leniency varies so little"
            yield (
                f"{cause} that the selection model's estimate leans on its assumed form more than "
                "on the log."
            )
        if (misfit := Misfit.of(self._cells, self._rejects.probit)).serious:
            yield (
                f"The log contradicts the selection model: {misfit.size:.0%} of failures are not "
                "where it expects them, by score and leniency, which is beyond chance."
            )
        fitted = self._unclipped(FINE_RATES)
        if np.abs(fitted - np.clip(fitted, *self._floor_and_ceiling)).max() > 0.02 * fitted[-1]:
            yield (
                "The log contradicts the selection model: its curve left the bounds, and was moved "
                "back inside them."
            )

    def _interval(self, rates: np.ndarray, failure_rate: np.ndarray, confidence: float) -> Interval:
        def curves(logs: Completed) -> np.ndarray:
            return np.column_stack([logs.model_failure_rate(rate) for rate in rates])

        below, above = np.hypot(self.draws.margins(curves, confidence), self.draws.none_seen)
        return np.maximum(failure_rate - below, 0), np.minimum(failure_rate + above, rates)
