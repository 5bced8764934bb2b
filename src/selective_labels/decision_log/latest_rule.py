"""The log as the latest rule would have left it. Verdicts and policies are judged on this."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from selective_labels.core.errors import count, listing
from selective_labels.core.notes import Note
from selective_labels.decision_log.cutoff_history import REJECTS
from selective_labels.decision_log.decision_log import DecisionLog, apart_from_rule
from selective_labels.decision_log.decisions import REJECTED
from selective_labels.decision_log.periods import day_name
from selective_labels.decision_log.todays_rule import TodaysRule


def under_latest_rule(log: DecisionLog) -> tuple[DecisionLog, np.ndarray | slice]:
    """For `log.once`: that log, and which cases it keeps.

    Cases that it would reject count as rejected. Stretches of days that can't show what it would
    do are left out whole. If the rule never moved, or no outcome is left, it is the log itself.
    """
    if (rule := log.todays_rule) is None:
        return log, slice(None)
    decisions, kept, rejected = log.decisions, rule.shown, rule.treatment == REJECTS
    if not np.any(decisions.observed & kept & ~rejected):
        return log, slice(None)
    lost = rejected & decisions.accepted
    log.notes.extend(_notes(rule, int(lost.sum()), int(np.sum(~kept))))
    trial = log.trial and log.trial.knowing(lost, decisions.state)
    rows = np.flatnonzero(kept)
    today = replace(log, todays_rule=None, live=None, trial=trial).take(rows)
    automatic = len(log.decision_makers)
    maker = np.where(rejected[rows], automatic, today.decisions.decision_maker)
    changed = replace(
        today.decisions,
        state=np.where(rejected[rows], np.int8(REJECTED), today.decisions.state),
        decision_maker=maker,
        stratum=apart_from_rule(today.decisions.stratum, maker < automatic),
    )
    return replace(today, decisions=changed), rows


def rule_remedies(log: DecisionLog) -> str:
    """For decisions that no cut-off explains."""
    moved = "" if log.periods else " If the cut-off has moved, give `date`."
    return (
        "If people overrode the rule, name them in the column of `decision_maker`, and the rule as "
        "`automatic`. Leave out knock-outs with `ignore_decisions`. If products have cut-offs of "
        f"their own, name that column under `strata`.{moved}"
    )


def _notes(rule: TodaysRule, lost: int, left_out: int) -> Iterator[Note]:
    if rule.closed:
        yield (
            Note(
                "closed_strata",
                f"Today's rule accepts nothing in {count(len(rule.closed), 'closed group')} of "
                f"`strata`, with no recent case: {listing(rule.closed)}. No gain is counted there.",
            )
        )
    if rule.passed_over is not None:
        yield (
            Note(
                "change_passed_over",
                f"The cut-off seems to have moved on {day_name(rule.passed_over)}, but too few "
                "cases have followed to take that for today's rule. If it is, give `rule_since`.",
            )
        )
    if lost:
        yield (
            Note(
                "rule_tightened",
                f"The current rule would reject {count(lost, 'case')} that an earlier one "
                "accepted. No gain is counted on them.",
            )
        )
    if left_out:
        yield (
            Note(
                "earlier_rule",
                f"The verdicts leave out {count(left_out, 'case')} decided under an earlier rule, "
                "whose results do not carry over to the current one.",
            )
        )
