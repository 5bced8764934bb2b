"""Measure a saved model on any rows. Nothing is fitted."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Notes
from selective_labels.core.settings import Column
from selective_labels.core.text import MISSING, answer, folded
from selective_labels.files.table import Table
from selective_labels.offsets.amounts import Claims
from selective_labels.offsets.arguments import target_beside
from selective_labels.offsets.assessment.assessment import Assessment, left_out
from selective_labels.offsets.assessment.backtests import Backtest
from selective_labels.offsets.assessment.stability import stability
from selective_labels.offsets.families import Family, suggested_family
from selective_labels.offsets.jobs.claim_files import read_amounts
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.learners.problem import is_whole
from selective_labels.offsets.observations import check_target, read_weights
from selective_labels.offsets.preparation import read_data
from selective_labels.offsets.roles import name_in
from selective_labels.offsets.storage.saved_model import SavedModel, SavedPremium
from selective_labels.terms.caps import clipped, clipped_with_note

UNCHANGED = 1e-9  # of a prediction


def check(
    table: Table,
    given: FileOptions,
    saved: SavedModel | SavedPremium,
    by: list[str],
    unedited: SavedModel | SavedPremium | None = None,
    excess: pd.Series | None = None,
) -> Assessment:
    """`given` names the target and weight. A tariff comes with its `unedited` self.

    `excess` is what the model's cap on a claim took off each row's target.
    """
    weight = np.ones(len(table)) if given.weight is None else read_weights(table, given.weight)
    reasons = {"zero weight": weight == 0, "zero exposure": _has_no_exposure(table, saved.parts[0])}
    if isinstance(saved, SavedPremium):
        y, family = read_amounts(table, given).to_numpy(), Family.named("tweedie")
    elif given.claims_file is not None:
        y, family = _amounts(table, given)
    else:
        y, family = _target(table, saved, given, is_tariff=unedited is not None)
        counted = ~reasons["zero weight"] & ~reasons["zero exposure"]
        expected = family if given.named_family else saved.model.family
        _refuse_gaps_for_zeros(table, given.target, y, counted, expected)
        reasons["no target"] = np.isnan(y)
    rows, kept = _without(table, reasons, y, given)
    views = _views(saved, rows, y[kept], weight[kept], family, given, excess)
    asked = {name_in(rows, name): False for name in by}
    asked |= {name_in(rows, name): True for name in given.categorical}
    per_trial = saved.parts[0].options.counts_trials  # as a binomial's mean is
    before = None if unedited is None else unedited.predict(rows.aside(), True, per_trial)
    if before is None or np.allclose(views[""].mean, before, UNCHANGED, 0):
        found = Assessment.of(rows, given, saved, views, asked)
    else:
        found = Assessment.of(rows, given, saved, views, asked, before_edit=before)
        found.tables["metrics"] = found.tables["metrics"].assign(**_edit(views[""], before))
    if excess is not None:  # the whole was set against uncapped claims
        found.uncapped.pop("premium", None)
    found.tables["left_out"] = left_out(table, reasons)
    repeats = next(iter(views.values())).parts[0].own.repeats
    if len(shifts := _stability(saved, table, weight, rows, kept, repeats)):
        found.tables["stability"] = shifts
    notes = Notes([*saved.notes.coded("for_all_cases"), *table.notes.distinct()])
    return replace(found, rows_read=len(table), notes=notes)


def _stability(
    saved: SavedModel | SavedPremium,
    table: Table,
    weight: np.ndarray,
    rows: Table,
    kept: np.ndarray,
    repeats: bool,
) -> pd.DataFrame:
    """Of every row, since those with no outcome are applicants too, unless they can't be read."""
    try:
        return stability(saved, table.aside(), weight, repeats)
    except InputError as error:
        table.notes.add("stability_of_some", f"Shifts are of the checked rows alone. {error}")
        return stability(saved, rows.aside(), weight[kept], repeats)


