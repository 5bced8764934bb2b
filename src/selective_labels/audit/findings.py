"""All that an audit finds about one model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.audit.checks import Check, Evidence, of_model
from selective_labels.audit.options import AuditOptions
from selective_labels.audit.subgroups import subgroups
from selective_labels.audit.verdicts import BestEstimate, verdicts
from selective_labels.errors import InputError
from selective_labels.log.cases import Cases
from selective_labels.methods.curve import Curve
from selective_labels.methods.method import Method


@dataclass(frozen=True)
class Findings:
    """It is small, so that a log's many models need not be held in memory together."""

    curves: pd.DataFrame
    verdicts: pd.DataFrame
    groups: pd.DataFrame
    checks: list[Check]
    evidence: Evidence
    lenient: Cases

    @classmethod
    def of(cls, cases: Cases, methods: list[Method], options: AuditOptions) -> Self:
        fits = {
            method: method.fit(cases)
            for method in methods
            if cases.log.has_people or not method.needs_people
        }
        if not fits:
            raise InputError("Each of `methods` needs `decision_maker`. Give it, or choose others.")
        rates = np.array(options.rates)
        curves = [
            _curve_table(method, fit.curve(rates), options.confidence)
            for method, fit in fits.items()
        ]
        return cls(
            curves=pd.concat(curves, ignore_index=True),
            verdicts=verdicts(cases, BestEstimate.among(fits, cases), options.level),
            groups=subgroups(cases, options.level),
            checks=of_model(cases, fits),
            evidence=Evidence.of(cases),
            lenient=cases.lenient,
        )


def _curve_table(method: Method, curve: Curve, confidence: float | None) -> pd.DataFrame:
    low, high = curve.limits(confidence)
    values = {"acceptance_rate": curve.acceptance_rate, "failure_rate": curve.failure_rate}
    return pd.DataFrame({"method": method.name, **values, "ci_low": low, "ci_high": high})
