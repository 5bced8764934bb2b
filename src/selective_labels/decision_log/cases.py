"""What a method may know: the log, as one score ranks it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from selective_labels.core.keys import paired
from selective_labels.core.sorting import sorted_keys, sorted_with_order
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import FAILED, UNKNOWN, WithStates
from selective_labels.decision_log.leniency import LenientGroup
from selective_labels.decision_log.memo import Memo
from selective_labels.decision_log.money import Money
from selective_labels.decision_log.pending import Pending
from selective_labels.decision_log.ranking import Cutoff, Ranking


class Seen(NamedTuple):
    """The observed cases alone."""

    score: np.ndarray
    outcome: np.ndarray
    weight: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Cases(WithStates, Memo):
    """Cases in order of `score`, lowest risk first. Every array has an entry per case.

    A method may rely on these, and on `failure_rate`.

    Attributes:
        score: The model's risk.
        accepted, observed, failed: True or false. A case that was not observed has not failed,
            whatever it would have done. An open case fails at random, with its projected chance.
        decision_maker, stratum: Whole numbers from 0.
        features: A row of numbers for each case.
        weights: Amounts times sampling weights, or ones.
        lenient: The lenient group's `Cases`, weighted to stand for all.
    """

    log: DecisionLog
    row: np.ndarray | slice  # positions in the log
    score: np.ndarray
    state: np.ndarray
    part: np.ndarray  # of `log.held_out`
    expected_failed: np.ndarray  # `outcome`, with accepted cases' unknown ones filled in
    weight: np.ndarray | None = None  # by amount, or in a group; None: all count alike
    subgroup_of: "Cases | None" = None
    group: LenientGroup | None = None  # if these are its cases
    pending: Pending | None = None
    probability: np.ndarray | None = None  # of failure, if `score` ranks by expected loss instead

    @classmethod
    def ranked(
        cls, log: DecisionLog, score: np.ndarray, probability: np.ndarray | None = None
    ) -> Self:
        row, ordered = _canonical_order(log, score)
        decisions = log.decisions
        state, part = decisions.state[row], log.held_out.of_case[row]
        weight = None if decisions.weight is None else decisions.weight[row]
        outcome = state == FAILED if decisions.pending is None else decisions.outcome[row]
        return cls(
            *(log, row, ordered, state, part, _filled(ordered, state, outcome, weight), weight),
            pending=decisions.pending and decisions.pending[row],
            probability=None if probability is None else probability[row],
        )

    def take(self, positions: np.ndarray) -> Self:
        """The cases at these increasing positions."""
        arrays = {name: getattr(self, name) for name in _PER_CASE}
        taken = {name: v[positions] for name, v in arrays.items() if v is not None}
        return replace(self, row=self.rows_at(positions), **taken)

    def rows_at(self, positions: np.ndarray) -> np.ndarray:
        return positions if isinstance(self.row, slice) else self.row[positions]

    def subgroups(self) -> Iterator[tuple[str, str, Self]]:
        """Each subgroup's column, name and cases, of which it may have none."""
        for column, group in self.log.groups.items():
            codes = group.codes[self.row]
            for code, name in enumerate(group.categories):
                members = self.take(np.flatnonzero(codes == code))
                yield column, name, replace(members, subgroup_of=self)

    def within(self, group: LenientGroup) -> Self:
        """The group's cases, weighted to stand for all."""
        members = self.take(np.flatnonzero((group.weight > 0)[self.part]))
        return replace(members, weight=members.weights_in(group), group=group)

    def weights_in(self, group: LenientGroup) -> np.ndarray:
        weight = group.weight[self.part]
        return weight if self.weight is None else weight * self.weight

    def failure_rate(self, failed: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """The model's failure rate at each acceptance rate, if each outcome were `failed`."""
        return self.ranking.failure_rate(failed, rates)

    def case_share(self, rates: np.ndarray) -> np.ndarray:
        """The share of cases that the model accepts, at these shares of the total weight."""
        if self.weight is None:
            return rates
        cases = self.ranking.total(self.counts / self.weight, rates * self.ranking.size)
        return cases / self.counts.sum()

    def total(self, values: np.ndarray) -> float:
        return float(np.sum(values if self.weight is None else values * self.weight))

    def mean(self, values: np.ndarray) -> float:
        return self.total(values) / (len(self) if self.weight is None else self.weight.sum())

    @property
    def weights(self) -> np.ndarray:
        return np.broadcast_to(1.0, len(self)) if self.weight is None else self.weight

    @cached_property
    def count(self) -> np.ndarray | None:
        """How many cases each stands for, if the log was sampled."""
        count = self.log.decisions.count
        return None if count is None else count[self.row]

    @property
    def counts(self) -> np.ndarray:
        return np.broadcast_to(1.0, len(self)) if self.count is None else self.count

    def places_of(self, rows: np.ndarray | slice) -> np.ndarray | slice:
        """The positions here of some of the log's cases, which these must all be."""
        if isinstance(self.row, slice):
            return rows
        place = np.empty_like(self.row)
        place[self.row] = np.arange(len(self))
        return place[rows]

    @cached_property
    def thinned(self) -> "Cases":
        """As `DecisionLog.thinned`. These must be all of the log's cases."""
        log, rows = self.log.thinned
        return self if log is self.log else Cases.ranked(log, self.score[self.places_of(rows)])

    @property
    def features(self) -> np.ndarray:
        """A row of numbers for each case. With no features, the score stands in."""
        given = self.log.encoded_features
        if len(given):
            return given.to_numpy()[self.row]
        scored = self.score[np.isfinite(self.score)]
        return np.clip(self.score, scored[0], scored[-1])[:, None]

    @property
    def caseload(self) -> np.ndarray:
        return self.log.held_out.caseload[self.part]

    @property
    def decision_maker(self) -> np.ndarray:
        return self.log.held_out.decision_maker[self.part]

    @property
    def stratum(self) -> np.ndarray:
        return self.log.held_out.stratum[self.part]

    @cached_property
    def cluster(self) -> np.ndarray | None:
        cluster = self.log.decisions.cluster
        return None if cluster is None else cluster[self.row]

    @cached_property
    def money(self) -> Money | None:
        return self.log.money and self.log.money.take(self.row)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.score, self.weight)

    @cached_property
    def percentile(self) -> np.ndarray:
        """Each case's mid-rank from 0 to 1, by count."""
        return (self.ranking if self.weight is None else Ranking(self.score)).percentiles()

    @cached_property
    def acceptance_rate(self) -> float:
        return self.mean(self.accepted)

    @cached_property
    def human_failure_rate(self) -> float:
        return self.mean(self.expected_failed)

    @cached_property
    def peoples_cutoff(self) -> Cutoff:
        """Where the model accepts as much as the people did."""
        return self.ranking.cutoff(self.total(self.accepted))

    @cached_property
    def decides_as_people(self) -> bool:
        """At that cut-off the model accepts just the cases that they did."""
        kept = np.count_nonzero(self.accepted)
        apart = kept == len(self) or self.score[kept - 1] < self.score[kept]
        return bool(apart and self.accepted[:kept].all())

    @cached_property
    def seen(self) -> Seen:
        positions = np.flatnonzero(self.observed)
        weight = None if self.weight is None else self.weight[positions]
        return Seen(self.score[positions], self.outcome[positions], weight)

    @cached_property
    def lenient(self) -> Self:
        return self.within(self.log.lenient_group)


