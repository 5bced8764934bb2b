"""Stretches of time inside which people are compared.

When staff and applicants both change, someone who worked in good times looks lenient and skilled.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from selective_labels.core.keys import paired, renumber, sums_by

Period = Literal["month", "quarter", "year"]
MONTHS: dict[Period, int] = {"month": 1, "quarter": 3, "year": 12}
FEWEST_CASES = 100  # in a typical case's stratum and period


@dataclass(frozen=True)
class Periods:
    length: Period
    month: np.ndarray  # of each case, counted from January of the year 0
    matured: bool = False  # cases too young to have failed were left out

    @classmethod
    def of(
        cls,
        day: np.ndarray,
        length: Period | None,
        stratum: np.ndarray,
        matured: bool,
        compared: Any,
    ) -> Self:
        """By default the shortest that leaves enough cases `compared`: it lets in least drift."""
        month = months_of(day)
        for periods in (cls(choice, month, matured) for choice in ([length] if length else MONTHS)):
            sizes = sums_by(periods.within(stratum)[compared])
            if np.median(np.repeat(sizes, sizes)) >= FEWEST_CASES:
                break
        return periods

    def within(self, stratum: np.ndarray) -> np.ndarray:
        """Strata, each split by period."""
        period = self.month // MONTHS[self.length]
        period -= period.min()
        return renumber(paired(stratum, period, int(period.max()) + 1))[1]

    @property
    def number(self) -> np.ndarray:
        """Each case's place among the periods that have any."""
        return self._numbered[1]

    @cached_property
    def names(self) -> list[str]:
        years, months = np.divmod(self._first_months, 12)
        form = {"month": "{}-{:02}", "quarter": "{}-Q{}", "year": "{}"}[self.length]
        return [
            form.format(y, m // MONTHS[self.length] + 1) for y, m in zip(years, months, strict=True)
        ]

    @property
    def span(self) -> tuple[str, str]:
        return month_name(self.month.min()), month_name(self.month.max())

    @property
    def possibly_immature(self) -> np.ndarray:
        """No log shows how long failures take. So mark its last year, or its last half if less."""
        last = self._first_months + MONTHS[self.length] - 1
        young = last > self.month.max() - min(12, (np.ptp(self.month) + 1) / 2)
        return young & (not self.matured)

    @property
    def _first_months(self) -> np.ndarray:
        return self._numbered[0] * MONTHS[self.length]

    @cached_property
    def _numbered(self) -> tuple[np.ndarray, np.ndarray]:
        return renumber(self.month // MONTHS[self.length])

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, month=self.month[rows])


def months_of(day: np.ndarray) -> np.ndarray:
    """Days count from 1 January 1970. The calendar is slow, so it sees each day only once."""
    days = np.arange(day.min(), day.max() + 1).astype("datetime64[D]")
    return (days.astype("datetime64[M]").astype(np.int32) + 1970 * 12)[day - day.min()]


def day_name(day: int) -> str:
    return str(np.datetime64(int(day), "D"))


def month_name(month: int) -> str:
    return f"{month // 12}-{month % 12 + 1:02}"
