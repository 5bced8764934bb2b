"""Signs that a score has seen the outcomes that it is judged on.

A model fitted on the log's accepted cases pushes each one's score toward its outcome. It can't do
that to rejected cases. So the score depends on the decision, which an honest score never does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr

from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import CellSums
from selective_labels.decision_log.decisions import FAILED, REJECTED, STATES, SUCCEEDED

FEWEST_OUTCOMES = 20  # of each kind
PERFECT_AUC = 0.9995
# A leak that matters lifts the AUC too, so a modest score takes more evidence to suspect.
SUSPECT_AUC, LEVEL_IF_SUSPECT, LEVEL_IF_MODEST = 0.85, 0.01, 0.001
REBOUND_POINTS, REBOUND_ERRORS = 0.1, 3.5


@dataclass(frozen=True)
class Leakage:
    auc: float  # on accepted cases, with ties counted against it
    rebounds: bool  # acceptance falls as the score rises, then climbs again among the failures
    spread_p_value: float  # of scores being no more confident where people accept more

    @classmethod
    def of(cls, cases: Cases) -> Self | None:
        """None if too few outcomes were seen to tell."""
        state = cases.state
        score, failed, _ = cases.seen
        failures, successes = np.compress(failed, score), np.compress(~failed, score)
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
