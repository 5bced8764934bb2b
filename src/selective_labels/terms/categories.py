"""Features with a relativity for each level."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from selective_labels.core.errors import InputError, listing, suggestion
from selective_labels.core.keys import sums_by
from selective_labels.core.notes import Notes
from selective_labels.core.text import folded, spelled
from selective_labels.files.table import Table
from selective_labels.terms.caps import NO_CAP, as_levels, clipped
from selective_labels.terms.doubts import Doubt
from selective_labels.terms.features import Feature, Piece, Values
from selective_labels.terms.levels import (
    MISSING_LEVEL,
    OTHER_LEVEL,
    UNLISTED_LEVEL,
    Joined,
    as_number,
    code_level,
    exact_key,
    in_natural_order,
    joined_levels,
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
    has_unlisted: bool = False  # whether that level, and not the base, prices unseen values

    def with_unlisted(self) -> Self:
        """The other levels keep their places."""
        added = [] if UNLISTED_LEVEL in map(folded, self.levels) else [UNLISTED_LEVEL]
        return self.model_copy(update={"levels": [*self.levels, *added], "has_unlisted": True})

    @property
    def stand_in(self) -> int:
        """The level of a value that training lacked."""
        if not self.has_unlisted:
            return self.base
        return [folded(level) for level in self.levels].index(UNLISTED_LEVEL)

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
        pieces, places = zip(*self.placed_pieces(), strict=True)
        return list(pieces), np.eye(len(self.levels))[np.ix_(places, self.free)]

    @abstractmethod
    def placed_pieces(self) -> Iterator[tuple[Piece, int]]:
        """Each row of a tariff, and the level whose relativity it has."""

    def _base_among(self, volumes: dict[str, float], base: Any) -> int:
        levels = list(volumes)
        if base is None:  # a tie goes to the first in the alphabet
            return levels.index(max(sorted(levels, key=folded), key=volumes.__getitem__))
        if folded(base) not in (keys := [folded(level) for level in levels]):
            raise InputError(f"{self.name!r} has no level {base!r}. {suggestion(base, levels)}")
        return keys.index(folded(base))

    @property
    def _as_stand_in(self) -> str:
        if self.has_unlisted:
            return f"They are predicted as {UNLISTED_LEVEL!r}, which was fitted as the average."
        return f"They are predicted as the base level, {self.levels[self.base]!r}."


class Category(Levelled):
    kind: str = "category"
    joined: Joined = Field({})
    ordered: bool = False  # whether its column gave its levels an order

    reads_names: ClassVar[bool] = True

    def values(self, table: Table) -> pd.Categorical:
        if self.reading == "loose":
            return loose_names(table, self.name)
        if self.reads_amounts:
            return super().values(table)
        return as_ordered(table.names(self.name, allow_missing=True), table.column(self.name))

    def capped(self, numbers: np.ndarray, table: Table) -> pd.Categorical:
        return as_levels(super().capped(numbers, table))

    def with_codes(self, codes: list[float], numbers: np.ndarray, declared: bool) -> Self:
        """A code that the cap leaves alone is a level like any other."""
        beyond = [code for code in codes if clipped(np.array(code), self.cap) != code]
        return super().with_codes(beyond, numbers, declared)

    @property
    def thresholds(self) -> Iterable[float | None]:
        return [*map(as_number, self._own_levels), *self.codes]

    @property
    def _own_levels(self) -> dict[str, int]:
        """The column's levels, before any were joined, and the place of each among `levels`."""
        members = (self.joined.get(level, [level]) for level in self.levels)
        return {name: place for place, names in enumerate(members) for name in names}

    def joining(
        self,
        values: Values,
        volume: np.ndarray,
        merge: Mapping[str, Sequence[str]],
        least_share: float | None,
        notes: Notes,
    ) -> Self:
        """This draft, with levels merged by name and then the rare ones pooled."""
        joined = joined_levels(self.name, _volumes(values, volume), merge, least_share, notes)
        return self.model_copy(update={"joined": joined})

    def learn(self, values: Values, volume: np.ndarray, base: Any = None) -> Self:
        level_of = {folded(name): level for level, own in self.joined.items() for name in own}
        totals = _volumes(values, volume, level_of)
        if base is not None and folded(base) not in map(folded, totals):
            base = level_of.get(folded(base), base)
        if len(totals) > MAX_LEVELS:
            raise InputError(
                f"Column {self.name!r} has {len(totals):,} levels; the limit is {MAX_LEVELS:,}. If "
                "it is an id, leave it out with `ignore`; otherwise group its levels."
            )
        levels = [level for level in totals if level != MISSING_LEVEL]
        levels = levels if values.ordered else in_natural_order(levels)
        levels.sort(key=lambda level: level == OTHER_LEVEL and level in self.joined)
        if MISSING_LEVEL in totals:
            levels.append(MISSING_LEVEL)
        place = self._base_among({level: totals[level] for level in levels}, base)
        return self.model_copy(update={"levels": levels, "base": place, "ordered": values.ordered})

    @property
    def is_unordered_text(self) -> bool:
        """A code with a leading zero, such as 007, is text."""
        return not self.ordered and _has_text(tuple(self._own_levels))

    def encode(self, values: Values, doubts: list[Doubt]) -> np.ndarray:
        places = self._places(values, doubts, self._as_stand_in)
        return np.where(places < 0, self.stand_in, places).astype(np.int16).take(values.codes)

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
        own = self._own_levels
        key = exact_key(list(own), list(names)) if exact else loose_key(self.levels)
        known = {key(level): place for level, place in own.items()}
        places = np.array([known.get(key(name), -1) for name in names])
        new = np.append(places[:-1] < 0, False)
        if new.any() and (unseen := new[values.codes]).any():
            self._doubt_levels(unseen, names[np.unique(values.codes[unseen])], doubts, treatment)
        if places[-1] < 0 and not self.has_gaps:
            self._doubt_gaps(values, doubts, treatment)
        return places

    def placed_pieces(self) -> Iterator[tuple[Piece, int]]:
        places = self._own_levels
        codes = {spelled(code): self._code_piece(code) for code in self.codes}
        special = codes | {MISSING_LEVEL: Piece("missing", MISSING_LEVEL)}
        # Without a row, a code that training lacked is capped.
        for level, place in (places | dict.fromkeys(codes, self.stand_in) | places).items():
            yield special.get(level, self._piece("level", level)), place


