"""Fit a model to a whole table, and measure it on rows that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, listing
from selective_labels.core.notes import Note, Notes
from selective_labels.core.settings import Column, as_list
from selective_labels.files.table import Table
from selective_labels.offsets.assessment.backtests import Backtest
from selective_labels.offsets.assessment.comparison import Standings, refuse_outcomes
from selective_labels.offsets.assessment.experience import (
    actual_expected,
    by_part,
    doubts_of,
    imposed_groupings,
    left_out,
    uncapped_totals,
    views,
)
from selective_labels.offsets.assessment.holdout import Holdout
from selective_labels.offsets.diagnostics import explanations
from selective_labels.offsets.diagnostics.combined import combined_relativities
from selective_labels.offsets.diagnostics.factors import factor_tables
from selective_labels.offsets.diagnostics.intervals import has_too_few_claims
from selective_labels.offsets.diagnostics.measures import Diagnostics, summary_of
from selective_labels.offsets.diagnostics.misfit import leak_notes, total_note
from selective_labels.offsets.diagnostics.offset_coefficients import (
    misplaced_offsets,
    offset_coefficients,
)
from selective_labels.offsets.jobs.file_models import fit_as_asked, fit_rival
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.jobs.variants import shared_terms
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.offsets.storage.saved_premium import PARTS, SavedPremium, speaking_for

Progress = Callable[[str], None]
Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Assessment:
    saved: SavedModel | SavedPremium
    target: str
    held_out: str  # which rows `diagnostics` describes
    sample: str  # their name in the tables of metrics
    too_few_claims: bool  # among them, for D² or Gini
    diagnostics: Diagnostics
    tables: Tables
    options: FileOptions
    rows_read: int
    misplaced: pd.DataFrame  # the rows of the offsets' test that call for a warning
    uncapped: dict[str, float]  # of the measured rows, as `uncapped_totals` gives them

    @classmethod
    def of(cls, table: Table, given: FileOptions, progress: Progress) -> Self:
        progress(f"Fitting {given.learner}")
        saved, backtest = fit_as_asked(table, given)
        table.notes[:0] = leak_notes(backtest.layout.features, backtest.data)
        rivals = _fit_rivals(table, given, progress)
        holdout = Holdout.of(table, [backtest, *rivals.values()], given)
        samples = {"training": backtest}
        held_out = holdout.description
        progress("Fitting again without the held-out rows")
        try:
            samples["holdout"], seen = backtest.split(holdout.folds)
            if given.holdout is not None:  # the in-sample figure that goes with the hold-out's
                samples["not held out"] = seen
        except InputError as error:
            if given.versus:
                raise InputError(f"`versus` needs held-out rows. Without them: {error}") from None
            held_out = "the training rows, which flatter the model"
            table.notes.add("no_holdout", f"No rows could be held out. Without them: {error}")
        tables: Tables = {}
        if unseen := samples.get("holdout"):
            table.notes += _held_out_notes(unseen, backtest)
            tables |= _comparison(table, given, unseen, rivals, holdout)

        progress("Explaining the model")
        first = saved.parts[0]
        counts = backtest.alone(0)
        test = offset_coefficients(first.model, first.options, counts.data, counts.margin)
        shown = samples[sample := "holdout" if "holdout" in samples else "training"]
        diagnostics = Diagnostics.of(
            shown.layout,
            first.options,
            shown.data,
            shown.margin,
            test,
            holdout.groups,
            shown.folds(),
        )
        too_few = has_too_few_claims(shown.family, shown.data)
        summaries = {
            name: diagnostics.summary if name == sample else pd.Series(_summary(each, holdout))
            for name, each in samples.items()
        }
        tables["metrics"] = pd.DataFrame([{"sample": k, **v} for k, v in summaries.items()])
        tables |= {name: value for name, value in vars(diagnostics).items() if name != "summary"}
        if isinstance(saved, SavedPremium):
            tables |= _premium_tables(saved, samples, holdout, table)
        else:
            tables |= _explanations(saved, backtest.data, table.notes)
        tables |= _sign_off_tables(table, given, backtest, shown)
        if not saved.why_no_tariff():
            tables["tariff"] = saved.tariff()
        saved = saved.model_copy(update={"notes": table.notes.distinct()})
        return cls(
            saved=saved,
            target=str(given.target),
            held_out=held_out,
            sample=sample,
            too_few_claims=too_few,
            diagnostics=diagnostics,
            tables=tables,
            options=given,
            rows_read=len(table),
            misplaced=misplaced_offsets(test, counts.family, counts.data),
            uncapped=uncapped_totals(table, given, views(shown)),
        )

    @property
    def has_exposure(self) -> bool:
        return self.saved.parts[0].options.exposure is not None


def _summary(sample: Backtest, holdout: Holdout) -> dict[str, float]:
    return summary_of(sample.family, sample.data, sample.margin, holdout.groups, sample.folds())


def _sign_off_tables(table: Table, given: FileOptions, whole: Backtest, shown: Backtest) -> Tables:
    """Actual against expected on the `shown` rows, each part's factors, and the rows left out."""
    # Only a severity can meet values, among all the policies, that it has not been fitted on.
    experience = {
        name: actual_expected(table, view, {}, doubts_of(table, view) if view.parts[1:] else ())
        for name, view in views(shown).items()
    }
    tables = {"actual_expected": by_part(experience)}
    factors = {name: _factors(table, v) for name, v in views(whole).items() if not v.parts[1:]}
    for kind in ("factors", "drop_tests"):
        if found := {name: each[kind] for name, each in factors.items() if kind in each}:
            tables[kind] = by_part(found)
    unused = np.ones(len(table), bool)
    unused[whole.data.row] = False
    if unused.any():
        weight = np.ones(len(table)) if given.weight is None else table.numbers(given.weight)
        tables["left_out"] = left_out(table, {"zero weight": weight == 0, "zero exposure": unused})
    return tables


