"""Each row's number of claims and their total amount, and what to do when only one is there."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Note, Notes
from selective_labels.core.settings import Column
from selective_labels.files.table import Table
from selective_labels.terms.caps import Cap, clipped


@dataclass(frozen=True)
class Claims:
    """Claims whose amount is 0 closed at no cost. Those whose amount is missing are still open."""

    reported: pd.Series
    amount: pd.Series  # 0 for a row with no claim

    @classmethod
    def read(cls, table: Table, claims: Column, target: Table) -> Self:
        name = target.frame.columns[0]
        number = table.numbers(claims)
        amount = target.numbers(name, allow_missing=True)
        if (wrong := (number < 0) | (number != np.round(number))).any():
            table.refuse(claims, wrong, "is not a number of claims, which is 0, 1, 2 and so on.")
        if (amount < 0).any():
            problem = "is a negative amount. Net each recovery against its claim, to 0 at least."
            target.refuse(name, amount < 0, problem)
        if (stray := (amount > 0) & (number == 0)).any():
            problem = f"is an amount with no claim: {claims!r} is 0. Correct one or the other."
            target.refuse(name, stray, problem)
        if not (amount > 0).any():
            raise InputError(f"No claim has an amount in {name!r}, so severity can't be fitted.")
        return cls(
            pd.Series(number, name=claims), pd.Series(np.where(number, amount, 0), name=name)
        )

    @property
    def paid(self) -> np.ndarray:
        """The rows that show what a claim costs."""
        return (self.amount > 0).to_numpy()

    @property
    def counted(self) -> pd.Series:
        """What frequency predicts. With the claims that cost nothing, the premium would be high."""
        return self.reported.where(self.amount != 0, 0)

    @property
    def average(self) -> pd.Series:
        """What severity predicts, on the `paid` rows. No cap on the count has a say in it."""
        return (self.amount / self.reported)[self.paid].rename(self.amount.name)

    @property
    def completed(self) -> pd.Series:
        """Each row's amount, with the average claim for each that is missing."""
        typical = self.amount.sum() / self.reported[self.paid].sum()
        return self.amount.fillna(typical * self.reported)

    def amount_columns(self, table: Table) -> list[Column]:
        """Those that hold the amounts, by their name or, since `y` may have none, their values."""
        amount = self.amount.fillna(0).to_numpy()
        return [
            name
            for name, column in table.frame.items()
            if name == self.amount.name
            or (
                pd.api.types.is_numeric_dtype(column)
                and np.array_equal(column.to_numpy(float, na_value=0), amount)
            )
        ]

    def cap_notes(self, cap: Cap) -> list[Note]:
        change = (clipped(self.average.to_numpy(), cap) - self.average) * self.reported[self.paid]
        if not change.any():
            return []
        total = self.amount.sum()
        return [
            Note(
                "claims_capped",
                f"The average claim was capped in {count(int((change != 0).sum()), 'row')}, which "
                f"takes the amounts' total from {total:,.0f} to {total + change.sum():,.0f}.",
            )
        ]

    def notes(self) -> list[Note]:
        nil = self.reported[self.amount == 0]
        open_ = self.reported[self.amount.isna()]
        found = Notes()
        if nil.any():
            found.add(
                "nil_claims",
                f"Nothing was paid for {_claims_in(nil)}. They were taken as closed at no cost, "
                "and left out of both frequency and severity. If their cost is merely unknown, the "
                f"premium should be about {nil.sum() / self.counted.sum():.0%} higher: leave their "
                'amounts missing or, for a file, give `missing_amounts="unknown"`.',
            )
        if open_.any():
            found.add(
                "open_claims",
                f"The amount is missing for {_claims_in(open_)}. They count in frequency but not "
                "in severity, so each is priced, and measured, as an average claim. If they cost "
                f"nothing, the premium should be about {open_.sum() / self.counted.sum():.0%} "
                'lower: make their amounts 0 or, for a file, give `missing_amounts="zero"`.',
            )
        return found


def _claims_in(number: pd.Series) -> str:
    return f"{count(int(number.sum()), 'claim')} in {count(int((number > 0).sum()), 'row')}"
