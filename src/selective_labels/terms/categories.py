"""Features with a relativity for each level."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from selective_labels.errors import InputError, count, listing, suggestion
from selective_labels.tables.table import Table
from selective_labels.tables.text import folded, spelled
from selective_labels.terms.caps import NO_CAP, capped_names
from selective_labels.terms.doubts import Doubt
from selective_labels.terms.features import Feature, Piece, Values
from selective_labels.terms.levels import (
    MISSING_LEVEL,
    as_number,
    exact_key,
    in_natural_order,
    loose_key,
    loose_names,
)

MAX_LEVELS = 2000


def as_ordered(values: Values, column: pd.Series) -> Values:
    """The values read from `column`, with its order if it is an ordered categorical."""
    if not (isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered):
        return values
    place = {folded(level): i for i, level in enumerate(column.dtype.categories)}
    order = sorted(values.categories, key=lambda level: place.get(folded(level), len(place)))
    return values.reorder_categories(order, ordered=True)


class Levelled(Feature):
    @property
    def labels(self) -> list[str]:
        return self.levels

    @property
    def reference(self) -> int:
        return self.base

    def groups(self, x: np.ndarray) -> np.ndarray:
        return x.astype(np.intp)

    def indicators(self, x: np.ndarray) -> Any:
        """A column for every level, the base included."""
        entries = np.ones(len(x)), x.astype(np.int32), np.arange(len(x) + 1)
        return sparse.csr_array(entries, (len(x), len(self.levels)))

    def basis(self, x: np.ndarray) -> Any:
        return self.indicators(x)[:, self.free]

    def pieces(self) -> tuple[list[Piece], np.ndarray]:
        pieces = [
            Piece("missing", level) if level == MISSING_LEVEL else self._level_piece(place)
            for place, level in enumerate(self.levels)
        ]
        return pieces, np.eye(len(pieces))[:, self.free]

    def _level_piece(self, place: int) -> Piece:
        return self._piece("level", self.levels[place])

    def _base_among(self, volumes: dict[str, float], base: Any) -> int:
        levels = list(volumes)
        if base is None:  # a tie goes to the first in the alphabet
            return levels.index(max(sorted(levels, key=folded), key=volumes.__getitem__))
        if folded(base) not in (keys := [folded(level) for level in levels]):
            raise InputError(f"{self.name!r} has no level {base!r}. {suggestion(base, levels)}")
        return keys.index(folded(base))

    def _doubt_levels(
        self, rows: np.ndarray, names: np.ndarray, doubts: list[Doubt], treatment: str
    ) -> None:
        found = (
            f"{self.name!r} has levels not seen in training, in {count(int(rows.sum()), 'row')}: "
            f"{listing(names.tolist())}."
        )
        doubts.append(Doubt(self.name, "unseen level", rows, found, treatment))

    @property
    def _as_base(self) -> str:
        return f"They are predicted as the base level, {self.levels[self.base]!r}."


class Category(Levelled):
    kind: str = "category"

    reads_names: ClassVar[bool] = True

    def values(self, table: Table) -> pd.Categorical:
        if self.reading == "loose":
            return loose_names(table, self.name)
        names = capped_names(table, self.name, self.cap)
        return as_ordered(names, table.column(self.name)) if self.cap == NO_CAP else names

    @property
    def landmarks(self) -> Iterable[float | None]:
        return map(as_number, self.levels)

    def learn(self, values: Values, volume: np.ndarray, base: Any = None) -> Self:
        names = [MISSING_LEVEL, *values.categories]
        totals: dict[str, float] = {}
        for name, total in zip(names, np.bincount(values.codes + 1, volume), strict=False):
            if total > 0:
                totals[name] = totals.get(name, 0) + total
        if len(totals) > MAX_LEVELS:
            raise InputError(
                f"Column {self.name!r} has {len(totals):,} levels; the limit is {MAX_LEVELS:,}. If "
                "it is an id, leave it out with `ignore`; otherwise group its levels."
            )
        levels = [level for level in totals if level != MISSING_LEVEL]
        levels = levels if values.ordered else in_natural_order(levels)
        levels += [MISSING_LEVEL] * (MISSING_LEVEL in totals)
        place = self._base_among({level: totals[level] for level in levels}, base)
        return self.model_copy(update={"levels": levels, "base": place})

    def encode(self, values: Values, doubts: list[Doubt]) -> np.ndarray:
        places = self._places(values, doubts, self._as_base)
        return np.where(places < 0, self.base, places).astype(np.int16).take(values.codes)

    def respelled(self, values: pd.Categorical, doubts: list[Doubt]) -> pd.Categorical:
        """Known levels get their own spelling and codes, new ones follow them, and gaps stay."""
        places = self._places(values, doubts, "They are kept as they are.")[:-1]
        unseen = values.categories[places < 0]
        places[places < 0] = len(self.levels) + np.arange(len(unseen))
        codes = np.append(places, -1)[values.codes]
        return pd.Categorical.from_codes(codes, [*self.levels, *unseen])

    def _places(self, values: Values, doubts: list[Doubt], treatment: str) -> np.ndarray:
        """The level of each of the values' categories, and then of a gap, or else −1."""
        names = np.array([*values.categories, MISSING_LEVEL], dtype=object)
        exact = self.reading == "exact"
        key = exact_key(self.levels, list(names)) if exact else loose_key(self.levels)
        known = {key(level): place for place, level in enumerate(self.levels)}
        places = np.array([known.get(key(name), -1) for name in names])
        new = np.append(places[:-1] < 0, False)
        if new.any() and (unseen := new[values.codes]).any():
            self._doubt_levels(unseen, names[np.unique(values.codes[unseen])], doubts, treatment)
        if places[-1] < 0 and not self.has_gaps:
            self._doubt_gaps(values, doubts, treatment)
        return places


