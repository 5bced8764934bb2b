"""Fill in the rejected cases from the selection model, and read off the curve."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.special import chdtrc

from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decisions import FAILED, REJECTED, SUCCEEDED
from selective_labels.decision_log.leniency import NARROW_SPREAD
from selective_labels.methods.contraction import whole_envelope
from selective_labels.methods.curve import FINE_RATES, Curve, Interval
from selective_labels.methods.method import Fit, Method, NoAnswer
from selective_labels.methods.selection.bivariate import NotConverged
from selective_labels.methods.selection.cells import Cells
from selective_labels.methods.selection.draws import Completed, Draws, Rejects
from selective_labels.methods.selection.groups import GROUPS
from selective_labels.methods.selection.probit import Probit

FEWEST_OUTCOMES = 20  # of each kind
CLEAR_EVIDENCE = 2  # standard errors
# The curve is held inside the bounds' interval at this level, whatever level is reported.
CLIPPING_CONFIDENCE = 0.95
SCORE_RANGES = 3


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
    passed_check="Failures fall where the selection model expects them.",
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
        return Draws(self._cells, self._rejects)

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


@dataclass(frozen=True)
class Misfit:
    """Failures seen against failures expected, by leniency group and third of the score."""

    p_value: float
    size: float  # failures out of place, as a share of all that were seen

    @classmethod
    def of(cls, cells: Cells, probit: Probit) -> Self:
        counts = cells.counts
        chance, slope = probit.states
        seen_chance = chance[:, SUCCEEDED] + chance[:, FAILED]
        risk = chance[:, FAILED] / seen_chance
        risk_slope = (1 - risk[:, None]) * slope[:, FAILED] - risk[:, None] * slope[:, SUCCEEDED]
        seen = counts[:, SUCCEEDED:].sum(axis=1)

        third = (SCORE_RANGES * (np.cumsum(cells.band_share) - cells.band_share / 2)).astype(int)
        group = np.where(cells.by_person, cells.group, GROUPS)
        block = np.eye(SCORE_RANGES * (GROUPS + 1))[third[cells.band] * (GROUPS + 1) + group]
        block *= probit.designs[1].any(axis=1, keepdims=True)  # it may skip the rule's
        block = block[:, seen @ block > 0]
        surprise = np.zeros_like(chance)
        surprise[:, SUCCEEDED], surprise[:, FAILED] = -risk, 1 - risk
        influence = surprise[..., None] * block[:, None]
        residual = counts.ravel() @ influence.reshape(counts.size, -1)

        # One failure's worth of variance keeps nearly empty blocks from dominating.
        variance = (seen * risk * (1 - risk)) @ block + 1
        fitted = block.T @ (risk_slope * (seen / seen_chance)[:, None])
        covariance = np.diag(variance) - fitted @ probit.covariance @ fitted.T
        covariance += 0.05 * np.diag(variance)
        clustering, by_block = 1.0, influence.reshape(counts.size, -1).T
        if cells.cases.cluster is not None:
            independent = by_block**2 @ counts.ravel()
            clustering = max(np.mean((cells.sums.variance(by_block) + 1) / (independent + 1)), 1)
        if error := cells.forecast_error:
            covariance += (moved := by_block @ error.of_fit) @ moved.T
        statistic = residual @ np.linalg.solve(covariance, residual) / clustering
        size = np.abs(residual).sum() / counts[..., FAILED].sum()
        return cls(float(chdtrc(len(residual), statistic)), float(size))

    @property
    def serious(self) -> bool:
        """A large log rejects any model, so the misfit must also be large enough to matter."""
        return self.p_value < 0.01 and self.size > 0.03
