"""A corrected model and the usual one, trained on a log and audited side by side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import xlog1py, xlogy

from selective_labels.audit.fitting import OwnModel, estimated_cases, fit_models
from selective_labels.audit.metrics import auc
from selective_labels.audit.options import AuditOptions
from selective_labels.audit.results import Audit
from selective_labels.audit.run import Progress, audit_log
from selective_labels.core.notes import Note, Notes
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.truth import read_truth
from selective_labels.files.table import Table
from selective_labels.offsets.storage.saved_model import SavedModel, as_classes
from selective_labels.training.arguments import class_names
from selective_labels.training.fitted import Fitted, outcomes_from
from selective_labels.training.folds import Folds
from selective_labels.training.job.earlier import OutOfTime
from selective_labels.training.rule import rule_notes
from selective_labels.training.saving import saved_model, why_not_saved

RISK, USUAL_RISK = "trained_risk", "usual_risk"
ACCEPTED_ALONE = Note("not_corrected", "The model was trained on accepted cases alone.")


class TrainOptions(AuditOptions):
    fits_on_earlier: ClassVar[bool] = True


@dataclass(frozen=True)
class Training:
    """Without a correction there is one model, the usual, and no column USUAL_RISK."""

    audit: Audit
    corrected: bool
    notices: tuple[Note, ...]
    estimated: str  # the cases that a correction labels, in words
    rule_notes: list[Note]  # on the cases that a rule rejected, if there are any
    only_ruled: bool  # a rule decided every case
    has_people: bool
    split: OutOfTime | None  # with `trained_until`, the fits are to the earlier cases alone
    ginis: pd.DataFrame
    models: dict[str, str]  # each column of scores, and its model's name in the audit
    comparison: pd.DataFrame
    out_of_fold: pd.DataFrame  # indexed by the log's rows
    whole_log: dict[str, Fitted]
    classes: list[str | int]  # the outcome's names for success and for failure

    @classmethod
    def of(
        cls,
        table: Table,
        folds: Folds,
        options: AuditOptions,
        progress: Progress,
        origin: Callable[[], str],
    ) -> Self:
        log, split = folds.log, folds if isinstance(folds, OutOfTime) else None
        would_fail = (
            None if options.truth is None else read_truth(table, log, options.truth, options)
        )
        models = fit_models(folds, options, progress)
        if split:
            log.notes[:] = log.notes.without("fitted_here", "in_training")
        if not log.has_people:  # no correction was in question, so none has failed
            models = {name: replace(model, checks=[]) for name, model in models.items()}
        names = dict(zip((RISK, USUAL_RISK), models, strict=False))
        own = {column: models[name] for column, name in names.items()}
        progress("Fitting on the whole log")
        whole_log = {c: folds.fit_whole_log(m.estimator, m.corrected) for c, m in own.items()}
        notes = [note for note in whole_log[RISK].notes if note not in log.notes]
        fitted_to = "the earlier cases" if split else "the whole log"
        log.notes.extend(note.led_by(f"In the fit to {fitted_to}:") for note in notes)
        return cls(
            whole_log=whole_log,
            classes=as_classes(class_names(table.column(options.outcome), log)),
            audit=audit_log(table, log, would_fail, models, options, progress, origin),
            corrected=folds.correction.corrected,
            notices=folds.correction.notices if log.has_people else (ACCEPTED_ALONE,),
            estimated=estimated_cases(log),
            rule_notes=rule_notes(log),
            only_ruled=log.is_ruled and not log.has_people,
            has_people=log.has_people,
            split=split,
            ginis=_ginis(log, would_fail, models),
            models=names,
            comparison=_comparison(log, would_fail, models),
            out_of_fold=pd.DataFrame(
                {column: model.score.risk for column, model in own.items()},
                table.frame.index[log.row],
            ),
        )

    @property
    def why_not_saved(self) -> str | None:
        return why_not_saved(self.whole_log[RISK])

    def saved(self) -> SavedModel:
        """The model behind the column RISK."""
        fitted = self.whole_log[RISK]
        notes = Notes([*self.notices, *self.rule_notes, *fitted.notes])
        return saved_model(fitted, self.classes, notes, self.corrected)

    def scores(self, features: pd.DataFrame) -> pd.DataFrame:
        """For cases that played no part in training."""
        risks = {column: fitted.risk(features) for column, fitted in self.whole_log.items()}
        return pd.DataFrame(risks, features.index)


def _comparison(
    log: DecisionLog, would_fail: np.ndarray | None, models: Mapping[str, OwnModel]
) -> pd.DataFrame:
    """What each model expects of accepted and of rejected cases, beside what is known of them."""
    decisions = log.decisions
    known = np.where(decisions.observed, outcomes_from(log, None), np.nan)
    failed = known if would_fail is None else would_fail
    count = decisions.counts
    kinds = {
        "accepted": decisions.observed,
        "rejected": ~decisions.accepted,
        "all": np.ones(len(log), dtype=bool),
    }
    rows = [
        {
            "model": name,
            "cases": kind,
            "count": round(count[cases].sum()),
            "mean_risk": np.average(model.score.risk[cases], weights=count[cases]),
            "failure_rate": np.average(failed[cases], weights=count[cases]),
            "log_loss": _log_loss(failed[cases], model.score.risk[cases], count[cases]),
        }
        for kind, cases in kinds.items()
        if cases.any()
        for name, model in models.items()
    ]
    return pd.DataFrame(rows)


def _ginis(
    log: DecisionLog, would_fail: np.ndarray | None, models: Mapping[str, OwnModel]
) -> pd.DataFrame:
    """Each model's and the incumbent's, on the accepted cases and, given the truth, on all."""
    scores = {name: model.score for name, model in models.items()}
    if log.incumbent:
        scores[f"{log.incumbent.name} (the incumbent)"] = log.incumbent.score
    decisions = log.decisions
    count = decisions.counts
    failed, seen = 1.0 * outcomes_from(log, None), count * decisions.observed
    outcomes = {"accepted": (seen * failed, seen * (1 - failed))}
    if would_fail is not None:
        outcomes["all"] = count * (would_fail == 1), count * (would_fail == 0)
    rows = {}
    for name, score in scores.items():
        rank = np.unique(score.risk, return_inverse=True)[1]
        rows[name] = {
            cases: 2 * auc(np.bincount(rank, bad), np.bincount(rank, good)) - 1
            for cases, (bad, good) in outcomes.items()
            if bad.any() and good.any()
        }
    return pd.DataFrame(rows).T


def _log_loss(failed: np.ndarray, risk: np.ndarray, count: np.ndarray) -> float:
    """NaN if any outcome is unknown."""
    failed = failed.astype(float)
    risk = np.clip(risk, 1e-15, 1 - 1e-15)
    return -float(np.average(xlogy(failed, risk) + xlog1py(1 - failed, -risk), weights=count))
