"""Features whose effect is a line or a curve."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field

from selective_labels.errors import InputError
from selective_labels.tables.table import Table
from selective_labels.tables.text import spelled
from selective_labels.terms.doubts import Doubt
from selective_labels.terms.features import Feature, Piece
from selective_labels.terms.levels import MISSING_LEVEL
from selective_labels.terms.lookup import look_up

PER_UNIT = "(per unit)"
KNOTS = 7


class Number(Feature):
    kind: str = "number"

    beyond_range: ClassVar[str] = "The model extrapolates there; `caps` would hold it flat."

    def learn(self, values: np.ndarray, volume: np.ndarray, base: Any = None) -> Self:
        if base is not None:
            raise InputError(
                f"{self.name!r} has no base level: it is a number. List it as `categorical`."
            )
        known = values[present := ~np.isnan(values)]
        if len(known) == 0:
            raise InputError(f"The feature {self.name!r} has no values. Leave it out.")
        learned = {
            "span": (float(known.min()), float(known.max())),
            "has_gaps": len(known) < len(values),
        }
        return self.model_copy(update=learned | self._shape(known, volume[present]))

    def _shape(self, known: np.ndarray, volume: np.ndarray) -> dict[str, Any]:
        spread = float(self._scaled(known).std()) if np.ptp(known) else 1.0
        return {"median": float(np.median(known)), "spread": spread}

    def _scaled(self, x: Any) -> Any:
        """On the scale where the effect is straight, and `spread` is measured."""
        return x

    def encode(self, values: np.ndarray, doubts: list[Doubt]) -> np.ndarray:
        self._doubt_range(values, doubts, self.beyond_range)
        if self.has_gaps:
            return values
        self._doubt_gaps(values, doubts, f"Its median, {self.median:g}, stands in.")
        return np.where(np.isnan(values), self.median, values)

    @property
    def labels(self) -> list[str]:
        return self._curve_labels() + [MISSING_LEVEL] * self.has_gaps

    def _curve_labels(self) -> list[str]:
        return [PER_UNIT]

    def groups(self, x: np.ndarray) -> np.ndarray:
        return np.isnan(x).astype(np.intp)

    def basis(self, x: np.ndarray) -> np.ndarray:
        curve = np.nan_to_num(self._curve(x))
        return np.column_stack([curve, np.isnan(x)]) if self.has_gaps else curve

    def _curve(self, x: np.ndarray) -> np.ndarray:
        return ((self._scaled(x) - self._scaled(self.median)) / self.spread)[:, None]

    @property
    def centre(self) -> np.ndarray:
        return np.array([self._scaled(self.median) / self.spread, 0][: len(self.free)])

    @property
    def units(self) -> np.ndarray:
        return np.array([self.spread, 1][: len(self.free)])

    @property
    def gaps_in_full(self) -> np.ndarray:
        matrix = np.eye(len(self.free))
        if self.has_gaps:
            matrix[-1] += self.centre * self.units
        return matrix

    def pieces(self) -> tuple[list[Piece], np.ndarray]:
        pieces, weights = self._curve_pieces()
        gap = self.basis(self.encode(np.array([np.nan]), doubts=[])) + self.centre
        weights = np.pad(weights, [(0, 0), (0, int(self.has_gaps))])
        return [*pieces, Piece("missing", MISSING_LEVEL)], np.vstack([weights, gap])

    def _curve_pieces(self) -> tuple[list[Piece], np.ndarray]:
        return [self._piece(self.kind)], np.array([[1 / self.spread]])


class Log(Number):
    kind: str = "log"

    def values(self, table: Table) -> np.ndarray:
        if ((values := super().values(table)) <= 0).any():
            problem = "has no logarithm. Give the column a positive floor with `caps`."
            table.refuse(self.name, values <= 0, problem)
        return values

    def _scaled(self, x: Any) -> Any:
        return np.log(x)

    def _curve_labels(self) -> list[str]:
        return ["(per unit of its log)"]


class Rank(Number):
    """Levels taken as the numbers 1, 2, 3 and so on."""

    kind: str = "rank"
    order: list[str]

    reads_names: ClassVar[bool] = True
    beyond_range: ClassVar[str] = "The model extrapolates there."

    def values(self, table: Table) -> np.ndarray:
        ranks = {level: rank for rank, level in enumerate(self.order, 1)}
        return look_up(table, self.name, ranks | {MISSING_LEVEL: np.nan}, "ranks")

    def _curve_labels(self) -> list[str]:
        return ["(per rank)"]

    def _curve_pieces(self) -> tuple[list[Piece], np.ndarray]:
        ranks = np.arange(len(self.order))[:, None] + 1
        return [Piece("level", level) for level in self.order], ranks / self.spread


class Spline(Number):
    """A natural cubic spline. Each coefficient is its height at a knot, above the base knot's."""

    kind: str = "spline"
    asked: list[float]  # the inner knots, if the user chose them
    knots: list[float] = Field([])

    beyond_range: ClassVar[str] = "Its curve is flat there."

    def _shape(self, known: np.ndarray, volume: np.ndarray) -> dict[str, Any]:
        totals = pd.Series(volume).groupby(known).sum()
        shares = np.linspace(0, 1, KNOTS)
        if len(distinct := totals.index.to_numpy()) < 3:
            raise InputError(
                f"{self.name!r} has under three different values, too few for `splines`."
            )
        low, high = distinct[[0, -1]]
        knots, median = _quantiles(distinct, totals.to_numpy(), shares[1:-1])
        knots = np.unique([low, *knots, high])
        if asked := self._asked_within(low, high):
            knots = np.array([low, *asked, high])
        elif len(knots) < KNOTS:  # many rows share a value
            knots = np.unique(np.quantile(distinct, shares, method="nearest"))
        return {"median": median, "knots": knots.tolist()}

    def _asked_within(self, low: float, high: float) -> list[float]:
        """A severity's claims may not reach as far as the policies do."""
        return [knot for knot in self.asked if low < knot < high]

    def require_reached(self, values: np.ndarray) -> None:
        low = np.nanmin(values)
        high = np.nanmax(values)
        if self._asked_within(low, high) != self.asked:
            raise InputError(
                f"The knots of {self.name!r} must lie inside its range, {low:g} to {high:g}."
            )

    @property
    def landmarks(self) -> Iterable[float | None]:
        return [*self.cap, *self.knots]

    @property
    def reference(self) -> int:
        return int(np.argmin(np.abs(np.array(self.knots) - self.median)))

    @property
    def _cardinal(self) -> Any:
        from scipy.interpolate import CubicSpline

        heights = np.delete(np.eye(len(self.knots)), self.reference, axis=1)
        return CubicSpline(self.knots, heights, bc_type="natural")

    def _curve(self, x: np.ndarray) -> np.ndarray:
        return self._cardinal(np.clip(x, self.knots[0], self.knots[-1]))

    def _curve_labels(self) -> list[str]:
        return [f"at {spelled(knot)}" for knot in self.knots]

    def groups(self, x: np.ndarray) -> np.ndarray:
        """A relativity holds at its knot alone, so rows between knots count towards none."""
        return pd.Index([*self.knots, np.nan]).get_indexer(x)

    @property
    def centre(self) -> np.ndarray:
        return np.zeros(len(self.free))

    @property
    def units(self) -> np.ndarray:
        return np.ones(len(self.free))

    def _curve_pieces(self) -> tuple[list[Piece], np.ndarray]:
        *starts, last = self.knots
        pieces = [
            Piece("spline", "", start, end, power, floor=starts[0], cap=last)
            for start, end in zip(starts, [*starts[1:], None], strict=True)
            for power in range(4)
        ]
        # SciPy lists the highest power first, then the interval, then the column.
        return pieces, self._cardinal.c[::-1].swapaxes(0, 1).reshape(len(pieces), -1)


def _quantiles(
    distinct: np.ndarray, volume: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, float]:
    """The values at these shares of the volume, and its median. Grouping rows changes neither."""
    reached = np.cumsum(volume)
    if np.allclose(volume, np.rint(volume), rtol=1e-9, atol=0):  # NumPy's, of the repeated rows
        last = np.rint(reached[-1]) - 1
        places = np.append(np.rint(shares * last), [last // 2, (last + 1) // 2]) + 0.5
    else:  # a tie goes towards the middle, as in NumPy, and not as rounding has it
        inwards = shares + np.where(shares > 0.5, -1e-9, 1e-9)
        places = reached[-1] * np.append(inwards, [0.5 - 1e-9, 0.5 + 1e-9])
    found = distinct[np.searchsorted(reached, places)]
    return found[:-2], float(found[-2:].mean())
