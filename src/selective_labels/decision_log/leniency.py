"""How lenient each decision-maker is, and the most lenient, whose cases stand for the whole log.

Someone who drew easy cases looks lenient. To keep that luck out of every estimate, the leniency
attached to a case is measured on its decision-maker's *other* cases.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc

from selective_labels.core.keys import paired, renumber, sums_by
from selective_labels.decision_log.decisions import Caseloads, Decisions

# In a smaller stratum one case shifts the comparison for all the rest, so it is held out whole.
SMALL_STRATUM = 50
NARROW_SPREAD = 0.04
LEAST_RELIABILITY = 0.5
SMALLEST_CORE = 100  # cases


@dataclass(frozen=True)
class Leniency:
    """Acceptance rates relative to colleagues in the same strata, one entry per decision-maker.

    The model is a normal one with random effects. A person's true leniency is λ ~ N(0, τ²), and
    their n decisions show excess / n ~ N(λ, σ² / n). So, given that record,

        E[λ] = excess / (n + n₀)   and   sd[λ] = σ / √(n + n₀),   where n₀ = σ² / τ².
    """

    cases: np.ndarray  # n
    excess: np.ndarray  # acceptances beyond the strata's rates
    case_variance: float  # σ², of one decision
    spread: float  # τ: the standard deviation of true leniency, with chance taken out
    p_value: float  # of the hypothesis that everyone is equally lenient

    @classmethod
    def of(cls, caseloads: Caseloads) -> Self:
        """τ² by moments: E[excess²] = chance + τ²·reach·n, summed with weights of 1 / chance.

        `chance` is E[excess²] when each stratum's decisions are dealt out at random, which is
        hypergeometric. `reach` is n less the pull of a person's own cases on their strata's rates.
        """
        maker, rate = caseloads.decision_maker, caseloads.stratum_rate
        size, stratum_size = caseloads.cases, caseloads.stratum_cases
        cases = np.bincount(maker, size * caseloads.has_colleagues)
        excess = np.bincount(maker, caseloads.accepted - size * rate)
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
    def blurred(self) -> bool:
        """People differ, but their records are too short to say who is which."""
        return self.beyond_chance and self.reliability < LEAST_RELIABILITY

    @property
    def prior_cases(self) -> float:
        """n₀: the caseload at which a decision-maker's own record counts for half."""
        return self.case_variance / max(self.spread, 1e-3) ** 2

    @property
    def reliability(self) -> float:
        """How much of a typical case's decision-maker's apparent leniency is real."""
        own_record = self.cases / (self.cases + self.prior_cases)
        return float(own_record @ self.cases / max(self.cases.sum(), 1))

    @property
    def shrunk(self) -> np.ndarray:
        """E[λ]: small caseloads are pulled toward their colleagues."""
        return self.excess / (self.cases + self.prior_cases)


