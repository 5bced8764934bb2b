"""A log, prepared once for the audit, the studies and training alike."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.errors import InputError
from selective_labels.log import columns
from selective_labels.log.columns import Score
from selective_labels.log.decisions import Caseloads, Decisions
from selective_labels.log.features import encode
from selective_labels.log.leniency import HeldOutLeniency, Leniency
from selective_labels.log.lenient_group import LenientGroup
from selective_labels.log.memo import Memo
from selective_labels.log.options import LogOptions
from selective_labels.settings import Column
from selective_labels.tables.table import Table


@dataclass(frozen=True, eq=False)
class DecisionLog(Memo):
    """A user's columns, and whatever follows from them with no regard to a score.

    It never holds the outcome that a rejected case would have had.
    """

    decisions: Decisions
    decision_makers: list[str]
    named_lenient: np.ndarray  # the people whom the user named as the lenient group, if any
    scores: dict[str, Score]
    features: pd.DataFrame
    groups: dict[str, pd.Categorical]
    notes: list[str]
    row: np.ndarray | slice  # each case's position in the user's table

    @classmethod
    def read(cls, table: Table, options: LogOptions, tiebreak: Column | None = None) -> Self:
        """`tiebreak` is a column that only orders otherwise equal rows. It is not kept."""
        for name in options.columns:
            table.column(name)
        if len(table) == 0:
            raise InputError("The log is empty.")
        makers = columns.read_decision_makers(table, options)
        log = cls(
            decisions=columns.read_decisions(table, options, makers),
            decision_makers=list(makers.categories),
            named_lenient=columns.find_people(options.lenient, list(makers.categories)),
            scores=columns.read_scores(table, options),
            features=pd.DataFrame({str(name): table.feature(name) for name in options.features}),
            groups={str(name): columns.read_groups(table, name) for name in options.group},
            notes=table.notes,
            row=slice(None),
        )
        if not options.features and options.cluster is None:
            return log
        last_key = None if tiebreak is None else table.names(tiebreak, allow_missing=True).codes
        return log._take(log._canonical_order(last_key))

    def __len__(self) -> int:
        return len(self.decisions)

    @property
    def caseloads(self) -> Caseloads:
        return self.decisions.caseloads

    @cached_property
    def leniency(self) -> Leniency:
        return Leniency.of(self.caseloads)

    @cached_property
    def held_out(self) -> HeldOutLeniency:
        return HeldOutLeniency.of(self.decisions, self.leniency)

    @cached_property
    def lenient_group(self) -> LenientGroup:
        """The group behind contraction and the bounds."""
        if len(self.named_lenient):
            return LenientGroup.named(self.held_out, self.named_lenient)
        return LenientGroup.for_bounds(self.held_out)

    @cached_property
    def encoded_features(self) -> pd.DataFrame:
        """The features as numbers with no gaps."""
        return encode(self.features, self.notes) if len(self.features.columns) else pd.DataFrame()

    def _canonical_order(self, last_key: np.ndarray | None) -> np.ndarray:
        """An order by content, so that folds and fits can't depend on the file's order."""
        content = [
            *(c.cat.codes if c.dtype == "category" else c for _, c in self.features.items()),
            self.decisions.state,
            *(score.risk for score in self.scores.values()),
            self.caseloads.of_case,
            self.decisions.cluster,
            *(group.codes for group in self.groups.values()),
            last_key,
        ]
        keys = [np.asarray(key) for key in content if key is not None]
        order = np.argsort(keys[0])
        return order if np.all(np.diff(keys[0][order]) > 0) else np.lexsort(keys[::-1])

    def _take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            decisions=self.decisions.take(rows),
            scores={name: score.take(rows) for name, score in self.scores.items()},
            features=self.features.iloc[rows] if len(self.features) else self.features,
            groups={name: group[rows] for name, group in self.groups.items()},
            row=rows,
        )
