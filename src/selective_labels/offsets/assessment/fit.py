"""Fit a model to a whole table, and measure it on rows that it has not seen."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, listing
from selective_labels.core.notes import Note
from selective_labels.core.settings import Column, as_list
from selective_labels.files.table import Table
from selective_labels.offsets.assessment import effects, explanations
from selective_labels.offsets.assessment.assessment import (
    Assessment,
    Tables,
    by_part,
    left_out,
    metrics_of,
)
from selective_labels.offsets.assessment.backtests import Backtest
from selective_labels.offsets.assessment.comparison import Standings, refuse_outcomes
from selective_labels.offsets.assessment.effects import combined_relativities
from selective_labels.offsets.assessment.experience import imposed_groupings
from selective_labels.offsets.assessment.factors import factor_tables
from selective_labels.offsets.assessment.holdout import Holdout
from selective_labels.offsets.assessment.measures import (
    lift,
    lorenz,
    misplaced_offsets,
    offset_coefficients,
)
from selective_labels.offsets.assessment.misfit import leak_notes, total_note
from selective_labels.offsets.jobs.file_models import fit_as_asked, fit_rival, loaded
from selective_labels.offsets.jobs.file_options import FileOptions, shared_terms
from selective_labels.offsets.storage.saved_model import (
    PARTS,
    SavedModel,
    SavedPremium,
    speaking_for,
)

Progress = Callable[[str], None]


def fit_and_assess(
    table: Table, given: FileOptions, progress: Progress, excess: pd.Series | None = None
) -> Assessment:
    """`excess` is what `claim_cap` took off each row. Accuracy is measured without it."""
    progress(f"Fitting {given.learner}")
    saved, whole = fit_as_asked(table, given)
    if isinstance(saved, SavedPremium) and excess is not None:
        saved = loaded(saved, table, given, excess, whole.data)
    table.notes[:0] = leak_notes(whole.layout.features, whole.data)
    rivals = _fit_rivals(table, given, progress)
    holdout = Holdout.of(table, [whole, *rivals.values()], given)
    samples, held_out = {"training": whole}, holdout.description
    progress("Fitting again without the held-out rows")
    try:
        samples["holdout"] = (split := holdout.split(whole)).unseen()
        if given.holdout is not None:  # the in-sample figure that goes with the hold-out's
            samples["not held out"] = split.seen()
    except InputError as error:
        if given.versus:
            raise InputError(f"`versus` needs held-out rows. Without them: {error}") from None
        held_out = "the training rows, which flatter the model"
        table.notes.add("no_holdout", f"No rows could be held out. Without them: {error}")
    tables: Tables = {}
    if unseen := samples.get("holdout"):
        table.notes += _held_out_notes(unseen, whole)
        tables |= _comparison(table, given, unseen, rivals, holdout)

    progress("Explaining the model")
    shown, counts = unseen or whole, whole.alone(0)
    found = Assessment.of(table, given, saved, shown.views(), {}, holdout.groups)
    metrics = {
        name: found.tables["metrics"] if each is shown else metrics_of(each.views(), holdout.groups)
        for name, each in samples.items()
    }
    tables |= _metrics_tables(metrics) | _explanations(table, saved, whole)
    tables |= {"lift": lift(shown), "lorenz": lorenz(shown)}
    tables["offset_test"] = offset_coefficients(counts)
    unused = np.bincount(whole.data.row, minlength=len(table)) == 0
    if unused.any():
        weight = np.ones(len(table)) if given.weight is None else table.numbers(given.weight)
        tables["left_out"] = left_out(table, {"zero weight": weight == 0, "zero exposure": unused})
    return replace(
        found,
        saved=saved.model_copy(update={"notes": (notes := table.notes.distinct())}),
        tables=found.tables | tables,
        notes=notes,
        held_out=held_out,
        misplaced=misplaced_offsets(tables["offset_test"], counts),
    )


def _metrics_tables(by_sample: Tables) -> Tables:
    """The whole model's, and a premium's parts'."""
    rows = pd.concat(by_sample, names=["sample"]).reset_index(0).reset_index(drop=True)
    if "part" not in rows:
        return {"metrics": rows}
    part = rows.pop("part")
    parts = by_part({name: rows[part == name] for name in PARTS})
    return {"metrics": rows[part == "premium"], "part_metrics": parts}


def _explanations(table: Table, saved: SavedModel | SavedPremium, whole: Backtest) -> Tables:
    """What was learned from all the rows. A premium's parts stand one above the other."""
    is_premium = isinstance(saved, SavedPremium)
    parts = {
        name: _explained(view, table.aside() if is_premium else table)
        for name, view in whole.views().items()
        if name != "premium"
    }
    tables = {
        kind: by_part({name: own[kind] for name, own in parts.items() if kind in own})
        for kind in dict.fromkeys(chain(*parts.values()))
    }
    if is_premium and "relativities" in tables:
        tables["part_relativities"] = tables.pop("relativities")
    if isinstance(saved, SavedPremium) and all(part.model.is_one_glm for part in saved.parts):
        xs, volume = [part.x for part in whole.parts], whole.data.exposure * whole.data.weight
        tables["relativities"] = combined_relativities(saved, xs, volume)
    return tables if saved.why_no_tariff() else tables | {"tariff": saved.tariff()}


def _explained(fitted: Backtest, table: Table) -> Tables:
    saved, data = fitted.parts[0].saved, fitted.data
    tables = {
        "feature_impact": explanations.feature_impact(saved.model, data.x),
        "feature_effects": explanations.feature_effects(saved.model, data.x),
    }
    if any(stage.kind == "glm" for stage in saved.model.stages):
        tables["coefficients"] = effects.coefficients(saved.model)
        if fitted.family.link != "identity":
            volume = data.exposure * data.weight
            tables["relativities"] = effects.relativities(saved, data.x, volume, table.notes)
    return tables | _factors(table, fitted)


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
    backtests = {
        f"{given.learner} (saved)" if given.learner in given.versus else given.learner: unseen
    }
    for name, rival in rivals.items():
        with speaking_for(f"In the rival {name!r}", table):
            backtests[name] = holdout.split(rival).unseen()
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
