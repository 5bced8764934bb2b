"""Who decided each case, what they decided, and what was seen to follow."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from selective_labels.decision_log.cell_sums import CellSums
from selective_labels.decision_log.keys import compact, paired, renumber

# A case's state. UNKNOWN is accepted, with no outcome on record.
REJECTED, UNKNOWN, SUCCEEDED, FAILED = range(STATES := 4)
# The same as rows of 0 and 1, to multiply tables that have a column for each state.
IS_REJECTED, IS_UNKNOWN, IS_SUCCEEDED, IS_FAILED = np.eye(STATES)
IS_ACCEPTED, IS_OBSERVED = 1 - IS_REJECTED, IS_SUCCEEDED + IS_FAILED


class WithStates:
    """What each case's `state` says. No state gives a rejected case an outcome."""

    state: np.ndarray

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
        """Observed to fail."""
        return self.state == FAILED


@dataclass(frozen=True, eq=False)
class Decisions(WithStates):
    """The people's side of a log, one entry per case. Ids are whole numbers from 0."""

    decision_maker: np.ndarray
    stratum: np.ndarray
    state: np.ndarray
    cluster: np.ndarray | None = None
    amount: np.ndarray | None = None  # None: all count alike

    @property
    def weights(self) -> np.ndarray:
        return np.broadcast_to(1.0, len(self)) if self.amount is None else self.amount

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
    counts: np.ndarray  # caseloads × states
    amounts: np.ndarray  # the same, summing the cases' amounts
    sums: CellSums  # of those amounts

    @classmethod
    def of(cls, decisions: Decisions) -> Self:
        makers = int(decisions.decision_maker.max()) + 1
        keys, of_case = renumber(paired(decisions.stratum, decisions.decision_maker, makers))
        cell = paired(of_case, decisions.state, STATES)
        sums = CellSums(cell, len(keys) * STATES, decisions.cluster, decisions.amount)
        amounts = sums.totals.reshape(-1, STATES)
        if decisions.amount is None:
            counts = amounts.astype(int)
        else:
            counts = sums.sum(None).reshape(-1, STATES)
        return cls(compact(of_case), keys % makers, keys // makers, counts, amounts, sums)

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
