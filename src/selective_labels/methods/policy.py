"""A way of deciding, and the one routine that gives its totals and its gain over another.

A `Tally` sums a score's cases into cells: runs of the ranking × classes × states. A `Policy` gives
each cell's share accepted, so each of its figures is a sum of means over cells. Every table here
broadcasts to figures × runs × classes × states, with a figure for each of a policy's cut-offs.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from selective_labels.log.cases import Cases
from selective_labels.log.cell_sums import CellSums
from selective_labels.log.decisions import IS_ACCEPTED, IS_FAILED, IS_OBSERVED, IS_UNKNOWN, STATES
from selective_labels.log.keys import paired
from selective_labels.log.lenient_group import LenientGroup
from selective_labels.log.ranking import Cutoff, Ranking
from selective_labels.methods.uncertainty import critical_value

Table = np.ndarray | float
MARGINAL_ODDS = 5  # of failing, for the last cases that people accept against the rest


class Gain(NamedTuple):
    """Numbers, or arrays with an entry for each cut-off."""

    value: Any = np.nan
    low: Any = np.nan
    high: Any = np.nan

    def at_most(self, ceiling: float) -> "Gain":
        """No policy can save more failures than the people have, or add more than every case."""
        return Gain(*np.clip(self, -1, ceiling))

    def columns(self, name: str) -> dict[str, Any]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def only(self) -> "Gain":
        return Gain(*(float(np.squeeze(part)) for part in self))


class Mean(NamedTuple):
    """Of `table`, over all cases or those of a group."""

    table: Table
    among: Hashable = None

    def __neg__(self) -> "Mean":
        return self._replace(table=-self.table)


@dataclass(frozen=True)
class Policy:
    """Accept the `eligible` share of each class and state, as far as the `cutoff` lets it."""

    eligible: Table
    cutoff: Cutoff | None = None
    among: LenientGroup | None = None  # whose cases show how it would do; None: all
    matches: "Policy | None" = None  # its cut-off was set to accept as much as this does
    marginal: Table = 0.0  # the failure rate at that cut-off

    @classmethod
    def safest(
        cls, eligible: Table, ranking: Ranking, failed: np.ndarray, amounts: Any, **more: Any
    ) -> Self:
        """Accept these `amounts` of the ranked cases, which are the eligible ones."""
        marginal = ranking.marginal(failed, amounts)
        return cls(eligible, ranking.cutoff(amounts), marginal=by_figure(marginal), **more)


PEOPLE = Policy(IS_ACCEPTED)


def by_figure(values: Any) -> np.ndarray:
    return np.reshape(values, (-1, 1, 1, 1))


def by_run(values: np.ndarray) -> np.ndarray:
    return np.reshape(values, (-1, 1, 1))


class Tally:
    """Cells that none of the `policies` splits.

    `edges` are further positions at which runs start. `kind` is class · STATES + state, if cases
    have classes. `samples` are weights by which some cases stand for others.
    """

    def __init__(
        self,
        cases: Cases,
        policies: Iterable[Policy],
        edges: Iterable[int] = (),
        kind: np.ndarray | None = None,
        classes: int = 1,
        samples: Mapping[Hashable, np.ndarray] | None = None,
    ) -> None:
        self.cases, policies = cases, list(policies)
        scores = np.hstack([[], *(p.cutoff.score for p in policies if p.cutoff)])
        ends = [np.searchsorted(cases.score, scores, side) for side in ("left", "right")]
        self.edges = np.unique(np.concatenate([[0, len(cases), *edges], *ends]))
        self._shape = (runs := len(self.edges) - 1), classes, STATES
        groups = {p.among: cases.weights_in(p.among) for p in policies if p.among}
        layers = {None: cases.weight, **groups, **(samples or {})}
        self._layer = {among: place for place, among in enumerate(layers)}
        run = np.repeat(np.arange(runs, dtype=np.int32), np.diff(self.edges))
        cell = paired(run, cases.state if kind is None else kind, classes * STATES)
        self.sums = CellSums(cell, runs * classes * STATES, cases.cluster, *layers.values())

    def totals(self, among: Hashable = None) -> np.ndarray:
        return self.sums.totals[self._layer[among]].reshape(self._shape)

    def squares(self, among: Hashable = None) -> np.ndarray:
        return self.sums.products(self._layer[among], self._layer[among]).reshape(self._shape)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.totals() if self.cases.weight is None else self.sum(None)

    def sum(self, values: np.ndarray | None) -> np.ndarray:
        return self.sums.sum(values).reshape(self._shape)

    def mean(self, table: Table, among: Hashable = None) -> Any:
        totals = self.totals(among)
        table = np.broadcast_to(table, (*np.shape(table)[:-3], *self._shape))
        return table.reshape(*table.shape[:-3], -1) @ totals.ravel() / totals.sum()

    def accepts(self, policy: Policy) -> Table:
        """Each cell's share accepted."""
        if (cutoff := policy.cutoff) is None:
            return policy.eligible
        if np.ndim(cutoff.score):
            cutoff = Cutoff(*map(by_figure, cutoff))
        return policy.eligible * cutoff.kept(by_run(self.cases.score[self.edges[:-1]]))

    def acceptance_rate(self, policy: Policy) -> Any:
        return self.mean(self.accepts(policy), policy.among)

    def failure_rate(self, policy: Policy) -> Any:
        """Accepted cases with no outcome count as similar scores do."""
        return self.mean(self.accepts(policy) * self.expected(policy.among), policy.among)

    def expected(self, among: Hashable = None) -> np.ndarray:
        if not (totals := self.totals(among))[..., IS_UNKNOWN > 0].any():
            return IS_FAILED
        weight = self.sums.weights[self._layer[among]]
        failures = self.sum(self.cases.expected_failed * (1 if weight is None else weight))
        return failures / np.maximum(totals, 1e-300)

    def failures(self, policy: Policy, outcome: Table) -> list[Mean]:
        """Its failure rate if each cell had this outcome, as means that also carry its error."""
        return [Mean(self.accepts(policy) * outcome, policy.among), *self.cutoff_error(policy)]

    def cutoff_error(self, policy: Policy) -> list[Mean]:
        """A cut-off that matches an estimated rate is off by some d, and so moves d cases.

        They fail at the marginal rate m. So add m·(the rate matched − its own), whose mean is zero.
        """
        if (target := policy.matches) is None:
            return []
        return [
            Mean(policy.marginal * self.accepts(target), target.among),
            -Mean(policy.marginal * self.accepts(policy), policy.among),
        ]

    def saved(self, policy: Policy, baseline: Policy, side: int) -> list[Mean]:
        """The baseline's failures less the policy's, with unseen outcomes at this side's extreme.

        Those that both accept cancel.
        """
        more = {baseline.among: self.accepts(baseline)}
        more[policy.among] = more.get(policy.among, 0) - self.accepts(policy)
        means = [
            Mean(share * (IS_FAILED + (1 - IS_OBSERVED) * (side * share > 0)), among)
            for among, share in more.items()
        ]
        return [*means, *self.cutoff_error(baseline), *(-m for m in self.cutoff_error(policy))]

    def gain(self, policy: Policy, baseline: Policy, confidence: float) -> Gain:
        """Fewer failures than the baseline has, paired with it."""
        more = 0 if policy.among is baseline.among else self.quota_variance(policy.among)
        limits = (self.limit(self.saved(policy, baseline, s), s, confidence, more) for s in (-1, 1))
        return Gain(self.failure_rate(baseline) - self.failure_rate(policy), *limits)

    def limit(self, means: list[Mean], side: int, confidence: float, more: float = 0) -> np.ndarray:
        """With `more` variance, and two failures' worth, which keeps a handful from deciding."""
        groups = dict.fromkeys(mean.among for mean in means)
        cases, units = np.min([self.size(among) for among in groups], axis=0)
        error = np.sqrt(self.variance(means) + more + 2 / cases**2)
        return self.value(means) + side * critical_value(confidence, units) * error

    def quota_variance(self, group: LenientGroup | None = None) -> float:
        """An allowance for people who fill a quota, which no log can rule out.

        Luck that would have moved their acceptance rate by d moves their standard instead. That
        adds d·(m − b) failures, where their accepted cases fail at the rate b and their last at m.
        """
        b = self.failure_rate(PEOPLE) / self.acceptance_rate(PEOPLE)
        moved = IS_ACCEPTED * (MARGINAL_ODDS * b / (1 + (MARGINAL_ODDS - 1) * b) - b)
        return self.variance([Mean(moved), *([-Mean(moved, group)] if group else [])]).item()

    def value(self, means: list[Mean]) -> Any:
        return sum(self.mean(*mean) for mean in means)

    def influence(self, means: list[Mean]) -> np.ndarray:
        """Figures × layers × runs × classes × states. A mean's is (table − mean) / total weight."""
        figures = np.broadcast_shapes((1, *self._shape), *(np.shape(m.table) for m in means))[0]
        influence = np.zeros((figures, len(self._layer), *self._shape))
        for table, among in means:
            influence[:, self._layer[among]] += table
        for among, layer in self._layer.items():
            influence[:, layer] -= by_figure(self.mean(influence[:, layer], among))
            influence[:, layer] /= self.totals(among).sum()
        return influence

    def variance(self, means: list[Mean]) -> np.ndarray:
        """It allows for a lenient group's having been chosen from these same decisions."""
        influence = self.influence(means)
        variance = self.sums.variance(influence)
        for among, layer in self._layer.items():
            if isinstance(group := self.cases.group if among is None else among, LenientGroup):
                accepted = (self.totals(among) * IS_ACCEPTED).ravel() / len(self.cases.log)
                covariance = influence[:, layer].reshape(len(influence), -1) @ accepted
                variance += group.selection_noise * covariance**2
        return variance

    def size(self, among: Hashable = None) -> tuple[float, float]:
        """The effective numbers of cases and of independent units."""
        return self._sizes[among]

    @cached_property
    def _sizes(self) -> dict[Hashable, tuple[float, float]]:
        layers = np.array([self.sums.whole(layer) for layer in self._layer.values()])
        sizes = zip(
            self.sums.effective_cases(layers), self.sums.effective_units(layers), strict=True
        )
        return dict(zip(self._layer, sizes, strict=True))
