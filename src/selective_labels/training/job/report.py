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
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.offsets.tariffs.scorecards import FIGURES, POINT_COLUMNS
from selective_labels.training.job.run import RISK, USUAL_RISK, Training

SHORT_ASSUMPTION = (
    "The reject inference assumes random assignment, and that what decision-makers knew beyond "
    "the features is normally distributed. The audit's estimates can't confirm that."
)


def write_report(
    training: Training,
    saved: SavedModel | None,
    files: Mapping[str, str],
    folder: Path,
    figures: bool,
) -> None:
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
        card=_card(saved.scorecard()) if saved and "scorecard" in files else None,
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
    if not training.has_people:
        return f"Trained {name!r} on the accepted cases."
    return f"NOT corrected: this log allows only the accepted-only model, {name!r}."


def _findings(training: Training) -> list[str]:
    found = [*([training.split.described] if training.split else []), *_ranking(training)]
    if not training.corrected:
        return [*(training.notices if training.has_people else []), *found]
    return [
        f"Of 100 rejected cases, had they been accepted, {_expected(training, 'rejected')}",
        f"Of 100 accepted cases, {_expected(training, 'accepted')} A model that is right about all "
        "cases expects too many here, if the decision-makers knew more than its features.",
        *found,
    ]


def _ranking(training: Training) -> list[str]:
    ginis = training.ginis.drop([training.models.get(USUAL_RISK)], errors="ignore")
    if "accepted" not in ginis or len(ginis) < 2:
        return []
    ours, theirs = ginis["accepted"]
    return [
        f"On accepted cases its Gini is {ours:.3f}, and the incumbent's {theirs:.3f}. That "
        "understates the incumbent, which helped to select them."
    ]


def _card(card: pd.DataFrame) -> pd.DataFrame:
    """An interaction is a feature of its own, and a slope is named by its kind."""
    card = card.assign(**card.reindex(columns=[*POINT_COLUMNS, *FIGURES]).astype(float))
    sides = [side for side in ("", "other_") if f"{side}kind" in card]
    names, levels = (
        [" * ".join(filter(pd.notna, pair)) for pair in zip(*columns, strict=True)]
        for columns in ([card[f"{s}feature"] for s in sides], [_levels(card, s) for s in sides])
    )
    return card.assign(feature=names, level=levels)


def _levels(card: pd.DataFrame, side: str) -> pd.Series:
    kind, level = card[f"{side}kind"], card[f"{side}level"]
    curve = card[f"{side}start"].map("(value − {:g})".format) + card[f"{side}power"].map(
        "^{:g}".format
    )
    return (
        level.mask(kind == "number", "per unit")
        .mask(kind == "log", "per unit of its log")
        .mask(kind == "spline", curve)
    )


def _expected(training: Training, cases: str) -> str:
    rows = training.comparison[training.comparison["cases"] == cases].set_index("model")
    corrected = rows.loc[training.models[RISK]]
    usual = rows.loc[training.models[USUAL_RISK]]
    known = corrected["failure_rate"]
    is_live = training.audit.context.open_book
    truth = "With the open cases projected, {} will." if is_live else "In fact, {} do."
    return (
        f"it expects {per_100(corrected['mean_risk'])} to fail, and the accepted-only model "
        f"{per_100(usual['mean_risk'])}. "
    ) + ("The log can't show the truth." if pd.isna(known) else truth.format(per_100(known)))


def _cautions(training: Training) -> list[str]:
    if not training.corrected:
        too_low = "Its risks may be far too low for cases like those that were rejected."
        if not training.has_people:
            too_low += " If people decided, name them with `decision_maker` to correct for that."
        return [*([] if training.only_ruled else [too_low]), *training.rule_notes]
    found: list[str] = [*training.notices, *training.rule_notes, SHARED_ASSUMPTION]
    verdicts = training.audit.verdicts
    methods = verdicts.loc[verdicts["model"] == training.models[RISK], "estimate_method"]
    if methods.iloc[0] != SELECTION_MODEL.name:
        found.append(
            'Where the audit says "no estimate", it means its own selection model, which does not '
            "see the features. The reject inference, which does, was made. But a log that is too "
            "weak for one fit gives little support to the other."
        )
    return found


def _files(training: Training, files: Mapping[str, str]) -> list[str]:
    columns = " and ".join(f"{column} ({model!r})" for column, model in training.models.items())
    lines = [f"{files['scores']} has every row of the log, with {columns}."]
    fit = f"the fit to {'the earlier cases' if training.split else 'the whole log'}"
    if "new_scores" in files:
        lines.append(f"{files['new_scores']} has the new cases, scored by {fit}.")
    if "model" not in files:
        return [*lines, f"No model.json was written. {training.why_not_saved}"]
    lines.append(f"{files['model']} is {fit}, behind {RISK}. The command offsets predict takes it.")
    if "scorecard" in files:
        lines.append(f"{files['scorecard']} is that model in points. Higher is safer.")
    if queries := [files[key] for key in ("sql", "points_sql") if key in files]:
        lines.append(f"The same as SQL, for SQLite and DuckDB: {' and '.join(queries)}.")
    return lines
