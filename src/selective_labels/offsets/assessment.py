"""Fit a model to a whole table, and measure it on rows that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.errors import InputError, count
from selective_labels.offsets.diagnostics import explanations
from selective_labels.offsets.diagnostics.measures import Diagnostics
from selective_labels.offsets.diagnostics.misfit import total_note
from selective_labels.offsets.diagnostics.offset_coefficients import offset_coefficients
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Layout, Model
from selective_labels.offsets.observations import Observations, numeric_target, read_weights
from selective_labels.offsets.options import FileOptions, ModelOptions
from selective_labels.offsets.preparation import prepare
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.offsets.tariff import tariff, why_no_tariff
from selective_labels.tables.table import Table
from selective_labels.tables.text import MISSING, folded, spelled

FOLDS = 5
ONE_FOLD_SUFFICES = 20_000  # rows


@dataclass(frozen=True)
class Assessment:
    saved: SavedModel
    target: str
    held_out: str  # which rows `diagnostics` describes
    diagnostics: Diagnostics
    tables: dict[str, pd.DataFrame]

    @classmethod
    def of(cls, table: Table, given: FileOptions, progress: Callable[[str], None]) -> Self:
        progress("Checking the data")
        y, family, reason = _target(table, given)
        weight = np.ones(len(y)) if given.weight is None else read_weights(table, given.weight)
        roles = [c for c in (given.target, given.weight, given.holdout) if c is not None]
        shared = given.model_dump(include=set(ModelOptions.model_fields))
        options = ModelOptions.checked(shared | {"ignore": given.ignore + roles})
        layout, data = prepare(table, y, weight, family, options, given.target)
        folds, held_out = _folds(table, given, data)

        progress(f"Fitting {options.learner}")
        model = Model.fit(layout, options, data, table.notes)
        margin = model.margin(data.x)
        test = offset_coefficients(layout, options, data, margin)
        found = {"training": Diagnostics.of(layout, options, data, margin, test)}
        progress("Fitting again without the held-out rows")
        try:
            unseen, unseen_margin, refit = _held_out(layout, options, data, folds)
            found["holdout"] = Diagnostics.of(layout, options, unseen, unseen_margin, test)
            if given.holdout is not None:  # the in-sample figure that goes with the hold-out's
                seen = data.take(~folds[0])
                found["not held out"] = Diagnostics.of(
                    layout, options, seen, refit.margin(seen.x), test
                )
            table.notes += _held_out_notes(layout, unseen, unseen_margin, len(data))
        except InputError as error:
            held_out = "the training rows, which flatter the model"
            table.notes.append(f"No rows could be held out. Without them: {error}")
        diagnostics = found.get("holdout", found["training"])

        progress("Explaining the model")
        tables = {
            "metrics": pd.DataFrame([{"sample": k, **d.summary} for k, d in found.items()]),
            **{name: value for name, value in vars(diagnostics).items() if name != "summary"},
            **_explanations(model, options, data, table.notes),
        }
        classes = _classes(table, given, y) if family.name == "binary" else None
        notes = list(dict.fromkeys(table.notes))
        saved = SavedModel(
            options=options, family_reason=reason, classes=classes, notes=notes, model=model
        )
        return cls(saved, str(given.target), held_out, diagnostics, tables)


def _target(table: Table, options: FileOptions) -> tuple[np.ndarray, Family, str]:
    name, asked = options.target, options.named_family == "binary" or options.event is not None
    if not asked and (options.named_family or not _looks_binary(table, options)):
        return numeric_target(table, name, options)
    event, missing = table.answers(name, options.event, "event")
    if missing.any():
        table.refuse(name, missing, "is missing, and every row needs a target.")
    reason = "it was asked for" if asked else "the target has two values"
    return event.astype(float), Family.named("binary", link=options.binary_link), reason


def _classes(table: Table, options: FileOptions, y: np.ndarray) -> list[object]:
    """The target's two values as the file has them, with the event second."""
    labels = map(spelled, table.column(options.target).iloc[[y.argmin(), y.argmax()]])
    return [int(label) if label in ("0", "1") else label for label in labels]


def _looks_binary(table: Table, options: FileOptions) -> bool:
    """With an exposure, 0 and 1 are more likely counts."""
    try:
        values = table.quantities(options.target, allow_missing=True)
    except InputError:
        names = table.names(options.target, allow_missing=True).categories
        return len({folded(name) for name in names} - MISSING) <= 2
    return options.exposure is None and bool(np.isin(values, (0, 1)).all())


def _folds(table: Table, options: FileOptions, data: Observations) -> tuple[list[np.ndarray], str]:
    if options.holdout is not None:
        marked, missing = (v[data.row] for v in table.answers(options.holdout, None))
        if missing.any() or marked.all() or not marked.any():
            raise InputError(
                f"Column {options.holdout!r} must mark every row 1 or 0, and some of each."
            )
        return [
            marked
        ], f"the {count(int(marked.sum()), 'held-out row')} marked in {options.holdout!r}"
    fold = np.random.default_rng(options.seed).permutation(len(data)) % FOLDS
    if len(data) > ONE_FOLD_SUFFICES:
        return [fold == 0], f"{np.sum(fold == 0):,} rows held out at random"
    return [fold == k for k in np.unique(fold)], f"all rows, each held out in turn ({FOLDS} folds)"


def _held_out(
    layout: Layout, options: ModelOptions, data: Observations, folds: list[np.ndarray]
) -> tuple[Observations, np.ndarray, Model]:
    if len(data) < FOLDS:
        raise InputError("There are too few rows to fit.")
    margin, rows = np.zeros(len(data)), np.any(folds, axis=0)
    for fold in folds:
        refit = Model.fit(layout, options, data.take(~fold), notes=[])
        margin[fold] = refit.margin(data.x[fold])
    return data.take(rows), margin[rows], refit


def _held_out_notes(layout: Layout, data: Observations, margin: np.ndarray, rows: int) -> list[str]:
    """An extreme value may do harm only in a fit that has not seen it."""
    # The rows that were fitted on have sampling error too.
    errors = 3 * np.sqrt(rows / (rows - len(data)) if len(data) < rows else 1)
    mean = layout.family.mean(margin + data.offset)
    note = total_note(layout.family, layout.features, data, mean, "held-out", errors)
    return [note] if note else []


def _explanations(
    model: Model, options: ModelOptions, data: Observations, notes: list[str]
) -> dict[str, pd.DataFrame]:
    tables = {
        "feature_impact": explanations.feature_impact(model, data.x),
        "feature_effects": explanations.feature_effects(model, data.x),
    }
    if any(stage.kind == "glm" for stage in model.stages):
        tables["coefficients"] = explanations.coefficients(model)
        if model.family.link != "identity":
            exposure = data.exposure * data.weight
            fitted = explanations.relativities(model, data.x, exposure, notes)
            tables["relativities"] = explanations.with_fixed(fitted, options)
    if not why_no_tariff(model):
        tables["tariff"] = tariff(model, options)
    return tables
