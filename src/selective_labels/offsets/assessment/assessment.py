"""A model's predictions against rows: those of any file, or those that a fit held out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.core.notes import Notes
from selective_labels.core.text import answer
from selective_labels.files.table import Table
from selective_labels.offsets.amounts import Claims
from selective_labels.offsets.arguments import target_beside
from selective_labels.offsets.assessment.backtests import Backtest
from selective_labels.offsets.assessment.experience import actual_expected
from selective_labels.offsets.assessment.intervals import has_too_few_claims
from selective_labels.offsets.assessment.measures import summary_of
from selective_labels.offsets.families import Family
from selective_labels.offsets.jobs.claim_files import read_amounts
from selective_labels.offsets.jobs.file_options import FileOptions
from selective_labels.offsets.storage.saved_model import SavedModel, SavedPremium
from selective_labels.terms.caps import NO_CAP

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Assessment:
    saved: SavedModel | SavedPremium
    options: FileOptions
    family: Family  # whose variance the limits assume
    rows_read: int
    tables: Tables
    notes: Notes
    uncapped: dict[str, float]  # the target's real total, in each view where a cap has changed it
    too_few_claims: bool  # for D² or Gini
    held_out: str = ""  # in a fit, which rows were measured
    misplaced: pd.DataFrame | None = None  # in a fit, the offsets whose test calls for a warning

    @classmethod
    def of(
        cls,
        table: Table,
        given: FileOptions,
        saved: SavedModel | SavedPremium,
        views: dict[str, Backtest],
        asked: Mapping[str, bool],
        groups: np.ndarray | None = None,
        **others: np.ndarray,
    ) -> Self:
        """`asked` and `others` are as in `actual_expected`, and `groups` as in `summary_of`."""
        whole = next(iter(views.values()))
        tables = {
            "actual_expected": by_part(
                {n: actual_expected(table, view, asked, **others) for n, view in views.items()}
            ),
            "metrics": metrics_of(views, groups),
        }
        _note_whole_exposure(table, whole)
        uncapped = _uncapped_totals(table, given, views)
        too_few = has_too_few_claims(whole.family, whole.data)
        return cls(saved, given, whole.family, len(table), tables, table.notes, uncapped, too_few)

    @property
    def adds(self) -> bool:
        """Whether effects add, so that a miss is a difference and no ratio."""
        return self.family.link == "identity"

    @property
    def event(self) -> Any:
        """The value of a binary target that was counted, unless it is 1, true or yes."""
        classes, event = self.saved.parts[0].classes, self.options.event
        if event is None and classes is not None:
            event = classes[1]
        return None if event is None or answer(event) == "1" else event


def metrics_of(views: dict[str, Backtest], groups: np.ndarray | None) -> pd.DataFrame:
    return by_part({name: pd.DataFrame([summary_of(view, groups)]) for name, view in views.items()})


def by_part(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The tables of a premium's views, one above the other."""
    if "" in tables:
        return tables[""]
    return pd.concat(tables, names=["part"]).reset_index(0).reset_index(drop=True)


def _uncapped_totals(
    table: Table, given: FileOptions, shown: dict[str, Backtest]
) -> dict[str, float]:
    name, whole = next(iter(shown.items()))
    if all(part.saved.model.target_cap == NO_CAP for part in whole.parts):
        return {}
    table = table.aside()
    if "frequency" in shown:
        amounts = target_beside(table, read_amounts(table, given))
        claims = Claims.read(table, str(given.claims), amounts)
        real = {"premium": claims.completed, "frequency": claims.counted, "severity": claims.amount}
    else:
        real = {name: np.nan_to_num(table.quantities(given.target, allow_missing=True))}
    weight = 1 if given.weight is None else table.numbers(given.weight)
    found = {}
    for name, view in shown.items():
        total = np.asarray(weight * real[name])[view.data.row[view.data.starts_row]].sum()
        if not np.isclose(total, view.data.weight @ view.data.y, rtol=1e-9, atol=0):
            found[name] = float(total)
    return found


def left_out(table: Table, reasons: dict[str, np.ndarray]) -> pd.DataFrame:
    """Each row that any of the `reasons` marks, with the first that does."""
    rows = np.any(list(reasons.values()), axis=0)
    why = np.select([marked[rows] for marked in reasons.values()], list(reasons), "")
    return pd.DataFrame({"row": table.frame.index[rows], "reason": why})


def _note_whole_exposure(table: Table, backtest: Backtest) -> None:
    """Rows are measured on the capped exposure, but a price is for all of it."""
    saved, data = backtest.parts[0].saved, backtest.data
    if saved.options.cap_of(name := saved.options.exposure) == saved.pricing_options.cap_of(name):
        return
    with np.errstate(divide="ignore"):
        beyond = np.log(table.aside().numbers(name)[data.row] / data.exposure)
    if beyond.any():
        prices = backtest.family.mean(backtest.margin + data.offset + beyond)
        table.notes.add(
            "whole_exposure",
            f"The expected total is for the capped {name!r}. The prices of those rows, which are "
            f"for all of it, total {data.weight @ prices:,.7g}.",
            name,
        )