def _factors(table: Table, fitted: Backtest) -> Tables:
    """A GLM's terms, and then any fixed factors, which belong to no stage and have no limits."""
    saved, data = fitted.parts[0].saved, fitted.data
    tables = factor_tables(saved.model, saved.options, data)
    options = saved.options
    groupings = imposed_groupings(table.aside(), options, data.row)
    for listed, (_, column, cells) in zip(options.fixed.values(), groupings, strict=False):
        rows = {
            "stage": 0,
            "feature": column,
            "level": list(listed),
            "base": False,
            "exposure": np.bincount(cells.codes, data.exposure * data.weight, len(listed)),
            "relativity": list(listed.values()),
            **dict.fromkeys(["ci_low", "ci_high"], np.nan),
        }
        tables["factors"] = pd.concat(
            [tables.get("factors"), pd.DataFrame(rows)], ignore_index=True
        )
    return tables


def _fit_rivals(table: Table, given: FileOptions, progress: Progress) -> dict[str, Backtest]:
    rivals = {}
    for name, options in given.rivals().items():
        progress(f"Fitting {name}, to compare")
        with speaking_for(f"In the rival {name!r}", table) as rows:
            counts = as_list(given.claims)
            refuse_outcomes(options.named_columns, counts)
            blind = options.model_copy(update={"ignore": options.ignoring(counts)})
            rivals[name] = fit_rival(rows, blind, given).backtest
        table.notes += _inherited_notes(name, options, given)
    return rivals


def _comparison(
    table: Table,
    given: FileOptions,
    unseen: Backtest,
    rivals: dict[str, Backtest],
    holdout: Holdout,
) -> Tables:
    backtests = {given.learner + " (saved)" * (given.learner in given.versus): unseen}
    for name, rival in rivals.items():
        with speaking_for(f"In the rival {name!r}", table):
            backtests[name] = rival.split(holdout.folds)[0]
    found = Standings.of(backtests, holdout, table)
    tables = {"differences": found.differences, "double_lift": found.double_lift}
    return {"comparison": found.metrics, **tables} if given.versus else {}


