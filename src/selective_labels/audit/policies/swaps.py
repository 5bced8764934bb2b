"""Swap sets, and what one must believe about them for the model to win.

At a cut-off, *swap-outs* are accepted by the people and not by the model; their outcomes are
known. *Swap-ins* are the reverse, and unknown. Each swap-in is given the failure odds of accepted
cases with a similar score, times an odds ratio. This needs neither decision-makers nor random
assignment.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decisions import (
    IS_ACCEPTED,
    IS_FAILED,
    IS_OBSERVED,
    IS_REJECTED,
    IS_UNKNOWN,
)
from selective_labels.decision_log.ranking import equal_bands
from selective_labels.methods.policy import PEOPLE, Gain, Mean, Policy, Tally, by_run
from selective_labels.methods.selection.draws import Completed

MOST_BANDS = 200
FEWEST_IN_A_BAND = 20  # accepted cases; it also needs a failure, or no ratio could move its odds
WIDEST_RATIO = 1e4  # a break-even beyond this is given as infinite, and below its inverse as 0


@dataclass(frozen=True)
class Similar:
    """Bands of similar scores, and how the accepted cases in each fared. Arrays are by run."""

    tally: Tally
    band: np.ndarray

    @staticmethod
    def edges(cases: Cases) -> np.ndarray:
        """Bands grow in number as the cube root of the outcomes, which balances bias and noise."""
        wanted = int(np.clip(1.5 * np.count_nonzero(cases.observed) ** (1 / 3), 10, MOST_BANDS))
        return equal_bands(cases.score, wanted)

    @classmethod
    def of(cls, tally: Tally) -> Self:
        """The tally must have been given `edges`."""
        narrow = np.searchsorted(cls.edges(tally.cases), tally.edges[:-1], "right") - 1
        counts = tally.counts.sum(axis=1)
        seen, failures = (np.bincount(narrow, counts @ c) for c in (IS_OBSERVED, IS_FAILED))
        return cls(tally, merged_bands(seen, failures)[narrow])

    @cached_property
    def failure_rate(self) -> np.ndarray:
        return self.in_band(IS_FAILED) / self.observed

    @cached_property
    def observed(self) -> np.ndarray:
        return self.in_band(IS_OBSERVED)

    def in_band(self, table: np.ndarray) -> np.ndarray:
        """For each run, its band's total of the table."""
        by_band = np.bincount(self.band, np.sum(self.tally.totals() * table, axis=(1, 2)))
        return by_run(by_band[self.band])

    def at_ratio(self, odds_ratio: float) -> np.ndarray:
        """q = θ·p / (1 + (θ − 1)·p)."""
        return odds_ratio * self.failure_rate / (1 + (odds_ratio - 1) * self.failure_rate)


