"""The cases that the selection model is fitted to, and their folds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.log.decision_log import DecisionLog
from selective_labels.log.decisions import STATES, WithStates

FOLDS = 3
MOST_PER_STATE = 25_000


@dataclass(frozen=True, eq=False)
class Sample(WithStates):
    """A large log is thinned state by state, so that rare failures are all kept.

    A log with features is sorted by content, so these draws don't depend on the file's order.
    """

    rows: np.ndarray  # positions in the log
    state: np.ndarray
    weight: np.ndarray  # undoes the thinning; 1 in the state that lost least
    fold: np.ndarray  # the exception: an entry for every case of the log

    @classmethod
    def of(cls, log: DecisionLog, train: np.ndarray) -> Self:
        decisions, rng = log.decisions, np.random.default_rng(0)
        size = np.bincount(decisions.state[train], minlength=STATES)
        thinning = np.maximum(size / MOST_PER_STATE, 1)[decisions.state]
        rows = np.flatnonzero(train & (rng.random(len(log)) * thinning < 1))
        weight = thinning[rows] / thinning[rows[decisions.observed[rows]]].min()

        unit = np.arange(len(log))
        if decisions.cluster is not None and decisions.clusters_split_caseloads:
            unit = pd.factorize(decisions.cluster)[0]  # so that the clusters' names play no part
        fold = (rng.permutation(unit.max() + 1) % FOLDS)[unit]
        return cls(rows, decisions.state[rows], weight, fold)
