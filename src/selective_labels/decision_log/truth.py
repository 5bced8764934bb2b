"""Every case's outcome, where a user knows it. It is kept apart from the log."""

import numpy as np

from selective_labels.core.errors import count
from selective_labels.core.settings import Column
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.options import LogOptions
from selective_labels.files.table import Table


def read_truth(table: Table, log: DecisionLog, truth: Column, options: LogOptions) -> np.ndarray:
    """Whether each case would fail, in the log's order."""
    used = ~(log.ignored | log.too_young | log.in_training)
    would_fail, missing = table.answers(truth, options.failure, "failure", rows=used)
    if (missing & used).any():
        table.refuse(truth, missing & used, "is missing, and the truth must cover every case.")
    would_fail, decisions = would_fail[log.row], log.decisions
    settled = decisions.observed & (~log.live.lives.is_open if log.live else True)
    if conflicts := int((settled & (would_fail != decisions.failed)).sum()):
        log.notes.add(
            "truth_contradicts",
            f"{truth!r} contradicts {options.outcome!r} on "
            f"{count(conflicts, 'accepted case')}, so the true curve is in doubt.",
            truth,
        )
    return would_fail
