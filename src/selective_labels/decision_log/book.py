"""Every row that was decided, whether or not it is a case.

Rows that are too young to judge a score, or that trained it, still show what today's rule is and
how outcomes arrive.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selective_labels.decision_log import columns
from selective_labels.decision_log.decisions import Decisions
from selective_labels.decision_log.options import LogOptions
from selective_labels.decision_log.rows import Rows, read_counts, read_failures
from selective_labels.files.table import Table


@dataclass(frozen=True)
class Book:
    table: Table
    decisions: Decisions  # its strata are the user's own, with no periods
    automatic: np.ndarray  # with no `decision_maker`, every row is tried as a rule's
    day: np.ndarray | None
    cases: np.ndarray | slice  # their positions here

    @classmethod
    def of(cls, rows: Rows, options: LogOptions, cases: Decisions, people: int) -> Self:
        """`cases` are the decisions of `rows`, which is often all that there is."""
        if (every := rows.every) is None:
            return cls(rows.table, cases, cases.decision_maker >= people, rows.day, slice(None))
        table, young = every.table.aside(), rows.too_young[~rows.ignored]
        maker, names = columns.read_decision_makers(table, options)
        ended = every.accepted & ~young
        failed, missing = read_failures(table, options, ended)
        decisions = Decisions(
            decision_maker=maker,
            stratum=columns.read_strata(table, options),
            state=columns.states(every.accepted, ended & ~missing, failed),
            cluster=None if young.any() else columns.read_clusters(table, options),
            count=read_counts(table, options),
        )
        own = np.flatnonzero(rows.used[~rows.ignored])
        return cls(every.table, decisions, maker >= len(names), every.day, own)
