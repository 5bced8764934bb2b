"""The log as the latest rule would have left it. Verdicts and policies are judged on this."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from selective_labels.errors import count
from selective_labels.log.decision_log import DecisionLog, apart_from_rule
from selective_labels.log.decisions import REJECTED
from selective_labels.log.incumbent import REJECTS, Incumbent


def under_latest_rule(log: DecisionLog) -> tuple[DecisionLog, np.ndarray | slice]:
    """For `log.once`: that log, and which cases it keeps.

    Cases that it would reject count as rejected. Stretches of days that can't show what it would
    do are left out whole. If the rule never moved, or no outcome is left, it is the log itself.
    """
    incumbent, decisions = log.incumbent, log.decisions
    if incumbent is None or (kept := incumbent.shows_latest) is None:
        return log, slice(None)
    rejected = incumbent.treatment == REJECTS
    if not np.any(decisions.observed & kept & ~rejected):
        return log, slice(None)
    lost = rejected & decisions.accepted
    log.notes.extend(_notes(incumbent, int(lost.sum()), int(np.sum(~kept))))
    today = replace(
        log,
        incumbent=replace(incumbent, treatment=None, shows_latest=None),
        trial=log.trial and log.trial.knowing(lost, decisions.state),
    ).take(np.flatnonzero(kept))
    rule = len(log.decision_makers)
    maker = np.where(rejected, rule, decisions.decision_maker)[kept]
    changed = replace(
        today.decisions,
        state=np.where(rejected, REJECTED, decisions.state)[kept].astype(np.int8),
        decision_maker=maker,
        stratum=apart_from_rule(today.decisions.stratum, maker < rule),
    )
    return replace(today, decisions=changed), kept


def _notes(incumbent: Incumbent, lost: int, left_out: int) -> Iterator[str]:
    if incumbent.passed_over is not None:
        yield (
            f"The cut-off of {incumbent.name!r} seems to have moved on {incumbent.passed_over}, "
            "but too few cases have followed to take that for today's rule."
        )
    if lost:
        yield (
            f"The latest cut-off of {incumbent.name!r} would reject {count(lost, 'case')} that "
            "another accepted. Gains are under the latest rule, so none is counted on them."
        )
    if left_out:
        yield (
            f"The verdicts leave out {count(left_out, 'case')} from days under another rule, "
            "which can't show what today's would do."
        )
