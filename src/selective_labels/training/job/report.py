"""What training found, in words, ahead of the audit of its models."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from selective_labels.audit.fitting import SHARED_ASSUMPTION
from selective_labels.audit.report import answer
from selective_labels.audit.report import page as audit_report
from selective_labels.audit.report.advice import Advice
from selective_labels.core.notes import Note
from selective_labels.core.words import per_100
from selective_labels.methods.selection.method import SELECTION_MODEL
from selective_labels.training.job.run import RISK, USUAL_RISK, Training

SHORT_ASSUMPTION = (
    "The correction assumes that cases were dealt at random, and that what people knew beyond "
    "the features follows a bell curve. The audit's estimates can't confirm that."
)


def write_report(training: Training, files: Mapping[str, str], folder: Path, figures: bool) -> None:
    audit_report.write_report(
        training.audit,
        folder,
        figures,
        "training.html",
        training=training,
        headline=_headline(training),
        findings=_findings(training),
        cautions=_cautions(training),
        files=_files(training, files),
    )


def summary_text(
    training: Training, files: Mapping[str, str], folder: Path, on_scores: Sequence[Note]
) -> str:
    """One screen: what was trained and written, and then as many remarks as fit.

    `on_scores` are the audit's notes on the scored files. The report has every remark.
    """
    audit = training.audit
    model = training.models[RISK]
    cautions = [SHORT_ASSUMPTION if c == SHARED_ASSUMPTION else c for c in _cautions(training)]
    advice = next(each for each in Advice.strongest_first(audit) if each.model == model)
    needed = [*_findings(training), _written(training, files, folder)]

    # The findings and cautions have said all that the check of the correction does.
    pressing, routine = answer.warning_remarks(audit, model, "correction")
    said = [SHARED_ASSUMPTION, *training.rule_notes]
    notes = [note for note in dict.fromkeys([*on_scores, *audit.notes]) if note not in said]
    notes.sort(key=lambda note: note.code == "fitted_here")  # those on the user's data go first
    remarks = [
        *(answer.Remark(f"Take care. {caution}", "caution") for caution in cautions),
        *pressing,
        answer.Remark(f"The audit. {advice.headline}"),
        *map(answer.Remark.note, notes),
        *routine,
    ]
    return answer.one_screen(_headline(training), needed, remarks)


def _written(training: Training, files: Mapping[str, str], folder: Path) -> str:
    unsaved = "" if "model" in files else f" No model.json was written. {training.why_not_saved}"
    return f"Wrote {', '.join(files.values())} in {folder}.{unsaved}"


def _headline(training: Training) -> str:
    name = training.models[RISK]
    if training.corrected and training.rule_notes:
        return f"Trained {name!r} on accepted cases, with estimates for {training.estimated}."
    if training.corrected:
        return f"Trained {name!r} on all cases, with estimates for the rejected ones."
    return f"NOT corrected: this log allows only the usual model, {name!r}."


def _findings(training: Training) -> list[str]:
    if not training.corrected:
        return list(training.notices)
    return [
        f"Of 100 rejected cases, had they been accepted, {_expected(training, 'rejected')}",
        f"Of 100 accepted cases, {_expected(training, 'accepted')} A model that is right about all "
        "cases expects too many here, if the people knew more than its features.",
    ]


def _expected(training: Training, cases: str) -> str:
    rows = training.comparison[training.comparison["cases"] == cases].set_index("model")
    corrected = rows.loc[training.models[RISK]]
    usual = rows.loc[training.models[USUAL_RISK]]
    known = corrected["failure_rate"]
    return (
        f"it expects {per_100(corrected['mean_risk'])} to fail, and the usual model "
        f"{per_100(usual['mean_risk'])}. "
    ) + ("The log can't show the truth." if pd.isna(known) else f"In truth, {per_100(known)} do.")


def _cautions(training: Training) -> list[str]:
    if not training.corrected:
        too_low = "Its risks may be far too low for cases like those that the people rejected."
        return [*([] if training.only_ruled else [too_low]), *training.rule_notes]
    found: list[str] = [*training.notices, *training.rule_notes, SHARED_ASSUMPTION]
    verdicts = training.audit.verdicts
    methods = verdicts.loc[verdicts["model"] == training.models[RISK], "estimate_method"]
    if methods.iloc[0] != SELECTION_MODEL.name:
        found.append(
            'Where the audit says "no estimate", it means its own selection model, which does not '
            "see the features. The correction, which does, was made. But a log that is too "
            "weak for one fit is thin ground for the other."
        )
    return found


def _files(training: Training, files: Mapping[str, str]) -> list[str]:
    columns = " and ".join(f"{column} ({model!r})" for column, model in training.models.items())
    lines = [f"{files['scores']} has every row of the log, with {columns}."]
    if "new_scores" in files:
        lines.append(f"{files['new_scores']} has the new cases, scored by a fit to the whole log.")
    if "model" not in files:
        return [*lines, f"No model.json was written. {training.why_not_saved}"]
    lines.append(f"{files['model']} is the whole log's model of {RISK}, for `offsets predict`.")
    if "scorecard" in files:
        lines.append(f"{files['scorecard']} is that model in points. Higher is safer.")
    return lines
