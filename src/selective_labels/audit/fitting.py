"""The models that an audit fits from `features`: their names, their scores, and what to say."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from selective_labels.audit.checks import Check
from selective_labels.audit.options import AuditOptions
from selective_labels.core.folds import FOLDS
from selective_labels.core.notes import Note
from selective_labels.core.own_code import Reference, blamed, short_name
from selective_labels.decision_log.columns import Score
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.methods.risk_models import ScorecardTerms, is_scorecard
from selective_labels.training.fitted import refuse_many_levels
from selective_labels.training.folds import Folds
from selective_labels.training.fractional import final_step
from selective_labels.training.rule import by_rule, rule_notes

SHARED_ASSUMPTION = Note(
    "shared_assumption",
    "The reject inference assumes random assignment, and that what decision-makers knew beyond "
    "the features is normally distributed. The audit's selection model is a separate fit, without "
    "the features, but assumes the same. So its estimates can't confirm it and tend to favour this "
    "model. Verdicts and bounds assume no such distribution.",
)


@dataclass(frozen=True)
class OwnModel:
    """One that was fitted here, as against a score that came with the log."""

    estimator: Any
    corrected: bool
    score: Score
    checks: list[Check]

    def knows_codes(self, number: str) -> bool:
        """Whether it gives this feature's special codes bands of their own."""
        if not is_scorecard(terms := self.estimator):
            return False
        return isinstance(terms, str) or terms.bands_automatically(number)


def fit_models(
    folds: Folds, options: AuditOptions, progress: Callable[[str], None]
) -> dict[str, OwnModel]:
    """A model that could not be corrected is never named as if it had been."""
    refuse_many_levels(folds.log)
    models: dict[str, OwnModel] = {}
    for given, estimator, kinds in options.models:
        checks = []
        if True in kinds:
            progress("Estimating how rejected cases would have fared")
            checks.append(_correction_check(folds))
            kinds = kinds if folds.correction.corrected else [False]
        for corrected in kinds:
            name = _name(given, estimator) + ("_corrected" if corrected else "")
            while name in models or name in folds.log.scores:
                name += "+"
            progress(f"Fitting {name}")
            own = checks if corrected == kinds[0] else []
            with blamed(f"The model {given}") if Reference.parse(given) else nullcontext():
                score = Score(folds.scores(estimator, corrected))
            models[name] = OwnModel(estimator, corrected, score, own)
            folds.log.notes.add("fitted_here", _note(folds.log, name, corrected))
    if any(model.corrected for model in models.values()):
        folds.log.notes.append(SHARED_ASSUMPTION)
    if models:
        folds.log.notes.extend(rule_notes(folds.log))
    return models


def estimated_cases(log: DecisionLog) -> str:
    """Those that the correction labels, in words."""
    left_out = by_rule(log) & ~log.decisions.accepted
    return "the cases that people rejected" if left_out.any() else "the rejected cases"


def _name(given: Any, estimator: Any) -> str:
    if isinstance(estimator, ScorecardTerms) and not isinstance(given, str):
        return "scorecard"
    final = short_name(given) if isinstance(given, str) else final_step(estimator)
    return final if isinstance(final, str) else type(final).__name__


def _correction_check(folds: Folds) -> Check:
    correction = folds.correction
    found = (
        f"Chances of failing were given to {estimated_cases(folds.log)}, from their features and "
        "differences in leniency. That fit is separate from the audit's selection model."
        if correction.corrected
        else "NOT corrected."
    )
    status = "ok" if correction.corrected and not correction.notices else "warning"
    return Check("correction", status, " ".join([found, *correction.notices]))


def _note(log: DecisionLog, name: str, corrected: bool) -> str:
    more = f" and estimates for {estimated_cases(log)}" if corrected else ""
    return (
        f"The model {name!r} was fitted here on accepted cases{more}, in {FOLDS} folds: "
        "no case was scored by a fit that had seen it."
    )
