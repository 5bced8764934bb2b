"""What an accepted case earns if it succeeds, and costs if it fails."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selective_labels.log.decisions import FAILED, SUCCEEDED, UNKNOWN
from selective_labels.log.options import LogOptions
from selective_labels.tables.table import Table


@dataclass(frozen=True)
class Money:
    """Either may be negative, and is NaN where the log does not say."""

    earns: np.ndarray
    costs: np.ndarray

    @classmethod
    def read(
        cls, table: Table, options: LogOptions, state: np.ndarray, amount: np.ndarray | None
    ) -> Self:
        """An accepted case needs the one that applied to it, or both if its outcome is unknown."""
        columns = []
        for option, applies in (("earns", SUCCEEDED), ("costs", FAILED)):
            if isinstance(given := getattr(options, option), float):
                columns.append(given * (np.ones(len(state)) if amount is None else amount))
                continue
            columns.append(values := table.numbers(given, allow_missing=True))
            if (missing := np.isnan(values) & np.isin(state, [applies, UNKNOWN])).any():
                case = "failed" if applies == FAILED else "succeeded"
                need = f"`{option}` needs a value for each accepted case that {case}, or may have."
                table.refuse(given, missing, f"is not enough: {need}")
        money = cls(*columns)
        if np.all(money.costs[state == FAILED] < 0) and np.any(state == FAILED):
            table.notes.append(
                "`costs` is negative for every failure, so each counts as a gain. Give what a "
                "failure loses as a positive amount."
            )
        return money

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.earns[rows], self.costs[rows])

    def profit(self, failed: np.ndarray) -> np.ndarray:
        """Given each case's outcome, or its chance of failing."""
        mixed = self.earns - failed * (self.earns + self.costs)
        return np.select([failed == 0, failed == 1], [self.earns, -self.costs], mixed)
