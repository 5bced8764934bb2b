"""Fit the estimator that a file's options ask for."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.text import MISSING, folded
from selective_labels.files.table import Table
from selective_labels.offsets.amounts import Claims
from selective_labels.offsets.arguments import target_beside
from selective_labels.offsets.assessment.backtests import Backtest
from selective_labels.offsets.estimators import estimator_of
from selective_labels.offsets.families import Family
from selective_labels.offsets.jobs.claim_files import read_amounts
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.observations import (
    Observations,
    check_link,
    numeric_target,
    read_weights,
)
from selective_labels.offsets.premium import FrequencySeverity
from selective_labels.offsets.storage.saved_model import PARTS, SavedModel, SavedPremium, as_classes


class FileModel(NamedTuple):
    saved: SavedModel | SavedPremium
    backtest: Backtest


def fit_as_asked(table: Table, given: FileOptions) -> FileModel:
    weight = None if given.weight is None else read_weights(table, given.weight)
    fit = _fit_one if given.claims is None else _fit_premium
    return fit(table, given, weight)


def fit_rival(table: Table, rival: FileOptions, first: FileOptions) -> FileModel:
    if first.claims is not None and rival.claims is None:  # it must see the same amounts
        amounts = target_beside(table, read_amounts(table, first))
        completed = Claims.read(table, first.claims, amounts).completed.to_numpy()
        name = str(table.column(first.target).name)
        table = replace(table, frame=table.frame.assign(**{name: completed}))
    return fit_as_asked(table, rival)


def _fit_one(table: Table, given: FileOptions, weight: np.ndarray | None) -> FileModel:
    values, family, reason = _target(table, given)
    y = pd.Series(values, name=given.target)
    options = given.for_model()
    check_link(options, family)  # a classifier would not be given all of these options
    model = estimator_of(options, family)
    if family.name != "binary":  # the summary says why it was chosen, so it needs no note
        model.set_params(family=family.name)
    model.fit(table, y, weight)
    classes = None
    if family.name == "binary":  # as the file has them, with the event second
        classes = as_classes(table.column(given.target).iloc[[values.argmin(), values.argmax()]])
    as_in_file = {"options": options, "family_reason": reason, "classes": classes}
    as_in_file |= _columns_of(table)
    return FileModel(
        model.saved_.model_copy(update=as_in_file), model.backtest(table.aside(), y, weight)
    )


def _fit_premium(table: Table, given: FileOptions, weight: np.ndarray | None) -> FileModel:
    y = read_amounts(table, given)
    often = given.for_frequency().for_model()
    dear = given.for_severity().for_model()
    parts: list[Any] = [estimator_of(options, family=None) for options in (often, dear)]
    premium = FrequencySeverity(parts[0], parts[1], str(given.claims)).fit(table, y, weight)
    unlisted = {n: getattr(premium.saved_, n).model_copy(update=_columns_of(table)) for n in PARTS}
    return FileModel(premium.saved_.model_copy(update=unlisted), premium.backtest(table, y, weight))


def loaded(
    saved: SavedPremium, table: Table, given: FileOptions, excess: pd.Series, data: Observations
) -> SavedPremium:
    """With the one factor that makes the prices of the rows in `data` add up to their claims."""
    rows = table.aside()
    amounts = read_amounts(rows, given) + excess.to_numpy()
    claims = Claims.read(rows, saved.claims, target_beside(rows, amounts))
    total = data.weight @ claims.completed.to_numpy()[data.row]
    loading = total / (data.weight @ saved.predict(rows, with_offset=True)[data.row])
    table.notes[:] = table.notes.without("missed_amounts")
    table.notes.add(
        "loading",
        f"A loading of {loading - 1:.2%} makes the prices add up to the uncapped claims, "
        f"{total:,.0f}. Accuracy is measured on the capped claims, before that loading.",
    )
    return saved.model_copy(update={"claim_cap": given.claim_cap, "loading": float(loading)})


def _columns_of(table: Table) -> dict[str, Any]:
    """A file's columns are found by name alone."""
    return {"columns": None, "header": table.header}


def _target(table: Table, options: FileOptions) -> tuple[np.ndarray, Family, str]:
    name = options.target
    asked = options.named_family == "binary" or options.event is not None
    if not asked and (options.named_family or not _looks_binary(table, options)):
        return numeric_target(table, name, options)
    event, missing = table.answers(name, options.event, "event")
    if missing.any():
        table.refuse(name, missing, "is missing, and every row needs a target.")
    reason = "it was asked for" if asked else "the target has two values"
    return event.astype(float), Family.named("binary", link=options.binary_link), reason


def _looks_binary(table: Table, options: FileOptions) -> bool:
    try:
        values = table.quantities(options.target, allow_missing=True)
    except InputError:
        names = table.names(options.target, allow_missing=True).categories
        return len({folded(name) for name in names} - MISSING) <= 2
    if not np.isin(values, (0, 1)).all():
        return False
    if options.exposure is not None:
        raise InputError(
            f"{options.target!r} holds only 0 and 1, which with an exposure can mean two things. "
            'If it counts events, give `family="poisson"`. If it says whether there was any, '
            'give `family="binary"`.'
        )
    return True
