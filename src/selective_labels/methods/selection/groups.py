"""What the selection model knows of a case beside its score: its kind, and its leniency group."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from selective_labels.core.keys import intervals_of, paired, renumber, sums_by
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cutoff_history import AS_DECIDED, TREATMENTS
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.ranking import equal_bands

# Shares of cases, strictest first. The most lenient reveal the most, so their groups are finest.
GROUP_EDGES = (0.1, 0.25, 0.4, 0.55, 0.7, 0.82, 0.9, 0.96)
GROUPS = len(GROUP_EDGES) + 1
RULE_BANDS, PEOPLES_BANDS = 24, 4  # of the incumbent


@dataclass(frozen=True)
class Kinds:
    """Cases that are alike in the incumbent, in who decided, and in their treatment today.

    A *piece* is the cases of one kind in one part of a caseload.
    """

    automatic: np.ndarray  # these three have an entry for each kind
    incumbent: np.ndarray  # the mean normal score of its rank; 0 if there is none
    treatment: np.ndarray
    of_piece: np.ndarray  # each piece's kind
    part: np.ndarray  # each piece's part
    piece: np.ndarray | None  # of each case; None: its part

    @classmethod
    def of(cls, log: DecisionLog) -> Self:
        parts = log.held_out
        if log.incumbent is None:
            automatic, kind = renumber(1 * (parts.decision_maker == len(log.decision_makers)))
            none = np.zeros(len(automatic), int)
            return cls(automatic == 1, none, none + AS_DECIDED, kind, np.arange(len(kind)), None)
        level = log.incumbent.level
        by_rule = log.decisions.decision_maker == len(log.decision_makers)
        fine = _bands(level, 1000)
        sizes = sums_by(fine)
        normal = ndtri((np.cumsum(sizes) - sizes / 2) / len(log))
        band = np.empty(len(log), np.int8)
        for own, first, bands in (~by_rule, 0, PEOPLES_BANDS), (by_rule, PEOPLES_BANDS, RULE_BANDS):
            if len(rows := np.flatnonzero(own)):
                band[rows] = first + _bands(level[rows], bands)
        treatment = log.todays_rule.treatment if log.todays_rule else np.full_like(band, AS_DECIDED)
        keys, kind = renumber(paired(band, treatment, TREATMENTS))
        by_band = sums_by(paired(kind, fine, len(sizes)), size=len(keys) * len(sizes))
        by_band = by_band.reshape(len(keys), -1)
        pieces, piece = renumber(paired(parts.of_case, kind, len(keys)))
        return cls(
            automatic=keys // TREATMENTS >= PEOPLES_BANDS,
            incumbent=by_band @ normal / by_band.sum(axis=1),
            treatment=keys % TREATMENTS,
            of_piece=pieces % len(keys),
            part=pieces // len(keys),
            piece=piece,
        )


def _bands(level: np.ndarray, bands: int) -> np.ndarray:
    ordered = np.sort(level.astype(np.int32))  # the width that sorts fastest
    return intervals_of(level, ordered[equal_bands(ordered, bands)[1:-1]])


def membership(log: DecisionLog, quotas: bool) -> sparse.csr_array:
    """Pieces × (kinds · groups). A rule has no leniency, so its cases all go in the first group."""
    kinds = log.once(Kinds.of)
    automatic = kinds.automatic[kinds.of_piece, None]
    shares = np.where(automatic, np.arange(GROUPS) == 0, _of_parts(log, quotas)[kinds.part])
    piece, group = np.nonzero(shares)
    places = piece, paired(kinds.of_piece[piece], group, GROUPS)
    return sparse.csr_array(
        (shares[piece, group], places), (len(shares), GROUPS * len(kinds.automatic))
    )


def works_to_quotas(cases: Cases) -> bool:
    """Whether those who drew riskier cases clearly fail to accept fewer for it.

    Under a fixed threshold, a caseload's excess acceptances times its excess mean percentile has
    the expectation cov(accepted, percentile) · (1 − its share of the stratum). Under a quota it
    has none. The test is that over half of that sum is missing, by three standard errors.
    """
    if cases.count is not None:  # sampling adds luck of its own to every record
        return False
    caseloads, parts = cases.log.caseloads, cases.log.held_out
    part_risk = sums_by(cases.part, cases.percentile)
    risk = np.bincount(parts.caseload, part_risk)
    stratum_risk = np.bincount(caseloads.stratum, risk)[caseloads.stratum] / caseloads.stratum_cases
    accepted_risk = part_risk @ parts.accepted - stratum_risk @ caseloads.accepted
    expected = accepted_risk / len(cases) * (1 - caseloads.cases / caseloads.stratum_cases)
    excess = caseloads.accepted - caseloads.cases * caseloads.stratum_rate
    missing = (expected - excess * (risk / caseloads.cases - stratum_risk)) * np.sign(accepted_risk)
    return bool(missing.sum() > max(abs(expected.sum()) / 2, 3 * np.linalg.norm(missing)))


def _of_parts(log: DecisionLog, quotas: bool) -> np.ndarray:
    """Divide each stratum's cases among the groups in the same shares, by leniency.

    So every group has the same mix of strata. A part lies beyond an edge by the fraction
    clip(½ + (leniency − cut) / (3·its standard error), 0, 1), with the cut set in each stratum
    to give the edge's share. A hard edge would split a borderline caseload by its own decisions.
    """
    parts, stratum = log.held_out, log.held_out.stratum
    # Under quotas luck can't move a rate, and holding a case out would give away its decision.
    leniency = log.leniency.shrunk[parts.decision_maker] if quotas else parts.leniency
    stratum_cases = np.bincount(stratum, parts.cases)
    beyond_edges = []
    for edge in GROUP_EDGES:
        cut, step = np.zeros(len(stratum_cases)), 2.0
        for _ in range(24):  # bisection, in all strata at once
            beyond = np.clip(0.5 + (leniency - cut[stratum]) / (3 * parts.standard_error), 0, 1)
            surplus = np.bincount(stratum, parts.cases * beyond) / stratum_cases - (1 - edge)
            cut, step = cut + step * np.sign(surplus.round(9)), step / 2
        beyond_edges.append(beyond)
    return -np.diff(beyond_edges, axis=0, prepend=1, append=0).T
