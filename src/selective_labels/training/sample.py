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

    The draws are made in an order that depends on neither the file's rows nor its columns.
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
        order = log.once(_order_by_content)
        rows = order[train[order] & (rng.random(len(log)) * thinning[order] < 1)]
        weight = thinning[rows] / thinning[rows[decisions.observed[rows]]].min()

        unit, fold = np.arange(len(log)), np.empty(len(log), dtype=int)
        if decisions.cluster is not None and decisions.clusters_split_caseloads:
            # Numbered by first appearance, so that the clusters' names play no part.
            unit = pd.factorize(decisions.cluster[order])[0]
        fold[order] = (rng.permutation(unit.max() + 1) % FOLDS)[unit]
        return cls(rows, decisions.state[rows], weight, fold)


def _order_by_content(log: DecisionLog) -> np.ndarray:
    """A log is sorted by its features in the order given. This takes them by name instead."""
    if (names := sorted(log.features)) == list(log.features):
        return np.arange(len(log))
    columns = (log.features[name] for name in reversed(names))
    return np.lexsort([c.cat.codes if c.dtype == "category" else c for c in columns])
