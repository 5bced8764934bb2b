"""The most lenient decision-makers, whose cases stand for the whole log."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selective_labels.decision_log.leniency import HeldOutLeniency

SMALLEST_CORE = 100  # cases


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
