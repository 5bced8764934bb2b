"""How lenient each decision-maker is, and who is in the lenient group.

Someone who drew easy cases looks lenient. To keep that luck out of every estimate, the leniency
attached to a case is measured on its decision-maker's *other* cases.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc

from selective_labels.estimators.cases import Decisions, Postings, paired, renumber

# In a smaller stratum one case shifts the comparison for all the rest, so it is held out whole.
SMALL_STRATUM = 50
NARROW_SPREAD = 0.04
SMALLEST_CORE = 100  # cases


@dataclass(frozen=True)
class Leniency:
    """Acceptance rates relative to colleagues in the same strata, one entry per decision-maker."""

    cases: np.ndarray
    excess: np.ndarray  # acceptances beyond the strata's rates
    case_variance: float  # of one decision
    spread: float  # standard deviation of true leniency, with chance taken out
    p_value: float  # of the hypothesis that everyone is equally lenient

    @classmethod
    def of(cls, postings: Postings) -> Self:
        maker, rate = postings.decision_maker, postings.stratum_rate
        size, stratum_size = postings.cases, postings.stratum_cases
        cases = np.bincount(maker, size * postings.has_colleagues)
        excess = np.bincount(maker, postings.accepted - size * rate)
        # Mean of excess² when each stratum's decisions are dealt out at random (hypergeometric).
        undealt = (stratum_size - size) / np.maximum(stratum_size - 1, 1)
        chance = np.bincount(maker, size * rate * (1 - rate) * undealt)
        reach = np.bincount(maker, size * (1 - size / stratum_size))
        tested = chance > 0
        if not tested.any():
            return cls(cases, excess, 0.25, 0.0, 1.0)
        chance, reach = chance[tested], reach[tested]
        statistic = np.sum(excess[tested] ** 2 / chance)
        # Rescaled to Pearson's statistic, which this is when there is one stratum.
        free = float(np.sum(reach / cases[tested]))
        p_value = float(chdtrc(free, statistic * free / tested.sum()))
        spread = np.sqrt(max(statistic - tested.sum(), 0) / np.sum(reach * cases[tested] / chance))
        return cls(cases, excess, float(chance.sum() / reach.sum()), float(spread), p_value)

    @property
    def beyond_chance(self) -> bool:
        return self.p_value < 0.01

    @property
    def narrow(self) -> bool:
        return self.spread < NARROW_SPREAD

    @property
    def prior_cases(self) -> float:
        """The caseload at which a decision-maker's own record counts for half."""
        return self.case_variance / max(self.spread, 1e-3) ** 2

    @property
    def reliability(self) -> float:
        """How much of a typical case's decision-maker's apparent leniency is real."""
        own_record = self.cases / (self.cases + self.prior_cases)
        return float(own_record @ self.cases / max(self.cases.sum(), 1))

    @property
    def shrunk(self) -> np.ndarray:
        """The best guess of true leniency: small caseloads are pulled toward their colleagues."""
        return self.excess / (self.cases + self.prior_cases)


