"""All that an audit finds about one model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.audit.assumptions import Question
from selective_labels.audit.checks import Check, Direction, Evidence, failed, of_model
from selective_labels.audit.metrics import metric_tables
from selective_labels.audit.monitoring import Record, calibration
from selective_labels.audit.options import AuditOptions
from selective_labels.audit.policies import profit
from selective_labels.audit.policies.offer import Offer
from selective_labels.audit.policies.overlay import overlays
from selective_labels.audit.policies.profit import Valuation
from selective_labels.audit.policies.tables import Policies
from selective_labels.audit.recommendation import Claim, Recommendation
from selective_labels.audit.scored import Scored
from selective_labels.audit.subgroups import subgroups
from selective_labels.audit.verdicts import BestEstimate, verdicts
from selective_labels.core.errors import InputError
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.ranking import Cutoff
from selective_labels.methods.curve import Curve
from selective_labels.methods.method import Fit, Method


@dataclass(frozen=True)
class Findings:
    """It is small, so that a log's many models need not be held in memory together."""

    tables: dict[str, pd.DataFrame]
    checks: list[Check]
    evidence: Evidence
    lenient: Cases
    cutoff: Cutoff  # at today's rate
    likeliest_trials: list[dict[str, Any]]
    offers: list[Offer]  # judged by failures
    paying: list[Offer]  # judged by profit
    record: Record | None
    is_backwards: bool
    beats_lot: bool  # at today's rate

    @classmethod
    def of(
        cls, scored: Scored, options: AuditOptions, cutoffs: list[float], young: np.ndarray | None
    ) -> Self:
        """`young` are the score's risks for the rows that are too young to be cases."""
        cases, score, best, risk = scored.cases, scored.score, scored.best, scored.by_risk
        if not (fits := _fits(scored)):
            raise InputError("Each of `methods` needs `decision_maker`. Give it, or choose others.")
        rates = np.array(options.rates)
        curves = [
            _curve_table(m, best.at(rates) if m is best.method else f.curve(rates), options)
            for m, f in fits.items()
        ]
        judged = verdicts(cases, best, options.level)
        policies = Policies.of(cases, score, best, options, cutoffs)
        main = policies.policies(judged.iloc[0])
        overlay, offers = overlays(cases, score, options.level, options.scores_tried)
        profits, paying = _profit(policies, scored)
        tables = {
            "curves": pd.concat(curves, ignore_index=True),
            "verdicts": judged,
            "groups": subgroups(cases, policies.veto, options.level),
            "policies": main,
            "overlay": overlay,
            "profit": profits,
            "swaps": policies.swap_sets(),
            "sensitivity": policies.sensitivity(),
            "trial": policies.trial(),
            "gains": policies.gains(),
            **metric_tables(risk.whole, risk.score, risk.overall, options.level),
        }
        checks = of_model(risk.cases, _fits(risk), risk.whole)
        if record := Record.of(risk.whole, risk.score, young):
            matured = options.matures_after is not None
            most_failing = _most_failing(risk.whole, risk.overall, options.level)
            checks.append(calibration(record, most_failing, matured))
        return cls(
            tables=tables,
            checks=checks,
            evidence=Evidence.of(risk.cases),
            lenient=cases.lenient,
            cutoff=cases.peoples_cutoff,
            likeliest_trials=policies.likeliest_trials(),
            offers=[*policies.offers(main), *offers],
            paying=paying,
            record=record,
            is_backwards=risk.cases.once(Direction.of).is_backwards,
            beats_lot=main["verdict"].iloc[0] != "humans_better" and policies.beats_lot,
        )

    def recommendation(
        self, model: str, every_check: list[Check], questions: list[Question], is_given: bool
    ) -> Recommendation:
        """A score that `is_given` came with the log, and so may have been given backwards."""

        def claims(offers: list[Offer]) -> dict[str, Claim]:
            return {o.name: Claim(o, failed(every_check, model, o.basis)) for o in offers}

        trusted = not failed(every_check, model, "best estimate")
        return Recommendation(
            model=model,
            claims=claims(self.offers),
            by_profit=claims(self.paying),
            questions=questions,
            plan=self.likeliest_trials[0 if trusted else -1],
            swaps=self.tables["swaps"].iloc[0],
            estimates_hold=trusted,
            is_backwards=is_given and self.is_backwards,
            beats_lot=self.beats_lot,
        )


def _fits(scored: Scored) -> dict[Method, Fit]:
    fits, best = scored.fits, scored.best
    return fits | {best.method: best.fit} if best.method in fits and best.fit else fits


def _profit(policies: Policies, scored: Scored) -> tuple[pd.DataFrame, list[Offer]]:
    cases = policies.cases
    if cases.money is None:
        return pd.DataFrame(columns=profit.COLUMNS), []
    (risk, score), fit = scored.risks, scored.by_risk.best.selection
    valuation = Valuation(cases, cases.money, risk, fit, score, scored.confidence)
    return profit.Profit(policies, valuation).table()


def _most_failing(cases: Cases, best: BestEstimate, confidence: float) -> float:
    """An upper limit of the share of all cases that would fail. People's hunches leave it loose."""
    everyone, log = np.ones(1), cases.log
    by_rule_alone = not log.has_people and log.incumbent and log.incumbent.explains
    if best.selection and by_rule_alone and log.decisions.amount is None:
        return best.selection.curve(everyone).limits(confidence)[1][0]
    unseen = 1 - np.average(cases.observed & ~cases.failed, weights=cases.count)
    return unseen + 3 * np.sqrt(unseen / len(cases)) + 3 / len(cases)


def _curve_table(method: Method, curve: Curve, options: AuditOptions) -> pd.DataFrame:
    low, high = curve.limits(options.confidence)
    values = {"acceptance_rate": curve.acceptance_rate, "failure_rate": curve.failure_rate}
    return pd.DataFrame({"method": method.name, **values, "ci_low": low, "ci_high": high})
