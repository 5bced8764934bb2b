"""Features whose effect is a line or a curve."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field

from selective_labels.core.errors import InputError
from selective_labels.core.text import spelled
from selective_labels.files.table import Table
from selective_labels.terms.doubts import Doubt
from selective_labels.terms.features import Feature, Piece
from selective_labels.terms.levels import MISSING_LEVEL, code_level
from selective_labels.terms.lookup import look_up

PER_UNIT = "(per unit)"
KNOTS = 7


class Number(Feature):
    """Its special codes and its gaps are levels beside the curve."""

    kind: str = "number"
    unseen_codes: list[float] = Field([])  # those of `codes` that training lacked
    monotone: bool = False  # if so, trees keep its amounts in order

    described: ClassVar[str] = "A number"  # in a report
    beyond_range: ClassVar[str] = "The model extrapolates there; `caps` would hold it flat."

    def learn(self, values: np.ndarray, volume: np.ndarray, base: Any = None) -> Self:
        if base is not None:
            raise InputError(
                f"{self.name!r} has no base level: it is a number. List it as `categorical`."
            )
        known = values[present := ~np.isnan(self.without_codes(values))]
        if len(known) == 0:
            raise InputError(f"The feature {self.name!r} has no values. Leave it out.")
        learned = {
            "span": (float(known.min()), float(known.max())),
            "has_gaps": bool(np.isnan(values).any()),
            "unseen_codes": [code for code in self.codes if code not in values],
        }
        return self.model_copy(update=learned | self._shape(known, volume[present]))

    def _shape(self, known: np.ndarray, volume: np.ndarray) -> dict[str, Any]:
        width = np.ptp(scaled := self._scaled(known))  # in its units, no square can overflow
        spread = float(width * (scaled / width).std()) if width else 1.0
        return {"median": float(np.median(known)), "spread": spread}

    def _scaled(self, x: Any) -> Any:
        """On the scale where the effect is straight, and `spread` is measured."""
        return x

    def encode(self, values: np.ndarray, doubts: list[Doubt]) -> np.ndarray:
        self._doubt_range(self.without_codes(values), doubts, self.beyond_range)
        treatment = f"Its median, {self.median:g}, stands in."
        median = self.beside_codes(self.median)
        if self.unseen_codes and (unseen := np.isin(values, self.unseen_codes)).any():
            names = np.array([code_level(code) for code in np.unique(values[unseen])])
            self._doubt_levels(unseen, names, doubts, treatment)
            values = np.where(unseen, median, values)
        if self.has_gaps:
            return values
        self._doubt_gaps(values, doubts, treatment)
        return np.where(np.isnan(values), median, values)

    @property
    def specials(self) -> list[float]:
        """The codes, and then the gap, that have a level."""
        seen = [code for code in self.codes if code not in self.unseen_codes]
        return [*seen, np.nan] if self.has_gaps else seen

    @property
    def special_labels(self) -> list[str]:
        return [MISSING_LEVEL if np.isnan(value) else code_level(value) for value in self.specials]

    def special_places(self, x: np.ndarray) -> np.ndarray:
        """Each value's place among `specials`, or −1 for an amount."""
        places = np.full(len(x), -1)
        for place, value in enumerate(self.specials):
            places[np.isnan(x) if np.isnan(value) else x == value] = place
        return places

    def for_trees(self, x: np.ndarray) -> np.ndarray:
        """Codes go past the amounts, where no new one can meet them.

        A tree can part a gap from the rest however rare it is, so one code is a gap if it may be.
        """
        if not self.codes or self.span is None:
            return x
        low, high = self.span
        stand_ins = high + (high - low + abs(high) + 1) * np.arange(1.0, len(self.specials) + 2)
        stand_ins[: None if self.monotone else int(not self.has_gaps)] = np.nan
        places = self.special_places(x)
        return np.where((places < 0) | np.isnan(x), np.clip(x, low, high), stand_ins[places])

    @property
    def labels(self) -> list[str]:
        return self._curve_labels() + self.special_labels

    def _curve_labels(self) -> list[str]:
        return [PER_UNIT]

    def groups(self, x: np.ndarray) -> np.ndarray:
        return self.special_places(x) + 1

    def basis(self, x: np.ndarray) -> np.ndarray:
        curve = self._curve(self.without_codes(x))
        if not np.isfinite(curve).all():
            curve = np.nan_to_num(curve)
        if not (size := len(self.specials)):
            return curve
        return np.column_stack([curve, self.special_places(x)[:, None] == np.arange(size)])

    def _curve(self, x: np.ndarray) -> np.ndarray:
        return ((self._scaled(x) - self._scaled(self.median)) / self.spread)[:, None]

    @property
    def centre(self) -> np.ndarray:
        return np.append(self._scaled(self.median) / self.spread, np.zeros(len(self.specials)))

    @property
    def units(self) -> np.ndarray:
        return np.append(self.spread, np.ones(len(self.specials)))

    @property
    def gaps_in_full(self) -> np.ndarray:
        matrix = np.eye(size := len(self.free))
        matrix[size - len(self.specials) :] += self.centre * self.units
        return matrix

    def pieces(self) -> tuple[list[Piece], np.ndarray]:
        pieces, weights = self._curve_pieces()
        pieces += [*map(self._code_piece, self.codes), Piece("missing", MISSING_LEVEL)]
        specials = self.basis(self.encode(np.array([*self.codes, np.nan]), doubts=[])) + self.centre
        return pieces, np.vstack([np.pad(weights, [(0, 0), (0, len(self.specials))]), specials])

    def _curve_pieces(self) -> tuple[list[Piece], np.ndarray]:
        return [self._piece(self.kind)], np.array([[1 / self.spread]])


class Log(Number):
    kind: str = "log"

    described: ClassVar[str] = "Its logarithm"

    def capped(self, numbers: np.ndarray, table: Table) -> np.ndarray:
        values = super().capped(numbers, table)
        if (unusable := self.without_codes(values) <= 0).any():
            remedy = "Give the column a positive floor with `caps`, or list that value in `codes`."
            table.refuse(self.name, unusable, f"has no logarithm. {remedy}")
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
        amounts = self.without_codes(values)
        low, high = np.nanmin(amounts), np.nanmax(amounts)
        if self._asked_within(low, high) != self.asked:
            raise InputError(
                f"The knots of {self.name!r} must lie inside its range, {low:g} to {high:g}."
            )

    @property
    def thresholds(self) -> Iterable[float | None]:
        return [*self.cap, *self.knots, *self.codes]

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
        places = self.special_places(x)
        return np.where(places < 0, pd.Index(self.knots).get_indexer(x), len(self.knots) + places)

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
