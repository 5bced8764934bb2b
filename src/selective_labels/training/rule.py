"""Training where a rule decides some cases.

A rule has no hunch to correct for, so its acceptances count as seen. Its rejects get no label: one
could only be extrapolated, and each way that was tried harmed some logs: see
docs/evidence/training-study.md. A case is left out for its side of the cut-off and not for its
outcome, so given the incumbent, the rest are a fair sample.
"""

import numpy as np

from selective_labels.core.errors import count
from selective_labels.core.notes import Note
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.incumbent import MOST_UNEXPLAINED
from selective_labels.decision_log.latest_rule import rule_remedies


def by_rule(log: DecisionLog) -> np.ndarray:
    """Marks the cases that no person had a say in. It reads decisions, and never outcomes."""
    decisions = log.decisions
    if log.is_ruled:
        return decisions.decision_maker == len(log.decision_makers)
    if log.has_people and log.incumbent is not None and decisions.accepted.any():
        # People may sign what a cut-off dictates. A few cases beyond the last accepted are chance.
        risk = log.incumbent.score.risk
        if (beyond := risk > risk[decisions.accepted].max()).mean() > MOST_UNEXPLAINED:
            return beyond
    return np.zeros(len(log), dtype=bool)


def fair_sample(log: DecisionLog) -> np.ndarray:
    """Marks the rule's outcomes, if the incumbent is all that picked those cases."""
    explained = log.is_ruled and log.incumbent is not None and log.incumbent.explains
    return by_rule(log) & log.decisions.observed & explained


def rule_notes(log: DecisionLog) -> list[Note]:
    """What is done with the rule's rejects."""
    if not (rejects := int(np.sum(by_rule(log) & ~log.decisions.accepted))):
        return []
    cases = count(rejects, "case")
    found = (
        f"A rule rejected {cases}."
        if log.is_ruled or log.incumbent is None
        else f"By {log.incumbent.name!r}, {cases} rank beyond every accepted one, as under a rule."
    )
    return [
        Note(
            "rule_rejects",
            f"{found} Training estimates no outcome for those, so a model's risks for cases like "
            "them are extrapolations, and too low if the rule knew more than the features.",
        )
    ]


def rule_doubts(log: DecisionLog) -> list[Note]:
    """Why the rule's rejects may differ from the other cases in ways that the log doesn't show."""
    if not log.is_ruled or (log.incumbent is not None and log.incumbent.explains):
        return []
    if log.incumbent is None:
        text = (
            "With no `incumbent`, nothing shows what the rule knew, so a correction can learn "
            "only from the people's cases. Name the rule's score."
        )
    else:
        text = (
            f"No cut-off on {log.incumbent.name!r} explains {log.incumbent.unexplained:.1%} of the "
            "automatic decisions, so the rule knew something else, and a correction can learn only "
            f"from the people's cases. {rule_remedies(log)}"
        )
    return [Note("rule_unexplained", text)]
