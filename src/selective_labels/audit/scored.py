"""One score on one log, with the fits that every table of it shares."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from selective_labels.audit.verdicts import BestEstimate
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.columns import Score
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.latest_rule import under_latest_rule
from selective_labels.methods.method import Fit, Method, estimators, fit_all


@dataclass(frozen=True)
class Scored:
    """What it has worked out is as large as the log. `replace(scored)` holds none of that."""

    log: DecisionLog
    score: Score
    methods: list[Method]
    confidence: float
    of_risk: Score | None = None  # the probability, if `score` is the expected loss

    @property
    def by_risk(self) -> "Scored":
        """Metrics, checks and rejected cases' risks are those of the probability."""
        return self._by_risk or self

    @cached_property
    def _by_risk(self) -> "Scored | None":
        return replace(self, score=self.of_risk, of_risk=None) if self.of_risk else None

    @cached_property
    def cases(self) -> Cases:
        """Those under the latest rule, on which verdicts rest."""
        today, kept = self.log.once(under_latest_rule)
        risk = self.of_risk
        probability = None if risk is None else risk.risk[kept] + risk.higher_is_safer
        return Cases.ranked(today, self.score.risk[kept], probability)

    @cached_property
    def rows(self) -> np.ndarray | slice:
        """Where those are in the whole log."""
        kept = self.log.once(under_latest_rule)[1]
        return self.cases.row if isinstance(kept, slice) else kept[self.cases.row]

    @cached_property
    def whole(self) -> Cases:
        is_all = self.cases.log is self.log
        return self.cases if is_all else Cases.ranked(self.log, self.score.risk)

    @cached_property
    def fits(self) -> dict[Method, Fit]:
        """To `cases`."""
        return fit_all(self.methods, self.cases)

    @cached_property
    def latest(self) -> BestEstimate:
        """From `cases` alone."""
        return BestEstimate.among(self.fits, self.cases)

    @cached_property
    def overall(self) -> BestEstimate:
        if self.whole is self.cases:
            return self.latest
        best = BestEstimate.among(fit_all(estimators(self.methods), self.whole), self.whole)
        vars(self.whole).pop("lenient", None)  # under a rule, it holds most of the log again
        return best

    @cached_property
    def risks(self) -> tuple[np.ndarray, np.ndarray]:
        """For `cases`: their chances of failing, if there is a best estimate, and their scores."""
        own = self.by_risk
        best, cases = own.best, own.cases
        risk = best.selection.risk() if best.selection else cases.expected_failed
        risk = risk if best.place is None else risk[best.place]
        order = slice(None) if own is self else cases.places_of(self.cases.row)
        return risk[order], cases.score[order]

    @cached_property
    def best(self) -> BestEstimate:
        """For `cases`, with the help of any earlier ones."""
        if self.whole is self.cases:
            return self.latest
        place = self.whole.places_of(self.rows)
        return self.latest.pooled(self.overall, self.cases, place, self.confidence)