_PER_CASE = ("score", "state", "part", "expected_failed", "weight", "pending", "probability")


def _canonical_order(log: DecisionLog, score: np.ndarray) -> tuple[np.ndarray | slice, np.ndarray]:
    """Order by score, and ties by content, so that not even rounding depends on row order."""
    if log.is_canonical and np.all(score[1:] >= score[:-1]):
        return slice(None), score
    order, ordered = sorted_with_order(score)
    rises = ordered[1:] != ordered[:-1]
    if rises.all():
        return order, ordered
    level, content = np.zeros(len(order), np.int32), log.caseloads.sums
    np.cumsum(rises, out=level[1:])
    within_ties, _ = sorted_keys(paired(level, content.cell.take(order), content.cells))
    return order.take(within_ties), ordered


def _filled(
    score: np.ndarray, state: np.ndarray, failed: np.ndarray, weight: np.ndarray | None
) -> np.ndarray:
    """An unknown outcome counts as the failure rate in its twentieth of the observed scores."""
    if not (unknown := state == UNKNOWN).any():
        return failed
    observed = state > UNKNOWN
    edges = np.quantile(score[observed], np.arange(1, 20) / 20, method="inverted_cdf")
    band = np.searchsorted(np.unique(edges[edges < score[observed][-1]]), score)
    seen = observed if weight is None else observed * weight
    rate = np.bincount(band, seen * failed) / np.bincount(band, seen)
    return np.where(unknown, rate[band], failed)