@lru_cache(maxsize=16)
def _has_text(levels: tuple[str, ...]) -> bool:
    names = set(levels) - {MISSING_LEVEL, UNLISTED_LEVEL}
    return any(as_number(name) is None or re.match(r"0\d", name) for name in names)


def _volumes(
    values: Values, volume: np.ndarray, level_of: Mapping[str, str] | None = None
) -> dict[str, float]:
    """Of each level that has any. `level_of` says where a folded name counts, if not as itself."""
    names = [MISSING_LEVEL, *values.categories]
    sums = sums_by(values.codes, volume, len(names))  # a gap's code is −1, so it comes last
    totals: dict[str, float] = {}
    for name, total in zip(names, np.roll(sums, 1), strict=True):
        if total > 0:
            level = level_of.get(folded(name), name) if level_of else name
            totals[level] = totals.get(level, 0) + total
    return totals


class Band(Levelled):
    """Its levels are the bands that it learned from. In a severity, some may have had no claim."""

    kind: str = "band"
    edges: list[float]  # the inner ones; a band includes its lower edge
    monotone: bool = False  # if so, trees keep the bands in order

    @property
    def thresholds(self) -> Iterable[float | None]:
        return [*super().thresholds, *self.edges]

    @property
    def ordinary_levels(self) -> int:
        """How many of the levels, which come first, are neither a code nor a gap."""
        return len(set(self.levels) & set(self.possible_levels()[: len(self.edges) + 1]))

    @property
    def is_nominal(self) -> bool:
        return not self.monotone

    def for_trees(self, x: np.ndarray) -> np.ndarray:
        """Codes and gaps have no place in the order."""
        return np.where(x < self.ordinary_levels, x, np.nan) if self.monotone else x

    def is_ordinary(self, values: np.ndarray) -> np.ndarray:
        return self._bands(values) <= len(self.edges)

    def with_codes(self, codes: list[float], numbers: np.ndarray, declared: bool) -> Self:
        """A band with no amounts keeps the codes found in it, or the first that was declared."""
        if not (codes and self.edges):
            return super().with_codes(codes, numbers, declared)
        amounts = numbers[~np.isin(numbers, codes) & ~np.isnan(numbers)]
        taken = set(np.unique(self._bands(clipped(amounts, self.cap))))
        apart = []
        for code, band in zip(codes, self._bands(clipped(np.array(codes), self.cap)), strict=True):
            if band in taken or code not in numbers:
                apart.append(code)
            elif declared:
                taken.add(band)
        return super().with_codes(apart, numbers, declared)

    def learn(self, values: np.ndarray, volume: np.ndarray, base: Any = None) -> Self:
        names = self.possible_levels()
        totals = np.bincount(self._bands(values), volume, len(names))
        if not totals[: len(self.edges) + 1].any():
            raise InputError(f"The feature {self.name!r} has no values. Leave it out.")
        amounts = self.without_codes(values)
        span = float(np.nanmin(amounts)), float(np.nanmax(amounts))
        volumes = {name: total for name, total in zip(names, totals, strict=True) if total}
        if (inside := as_number(base)) is not None:
            base = names[self._bands(np.array([inside]))[0]]
        place = self._base_among(volumes, base)
        learned = {"levels": list(volumes), "base": place, "span": span, "has_unlisted": False}
        return self.model_copy(update=learned)

    def require_reached(self, values: np.ndarray) -> None:
        names = self.possible_levels()[: len(self.edges) + 1]
        if set(names) <= set(self.levels):
            return
        values = self.without_codes(values)
        rows = np.bincount(self._bands(values), minlength=len(names))
        if empty := [name for name, found in zip(names, rows, strict=False) if not found]:
            raise InputError(
                f"{self.name!r} has no rows in the band {listing(empty)}. Its values run from "
                f"{np.nanmin(values):g} to {np.nanmax(values):g}"
                f"{'' if self.cap == NO_CAP else ' once capped'}, and a band includes its lower "
                "edge. Move or remove an edge in `bands`."
            )

    def encode(self, values: np.ndarray, doubts: list[Doubt]) -> np.ndarray:
        names = np.array(self.possible_levels())
        bands = self._bands(values)
        place = {level: i for i, level in enumerate(self.levels)}
        positions = np.array([place.get(name, -1) for name in names])
        new = np.append(positions[:-1] < 0, False)
        if new.any() and (unseen := new[bands]).any():
            self._doubt_levels(unseen, names[np.unique(bands[unseen])], doubts, self._as_stand_in)
            values = np.where(unseen, self.span[0] if self.span else 0, values)  # one doubt will do
        treatment = "They are predicted as the nearest band."
        self._doubt_range(self.without_codes(values), doubts, treatment)
        if positions[-1] < 0:
            self._doubt_gaps(values, doubts, self._as_stand_in)
        return np.where(positions < 0, self.stand_in, positions).astype(bands.dtype).take(bands)

    def _bands(self, values: np.ndarray) -> np.ndarray:
        """Each value's place among `possible_levels`."""
        gap = len(self.edges) + len(self.codes) + 1
        bands = np.zeros(len(values), np.min_scalar_type(gap))
        for edge in self.edges:  # several times faster than a binary search
            bands += values >= edge
        for place, code in enumerate(self.codes, len(self.edges) + 1):
            bands[values == code] = place
        bands[np.isnan(values)] = gap
        return bands

    def possible_levels(self) -> list[str]:
        """The bands, the codes and then the gap, whether or not training had rows in them."""
        edges = [spelled(edge) for edge in self.edges]
        inner = [f"{low} to <{high}" for low, high in pairwise(edges)]
        whole = "any other value" if self.codes else "any value"
        bands = [f"under {edges[0]}", *inner, f"{edges[-1]} and over"] if edges else [whole]
        return [*bands, *map(code_level, self.codes), MISSING_LEVEL]

    def placed_pieces(self) -> Iterator[tuple[Piece, int]]:
        ranges = zip(self.possible_levels(), pairwise([None, *self.edges, None]), strict=False)
        bands = [self._piece("band", level, start=start, end=end) for level, (start, end) in ranges]
        for piece in (*bands, *map(self._code_piece, self.codes), Piece("missing", MISSING_LEVEL)):
            if piece.level in self.levels:
                yield piece, self.levels.index(piece.level)
            elif self.has_unlisted:
                yield piece, self.stand_in
