"""The log as the latest rule would have left it. Verdicts and policies are judged on this."""

from dataclasses import replace

import numpy as np

from selective_labels.errors import count
from selective_labels.log.decision_log import DecisionLog, apart_from_rule
from selective_labels.log.decisions import REJECTED
from selective_labels.log.incumbent import REJECTS


def under_latest_rule(log: DecisionLog) -> tuple[DecisionLog, np.ndarray | slice]:
    """For `log.once`: that log, and which cases it keeps.

    Cases that it would reject count as rejected. Where an earlier rule was stricter, it hid
    outcomes that matter today. Those spells are left out whole, which leaves a fair sample.
    """
    incumbent, decisions = log.incumbent, log.decisions
    if incumbent is None or incumbent.treatment is None or incumbent.stricter is None:
        return log, slice(None)
    rejected, kept = incumbent.treatment == REJECTS, ~incumbent.stricter
    if not np.any(decisions.observed & kept & ~rejected):
        log.notes.append("The latest rule accepts no case with an outcome, so it was passed over.")
        return log, slice(None)
    if lost := int(np.sum(rejected & kept & decisions.accepted)):
        log.notes.append(
            f"The latest cut-off of {incumbent.name!r} would reject {count(lost, 'case')} that "
            "were accepted earlier. Gains are under the latest rule, so none is counted on them."
        )
    if not kept.all():
        log.notes.append(
            f"The cut-off of {incumbent.name!r} was stricter than today's for "
            f"{count(int(np.sum(~kept)), 'case')}. They inform the best estimates, but no verdict."
        )
    rule = len(log.decision_makers)
    today = replace(log, incumbent=replace(incumbent, treatment=None)).take(np.flatnonzero(kept))
    maker = np.where(rejected, rule, decisions.decision_maker)[kept]
    changed = replace(
        today.decisions,
        state=np.where(rejected, REJECTED, decisions.state)[kept].astype(np.int8),
        decision_maker=maker,
        stratum=apart_from_rule(today.decisions.stratum, maker < rule),
    )
    return replace(today, decisions=changed), kept
