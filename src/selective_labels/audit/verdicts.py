"""Would the model beat the people? The bounds decide; the estimates only say by how much."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from selective_labels.decision_log.cases import Cases
from selective_labels.methods.baselines import labeled_only
from selective_labels.methods.contraction import CONTRACTION, envelope, whole_envelope
from selective_labels.methods.curve import FINE_RATES, Curve
from selective_labels.methods.human import everyone, leniency_groups
from selective_labels.methods.method import Fit, Method, estimators
from selective_labels.methods.selection.draws import Completed
from selective_labels.methods.selection.method import SelectionFit


@dataclass(frozen=True)
class BestEstimate:
    """The most trusted method that gives a curve. Contraction is tried even if not asked for."""

    method: Method | None
    fit: Fit | None
    curve: Curve  # at `FINE_RATES`
    scale: float = 1.0  # of the fit's failure rates, if it is `pooled`
    place: np.ndarray | slice | None = None  # and then of today's cases, among those of the fit

    @property
    def selection(self) -> SelectionFit | None:
        """The fit, if it gives rejected cases their risks."""
        return self.fit if isinstance(self.fit, SelectionFit) else None

    @classmethod
    def among(cls, fits: Mapping[Method, Fit], cases: Cases) -> Self:
        if cases.log.has_people:
            fits = {CONTRACTION: CONTRACTION.fit(cases), **fits}
        for method in sorted(estimators(list(fits)), key=lambda method: -method.precedence):
            curve = fits[method].curve(FINE_RATES)
            if len(curve.acceptance_rate):
                return cls(method, fits[method], curve)
        return cls(None, None, Curve.undefined())

    def at(self, rates: np.ndarray) -> Curve:
        return self.fit.curve(rates).times(self.scale) if self.fit else Curve.undefined()

    def pooled(
        self, whole: Self, today: Cases, place: np.ndarray | slice, confidence: float
    ) -> Self:
        """This estimate is of `today`, the cases under the latest rule. That of the `whole` log is
        more precise, and replaces it unless they disagree: the score may have worked differently.

        Today's failures may run higher or lower than the whole log's. So its curve is scaled to
        them, until its lead over today's decisions is the gain that it found.
        """
        if whole.selection is None:
            return self
        gain = whole.selection.gain()
        if own := self.selection:
            below, above = own.draws.margins(Completed.gain, confidence)
            if not -below <= gain - own.gain() <= above:
                return self
        found = whole.curve.at(np.array([today.acceptance_rate])).item()
        scale = max(today.human_failure_rate - gain, 0) / found if found > 0 else 1
        return replace(whole, curve=whole.curve.times(scale), scale=scale, place=place)


def human_benchmarks(cases: Cases, confidence: float) -> pd.DataFrame:
    """The people's overall point, then each leniency group's unless there is only one."""
    tables = []
    for comparison, pools in {"overall": everyone, "leniency_group": leniency_groups}.items():
        curve = cases.log.once(pools).curve(cases)
        if comparison == "overall" or len(curve.acceptance_rate) > 1:
            low, high = curve.limits(confidence)
            columns = {
                "comparison": comparison,
                "acceptance_rate": curve.acceptance_rate,
                "human_failure_rate": curve.failure_rate,
                "human_low": low,
                "human_high": high,
                "human_case_share": cases.log.once(pools).case_share,
            }
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def verdicts(cases: Cases, best: BestEstimate, confidence: float) -> pd.DataFrame:
    people, estimate = human_benchmarks(cases, confidence), best.curve
    rate, failures = people["acceptance_rate"].to_numpy(), people["human_failure_rate"].to_numpy()
    human_low, human_high = people["human_low"].to_numpy(), people["human_high"].to_numpy()
    parts = cases.once(whole_envelope, confidence), envelope(cases, rate, confidence)
    best_case, worst_case = map(_joined, *parts)
    low, high = best_case.at(rate), worst_case.at(rate)
    estimated = np.clip(estimate.at(rate), low, high)
    fewest, most = worst_case.rate_at(human_low), best_case.rate_at(human_high)
    naive = labeled_only(cases, rate).failure_rate

    table = people.assign(
        model_case_share=cases.case_share(rate),
        model_low=low,
        model_high=high,
        estimate=estimated,
        estimate_method=best.method and best.method.name,
        fewer_failures=failures - estimated,
        fewer_failures_low=human_low - high,
        fewer_failures_high=human_high - low,
        more_acceptances=np.clip(estimate.rate_at(failures), fewest, most) - rate,
        more_acceptances_low=fewest - rate,
        more_acceptances_high=most - rate,
        labeled_only=naive,
        labeled_only_verdict=winner(naive < failures, naive > failures),
    )
    table.insert(2, "verdict", winner(high < human_low, low > human_high))
    if cases.decides_as_people:  # every case is paired with itself, so nothing is in doubt
        table.loc[0, table.filter(regex="^(fewer|more)_").columns] = 0.0
        table.loc[0, "estimate"] = failures[0]
        table.loc[0, ["model_low", "model_high"]] = human_low[0], human_high[0]
        table.loc[0, "verdict"] = "undecided"
        if best.method is None:
            table.loc[0, "estimate_method"] = "own_decisions"
    return table


def _joined(first: Curve, second: Curve) -> Curve:
    rates, places = np.unique([*first.acceptance_rate, *second.acceptance_rate], return_index=True)
    return Curve(rates, np.append(first.failure_rate, second.failure_rate)[places])


def winner(model: ArrayLike, humans: ArrayLike) -> np.ndarray:
    return np.select(
        [np.asarray(model), np.asarray(humans)], ["model_better", "humans_better"], "undecided"
    )
