"""Checks of one model, and of the methods fitted to it.

One looks for signs that a score has seen the outcomes that it is judged on. A model fitted on the
log's accepted cases pushes each one's score toward its outcome. It can't do that to rejected cases.
So the score depends on the decision, which an honest score never does.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr

from selective_labels.audit.checks.check import Check, judged, without_people
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import CellSums
from selective_labels.decision_log.decisions import FAILED, REJECTED, STATES, SUCCEEDED
from selective_labels.decision_log.ranking import Ranking
from selective_labels.methods.contraction import agreement_rate, error_bound
from selective_labels.methods.method import Fit, Method
from selective_labels.methods.registry import METHODS

LARGEST_ERROR_BOUND = 0.08
LEAST_AGREEMENT = 0.25
CLEARLY_BACKWARDS = 4  # standard errors
FEWEST_OUTCOMES = 20  # of each kind
PERFECT_AUC = 0.9995
# A leak that matters lifts the AUC too, so a modest score takes more evidence to suspect.
SUSPECT_AUC, LEVEL_IF_SUSPECT, LEVEL_IF_MODEST = 0.85, 0.01, 0.001
REBOUND_POINTS, REBOUND_ERRORS = 0.1, 3.5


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
        f"{100 * bound:.1f} failures per 100, apart from sampling error.",
        "The verdict rests on the bounds, which allow for this.",
        "It probably flatters the model. Go by the range, as the verdict does.",
        rate,
    )


class Direction(NamedTuple):
    auc: float  # on accepted cases
    error: float  # its standard error, were the score noise

    @classmethod
    def of(cls, cases: Cases) -> Self:
        seen, failures = len(cases.seen.score), np.count_nonzero(cases.state == FAILED)
        if not failures or not (successes := seen - failures):
            return cls(np.nan, np.nan)
        count = None if cases.count is None else cases.count[cases.observed]
        percentile, failed = Ranking(cases.seen.score, count).percentiles(), cases.seen.outcome
        among_failures = np.average(percentile, weights=failed if count is None else failed * count)
        auc = 0.5 + (among_failures - 0.5) / (1 - np.average(failed, weights=count))
        variance = max(np.average(percentile**2, weights=count) - 0.25, 0)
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
    if (leakage := Leakage.of(cases.thinned)) is None:
        message = "Too few outcomes were seen to tell whether the score was fitted on them."
        return Check("score_leakage", "not_run", message)
    log = cases.log
    by_people = log.has_people and log.held_out.cases @ log.peoples_parts > len(log) / 2
    if not leakage.signs and not (by_people and log.leniency.beyond_chance):
        message = "Only a gross leak could show here, and none does."
        if log.has_people:
            message += (
                " To see another, most cases must be decided by people who differ in leniency."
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


@dataclass(frozen=True)
class Leakage:
    auc: float  # on accepted cases, with ties counted against it
    rebounds: bool  # acceptance falls as the score rises, then climbs again among the failures
    spread_p_value: float  # of scores being no more confident where people accept more

    @classmethod
    def of(cls, cases: Cases) -> Self | None:
        """None if too few outcomes were seen to tell."""
        state = cases.state
        failures, successes = (np.compress(state == s, cases.score) for s in (FAILED, SUCCEEDED))
        if min(len(failures), len(successes)) < FEWEST_OUTCOMES:
            return None
        starts = _band_starts(cases.score, failures)
        counts = np.array(
            [np.bincount(part, minlength=STATES) for part in np.split(state, starts[1:])]
        )
        return cls(
            float(np.searchsorted(successes, failures).mean() / len(successes)),
            _rebounds(counts / _cases_per_cluster(cases)),
            _spread_p_value(cases, starts, counts),
        )

    @property
    def signs(self) -> list[str]:
        level = LEVEL_IF_SUSPECT if self.auc > SUSPECT_AUC else LEVEL_IF_MODEST
        found = {
            "it tells failures from successes all but perfectly": self.auc > PERFECT_AUC,
            "acceptance falls as it rises, then climbs again where nearly every accepted case "
            "failed": self.rebounds,
            "it is more confident on the cases of people who accept more, which random assignment "
            "rules out": self.spread_p_value < level,
        }
        return [sign for sign, seen in found.items() if seen]


def _band_starts(score: np.ndarray, failures: np.ndarray) -> np.ndarray:
    """Tenths of all cases, cut finer where the failures lie. Both arrays are sorted."""
    tenths = score[np.arange(10) * len(score) // 10]
    among_failures = failures[(np.array([0.05, 0.25, 0.5, 0.75]) * len(failures)).astype(int)]
    return np.unique(np.searchsorted(score, np.append(tenths, among_failures)))


def _cases_per_cluster(cases: Cases) -> float:
    cluster = cases.cluster
    return 1 if cluster is None else len(cluster) / np.count_nonzero(np.bincount(cluster))


def _failure_chance(counts: np.ndarray) -> np.ndarray:
    """Among each band's accepted cases, made to rise with the score."""
    seen = counts[:, SUCCEEDED:].sum(axis=1) + 1e-9
    return isotonic_regression(counts[:, FAILED] / seen, weights=seen).x


def _rebounds(counts: np.ndarray) -> bool:
    size = counts.sum(axis=1)
    rate, overall = 1 - counts[:, REJECTED] / size, 1 - counts[:, REJECTED].sum() / size.sum()
    error = np.sqrt(overall * (1 - overall) * (1 / size[:, None] + 1 / size))
    # Row i and column j: band i is accepted clearly more often than band j.
    above = rate[:, None] - rate > np.maximum(REBOUND_POINTS, REBOUND_ERRORS * error)
    chance = _failure_chance(counts)
    fails_more = (chance[:, None] > 0.5) & (chance[:, None] - chance > 0.25)
    return bool(np.any(np.triu(above).any(axis=0) & (above & fails_more).any(axis=0)))


def _spread_p_value(cases: Cases, starts: np.ndarray, counts: np.ndarray) -> float:
    """One-sided test of cov(leniency, m²), where m is the failure chance that a score implies.

    Seeing an outcome moves m toward 0 or 1 and keeps its mean, which raises m². The part of m²
    that is linear in the score's rank is taken out: it would only show uneven assignment.
    """
    size = counts.sum(axis=1)
    if len(size) < 3 or not cases.log.leniency.beyond_chance:
        return 1.0
    rank, squared = (starts + size / 2) / size.sum(), _failure_chance(counts) ** 2
    contrast = squared - np.polyval(np.polyfit(rank, squared, 1, w=np.sqrt(size)), rank)

    parts, stratum = cases.log.held_out, cases.log.held_out.stratum
    mean = np.bincount(stratum, parts.cases * parts.leniency) / np.bincount(stratum, parts.cases)
    centred = parts.leniency - mean[stratum]
    leniency = centred[cases.part]
    variance = np.average(contrast**2, weights=size) * (parts.cases @ centred**2)
    if cases.log.is_ruled:  # referred cases have scores of their own
        weight = np.add.reduceat(leniency**2, starts)
        variance = weight @ (contrast - weight @ contrast / (weight.sum() + 1e-300)) ** 2
    if cases.cluster is not None:
        sums = CellSums(np.repeat(np.arange(len(size)), size), len(size), cases.cluster, leniency)
        variance = max(variance, sums.variance(contrast)[0])
    covariance = np.add.reduceat(leniency, starts) @ contrast
    return float(ndtr(-covariance / np.sqrt(variance))) if variance > 1e-18 else 1.0
