"""Several models' predictions for the same held-out rows, each set against the first's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Note
from selective_labels.core.settings import Column
from selective_labels.core.text import folded
from selective_labels.core.words import in_form
from selective_labels.files.table import Table
from selective_labels.offsets.assessment.backtests import Backtest
from selective_labels.offsets.assessment.holdout import Holdout
from selective_labels.offsets.assessment.intervals import (
    Jackknife,
    Units,
    has_too_few_claims,
    with_limits,
)
from selective_labels.offsets.assessment.measures import lift, measures_of, rate_per

Measures = dict[str, Jackknife]
FEWEST_TO_SINGLE_OUT = 20  # rows or groups
ROUNDING = 1e-9
DIFFERENCES = ["model", "against", "measure", "difference", "ci_low", "ci_high", "verdict"]


@dataclass(frozen=True)
class Standings:
    held_out: str  # which rows, in words
    metrics: pd.DataFrame
    differences: pd.DataFrame
    double_lift: pd.DataFrame
    too_few_claims: bool = False  # for D² or Gini

    @classmethod
    def of(cls, unseen: Mapping[str, Backtest], holdout: Holdout, table: Table) -> Self:
        """All are measured by the first model's target, family and null model."""
        (against, first), *rivals = unseen.items()
        for name, backtest in rivals:
            _check_comparable(name, backtest, against, first)
        units = Units.of(first.family, first.data, holdout.groups, first.fold)
        found = {name: measures_of(backtest, units) for name, backtest in unseen.items()}
        table.notes += _dominant_notes(first, units, found[against], holdout, table)
        metrics = [
            _metrics(name, backtest, first, found[name]) for name, backtest in unseen.items()
        ]
        differences = [
            (name, against, measure, *_difference(found[name][measure] - found[against][measure]))
            for name, _ in rivals
            for measure in found[name]
        ]
        lifts = [_double_lift(name, backtest, against, first) for name, backtest in rivals]
        return cls(
            holdout.description,
            pd.DataFrame(metrics),
            pd.DataFrame(differences, columns=DIFFERENCES),
            pd.concat(lifts, ignore_index=True) if lifts else pd.DataFrame(),
            has_too_few_claims(first.family, first.data),
        )


def refuse_outcomes(used: list[Column], outcomes: list[Column]) -> None:
    """A premium's count and amounts would hand any rival the answer."""
    for column in used:
        if folded(column) in map(folded, outcomes):
            raise InputError(
                f"Column {column!r} holds the number of claims or their amount, which is not known "
                "in advance. Take it out of this model's options."
            )


def _check_comparable(name: str, backtest: Backtest, against: str, first: Backtest) -> None:
    cannot = f"{name!r} can't be compared with {against!r}"
    if (backtest.family.name == "binary") != (first.family.name == "binary"):
        raise InputError(f"{cannot}: only one of them predicts a chance.")
    if (backtest.family.name == "binomial") != (first.family.name == "binomial"):
        raise InputError(f"{cannot}: only one of them is binomial, and is measured trial by trial.")
    if first.family.name == "binary" and not np.array_equal(backtest.data.y, first.data.y):
        raise InputError(f"{cannot}: they predict different classes. Give both the same `event`.")
    if first.family.link == "log" and (backtest.mean <= 0).any():
        raise InputError(
            f"{cannot}: it predicts zero or less for some rows, and {first.family} has no deviance "
            "for that. Put the gaussian model first, to compare by squared error."
        )


def _metrics(name: str, backtest: Backtest, first: Backtest, found: Measures) -> dict[str, object]:
    y, weight = first.data.y, first.data.weight
    deviance = first.data.deviance_weight @ first.family.deviance(y, backtest.mean)
    return {
        "model": name,
        "rows": int(first.data.starts_row.sum()),
        "mean_deviance": deviance / weight.sum(),
        **with_limits(found),
        "actual": weight @ y,
        "expected": weight @ backtest.mean,
    }


def _difference(gain: Jackknife) -> tuple[float, float, float, str]:
    low, high = gain.interval()
    verdict = "better" if low > ROUNDING else "worse" if high < -ROUNDING else "undecided"
    return gain.estimate, low, high, verdict


def _double_lift(name: str, backtest: Backtest, against: str, first: Backtest) -> pd.DataFrame:
    """Bands of equal exposure, from where the rival asks least beside the first, to most."""
    rate = rate_per(backtest, first.data)
    other = first.rate
    by = "ratio" if (rate > 0).all() and (other > 0).all() else "difference"
    apart = np.round(rate / other, 9) if by == "ratio" else rate - other
    totals = lift(first, apart, expected=backtest.mean, expected_against=first.mean)
    return totals.assign(model=name, against=against, by=by)[["model", "against", "by", *totals]]


def _dominant_notes(
    first: Backtest, units: Units, found: Measures, holdout: Holdout, table: Table
) -> list[Note]:
    """Name the row or group on which the results turn, if there is one."""
    unit = found["d2"].dominant()
    if unit is None or len(units.copies) < FEWEST_TO_SINGLE_OUT:
        return []
    rows = units.unit == unit
    data = units.data
    row = data.row[rows][0]
    which = f"row {table.frame.index[row]}"
    if holdout.groups is not None:
        names = holdout.group_names
        which = f"the group {names[holdout.groups[row]]!r}" if names else f"the group of {which}"
    moves = [
        f"{label} would be {in_form(found[name].without[unit], '.3f')}, "
        f"not {in_form(found[name].estimate, '.3f')}"
        for name, label in (("d2", "D²"), ("gini", "Gini"))
        if np.isfinite(found[name].without[unit])
    ]
    remedy = " To limit one row's say, cap the target with `caps`."
    return [
        Note(
            "dominant_rows",
            f"Most of the uncertainty in the held-out results comes from {which}, whose target is "
            f"{data.y[rows].sum():,.7g} of a total {data.y.sum():,.7g}. Without it, "
            f"{', and '.join(moves)}.{remedy if _cap_would_help(first, rows) else ''}",
        )
    ]


def _cap_would_help(backtest: Backtest, rows: np.ndarray) -> bool:
    """Whether these rows hold the largest target of all, and no cap has reached it yet."""
    y, amounts = backtest.data.y, backtest.parts[-1]
    cap = amounts.saved.model.target_cap[1]
    is_capped = cap is not None and (amounts.own.y[rows[amounts.places]] >= cap).any()
    return y[rows].max() > y[~rows].max() and not is_capped and not backtest.family.is_chance
