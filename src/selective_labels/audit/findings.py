"""All that an audit finds about one model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.audit.checks import Check, Evidence, failed, of_model
from selective_labels.audit.metrics.tables import metric_tables
from selective_labels.audit.options import AuditOptions
from selective_labels.audit.policies.tables import Policies
from selective_labels.audit.recommendation import Claim, Recommendation
from selective_labels.audit.subgroups import subgroups
from selective_labels.audit.verdicts import BestEstimate, verdicts
from selective_labels.errors import InputError
from selective_labels.log.cases import Cases
from selective_labels.log.columns import Score
from selective_labels.log.decision_log import DecisionLog
from selective_labels.methods.curve import Curve
from selective_labels.methods.method import Method, fit_all


@dataclass(frozen=True)
class Findings:
    """It is small, so that a log's many models need not be held in memory together."""

    tables: dict[str, pd.DataFrame]
    checks: list[Check]
    evidence: Evidence
    lenient: Cases
    likeliest_trial: dict[str, Any]

    @classmethod
    def of(
        cls,
        log: DecisionLog,
        score: Score,
        methods: list[Method],
        options: AuditOptions,
        cutoffs: list[float],
    ) -> Self:
        cases = Cases.ranked(log, score.risk)
        if not (fits := fit_all(methods, cases)):
            raise InputError("Each of `methods` needs `decision_maker`. Give it, or choose others.")
        rates, best = np.array(options.rates), BestEstimate.among(fits, cases)
        curves = [_curve_table(m, fit.curve(rates), options.confidence) for m, fit in fits.items()]
        judged, policies = (
            verdicts(cases, best, options.level),
            Policies.of(cases, score, best, options, cutoffs),
        )
        tables = {
            "curves": pd.concat(curves, ignore_index=True),
            "verdicts": judged,
            "groups": subgroups(cases, policies.veto, options.level),
            "policies": policies.policies(judged.iloc[0]),
            "swaps": policies.swap_sets(),
            "sensitivity": policies.sensitivity(),
            "trial": policies.trial(),
            "gains": policies.gains(),
            **metric_tables(cases, score, best, options.level),
        }
        return cls(
            tables,
            of_model(cases, fits),
            Evidence.of(cases),
            cases.lenient,
            policies.likeliest_trial(),
        )

    def recommendation(self, model: str, every_check: list[Check]) -> Recommendation:
        claims = {
            row["policy"]: Claim(row["policy"], row, failed(every_check, model, row["basis"]))
            for _, row in self.tables["policies"].iterrows()
        }
        return Recommendation(model, claims, self.likeliest_trial, self.tables["swaps"].iloc[0])


def _curve_table(method: Method, curve: Curve, confidence: float | None) -> pd.DataFrame:
    low, high = curve.limits(confidence)
    values = {"acceptance_rate": curve.acceptance_rate, "failure_rate": curve.failure_rate}
    return pd.DataFrame({"method": method.name, **values, "ci_low": low, "ci_high": high})
