"""Labels for a log's cases: the outcome where it was seen, and its chance where people hid it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from selective_labels.core.notes import Note, Notes
from selective_labels.core.threads import threads_for
from selective_labels.decision_log.assignment import REMEDY, Assignment, _of_columns, imbalance
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import FAILED, UNKNOWN
from selective_labels.methods.selection.bivariate import NotConverged
from selective_labels.training.fitted import outcomes_from, refuse_many_levels
from selective_labels.training.predictors import Predictors, TrainingSample
from selective_labels.training.probit import Acceptance, Failure
from selective_labels.training.rule import by_rule, fair_sample, rule_doubts

FEWEST_CASES = 20  # of each kind: rejected, succeeded and failed
MOST_LEVELS = 500  # the fit's time grows as their square
WEAKEST_INSTRUMENT = 0.3  # the standard error of ρ, were leniency the only evidence
# The share of a column's variance that who decided may explain. A log of 20,000 cases can't show
# so little, and a larger one should not lose its correction for its size alone.
SLIGHT_IMBALANCE = 0.001
_NARROW = Note(
    "narrow_leniency",
    "Leniency varies so little that the correction leans on its assumed form more than on the log. "
    "A trial that approves some rejected cases at random would test it.",
)


@dataclass(frozen=True)
class Labels:
    chance: np.ndarray  # of failure, for each case of the log; NaN if it is not to be trained on
    corrected: bool  # False: fell back on accepted cases alone
    notices: tuple[Note, ...]


class _Uneven(NamedTuple):
    finding: str
    is_slight: bool


class _CannotCorrect(Exception):
    """Holds the cause and the remedy, as sentences."""


def corrected_labels(log: DecisionLog, train: np.ndarray | None = None) -> Labels:
    """`train` marks the cases to learn from. No other case's outcome is used."""
    decisions = log.decisions
    train = np.ones(len(log), dtype=bool) if train is None else train
    outcome = outcomes_from(log, train)
    chance = np.where(train & decisions.observed, outcome, np.nan)
    unseen = train & ~by_rule(log) & ~decisions.observed
    doubts = rule_doubts(log)
    if not np.any(train & ~decisions.accepted):
        notice = Note("not_corrected", "No case was rejected, so there is nothing to correct.")
        return Labels(chance, False, (notice,))
    try:
        _check_log(log, train & ~by_rule(log))
        refuse_many_levels(log, MOST_LEVELS, "a correction")
        with threads_for(*log.encoded_features.shape):
            chance[unseen] = _failure_chances(log, train, np.flatnonzero(unseen), outcome)
    except _CannotCorrect as cause:
        notice = Note(
            "not_corrected",
            f"The model was trained on accepted cases alone, with no correction: {cause}",
        )
        return Labels(chance, False, (notice, *doubts))
    if log.trial is not None:
        tried = train & (log.trial.outcome > UNKNOWN)
        chance[tried] = outcome[tried]
    notices = Notes([_NARROW] if log.leniency.narrow else [])
    if uneven := log.once(_uneven_assignment):
        notices.add(
            "slight_imbalance",
            f"{uneven.finding}. That is slight, so the correction was made, but it assumes random "
            f"assignment. {REMEDY}",
        )
    return Labels(chance, True, (*notices, *doubts))


def _failure_chances(
    log: DecisionLog, train: np.ndarray, rows: np.ndarray, outcome: np.ndarray
) -> np.ndarray:
    peoples, fair = train & ~by_rule(log), train & fair_sample(log)
    sample = TrainingSample.of(log, peoples, outcome)
    pooled = TrainingSample.of(log, peoples | fair, outcome) if fair.any() else sample
    predictors = Predictors.of(log, sample, pooled)
    fitted = predictors.at(sample.rows)
    try:
        acceptance = Acceptance.fit(fitted, sample)
        if (error := acceptance.correlation_error(fitted, sample)) > WEAKEST_INSTRUMENT:
            raise _CannotCorrect(
                "among cases with similar features, leniency varies too little, for this number of "
                "outcomes, to show how rejected cases differ. It needs more cases from each "
                "decision-maker, and no feature that names the decision-maker."
            )
        _check_assignment(log)  # second, since a feature that names the decision-maker fails it too
        columns = fitted if pooled is sample else predictors.at(pooled.rows)
        failure = Failure.fit(columns, pooled, acceptance)
    except (NotConverged, np.linalg.LinAlgError):
        raise _CannotCorrect(
            "the correction's fit did not converge. Leave out any feature that was recorded "
            "after the decision, or that settles it."
        ) from None
    batches = np.array_split(rows, 1 + len(rows) // len(sample.rows))
    accepted = log.decisions.accepted
    return np.concatenate([failure.chance(predictors.at(b), accepted[b], error) for b in batches])


def _check_log(log: DecisionLog, train: np.ndarray) -> None:
    if log.is_ruled and not log.has_people:
        raise _CannotCorrect(
            "a rule decided every case, and only differences in people's leniency can show how "
            "rejected cases differ."
        )
    if not log.has_people:
        raise _CannotCorrect(
            "only differences in leniency can show how rejected cases differ. Name who decided "
            "each case with `decision_maker`."
        )
    if not log.leniency.beyond_chance:
        raise _CannotCorrect(
            "leniency varies no more than chance, so nothing shows how rejected cases differ. It "
            "needs people who differ more, or a trial that approves some rejected cases at random."
        )
    if log.leniency.blurred:
        raise _CannotCorrect(
            "most decision-makers have too few cases to show who is lenient. It needs a longer "
            "record of each."
        )
    rejected, _, succeeded, failed = np.bincount(log.decisions.state[train], minlength=FAILED + 1)
    if min(rejected, succeeded, failed) < FEWEST_CASES:
        whose = " among the people's" if by_rule(log).any() else ""
        raise _CannotCorrect(
            f"it had {failed:,} failures, {succeeded:,} successes and {rejected:,} rejected cases "
            f"to learn from{whose}. It needs a longer log, with at least {FEWEST_CASES} of each."
        )


def _check_assignment(log: DecisionLog) -> None:
    if (uneven := log.once(_uneven_assignment)) and not uneven.is_slight:
        raise _CannotCorrect(
            "it needs random assignment, or it would take a difference between lenient and strict "
            f"people's cases for their judgment. {uneven.finding}. {REMEDY}"
        )


def _uneven_assignment(log: DecisionLog) -> _Uneven | None:
    """The audit's test, of all that came with the log. None if it passes."""
    log, _ = log.thinned
    decisions, scores = log.decisions, {}
    for name, score in log.scores.items():
        percentiles = pd.Series(score.risk).rank(pct=True).to_numpy()
        scores[name] = imbalance(percentiles, decisions, log.caseloads.of_case, decisions.cluster)
    if (found := Assignment.of(log, scores)) is None or found.looks_random:
        return None
    tests = [*scores.values(), *dict(_of_columns(log)).values()]
    return _Uneven(found.finding, max(t.explained for t in tests if t) < SLIGHT_IMBALANCE)
