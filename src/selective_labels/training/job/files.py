"""`train`: from a log to scored files and a report."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.audit import evaluation
from selective_labels.audit.options import AuditOptions
from selective_labels.audit.run import Progress
from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.files.arrow import is_arrow
from selective_labels.files.copies import Original
from selective_labels.files.folders import Results
from selective_labels.files.origins import file_origin
from selective_labels.files.reading import read_table
from selective_labels.files.writing import write_table
from selective_labels.offsets.jobs.predict import beside_own
from selective_labels.offsets.jobs.results import write_for_use
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.training.applicants import readable_features, record_applicants
from selective_labels.training.folds import Folds
from selective_labels.training.job.earlier import OutOfTime
from selective_labels.training.job.report import summary_text, write_report
from selective_labels.training.job.run import RISK, Training

MODEL_FILES = {
    "model": "model.json",
    "scorecard": "scorecard.csv",
    "sql": "tariff.sql",
    "points_sql": "scorecard.sql",
}


def train_file(
    path: Path,
    options: AuditOptions,
    out: Path,
    new_cases: Path | None = None,
    progress: Progress = lambda step: None,
    figures: bool = False,
) -> str:
    """Write the scored files, the model, the audit's tables and report.html. Returns a summary."""
    inputs = {"scores": path} | ({"new_scores": new_cases} if new_cases else {})
    names = {stem: stem + (".parquet" if is_arrow(p) else ".csv") for stem, p in inputs.items()}
    always = [*evaluation.RESULTS.always, "training.csv", *names.values()]
    sometimes = [*evaluation.RESULTS.sometimes, *MODEL_FILES.values()]
    results = replace(evaluation.RESULTS, command="train", always=always, sometimes=sometimes)
    _check_folder(results, out, list(inputs.values()))

    progress(f"Reading {path.name}")
    table = read_table(path, options.columns, encoding=options.encoding, decimal=options.decimal)
    log = DecisionLog.read(table, options, tiebreak=options.truth)
    levels = evaluation.named_columns(options)
    cases = table.frame.index[log.row]
    split = None if options.trained_until is None else OutOfTime.of(table, log, options)
    encoder = (split.earlier.log if split else log).feature_encoder
    own = _File.read(path, encoder, options, levels, cases)
    new = _read_new(new_cases, encoder, options) if new_cases else None
    folds = split or Folds(log, options.seed)
    training = Training.of(table, folds, options, progress, lambda: file_origin(path))

    progress("Writing the scores and the report")
    left_out = {"ignored": log.ignored, "too_young": log.too_young, "in_training": log.in_training}
    judged = "out_of_time" if split else "out_of_fold"
    status = np.select(list(left_out.values()), list(left_out), judged)
    applicants = own.features.index.intersection(table.frame.index[log.in_training | (not split)])
    fitted = training.whole_log[RISK]
    features = own.features.loc[applicants]
    training.audit.notes.extend(record_applicants(fitted, features, table, options.weight))
    saved = None if training.why_not_saved else training.saved()
    with results.replacing(out, keep=inputs.values()) as scratch:
        scores = own.scores(training, training.out_of_fold)
        scores["risk_basis"] = pd.Series(status, table.frame.index).reindex(
            scores.index, fill_value="empty"
        )
        notes = own.write(scores, scratch / names["scores"])
        on_scores = [note for note in notes if note not in training.audit.notes]
        if new:
            notes = new.write(new.scores(training), scratch / names["new_scores"])
            on_scores += [note.led_by("Among the new cases:") for note in notes]
        training.audit.notes.extend(on_scores)
        write_table(training.comparison, scratch / "training.csv")
        names |= _write_model(saved, scratch) if saved else {}
        evaluation.write_tables(training.audit, scratch)
        write_report(training, saved, names, scratch, figures)
    return summary_text(training, names, out, on_scores)


@dataclass(frozen=True)
class _File:
    """A file to be scored. It is read before any training, so that a fault in it costs no time."""

    original: Original
    features: pd.DataFrame  # of the rows that can be scored

    @classmethod
    def read(
        cls,
        path: Path,
        encoder: FeatureEncoder,
        options: AuditOptions,
        levels: list[str],
        cases: pd.Index | None = None,
    ) -> Self:
        """Only the rows of `cases`, by default all, must have features that can be read."""
        levels = [*encoder.categories, *levels]
        original = Original.read(path, levels, encoder.numbers, options.encoding, options.decimal)
        cases = original.table.frame.index if cases is None else cases
        return cls(original, readable_features(original.table, encoder, cases))

    def scores(self, training: Training, known: pd.DataFrame | None = None) -> pd.DataFrame:
        """For every row: those that are `known`, and the whole log's model's for the rest."""
        if known is None:
            return training.scores(self.features)
        others = self.features.drop(known.index)
        scores = pd.concat([known, training.scores(others)]) if len(others) else known
        return scores.reindex(self.original.table.frame.index)

    def write(self, scores: pd.DataFrame, file: Path) -> Notes:
        """Returns notes on the file."""
        table = self.original.table
        added = beside_own(scores, table.frame.columns, table.notes)
        self.original.write(added, file)
        return table.notes.distinct()


def _write_model(model: SavedModel, folder: Path) -> dict[str, str]:
    """Returns those of `MODEL_FILES` that the model has."""
    model.write(folder / MODEL_FILES["model"])
    write_for_use(model, folder)
    return {key: name for key, name in MODEL_FILES.items() if (folder / name).exists()}


def _read_new(path: Path, encoder: FeatureEncoder, options: AuditOptions) -> _File:
    try:
        return _File.read(path, encoder, options, [])
    except InputError as error:
        raise InputError(f"new_cases: {error}") from None


def _check_folder(results: Results, out: Path, inputs: list[Path]) -> None:
    for path in inputs:
        if path.is_dir() and out.resolve().is_relative_to(path.resolve()):
            raise InputError(f"The results would become part of the data in {str(path)!r}.")
    results.check(out, keep=inputs)
