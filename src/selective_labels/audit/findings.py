"""All that an audit finds about one model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.audit.checks import Check, Evidence, failed, of_model
from selective_labels.audit.metrics.tables import metric_tables
from selective_labels.audit.options import AuditOptions
from selective_labels.audit.policies.overlay import overlay_table
from selective_labels.audit.policies.tables import Policies
from selective_labels.audit.recommendation import Claim, Recommendation
from selective_labels.audit.subgroups import subgroups
from selective_labels.audit.verdicts import BestEstimate, verdicts
from selective_labels.errors import InputError
from selective_labels.log.cases import Cases
from selective_labels.log.columns import Score
from selective_labels.log.decision_log import DecisionLog
from selective_labels.log.latest_rule import under_latest_rule
from selective_labels.log.ranking import Cutoff
from selective_labels.methods.curve import Curve
from selective_labels.methods.method import Method, fit_all


@dataclass(frozen=True)
class Findings:
    """It is small, so that a log's many models need not be held in memory together."""

    tables: dict[str, pd.DataFrame]
    checks: list[Check]
    evidence: Evidence
    lenient: Cases
    cutoff: Cutoff  # at today's rate
    likeliest_trials: list[dict[str, Any]]

    @classmethod
    def of(
        cls,
        log: DecisionLog,
        score: Score,
        methods: list[Method],
        options: AuditOptions,
        cutoffs: list[float],
    ) -> Self:
        whole, (today, kept) = Cases.ranked(log, score.risk), log.once(under_latest_rule)
        if not (fits := fit_all(methods, whole)):
            raise InputError("Each of `methods` needs `decision_maker`. Give it, or choose others.")
        rates, best = np.array(options.rates), BestEstimate.among(fits, whole)
        curves = [_curve_table(m, fit.curve(rates), options.confidence) for m, fit in fits.items()]
        cases = whole if today is log else Cases.ranked(today, score.risk[kept])
        judged = verdicts(cases, best, options.level)
        policies = Policies.of(cases, score, best, options, cutoffs)
        tables = {
            "curves": pd.concat(curves, ignore_index=True),
            "verdicts": judged,
            "groups": subgroups(cases, policies.veto, options.level),
            "policies": policies.policies(judged.iloc[0]),
            "overlay": overlay_table(cases, score, options.level),
            "swaps": policies.swap_sets(),
            "sensitivity": policies.sensitivity(),
            "trial": policies.trial(),
            "gains": policies.gains(),
            **metric_tables(whole, score, best, options.level),
        }
        checks, trials = of_model(whole, fits), policies.likeliest_trials()
        return cls(tables, checks, Evidence.of(whole), cases.lenient, cases.peoples_cutoff, trials)

    def recommendation(self, model: str, every_check: list[Check]) -> Recommendation:
        rows = [row for _, row in self.tables["policies"].iterrows()]
        if len(overlays := self.tables["overlay"]):
            ranked = overlays.assign(won=overlays["verdict"] == "model_better", policy="overlay")
            best = ranked.sort_values(["won", "fewer_failures_low"]).assign(basis="accepted cases")
            rows.append(best.iloc[-1])
        claims = {
            r["policy"]: Claim(r["policy"], r, failed(every_check, model, r["basis"])) for r in rows
        }
        trusted = not failed(every_check, model, "best estimate")
        plan, swaps = self.likeliest_trials[0 if trusted else -1], self.tables["swaps"].iloc[0]
        return Recommendation(model, claims, plan, swaps, trusted)


def _curve_table(method: Method, curve: Curve, confidence: float | None) -> pd.DataFrame:
    low, high = curve.limits(confidence)
    values = {"acceptance_rate": curve.acceptance_rate, "failure_rate": curve.failure_rate}
    return pd.DataFrame({"method": method.name, **values, "ci_low": low, "ci_high": high})
