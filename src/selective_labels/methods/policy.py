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

from selective_labels.core.keys import band_numbers, paired
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import CellSums
from selective_labels.decision_log.decisions import (
    IS_ACCEPTED,
    IS_FAILED,
    IS_OBSERVED,
    IS_UNKNOWN,
    STATES,
    SUCCEEDED,
    UNKNOWN,
)
from selective_labels.decision_log.leniency import LenientGroup
from selective_labels.decision_log.ranking import Cutoff, Ranking
from selective_labels.methods.curve import critical_value

Table = np.ndarray | float
MARGINAL_ODDS = 5  # of failing, for the last cases that people accept against the rest


class Gain(NamedTuple):
    """Numbers, or arrays with an entry for each cut-off."""

    value: Any = np.nan
    low: Any = np.nan
    high: Any = np.nan

    @classmethod
    def read(cls, table: Any, name: str) -> "Gain":
        """From a row or a table that has its `columns`."""
        return cls(*(table[column] for column in cls().columns(name)))

    def at_most(self, ceiling: float) -> "Gain":
        """No policy can save more failures than the people have, or add more than every case."""
        return Gain(*np.clip(self, -1, ceiling))

    def columns(self, name: str) -> dict[str, Any]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def only(self) -> "Gain":
        return Gain(*(float(np.squeeze(part)) for part in self))


class Values(NamedTuple):
    """Of each case, such as its profit."""

    by_name: dict[str, np.ndarray]
    stake: np.ndarray | float  # what an open case's failure would add to them


class Mean(NamedTuple):
    """Of `table`, over all cases or those of a group. It may multiply one of the tally's values."""

    table: Table
    among: Hashable = None
    of: str | None = None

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

    def at(self, place: int) -> "Policy":
        """At one of its cut-offs, which is then taken as given."""
        eligible, cutoff = self.eligible, self.cutoff
        if np.ndim(eligible) == 4:
            eligible = np.asarray(eligible)[place]
        if cutoff:
            cutoff = Cutoff(cutoff.score[place], cutoff.fraction[place])
        return Policy(eligible, cutoff, self.among)


PEOPLE = Policy(IS_ACCEPTED)


def by_figure(values: Any) -> np.ndarray:
    return np.reshape(values, (-1, 1, 1, 1))


def by_run(values: np.ndarray) -> np.ndarray:
    return np.reshape(values, (-1, 1, 1))