class Band(Levelled):
    """Its levels are the bands that it learned from. In a severity, some may have had no claim."""

    kind: str = "band"
    edges: list[float]  # the inner ones; a band includes its lower edge

    @property
    def landmarks(self) -> Iterable[float | None]:
        return [*super().landmarks, *self.edges]

    def learn(self, values: np.ndarray, volume: np.ndarray, base: Any = None) -> Self:
        names = self._names()
        totals = np.bincount(self._bands(values), volume, len(names))
        if not totals[:-1].any():
            raise InputError(f"The feature {self.name!r} has no values. Leave it out.")
        span = float(np.nanmin(values)), float(np.nanmax(values))
        volumes = {name: total for name, total in zip(names, totals, strict=True) if total}
        if (inside := as_number(base)) is not None:
            base = names[np.searchsorted(self.edges, inside, "right")]
        place = self._base_among(volumes, base)
        return self.model_copy(update={"levels": list(volumes), "base": place, "span": span})

    def require_reached(self, values: np.ndarray) -> None:
        names = self._names()[:-1]
        if set(names) <= set(self.levels):
            return
        rows = np.bincount(self._bands(values), minlength=len(names))
        if empty := [name for name, found in zip(names, rows, strict=False) if not found]:
            raise InputError(
                f"{self.name!r} has no rows in the band {listing(empty)}. Its values run from "
                f"{np.nanmin(values):g} to {np.nanmax(values):g}"
                f"{'' if self.cap == NO_CAP else ' once capped'}, and a band includes its lower "
                "edge. Move or remove an edge in `bands`."
            )

    def encode(self, values: np.ndarray, doubts: list[Doubt]) -> np.ndarray:
        names, bands = np.array(self._names()), self._bands(values)
        positions = pd.Index(self.levels).get_indexer(names)
        new = np.append(positions[:-1] < 0, False)
        if new.any() and (unseen := new[bands]).any():
            self._doubt_levels(unseen, names[np.unique(bands[unseen])], doubts, self._as_base)
            values = np.where(unseen, self.span[0] if self.span else 0, values)  # one doubt will do
        self._doubt_range(values, doubts, "They are predicted as the nearest band.")
        if positions[-1] < 0:
            self._doubt_gaps(values, doubts, self._as_base)
        return np.where(positions < 0, self.base, positions).astype(bands.dtype).take(bands)

    def _bands(self, values: np.ndarray) -> np.ndarray:
        """Each value's place among `_names`."""
        bands = np.zeros(len(values), np.min_scalar_type(len(self.edges) + 1))
        for edge in self.edges:  # several times faster than a binary search
            bands += values >= edge
        bands[np.isnan(values)] = len(self.edges) + 1
        return bands

    def _names(self) -> list[str]:
        edges = [spelled(edge) for edge in self.edges]
        inner = [f"{low} to <{high}" for low, high in pairwise(edges)]
        return [f"under {edges[0]}", *inner, f"{edges[-1]} and over", MISSING_LEVEL]

    def _level_piece(self, place: int) -> Piece:
        ends, band = [None, *self.edges, None], self._names().index(self.levels[place])
        return self._piece("band", self.levels[place], start=ends[band], end=ends[band + 1])