def _amounts(table: Table, given: FileOptions) -> tuple[np.ndarray, Family]:
    """A premium's tariff is one model, but its claims are read as the premium's were."""
    family = Family.named(given.named_family or "tweedie", given.power)
    if family.link != "log":
        raise InputError(f"`family` can't be {family.name} under the model's log link.")
    claims = Claims.read(table, str(given.claims), target_beside(table, read_amounts(table, given)))
    table.notes += claims.notes()
    check_target(table, given.target, y := claims.completed.to_numpy(), family)
    return y, family


def _edit(edited: Backtest, before_edit: np.ndarray) -> dict[str, float]:
    """What a tariff's edits did to its accuracy, and to single rows."""
    data = edited.data
    deviance = edited.family.deviance(data.y, before_edit)
    change = edited.mean / before_edit - 1
    change = change[np.abs(change) > UNCHANGED]
    return {
        "mean_deviance_before_edit": data.deviance_weight @ deviance / data.weight.sum(),
        "rows_changed": len(change),
        "lowest_change": change.min(),
        "highest_change": change.max(),
    }


def _target(
    table: Table, saved: SavedModel, given: FileOptions, is_tariff: bool
) -> tuple[np.ndarray, Family]:
    """With NaN for a gap. A tariff need record only its link, so the target suggests its family."""
    family, name = saved.model.family, given.target
    if given.named_family not in (None, family.name) or given.power:
        family = Family.named(given.named_family, given.power)
        if family.link != (link := saved.model.family.link) or family.is_chance:
            raise InputError(f"`family` can't be {family.name} under the model's {link} link.")
    if family.name == "binary":
        return _events(table, saved, given), family
    if given.event is not None:
        raise InputError(f"`event` is for a classifier, but this model is {family}.")
    y = table.quantities(name, allow_missing=True)
    if is_tariff and not given.named_family and family.name == "poisson" and not np.isnan(y).all():
        chosen, reason = suggested_family(y[~np.isnan(y)], has_exposure=True)
        if chosen != family.name:
            family = Family.named(chosen)
            remedy = "For others, give `family`."
            table.notes.add(
                "family_chosen", f"The limits are those of {chosen}, because {reason}. {remedy}"
            )
    check_target(table, name, y, family)
    return y, family


def _events(table: Table, saved: SavedModel, given: FileOptions) -> np.ndarray:
    classes, event = saved.classes, given.event
    if event is None and saved.source and answer(named := saved.source.event or 1) != "1":
        held = table.aside().names(given.target, allow_missing=True).categories
        event = named if answer(named) in map(answer, held) else None
    if classes is not None and answer(classes[1]) != "1" and event is None:
        return _own_events(table, given.target, classes)
    if classes is not None and event is not None and _is_other_class(event, classes):
        raise InputError(
            f"The model gives the chance of {classes[1]!r}, so `event` can't be {event!r}. "
            "Leave it out."
        )
    happened, missing = table.answers(given.target, event, "event")
    return np.where(missing, np.nan, happened)


def _is_other_class(event: Any, classes: list[Any]) -> bool:
    """Yes and no may be the other way round in another column, as "repaid" is to "defaulted"."""
    other = answer(classes[0])
    return answer(event) == other and other not in ("0", "1")


def _own_events(table: Table, name: Column, classes: list[Any]) -> np.ndarray:
    """Unlike an event that the user names, the model's own need not occur in these rows."""
    values = table.names(name, allow_missing=True)
    places = {answer(label): place for place, label in enumerate(classes)}
    found = [
        places.get(answer(v), np.nan if folded(v) in MISSING else -1) for v in values.categories
    ]
    y = np.array([*found, np.nan])[values.codes]
    if (y < 0).any():
        first, second = classes
        problem = f"is neither of the model's classes, {first!r} and {second!r}."
        table.refuse(name, y < 0, f"{problem} Name the value that means {second!r} with `event`.")
    return y


def _refuse_gaps_for_zeros(
    table: Table, name: Column, y: np.ndarray, counted: np.ndarray, family: Family
) -> None:
    """Accounts show zero as a dash or a blank. Leaving those rows out would keep only claims."""
    gaps, known = counted & np.isnan(y), y[counted & ~np.isnan(y)]
    if not gaps.any() or not len(known) or (known == 0).any() or family.name == "gamma":
        return
    are_large_counts = family.name == "poisson" and is_whole(known) and known.min() > 1
    if are_large_counts or family.name == "gaussian":  # they need have no zero
        gaps &= table.column(name).map(folded).eq("-").to_numpy(bool)
    if gaps.any():
        table.refuse(
            name,
            gaps,
            "is missing, and no row holds 0, so it may stand for 0. Write 0 there or, if the "
            "outcome is unknown, remove the row.",
        )


