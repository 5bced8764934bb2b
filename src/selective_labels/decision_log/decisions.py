"""Who decided each case, what they decided, and what was seen to follow."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from selective_labels.core.keys import paired, renumber
from selective_labels.decision_log.cell_sums import CellSums, as_evidence
from selective_labels.decision_log.pending import Pending

# A case's state. UNKNOWN is accepted, with no outcome on record.
REJECTED, UNKNOWN, SUCCEEDED, FAILED = range(STATES := 4)
# The same as rows of 0 and 1, to multiply tables that have a column for each state.
IS_REJECTED, IS_UNKNOWN, IS_SUCCEEDED, IS_FAILED = np.eye(STATES)
IS_ACCEPTED, IS_OBSERVED = 1 - IS_REJECTED, IS_SUCCEEDED + IS_FAILED


def outcomes(state: np.ndarray, pending: Pending | None) -> np.ndarray:
    """Whether each case was seen to fail or, if it is open, its chance of failing."""
    failed = state == FAILED
    return failed if pending is None else failed + pending.chance * (state == SUCCEEDED)


class WithStates:
    """What each case's `state` says. No state gives a rejected case an outcome."""

    state: np.ndarray
    pending: Pending | None = None  # it also covers cases that only a trial let go ahead

    def __len__(self) -> int:
        return len(self.state)

    @cached_property
    def accepted(self) -> np.ndarray:
        return self.state > REJECTED

    @cached_property
    def observed(self) -> np.ndarray:
        """Accepted, and the outcome is known."""
        return self.state > UNKNOWN

    @cached_property
    def failed(self) -> np.ndarray:
        """Observed to fail or, if it is open, drawn to by lot."""
        return (
            self.state == FAILED if self.open is None else (self.state == FAILED) | self.open.drawn
        )

    @cached_property
    def outcome(self) -> np.ndarray:
        """`failed`, but an open case has its chance."""
        return self.failed if self.pending is None else outcomes(self.state, self.pending)

    @cached_property
    def open(self) -> Pending | None:
        return self.pending and self.pending.only(self.state == SUCCEEDED)


@dataclass(frozen=True, eq=False)
class Decisions(WithStates):
    """The people's side of a log, one entry per case. Ids are whole numbers from 0."""

    decision_maker: np.ndarray
    stratum: np.ndarray
    state: np.ndarray
    cluster: np.ndarray | None = None
    amount: np.ndarray | None = None
    count: np.ndarray | None = None  # how many cases each stands for, if the log was sampled
    pending: Pending | None = None

    @cached_property
    def weight(self) -> np.ndarray | None:
        """Its part in every rate. None: all count alike."""
        if self.amount is None or self.count is None:
            return self.count if self.amount is None else self.amount
        return self.amount * self.count

    @property
    def weights(self) -> np.ndarray:
        return np.broadcast_to(1.0, len(self)) if self.weight is None else self.weight

    @property
    def counts(self) -> np.ndarray:
        return np.ones(len(self)) if self.count is None else self.count

    @cached_property
    def evidence(self) -> np.ndarray | None:
        """How many cases each is worth, as evidence of leniency."""
        return None if self.count is None else as_evidence(self.count, self.accepted)

    def take(self, rows: np.ndarray) -> Self:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: v[rows] for name, v in columns.items() if v is not None})

    @cached_property
    def caseloads(self) -> "Caseloads":
        return Caseloads.of(self)

    @cached_property
    def clusters_split_caseloads(self) -> bool:
        """Clusters that hold people's whole caseloads say nothing about assignment."""
        if self.cluster is None:
            return False
        some_cluster = np.zeros(int(self.decision_maker.max()) + 1, dtype=self.cluster.dtype)
        some_cluster[self.decision_maker] = self.cluster
        return not np.array_equal(some_cluster[self.decision_maker], self.cluster)


@dataclass(frozen=True)
class Caseloads:
    """A caseload is one decision-maker's work in one stratum. Arrays have an entry for each."""

    of_case: np.ndarray  # the exception: each case's caseload
    decision_maker: np.ndarray
    stratum: np.ndarray
    counts: np.ndarray  # caseloads × states so far, in `evidence`
    amounts: np.ndarray  # the same, summing the cases' weights, with the open ones completed
    sums: CellSums  # of those amounts

    @classmethod
    def of(cls, decisions: Decisions) -> Self:
        makers = int(decisions.decision_maker.max()) + 1
        keys, of_case = renumber(paired(decisions.stratum, decisions.decision_maker, makers))
        cell = paired(of_case, decisions.state, STATES)
        weight, pending = decisions.weight, decisions.open
        sums = CellSums(cell, len(keys) * STATES, decisions.cluster, weight, pending=pending)
        amounts = sums.totals.reshape(-1, STATES)
        if weight is None and pending is None:
            counts = amounts.astype(int)
        else:
            counts = sums.sum(decisions.evidence).reshape(-1, STATES)
        return cls(of_case, keys % makers, keys // makers, counts, amounts, sums)

    @cached_property
    def cases(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @cached_property
    def accepted(self) -> np.ndarray:
        return self.cases - self.counts[:, REJECTED]

    @cached_property
    def stratum_cases(self) -> np.ndarray:
        return np.bincount(self.stratum, self.cases)[self.stratum]

    @cached_property
    def stratum_rate(self) -> np.ndarray:
        return np.bincount(self.stratum, self.accepted)[self.stratum] / self.stratum_cases

    @cached_property
    def has_colleagues(self) -> np.ndarray:
        return np.bincount(self.stratum)[self.stratum] > 1