@dataclass(frozen=True)
class HeldOutLeniency:
    """`Leniency`'s formulas, with a case's own decision left out of its person's record.

    Its whole cluster is left out, and so is a small stratum. Cases that share a caseload, a
    decision, a cluster and a sampling weight then share a value, and form a *part*. Arrays have an
    entry per part.
    """

    of_case: np.ndarray  # the exception: each case's part
    caseload: np.ndarray
    decision_maker: np.ndarray
    stratum: np.ndarray
    accepted: np.ndarray
    cases: np.ndarray
    leniency: np.ndarray  # E[λ]
    standard_error: np.ndarray  # sd[λ]
    step: np.ndarray  # how far one other decision moves `leniency`: 1 / (n + n₀)

    @classmethod
    def of(cls, decisions: Decisions, overall: Leniency) -> Self:
        caseloads = decisions.caseloads
        cluster = decisions.cluster if decisions.clusters_split_caseloads else None
        unit, clusters = caseloads.of_case, 1
        if cluster is not None:
            clusters = int(cluster.max()) + 1
            unit = paired(unit, cluster, clusters)
        keys, of_case = renumber(paired(unit, decisions.accepted, 2))
        worth = np.ones(len(keys))  # of one of its cases
        if decisions.evidence is not None:
            worths, level = np.unique(decisions.evidence, return_inverse=True)
            split, of_case = renumber(paired(of_case, level, len(worths)))
            keys, worth = keys[split // len(worths)], worths[split % len(worths)]
        caseload, accepted, rows = keys // 2 // clusters, keys % 2 == 1, sums_by(of_case)
        maker = caseloads.decision_maker[caseload]

        held_cases = caseloads.has_colleagues[caseload] * worth
        held_excess = (accepted - caseloads.stratum_rate[caseload]) * held_cases
        if cluster is not None:
            _, together = renumber(maker * clusters + keys // 2 % clusters)
            held_cases = np.bincount(together, rows * held_cases)[together]
            held_excess = np.bincount(together, rows * held_excess)[together]
        small = ((caseloads.stratum_cases < SMALL_STRATUM) & caseloads.stratum.any())[caseload]
        whole_excess = caseloads.accepted - caseloads.cases * caseloads.stratum_rate
        whole_cases = caseloads.cases * caseloads.has_colleagues
        held_cases = np.where(small, whole_cases[caseload], held_cases)
        held_excess = np.where(small, whole_excess[caseload], held_excess)

        evidence = overall.cases[maker] - held_cases + overall.prior_cases
        return cls(
            of_case=of_case,
            caseload=caseload,
            decision_maker=maker,
            stratum=caseloads.stratum[caseload],
            accepted=accepted,
            cases=rows * worth,
            leniency=(overall.excess[maker] - held_excess) / evidence,
            standard_error=np.sqrt(overall.case_variance / evidence),
            step=~small / evidence,
        )


@dataclass(frozen=True, eq=False)
class LenientGroup:
    """A weight for each part of `HeldOutLeniency`. A stratum's cases weigh as many as they are.

    Weights that depend on other cases' decisions add `selection_noise` × cov(accepted, influence)²
    to the variance of a weighted total (Stein's identity).
    """

    weight: np.ndarray
    selection_noise: float = 0.0

    @classmethod
    def named(cls, parts: HeldOutLeniency, people: np.ndarray) -> Self:
        """These people's cases, and the whole of any stratum where none of them worked."""
        member = np.isin(parts.decision_maker, people)
        weight = member | (np.bincount(parts.stratum, member) == 0)[parts.stratum]
        return cls(weight * _stratum_scale(parts, weight))

    @classmethod
    def top(cls, parts: HeldOutLeniency, share: float) -> Self:
        """The top `share` of each stratum's cases and, in part, those not clearly below them."""
        return cls._down_to(parts, _leniency_at(parts, [share])[0])

    @classmethod
    def for_bounds(cls, parts: HeldOutLeniency, cases: int) -> Self:
        """The top tenth of the people's `cases`, or less in a large log.

        It shrinks further if a few people hide so much less than the rest that this clearly
        narrows the bounds: someone who accepts everything shows the truth.
        """
        usual = np.clip(1000 / max(cases, 1), 0.03, 0.1)
        smaller = [s for s in usual / 2.0 ** np.arange(1, 20) if s * cases >= SMALLEST_CORE]
        best, *others = (cls._down_to(parts, c) for c in _leniency_at(parts, [usual, *smaller]))
        for group in others:
            if group.rough_width(parts) < 0.8 * best.rough_width(parts):
                best = group
        return best

    @classmethod
    def _down_to(cls, parts: HeldOutLeniency, core: np.ndarray) -> Self:
        """Weight 1 down to each stratum's `core` leniency, and then a ramp to 0.

        A step would split a borderline caseload by its own decisions.
        """
        ramp = 1.5 * parts.standard_error
        weight = np.clip(1.25 - (core[parts.stratum] - parts.leniency) / ramp, 0, 1)
        scale = _stratum_scale(parts, weight)
        slope = np.where((weight > 0) & (weight < 1), scale * parts.step / ramp, 0)
        noise = np.sum(np.bincount(parts.decision_maker, parts.cases * slope) ** 2)
        return cls(weight * scale, float(noise))

    def rough_width(self, parts: HeldOutLeniency) -> float:
        """Twice the bounds' width, whatever the score and outcomes.

        About half of the rejected share is unseen at a middling rate, and sampling adds about 1/√n.
        """
        rejected = parts.cases @ (self.weight * ~parts.accepted)
        return float((rejected + 2 * np.sqrt(parts.cases @ self.weight**2)) / parts.cases.sum())


def _leniency_at(parts: HeldOutLeniency, shares: list[float]) -> np.ndarray:
    """Shares × strata: the leniency that so large a top share of the stratum's cases reach."""
    order = np.lexsort((-parts.leniency, parts.stratum))
    size = np.bincount(parts.stratum, parts.cases)
    reached = np.cumsum(size) - np.outer(1 - np.array(shares), size)
    return parts.leniency[order][np.searchsorted(np.cumsum(parts.cases[order]), reached)]


def _stratum_scale(parts: HeldOutLeniency, weight: np.ndarray) -> np.ndarray:
    cases, weighted = (np.bincount(parts.stratum, parts.cases * w) for w in (1, weight))
    return (cases / weighted)[parts.stratum]