@dataclass(frozen=True)
class Swaps:
    similar: Similar
    policy: Policy  # the model alone
    confidence: float

    @property
    def tally(self) -> Tally:
        return self.similar.tally

    @cached_property
    def kept(self) -> np.ndarray:
        return np.asarray(self.tally.accepts(self.policy))

    @cached_property
    def swapped_in(self) -> np.ndarray:
        return self.kept * IS_REJECTED

    @cached_property
    def swapped_out(self) -> np.ndarray:
        return (1 - self.kept) * IS_ACCEPTED

    @cached_property
    def in_share(self) -> float:
        return self.tally.mean(self.swapped_in)

    @cached_property
    def out_failures(self) -> float:
        failed = IS_FAILED + IS_UNKNOWN * self.similar.failure_rate
        return self.tally.mean(self.swapped_out * failed)

    def in_failures(self, odds_ratio: float) -> float:
        return self.tally.mean(self.swapped_in * self.similar.at_ratio(odds_ratio))

    def summary(self) -> dict[str, float]:
        out_share = self.tally.mean(self.swapped_out)
        return {
            "acceptance_rate": self.tally.mean(self.kept),
            "swapped_share": self.in_share,
            "out_share": out_share,
            "out_bad_rate": self.out_failures / out_share if out_share else np.nan,
            "similar_bad_rate": self.in_failures(1) / self.in_share if self.in_share else np.nan,
            "more_acceptances": self.in_share - out_share,
            "fewer_failures_if_similar": self.out_failures - self.in_failures(1),
        }

    def gain(self, odds_ratio: float) -> Gain:
        """At the people's own rate: the swap-outs' failures, less the swap-ins' at this ratio."""
        if self.tally.cases.decides_as_people:
            return Gain(0, 0, 0)
        value = self.out_failures - self.in_failures(odds_ratio)
        return Gain(value, self._limit(odds_ratio, -1), self._limit(odds_ratio, 1))

    def break_even(self, gain: float = 0) -> Gain:
        """The ratio at which the gain falls to this, and those at which its limits do."""
        low = _root(lambda ratio: self._limit(ratio, -1) - gain)
        return Gain(self.ratio_for(gain), low, _root(lambda ratio: self._limit(ratio, 1) - gain))

    def ratio_for(self, gain: float) -> float:
        return _root(lambda ratio: self.out_failures - self.in_failures(ratio) - gain)

    def matched(self, rejected_risk: np.ndarray) -> Policy:
        """The policy at the people's rate, with the risk of its last band as the marginal one."""
        margin = self.similar.band == self.similar.band[np.flatnonzero(self.kept).max(initial=0)]
        totals = self.tally.totals()
        risk = IS_ACCEPTED * self.similar.failure_rate + IS_REJECTED * rejected_risk
        marginal = np.sum((risk * totals)[margin]) / totals[margin].sum()
        return replace(self.policy, matches=PEOPLE, marginal=marginal)

    def known_part(self, side: int, rejected_risk: np.ndarray) -> list[Mean]:
        """The swap-outs' failures, with unknown outcomes at this side's extreme."""
        errors = self.tally.cutoff_error(self.matched(rejected_risk))
        return [
            Mean(self.swapped_out * (IS_FAILED + IS_UNKNOWN * (side > 0))),
            *(-e for e in errors),
        ]

    def saved(self, odds_ratio: float, side: int) -> list[Mean]:
        """Each band's p is estimated. An error in it reaches that band's swap-ins times dq/dp."""
        similar = self.similar
        p, q = similar.failure_rate, similar.at_ratio(odds_ratio)
        slope = odds_ratio / (1 + (odds_ratio - 1) * p) ** 2
        swapped = similar.in_band(self.swapped_in)
        through_p = slope * swapped / similar.observed * IS_OBSERVED * (IS_FAILED - p)
        return [*self.known_part(side, q), -Mean(self.swapped_in * q + through_p)]

    def _limit(self, odds_ratio: float, side: int) -> float:
        saved = self.saved(odds_ratio, side)
        return self.tally.limit(saved, side, self.confidence, self._quota_variance).item()

    @cached_property
    def _quota_variance(self) -> float:
        return self.tally.quota_variance().item()


def drawn_log_odds(expected: Completed, logs: Completed) -> np.ndarray:
    """In each completed log, ln θ such that Σ swap-ins·q(θ, p) is their failures. By bisection."""
    band = merged_bands(expected.accepted[0], expected.accepted_failures[0].round(9))
    together = band[:, None] == band
    p = (logs.accepted_failures @ together) / (logs.accepted @ together)
    log_odds = logit(p.clip(0, 1))
    kept = logs.kept(1 - logs.rejected.sum(axis=1) / logs.cases.sum(axis=1))
    root, step = np.zeros(len(p)), np.log(WIDEST_RATIO) / 2
    for _ in range(16):
        surplus = kept * (logs.rejected * expit(log_odds + root[:, None]) - logs.rejected_failures)
        root, step = root - step * np.sign(surplus.sum(axis=1)), step / 2
    return root


def merged_bands(seen: np.ndarray, failures: np.ndarray) -> np.ndarray:
    """Join neighbouring bands until each has enough outcomes, the last included."""
    band = np.empty(len(seen), dtype=int)
    full, so_far = 0, np.zeros(2)
    for place, outcomes in enumerate(zip(seen, failures, strict=True)):
        band[place] = full
        so_far += outcomes
        if so_far[0] >= FEWEST_IN_A_BAND and so_far[1] > 0:
            full, so_far = full + 1, np.zeros(2)
    return np.minimum(band, max(full - 1, 0))


def _root(falling: Callable[[float], float]) -> float:
    if falling(1 / WIDEST_RATIO) <= 0:
        return 0.0
    if falling(WIDEST_RATIO) >= 0:
        return np.inf
    widest = np.log(WIDEST_RATIO)
    return float(np.exp(brentq(lambda x: falling(np.exp(x)), -widest, widest, xtol=1e-9)))