class Tally:
    """Cells that none of the `policies` splits.

    `edges` are further positions at which runs start. `kind` is class · STATES + state, if cases
    have classes. `samples` are weights by which some cases stand for others. `values`, such as
    money, can be summed in place of the cases' own weights.
    """

    def __init__(
        self,
        cases: Cases,
        policies: Iterable[Policy],
        edges: Iterable[int] = (),
        kind: np.ndarray | None = None,
        classes: int = 1,
        samples: Mapping[str, np.ndarray] | None = None,
        values: Values | None = None,
    ) -> None:
        self.cases, policies = cases, list(policies)
        scores = np.hstack([[], *(p.cutoff.score for p in policies if p.cutoff)])
        ends = [np.searchsorted(cases.score, scores, side) for side in ("left", "right")]
        self.edges = np.unique(np.concatenate([[0, len(cases), *edges], *ends]))
        runs = len(self.edges) - 1
        self._shape = runs, classes, STATES
        groups: dict[Hashable, np.ndarray] = {
            p.among: p.among.weight[cases.part] for p in policies if p.among
        }
        layers: dict[tuple[Hashable, str | None], np.ndarray | None] = {}
        for of, value in [(None, cases.weight), *(values.by_name.items() if values else ())]:
            layers[None, of] = value
            layers |= {(g, of): w if value is None else w * value for g, w in groups.items()}
        layers |= {(among, None): weight for among, weight in (samples or {}).items()}
        self._layer = {key: place for place, key in enumerate(layers)}
        run = band_numbers(self.edges)
        cell = paired(run, cases.state if kind is None else kind, classes * STATES)
        pending, stakes = cases.open, list[Any]()
        if kind is not None and cases.pending is not None:
            pending = cases.pending.only(kind % STATES == SUCCEEDED)
        if values and cases.pending is not None:
            pending = cases.pending
            stake = {None: values.stake} | {g: values.stake * w for g, w in groups.items()}
            stakes = [stake[g] if of else np.broadcast_to(0.0, len(cases)) for g, of in layers]
        cells, weights = runs * classes * STATES, layers.values()
        self.sums = CellSums(cell, cells, cases.cluster, *weights, pending=pending, stakes=stakes)

    def totals(self, among: Hashable = None, of: str | None = None) -> np.ndarray:
        return self.sums.totals[self._layer[among, of]].reshape(self._shape)

    def holds(self, value: str) -> bool:
        return (None, value) in self._layer

    def squares(self) -> np.ndarray:
        layer = self._layer[None, None]
        return self.sums.products(layer, layer).reshape(self._shape)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.totals() if self.cases.weight is None else self.sum(None)

    def sum(self, values: np.ndarray | None) -> np.ndarray:
        return self.sums.sum(values).reshape(self._shape)

    def mean(self, table: Table, among: Hashable = None, of: str | None = None) -> Any:
        table = np.broadcast_to(table, (*np.shape(table)[:-3], *self._shape))
        total = table.reshape(*table.shape[:-3], -1) @ self.totals(among, of).ravel()
        return total / self.totals(among).sum()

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
        totals = self.totals(among)
        if not totals[..., UNKNOWN].any():
            return IS_FAILED
        weight = self.sums.weights[self._layer[among, None]]
        failures = self.sum(self.cases.expected_failed * (1 if weight is None else weight))
        return IS_FAILED + IS_UNKNOWN * failures / np.maximum(totals, 1e-300)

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

    def added(self, policy: Policy, baseline: Policy) -> list[Mean]:
        """The share that the policy accepts beyond the baseline. Cases that both accept cancel.

        Every gain, in failures or in money, is this times some value of a case.
        """
        more = {policy.among: self.accepts(policy)}
        more[baseline.among] = more.get(baseline.among, 0) - self.accepts(baseline)
        return [Mean(share, among) for among, share in more.items()]

    def saved(self, policy: Policy, baseline: Policy, side: int) -> list[Mean]:
        """The baseline's failures less the policy's, with unseen ones at this side's extreme."""
        means = [
            -Mean(share * (IS_FAILED + (1 - IS_OBSERVED) * (side * share < 0)), among)
            for share, among, _ in self.added(policy, baseline)
        ]
        return [*means, *self.cutoff_error(baseline), *(-m for m in self.cutoff_error(policy))]

    def gain(self, policy: Policy, baseline: Policy, confidence: float) -> Gain:
        """Fewer failures than the baseline has, paired with it."""
        same_cases = policy.among is baseline.among
        more = 0 if same_cases else self.quota_variance(policy.among, policy.marginal)
        limits = (self.limit(self.saved(policy, baseline, s), s, confidence, more) for s in (-1, 1))
        return Gain(self.failure_rate(baseline) - self.failure_rate(policy), *limits)

    def limit(self, means: list[Mean], side: int, confidence: float, more: Table = 0) -> np.ndarray:
        """With `more` variance, and two failures' worth, which keeps a handful from deciding."""
        groups = dict.fromkeys(mean.among for mean in means)
        cases, units = np.min([self.size(among) for among in groups], axis=0)
        error = np.sqrt(self.variance(means) + more + 2 / cases**2)
        return self.value(means) + side * critical_value(confidence, units) * error

    def quota_variance(self, group: LenientGroup | None = None, offset: Table = 0) -> Any:
        """An allowance for people who fill a quota, which no log can rule out.

        Luck that would have moved their acceptance rate by d moves their standard instead. That
        adds d·(m − b) failures, where their last cases fail at the rate m. b is the rate of all
        that they accept or, if higher, that of the cases by which a policy would `offset` d.
        """
        b = self.failure_rate(PEOPLE) / max(self.acceptance_rate(PEOPLE), 1e-300)
        m = MARGINAL_ODDS * b / (1 + (MARGINAL_ODDS - 1) * b)
        moved = IS_ACCEPTED * np.maximum(m - np.maximum(b, offset), 0)
        return self.variance([Mean(moved), *([-Mean(moved, group)] if group else [])])

    def value(self, means: list[Mean]) -> Any:
        return sum(self.mean(*mean) for mean in means)

    def influence(self, means: list[Mean]) -> np.ndarray:
        """Figures × layers × runs × classes × states. A mean's is (table − mean) / total weight."""
        figures = np.broadcast_shapes((1, *self._shape), *(np.shape(m.table) for m in means))[0]
        influence = np.zeros((figures, len(self._layer), *self._shape))
        for among in dict.fromkeys(mean.among for mean in means):
            own, total = [mean for mean in means if mean.among is among], self.totals(among).sum()
            for mean in own:
                influence[:, self._layer[among, mean.of]] += mean.table / total
            influence[:, self._layer[among, None]] -= by_figure(self.value(own)) / total
        return influence

    def variance(self, means: list[Mean]) -> np.ndarray:
        """It allows for a lenient group's having been chosen from these same decisions."""
        influence = self.influence(means)
        variance = self.sums.variance(influence)
        size = self.cases.log.caseloads.cases.sum()
        accepted = self.sums.totals.reshape(-1, *self._shape) * IS_ACCEPTED / size
        for among in dict.fromkeys(mean.among for mean in means):
            group = self.cases.group if among is None else among
            if isinstance(group, LenientGroup):
                own = by_figure([key[0] is among for key in self._layer])
                covariance = influence.reshape(len(influence), -1) @ (own * accepted).ravel()
                variance += group.selection_noise * covariance**2
        return variance

    def size(self, among: Hashable = None) -> tuple[float, float]:
        """The effective numbers of cases and of independent units."""
        whole = self.sums.whole(self._layer[among, None])
        return self.sums.effective_cases(whole).item(), self.sums.effective_units(whole).item()
