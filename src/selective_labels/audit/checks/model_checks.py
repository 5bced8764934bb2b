"""Checks of one model, and of the methods fitted to it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np

from selective_labels.audit.checks.check import Check, judged, without_people
from selective_labels.audit.checks.leakage import Leakage
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.ranking import Ranking
from selective_labels.methods.contraction import agreement_rate, error_bound
from selective_labels.methods.method import Fit, Method
from selective_labels.methods.registry import METHODS

LARGEST_ERROR_BOUND = 0.08
LEAST_AGREEMENT = 0.25
CLEARLY_BACKWARDS = 4  # standard errors


def of_model(cases: Cases, fits: Mapping[Method, Fit], whole: Cases) -> list[Check]:
    """`cases` are those under the latest rule. A leak may show there, or in the `whole` log."""
    leakage = score_leakage(cases)
    if leakage.status != "warning" and whole is not cases:
        leakage = score_leakage(whole)
    return [agreement(cases), score_direction(cases), leakage, *method_fits(cases, fits)]


def agreement(cases: Cases) -> Check:
    if not cases.log.people_decided:
        return without_people("agreement", cases.log)
    rate, bound = agreement_rate(cases), error_bound(cases)
    return judged(
        "agreement",
        bound <= LARGEST_ERROR_BOUND and (rate >= LEAST_AGREEMENT or bound < 0.02),
        f"Of the cases that the lenient group rejected, the model would reject {rate:.0%}. "
        "So an estimate from the cases that they accepted ('contraction') can be off by up to "
        f"{100 * bound:.1f} failures per 100, sampling aside.",
        "The verdict rests on the bounds, which allow for this.",
        "It probably flatters the model. Go by the range, as the verdict does.",
        rate,
    )


class Direction(NamedTuple):
    auc: float  # on accepted cases
    error: float  # its standard error, were the score noise

    @classmethod
    def of(cls, cases: Cases) -> Self:
        failed = cases.seen.failed
        failures = np.count_nonzero(failed)
        if not failures or not (successes := len(failed) - failures):
            return cls(np.nan, np.nan)
        percentile = Ranking(cases.seen.score).percentiles()
        auc = 0.5 + (np.compress(failed, percentile).mean() - 0.5) * len(failed) / successes
        variance = max(np.einsum("i,i", percentile, percentile) / len(failed) - 0.25, 0)
        return cls(auc, np.sqrt(variance * (1 / failures + 1 / successes)))

    @property
    def is_backwards(self) -> bool:
        return self.auc < 0.5 - CLEARLY_BACKWARDS * self.error


def score_direction(cases: Cases) -> Check:
    """`statistic` is the AUC on accepted cases."""
    if np.isnan((found := cases.once(Direction.of)).auc):
        message = (
            f"{'Every' if cases.failed.any() else 'No'} accepted case failed, so the score's "
            "direction can't be seen. Check the outcome column and `failure` before trusting the "
            "verdict."
        )
        return Check("score_direction", "warning", message)
    backwards = (
        "The score seems to point the wrong way, which would make the verdict unfair to the model. "
        "Check `higher_is_safer`, `safety_score` and `failure`."
    )
    weak = (
        "That could be chance: the score may carry no signal, or too few failures were seen. "
        "The verdict describes the score as it is."
    )
    return judged(
        "score_direction",
        found.auc > 0.5 + 2 * found.error,
        f"Among accepted cases, a failure is rated riskier than a success {found.auc:.0%} of the "
        "time.",
        "The score points the right way, as the verdict assumes.",
        backwards if found.auc < 0.5 - 2 * found.error else weak,
        found.auc,
    )


def score_leakage(cases: Cases) -> Check:
    """`statistic` is the p-value of the test that compares lenient people with strict ones."""
    if (leakage := Leakage.of(cases)) is None:
        message = "Too few outcomes were seen to tell whether the score was fitted on them."
        return Check("score_leakage", "not_run", message)
    log = cases.log
    by_people = log.has_people and log.held_out.cases @ log.peoples_parts > len(log) / 2
    if not leakage.signs and not (by_people and log.leniency.beyond_chance):
        message = (
            "Only a gross leak could show here, and none does. To see another, most cases must "
            "have been decided by people who differ in leniency."
        )
        return Check("score_leakage", "not_run", message)
    found = "The score treats accepted and rejected cases alike, as far as the log shows."
    if leakage.signs:
        found = f"The score shows signs of leakage: {'; '.join(leakage.signs)}."
    return judged(
        "score_leakage",
        not leakage.signs,
        found,
        "A mild leak can pass unseen, so that is no proof that it was fitted on other cases.",
        "It seems to have been fitted on these same cases, or on something recorded after the "
        "decision. That flatters the model, so don't trust the verdict. Give scores from a model "
        "that never saw these cases (out of fold, or fitted earlier), or give `features` to have "
        "one fitted that way here.",
        leakage.spread_p_value,
    )


def method_fits(cases: Cases, fits: Mapping[Method, Fit]) -> Iterator[Check]:
    """A row for each method that warns, and for each that checks its own fit."""
    for method in dict.fromkeys([*(m for m in METHODS if m.passed_check), *fits]):
        name = f"{method.name}_fit"
        warnings = fits[method].warnings if method in fits else ()
        if not method.suits(cases.log):
            yield without_people(name, cases.log)
        elif method not in fits:
            message = f"The {method.label.lower()} was not among the methods."
            yield Check(name, "not_run", f"{message} The verdict does not need it.")
        elif warnings or method.passed_check:
            yield judged(
                name,
                not warnings,
                " ".join(warnings) or method.passed_check,
                "That supports the best estimate but can't prove it. The verdict rests on the "
                "bounds.",
                "Go by the range and not by the best estimate. The verdict does so already.",
                np.nan,
            )
