"""The cases that the selection model is fitted to, and their folds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selective_labels.core.folds import by_name, draw_folds, sort_keys
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import STATES, WithStates

FOLDS = 3
MOST_PER_STATE = 25_000


@dataclass(frozen=True, eq=False)
class TrainingSample(WithStates):
    """A large log is thinned state by state, so that rare failures are all kept.

    The draws are made in an order that depends on neither the file's rows nor its columns.
    """

    rows: np.ndarray  # positions in the log
    state: np.ndarray
    weight: np.ndarray  # undoes the thinning; 1 in the state that lost least
    fold: np.ndarray  # the exception: an entry for every case of the log

    @classmethod
    def of(cls, log: DecisionLog, train: np.ndarray) -> Self:
        decisions = log.decisions
        rng = np.random.default_rng(0)
        size = np.bincount(decisions.state[train], minlength=STATES)
        thinning = np.maximum(size / MOST_PER_STATE, 1)[decisions.state]
        keys = log.once(content_keys)
        order = np.argsort(keys, kind="stable")
        rows = order[train[order] & (rng.random(len(log)) * thinning[order] < 1)]
        weight = thinning[rows] / thinning[rows[decisions.observed[rows]]].min()
        clusters = decisions.cluster if decisions.clusters_split_caseloads else None
        return cls(rows, decisions.state[rows], weight, draw_folds([keys], rng, clusters, FOLDS))


def content_keys(log: DecisionLog) -> np.ndarray:
    """What folds are drawn from. A log's own order, which breaks any ties, is not the file's."""
    return sort_keys([*by_name(log.features), log.decisions.state, log.decisions.decision_maker])