def _has_no_exposure(table: Table, saved: SavedModel) -> np.ndarray:
    if (name := saved.options.exposure) is None:
        return np.zeros(len(table), bool)
    return clipped(table.numbers(name), saved.options.cap_of(name)) == 0


def _without(
    table: Table, reasons: dict[str, np.ndarray], y: np.ndarray, given: FileOptions
) -> tuple[Table, np.ndarray]:
    """The rows that no reason marks. They share the table's notes, which count the others."""
    kept = np.ones(len(table), bool)
    for reason, marked in reasons.items():
        if (rows := marked & kept).any():
            lost = np.nansum(y[rows])
            holding = f", with a total {given.target!r} of {lost:,.7g}" if lost else ""
            bias = " If those differ from the rest, as rejected cases do, so may the results."
            first = table.frame.index[np.argmax(rows)]
            table.notes.add(
                "rows_left_out",
                f"Left out {count(int(rows.sum()), 'row')} with {reason}{holding} (the first is "
                f"row {first}).{bias if reason == 'no target' else ''}",
            )
        kept &= ~marked
    if not kept.any():
        raise InputError(f"No row is left to check. {' '.join(table.notes)}")
    return (table if kept.all() else replace(table, frame=table.frame[kept])), kept


def _views(
    saved: SavedModel | SavedPremium,
    table: Table,
    y: np.ndarray,
    weight: np.ndarray,
    family: Family,
    given: FileOptions,
    excess: pd.Series | None,
) -> dict[str, Backtest]:
    """Those that these rows can measure."""
    saved.predict(table, with_offset=True)  # notes doubts and caps, and refuses an overflow
    if isinstance(saved, SavedModel):
        data = read_data(table, y, weight, saved.model, saved.options)
        if given.claims_file is not None:
            data = replace(data, precision=data.exposure ** (family.power - 1), repeats=False)
        backtest = Backtest.of(saved, data)
        return replace(backtest, layout=saved.model.model_copy(update={"family": family})).views()
    amounts = pd.Series(y, table.frame.index, name=given.target)
    counted = folded(saved.claims) in map(folded, table.frame.columns)
    rows = table if counted else _with_one_claim_each(table, saved.claims, amounts)
    claims = Claims.read(rows, saved.claims, target_beside(rows, amounts))
    table.notes += claims.notes() + claims.cap_notes(saved.severity.model.target_cap)
    cap = saved.frequency.model.target_cap
    clipped_with_note(claims.counted.to_numpy(), cap, table.notes, saved.claims)
    backtest = Backtest.of_premium(saved, rows, claims, weight)
    views = backtest.views() if counted else {"premium": backtest}
    if excess is not None:  # the loading prices it, so the whole is set against the whole claims
        whole = target_beside(rows, amounts + excess[table.frame.index])
        uncapped = Claims.read(rows, saved.claims, whole)
        views["premium"] = Backtest.of_premium(saved, rows.aside(), uncapped, weight)
    elif saved.claim_cap is not None and "severity" in views:
        del views["severity"]
        table.notes.add("severity_unchecked", "A severity of capped claims needs `claims_file`.")
    return views


def _with_one_claim_each(table: Table, claims: Column, amounts: pd.Series) -> Table:
    if (unknown := amounts.isna().to_numpy()).any():
        remedy = f'Add the column {claims!r} or, if it cost nothing, give `missing_amounts="zero"`.'
        table.refuse(amounts.name, unknown, f"could mean no claim, or one still open. {remedy}")
    table.notes.add(
        "no_claims_column",
        f"There is no column {claims!r}, so frequency and severity can't be checked apart. Any cap "
        "on a claim was applied to each row's whole amount.",
        claims,
    )
    return replace(table, frame=table.frame.assign(**{str(claims): (amounts > 0).astype(int)}))