@dataclass(frozen=True)
class HeldOutLeniency:
    """Cases merged into cells that share a posting, a decision and a held-out leniency."""

    of_case: np.ndarray
    posting: np.ndarray
    accepted: np.ndarray
    cases: np.ndarray
    leniency: np.ndarray
    doubt: np.ndarray  # standard deviation of true leniency around `leniency`
    step: np.ndarray  # how far one other decision moves `leniency`

    @classmethod
    def of(cls, decisions: Decisions) -> Self:
        postings = decisions.postings
        overall = Leniency.of(postings)
        block = clusters_within_caseloads(decisions)
        blocks = 1 if block is None else int(block.max()) + 1
        unit = postings.of_case if block is None else postings.of_case * blocks + block
        keys, of_case = renumber(paired(unit, decisions.accepted, 2))
        posting, cases = keys // 2 // blocks, np.bincount(of_case)
        maker = postings.decision_maker[posting]

        held_cases = postings.has_colleagues[posting].astype(float)
        held_excess = (keys % 2 - postings.stratum_rate[posting]) * held_cases
        if block is not None:
            _, together = renumber(maker * blocks + keys // 2 % blocks)
            held_cases = np.bincount(together, cases * held_cases)[together]
            held_excess = np.bincount(together, cases * held_excess)[together]
        small = (postings.stratum_cases < SMALL_STRATUM) & (postings.stratum.max() > 0)
        posting_excess = postings.accepted - postings.cases * postings.stratum_rate
        posting_cases = postings.cases * postings.has_colleagues
        held_cases = np.where(small[posting], posting_cases[posting], held_cases)
        held_excess = np.where(small[posting], posting_excess[posting], held_excess)

        evidence = overall.cases[maker] - held_cases + overall.prior_cases
        leniency = (overall.excess[maker] - held_excess) / evidence
        doubt = np.sqrt(overall.case_variance / evidence)
        return cls(
            of_case, posting, keys % 2 == 1, cases, leniency, doubt, ~small[posting] / evidence
        )


def clusters_within_caseloads(decisions: Decisions) -> np.ndarray | None:
    """The clusters, unless each holds whole caseloads and so says nothing about assignment."""
    if decisions.cluster is None:
        return None
    some_cluster = np.zeros(decisions.decision_maker.max() + 1, dtype=decisions.cluster.dtype)
    some_cluster[decisions.decision_maker] = decisions.cluster
    whole_caseloads = np.array_equal(some_cluster[decisions.decision_maker], decisions.cluster)
    return None if whole_caseloads else decisions.cluster


@dataclass(frozen=True)
class LenientGroup:
    """Each case's weight in the lenient group. A stratum's weights sum to its number of cases.

    Weights that depend on other cases' decisions add `selection_noise` × cov(accepted, influence)²
    to the variance of a weighted total (Stein's identity).
    """

    weight: np.ndarray
    selection_noise: float = 0.0

    @classmethod
    def given(cls, decisions: Decisions, member: np.ndarray) -> Self:
        """The cases marked `member`, and the whole of any stratum that has none."""
        stratum = decisions.stratum
        weight = member | (np.bincount(stratum, member) == 0)[stratum]
        return cls(weight * _stratum_scale(stratum, np.ones(len(stratum)), weight))

    @classmethod
    def chosen(cls, decisions: Decisions) -> Self:
        """The most lenient in each stratum and, in part, those who can't be told from them.

        The group's core is the top tenth of cases, or less in a large log. It shrinks further if
        a few people hide so much less than the rest that this clearly narrows the bounds.
        """
        cells = HeldOutLeniency.of(decisions)
        stratum = decisions.postings.stratum[cells.posting]
        usual = np.clip(1000 / len(decisions), 0.03, 0.1)
        smaller = [
            s for s in usual / 2.0 ** np.arange(1, 20) if s * len(decisions) >= SMALLEST_CORE
        ]
        # A ramp, not a step: a step would split a borderline caseload by its own decisions.
        ramp, weight, least_width = 1.5 * cells.doubt, np.ones(len(stratum)), np.inf
        for core in _leniency_at([usual, *smaller], cells, stratum):
            candidate = np.clip(1.25 - (core[stratum] - cells.leniency) / ramp, 0, 1)
            if (width := _rough_width(cells, stratum, candidate)) < 0.8 * least_width:
                weight, least_width = candidate, width
        scale = _stratum_scale(stratum, cells.cases, weight)
        slope = np.where((weight > 0) & (weight < 1), scale * cells.step / ramp, 0)
        maker = decisions.postings.decision_maker[cells.posting]
        noise = np.sum(np.bincount(maker, cells.cases * slope) ** 2)
        return cls((weight * scale)[cells.of_case], float(noise))


def _rough_width(cells: HeldOutLeniency, stratum: np.ndarray, weight: np.ndarray) -> float:
    """Twice the bounds' width under these weights, whatever the score and outcomes.

    About half of the rejected share is unseen at a middling rate, and sampling adds about 1/√n.
    """
    weight = weight * _stratum_scale(stratum, cells.cases, weight)
    total = cells.cases @ weight
    rejected = cells.cases @ (weight * ~cells.accepted) / total
    return float(rejected + 2 * np.sqrt(cells.cases @ weight**2) / total)


def _leniency_at(shares: list[float], cells: HeldOutLeniency, stratum: np.ndarray) -> np.ndarray:
    """Shares × strata: the leniency that so large a top share of the stratum's cases reach."""
    order = np.lexsort((-cells.leniency, stratum))
    size = np.bincount(stratum, cells.cases)
    reached = np.cumsum(size) - np.outer(1 - np.array(shares), size)
    return cells.leniency[order][np.searchsorted(np.cumsum(cells.cases[order]), reached)]


def _stratum_scale(stratum: np.ndarray, cases: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return np.bincount(stratum, cases)[stratum] / np.bincount(stratum, cases * weight)[stratum]
