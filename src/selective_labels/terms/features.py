"""What every kind of feature provides.

Features are read into one matrix, `x`. A category or band is its level's position there, a number
is itself once capped, a special code is itself, and a gap is NaN. Trees split on `x`; other
learners use each `basis`.
"""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from selective_labels.core.errors import count, listing
from selective_labels.core.storable import Storable
from selective_labels.files.table import Table
from selective_labels.terms.caps import NO_CAP, Cap, clipped
from selective_labels.terms.doubts import Doubt
from selective_labels.terms.levels import MISSING_LEVEL, code_level

__all__ = ["MISSING_LEVEL", "Feature", "Piece", "Values"]

Values = Any  # an array of numbers, or a pd.Categorical


class Piece(NamedTuple):
    """Which values a row of a tariff applies to, and how. docs/tasks/tariffs.md has each kind."""

    kind: Literal["base", "level", "band", "number", "log", "spline", "code", "missing"]
    level: str = ""
    start: float | None = None
    end: float | None = None
    power: int | None = None
    floor: float | None = None
    cap: float | None = None


class Feature(Storable):
    name: str
    kind: str
    levels: list[str] = Field([])  # in their natural order; empty for a number
    base: int = 0  # among the levels
    median: float = 0
    spread: float = 1
    has_gaps: bool = False  # in training, unless they are a level
    reading: Literal["exact", "loose"] = "exact"  # of categories; loose if fitted in format 1
    cap: Cap = NO_CAP
    span: tuple[float, float] | None = None  # of the numbers in training, where it was recorded
    partners: list[str] = Field([])  # the features that it interacts with
    codes: list[float] = Field([])  # numbers that are no amounts, each with a level of its own

    reads_names: ClassVar[bool] = False

    @property
    def reads_amounts(self) -> bool:
        """Whether its column must hold numbers, among which there may be special codes."""
        return not self.reads_names or self.cap != NO_CAP

    def values(self, table: Table) -> Values:
        """The column, capped."""
        return self.capped(table.quantities(self.name, allow_missing=True), table)

    def capped(self, numbers: np.ndarray, table: Table) -> Values:
        """A special code stays as it is. `table` names the row of a number that is refused."""
        values = clipped(numbers, self.cap)
        return np.where(np.isin(numbers, self.codes), numbers, values) if self.codes else values

    def with_codes(self, codes: list[float], numbers: np.ndarray, declared: bool) -> Self:
        """This draft, with the codes of its column, `numbers`. A cap's end is an amount."""
        return self.model_copy(update={"codes": [code for code in codes if code not in self.cap]})

    def beside_codes(self, amount: float) -> float:
        """An amount of our own choosing, such as a median, must not be taken for a code."""
        return float(np.nextafter(amount, np.inf)) if amount in self.codes else amount

    def without_codes(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isin(values, self.codes), np.nan, values) if self.codes else values

    @abstractmethod
    def learn(self, values: Values, volume: np.ndarray, base: Any = None) -> Self:
        """This feature with its levels or scale. The base level is by default the heaviest."""

    def require_reached(self, values: Values) -> None:
        """Refuse edges or knots that no row reaches, counting those that it didn't learn from."""

    @property
    def thresholds(self) -> Iterable[float | None]:
        """The numbers that it compares values with."""
        return [*self.cap, *(self.span or ()), *self.codes]

    @abstractmethod
    def encode(self, values: Values, doubts: list[Doubt]) -> np.ndarray:
        """Its column of `x`."""

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """The names of its relativities. All but the `reference` have a column in the basis."""

    @property
    def is_nominal(self) -> bool:
        """Whether a tree may put its levels in any order."""
        return bool(self.levels)

    def for_trees(self, x: np.ndarray) -> np.ndarray:
        return x

    @property
    def reference(self) -> int | None:
        return None

    @property
    def free(self) -> list[int]:
        """The labels that have a coefficient."""
        return [place for place in range(len(self.labels)) if place != self.reference]

    @abstractmethod
    def groups(self, x: np.ndarray) -> np.ndarray:
        """The label that each row counts towards, or −1."""

    @abstractmethod
    def basis(self, x: np.ndarray) -> Any:
        """Its columns in a linear model, dense or sparse. Numbers are standardised."""

    @property
    def centre(self) -> np.ndarray:
        """`units` × (`basis` + `centre`) is the basis on its natural scale."""
        return np.zeros(len(self.free))

    @property
    def units(self) -> np.ndarray:
        return np.ones(len(self.free))

    @property
    def gaps_in_full(self) -> np.ndarray:
        """Turns coefficients into effects. In the basis, a gap or a code is also the median."""
        return np.eye(len(self.free))

    @abstractmethod
    def pieces(self) -> tuple[list[Piece], np.ndarray]:
        """Its rows in a tariff, and what each adds to `basis` + `centre` for an amount of 1."""

    def _piece(self, kind: Any, level: str = "", **more: Any) -> Piece:
        return Piece(kind, level, floor=self.cap[0], cap=self.cap[1], **more)

    def _code_piece(self, code: float) -> Piece:
        """A cap bears on a code only in an old model, which found it among the capped values."""
        piece = Piece("code", code_level(code), start=code)
        return piece._replace(floor=self.cap[0], cap=self.cap[1]) if code in self.cap else piece

    def _doubt_levels(
        self, rows: np.ndarray, names: np.ndarray, doubts: list[Doubt], treatment: str
    ) -> None:
        found = (
            f"{self.name!r} has levels not seen in training, in {count(int(rows.sum()), 'row')}: "
            f"{listing(names.tolist())}."
        )
        doubts.append(Doubt(self.name, "unseen level", rows, found, treatment))

    def _doubt_range(self, values: np.ndarray, doubts: list[Doubt], treatment: str) -> None:
        if self.span is None:
            return
        low, high = self.span
        if (outside := (values < low) | (values > high)).any():
            farthest = values[np.nanargmax(np.maximum(low - values, values - high))]
            found = (
                f"{self.name!r} is outside its training range, {low:.7g} to {high:.7g}, in "
                f"{count(int(outside.sum()), 'row')}, as far as {farthest:.7g}."
            )
            doubts.append(Doubt(self.name, "out of range", outside, found, treatment))

    def _doubt_gaps(self, values: Values, doubts: list[Doubt], treatment: str) -> None:
        if (gaps := pd.isna(values)).any():
            rows = count(int(gaps.sum()), "row")
            found = f"{self.name!r} is missing in {rows}, but never was in training."
            doubts.append(Doubt(self.name, "gap", gaps, found, treatment))
