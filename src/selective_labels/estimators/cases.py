"""What an estimator may know. The outcomes of rejected cases are not in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from selective_labels.estimators.ranking import Ranking

if TYPE_CHECKING:
    from selective_labels.estimators.leniency import LenientGroup


@dataclass(frozen=True)
class Decisions:
    """The people's side of a log, one entry per case. Ids are whole numbers from 0."""

    decision_maker: np.ndarray
    stratum: np.ndarray
    accepted: np.ndarray
    observed: np.ndarray  # accepted, and the outcome is known
    failed: np.ndarray  # observed to fail
    cluster: np.ndarray | None = None

    def __post_init__(self) -> None:
        if np.any(self.failed & ~self.observed) or np.any(self.observed & ~self.accepted):
            raise ValueError("Only accepted cases can have an outcome.")

    def __len__(self) -> int:
        return len(self.accepted)

    def take(self, rows: np.ndarray) -> Self:
        state = self.state[rows]
        return type(self)(
            self.decision_maker[rows],
            self.stratum[rows] if self.stratum.any() else self.stratum[: len(state)],
            state > REJECTED,
            state > UNKNOWN,
            state == FAILED,
            None if self.cluster is None else self.cluster[rows],
        )

    @cached_property
    def state(self) -> np.ndarray:
        """Each case as REJECTED, UNKNOWN, SUCCEEDED or FAILED."""
        return self.accepted.astype(np.int8) + self.observed + self.failed

    @cached_property
    def postings(self) -> "Postings":
        return Postings.of(self)


REJECTED, UNKNOWN, SUCCEEDED, FAILED = range(STATES := 4)


@dataclass(frozen=True)
class Postings:
    """A posting is one decision-maker's work in one stratum. Arrays have an entry per posting."""

    of_case: np.ndarray  # the exception: each case's posting
    decision_maker: np.ndarray
    stratum: np.ndarray
    counts: np.ndarray  # postings × states

    @classmethod
    def of(cls, decisions: Decisions) -> Self:
        makers = int(decisions.decision_maker.max()) + 1
        keys, of_case = renumber(paired(decisions.stratum, decisions.decision_maker, makers))
        counts = np.bincount(paired(of_case, decisions.state, STATES), minlength=len(keys) * STATES)
        return cls(of_case, keys % makers, keys // makers, counts.reshape(-1, STATES))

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


def paired(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """One key for each pair of whole numbers, the second below `size`."""
    key = np.multiply(first, size, dtype=np.int64)
    key += second
    return key


def renumber(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct non-negative integer keys, and each key's position among them."""
    if keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    keys = keys.astype(np.int64, copy=False)
    present = np.bincount(keys) > 0  # dense keys need no sort
    return np.flatnonzero(present), keys if present.all() else (np.cumsum(present) - 1)[keys]


@dataclass(frozen=True, eq=False)
class Cases:
    """Decisions and one model's scores, lowest risk first."""

    decisions: Decisions
    score: np.ndarray
    lenient_weight: np.ndarray  # 0 outside the lenient group
    row: np.ndarray  # each case's position before sorting
    given_features: np.ndarray | None = None
    selection_noise: float = 0.0  # see `LenientGroup`

    @classmethod
    def ranked(
        cls,
        decisions: Decisions,
        score: np.ndarray,
        group: "LenientGroup",
        features: np.ndarray | None = None,
    ) -> Self:
        row, sorted_score = _canonical_order(decisions, score)
        # Reading a large array out of order is slow, and most weights are zero.
        lenient, weight = (group.weight > 0)[row], np.zeros(len(row))
        weight[lenient] = group.weight[row[lenient]]
        ordered = None if features is None else features[row]
        return cls(decisions.take(row), sorted_score, weight, row, ordered, group.selection_noise)

    def __len__(self) -> int:
        return len(self.score)

    def take(self, rows: np.ndarray) -> Self:
        """The cases at increasing positions `rows`."""
        return replace(
            self,
            decisions=self.decisions.take(rows),
            score=self.score[rows],
            lenient_weight=self.lenient_weight[rows],
            row=self.row[rows],
            given_features=None if self.given_features is None else self.given_features[rows],
        )

    @property
    def features(self) -> np.ndarray:
        return self.score[:, None] if self.given_features is None else self.given_features

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.score)

    @cached_property
    def percentile(self) -> np.ndarray:
        return self.ranking.percentiles()

    @cached_property
    def lenient(self) -> Self:
        return self.take(np.flatnonzero(self.lenient_weight))

    @cached_property
    def expected_failed(self) -> np.ndarray:
        """`failed`, where unknown outcomes of accepted cases follow those of similar scores."""
        decisions = self.decisions
        unknown = decisions.state == UNKNOWN
        if not unknown.any() or not decisions.observed.any():
            return decisions.failed
        edges = np.quantile(
            self.score[decisions.observed], np.arange(1, 20) / 20, method="inverted_cdf"
        )
        top = self.score[decisions.observed][-1]
        band = np.searchsorted(np.unique(edges[edges < top]), self.score)
        rate = np.bincount(band, decisions.failed) / np.bincount(band, decisions.observed)
        return np.where(unknown, rate[band], decisions.failed)


def _canonical_order(decisions: Decisions, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Order by score, and ties by content, so that not even rounding depends on row order."""
    order = np.argsort(score)
    ordered = score[order]
    rises = ordered[1:] != ordered[:-1]
    if rises.all():
        return order, ordered
    level = np.append(0, np.cumsum(rises))
    content = (decisions.postings.of_case * STATES + decisions.state)[order]
    return order[np.argsort(level * (content.max() + 1) + content)], ordered
