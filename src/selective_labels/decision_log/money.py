"""What an accepted case earns if it succeeds, and costs if it fails."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Note
from selective_labels.decision_log.decisions import FAILED, SUCCEEDED, UNKNOWN, Decisions
from selective_labels.decision_log.lives import Lives
from selective_labels.decision_log.options import LogOptions
from selective_labels.files.table import Table

MOST_PER_UNIT = 1.5  # of an amount: more is probably a percentage
RATE_SHARE = 0.02  # of the mean amount: a column whose largest is less is probably no money
FEW_FILLED = 0.05  # of the cases to which a sum did not apply


@dataclass(frozen=True)
class Money:
    """Of all the cases that a row stands for. It may be negative, and is NaN if not given."""

    given: tuple[np.ndarray | float, ...]  # `earns` and `costs`: each case's sums, or a rate
    weight: np.ndarray  # to which a rate applies

    @classmethod
    def read(
        cls, table: Table, options: LogOptions, decisions: Decisions, lives: Lives | None
    ) -> Self:
        """An accepted case needs the one that applied to it, or both if its outcome is to come."""
        sums, state, amount = dict[str, Any](), decisions.state, decisions.amount
        if lives and lives.is_open.any():
            refuse_realised(table, options, decisions, lives, "value an open case")
            state = np.where(lives.is_open & decisions.accepted, UNKNOWN, state)
        for option, applies in (("earns", SUCCEEDED), ("costs", FAILED)):
            if isinstance(given := getattr(options, option), float):
                sums[option] = given
                continue
            sums[option] = values = table.numbers(given, allow_missing=True)
            if (missing := np.isnan(values) & np.isin(state, [applies, UNKNOWN])).any():
                case = "failed" if applies == FAILED else "succeeded"
                need = f"`{option}` needs a value for each accepted case that {case}, or may have."
                table.refuse(given, missing, f"is not enough: {need}")
        for option, other in (("earns", options.costs), ("costs", options.earns)):
            given = getattr(options, option)
            if isinstance(given, float):
                table.notes.extend(_doubts_of_number(option, given, other, options, table))
            elif amount is not None:
                table.notes.extend(_doubts_of_column(option, sums[option], amount, options))
        if np.any(state == FAILED) and np.all((sums["costs"] < 0) | (state != FAILED)):
            raise InputError(
                "`costs` is negative for every failure, so each would count as a gain. Give what "
                "a failure loses as a positive amount."
            )
        count = 1 if decisions.count is None else decisions.count
        return cls(tuple(v * count if np.ndim(v) else v for v in sums.values()), decisions.weights)

    def take(self, rows: np.ndarray | slice, weight: np.ndarray | None = None) -> Self:
        """Give those rows' `weight`, if it is at hand."""
        given = tuple(v if isinstance(v, float) else v[rows] for v in self.given)
        return type(self)(given, self.weight[rows] if weight is None else weight)

    @cached_property
    def earns(self) -> np.ndarray:
        return self._in_money(self.given[0])

    @cached_property
    def costs(self) -> np.ndarray:
        return self._in_money(self.given[1])

    def _in_money(self, given: np.ndarray | float) -> np.ndarray:
        return given * self.weight if isinstance(given, float) else given

    def profit(self, failed: np.ndarray) -> np.ndarray:
        """Given each case's outcome, or its chance of failing."""
        mixed = self.earns * (1.0 - failed) - self.costs * failed
        if np.isnan(mixed).any():  # a known outcome needs only its own sum
            return np.select([failed == 0, failed == 1], [self.earns, -self.costs], mixed)
        return mixed


def refuse_realised(
    table: Table, options: LogOptions, decisions: Decisions, lives: Lives | None, use: str
) -> None:
    """A column that is filled, or not zero, only where it applied records the outcome."""
    failed = decisions.state == FAILED
    succeeded = (decisions.state == SUCCEEDED) & (~lives.failed_late if lives else True)
    for option, applied, other, outcome in (
        ("costs", failed, succeeded, "failed"),
        ("earns", succeeded, failed, "have not failed"),
    ):
        if isinstance(given := getattr(options, option), str) and applied.any() and other.any():
            filled = np.abs(table.numbers(given, allow_missing=True)) > 0
            if filled[other].mean() < FEW_FILLED * filled[applied].mean():
                raise InputError(
                    f"`{option}`: {given!r} has a sum only for cases that {outcome}, so it is "
                    f"what happened, and can't {use}. Give, for every case, what a success would "
                    "earn and a failure would cost, as was known at the decision."
                )


def typical(sums: np.ndarray) -> float:
    """Σ x² / Σ x of the positive ones: the size of the sum in which a typical unit of them lies."""
    sums = np.fmax(sums, 0)
    return float(sums @ sums / (sums.sum() or 1))


def _doubts_of_number(
    option: str, number: float, other: float | str | None, options: LogOptions, table: Table
) -> Iterator[Note]:
    text = f"{number:g}"
    if text in table.frame.columns:
        yield Note(
            "number_or_column",
            f"`{option}` was taken as the number {text}. For the column, rename it.",
        )
    if options.amount is not None and number > MOST_PER_UNIT:
        yield (
            Note(
                "large_rate",
                f"`{option}` was taken as {text} times each case's {options.amount!r}. If you "
                f"meant {text}%, write that.",
            )
        )
    if options.amount is None and isinstance(other, str) and 0 < number < 1:
        yield (
            Note(
                "rate_without_amount",
                f"`{option}` was taken as {text} for each case, in the units of {other!r}. If it "
                "is a share of what was asked for, give `amount`.",
            )
        )


def _doubts_of_column(
    option: str, values: np.ndarray, amount: np.ndarray, options: LogOptions
) -> Iterator[Note]:
    """A rate is a sliver of the amounts. So is a fee, but that is flat, or grows with them."""
    known = np.isfinite(values)
    largest = np.abs(values[known]).max(initial=0)
    if 0 < largest <= 100 and largest < RATE_SHARE * amount.mean():
        is_fee = not np.ptp(values[known]) or pd.Series(values).corr(pd.Series(amount)) > 0.5
        doubt = (
            f"`{option}`: {getattr(options, option)!r} looks like a rate, but a column is taken as "
            f"money. If it is a rate, multiply it by {options.amount!r}."
        )
        if largest <= MOST_PER_UNIT or not is_fee:
            raise InputError(f"{doubt} If it is money, give every sum in a smaller unit.")
        yield Note("column_like_a_rate", doubt, getattr(options, option))