def _inherited_notes(name: str, rival: FileOptions, first: FileOptions) -> list[Note]:
    """Terms that were chosen for one learner may hold another back."""
    pairs = [(rival, first)]
    if rival.claims is not None:
        pairs = [(rival.for_frequency(), first), (rival.for_severity(), first.for_severity())]
    shared: dict[str, list[Column]] = {}
    for own, other in pairs:
        if own.learner != other.learner:
            for option, columns in shared_terms(own.for_model(), other).items():
                shared[option] = list(dict.fromkeys(shared.get(option, []) + columns))
    if not shared:
        return []
    kept = "; ".join(f"{option} of {listing(columns)}" for option, columns in shared.items())
    return [
        Note(
            "terms_inherited",
            f"The rival {name!r} inherits the first model's terms ({kept}), so it sees those "
            "columns only in that form. To clear a term, add it to the rival's options with no "
            f"value, as in {{learner: {rival.learner}, {next(iter(shared))}: {{}}}}.",
        )
    ]


def _held_out_notes(unseen: Backtest, whole: Backtest) -> list[Note]:
    """An extreme value may do harm only in a fit that has not seen it."""
    rows, held = len(whole.data), len(unseen.data)
    # The rows that were fitted on have sampling error too.
    errors = 3 * np.sqrt(rows / (rows - held) if held < rows else 1)
    backtests = {"": unseen}
    if len(unseen.parts) > 1:  # one part's miss may hide the other's
        backtests |= {f"{name.capitalize()}:": unseen.alone(i) for i, name in enumerate(PARTS)}
    return [
        note.led_by(part) if part else note
        for part, t in backtests.items()
        if (note := total_note(t.family, t.layout.features, t.data, t.mean, "held-out", errors))
    ]


def _explanations(saved: SavedModel, data: Observations, notes: Notes) -> Tables:
    model = saved.model
    tables = {
        "feature_impact": explanations.feature_impact(model, data.x),
        "feature_effects": explanations.feature_effects(model, data.x),
    }
    if any(stage.kind == "glm" for stage in model.stages):
        tables["coefficients"] = explanations.coefficients(model)
        if model.family.link != "identity":
            exposure = data.exposure * data.weight
            fitted = explanations.relativities(model, data.x, exposure, notes)
            tables["relativities"] = explanations.with_fixed(fitted, saved.options)
    return tables


def _premium_tables(
    saved: SavedPremium, samples: dict[str, Backtest], holdout: Holdout, table: Table
) -> Tables:
    """Each part's tables, one above the other, and the combined relativities."""
    whole = samples["training"]
    by_part = {}
    for place, name in enumerate(PARTS):
        alone = {sample: backtest.alone(place) for sample, backtest in samples.items()}
        metrics = [
            {"sample": sample, **_summary(t, holdout)} for sample, t in alone.items() if len(t.data)
        ]
        found = _explanations(saved.parts[place], alone["training"].data, notes=Notes())
        by_part[name] = {f"part_{k}" if k == "relativities" else k: v for k, v in found.items()}
        by_part[name]["part_metrics"] = pd.DataFrame(metrics)
    tables = {
        kind: pd.concat(
            {name: found[kind] for name, found in by_part.items() if kind in found}, names=["part"]
        ).reset_index(0)
        for kind in by_part["frequency"] | by_part["severity"]
    }
    if all(part.model.is_one_glm for part in saved.parts):
        xs = [part.x for part in whole.parts]
        exposure = whole.data.exposure * whole.data.weight
        tables["relativities"] = combined_relativities(saved, xs, exposure)
    return tables
