"""Features as one matrix of numbers: a category is its level's position, and a gap is NaN."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from selective_labels.errors import InputError, count, listing, suggestion
from selective_labels.offsets.storage.storable import Storable, require
from selective_labels.offsets.terms.levels import MISSING_LEVEL, exact_key, loose_key, loose_names
from selective_labels.tables.table import Table
from selective_labels.tables.text import folded

MAX_LEVELS = 2000


class Feature(Storable):
    name: str
    levels: list[str] = Field([])  # the base level first; empty for a number
    median: float = 0
    spread: float = 1
    has_gaps: bool = False  # of a number, in training
    reading: Literal["exact", "loose"] = "exact"  # of categories; loose if fitted in format 1

    @classmethod
    def learn(
        cls, name: str, values: np.ndarray | pd.Categorical, volume: np.ndarray, base: Any = None
    ) -> Self:
        """Unless named, a category's base level is the one with the most `volume`."""
        if isinstance(values, pd.Categorical):
            return cls(name=name, levels=_levels(name, values, volume, base))
        if base is not None:
            raise InputError(
                f"{name!r} has no base level: it is a number. List it as `categorical`."
            )
        known = values[~np.isnan(values)]
        if len(known) == 0:
            raise InputError(f"The feature {name!r} has no values. Leave it out.")
        return cls(
            name=name,
            median=np.median(known),
            spread=known.std() if np.ptp(known) else 1,
            has_gaps=len(known) < len(values),
        )

    def check(self) -> None:
        """Raise `Damage` unless `learn` could have made this."""
        others = self.levels[1:]
        require(
            others == sorted(set(others) - set(self.levels[:1]), key=_natural_order),
            f"the levels of {self.name!r} are repeated or out of order",
        )
        as_number = self.median, self.spread, self.has_gaps
        require(
            as_number == (0, 1, False) if self.levels else self.spread > 0,
            f"{self.name!r} has an impossible median or spread",
        )

    def read(self, table: Table) -> np.ndarray:
        if self.levels and self.reading == "loose":
            return self.encode(loose_names(table, self.name), table.notes)
        if self.levels:
            return self.encode(table.names(self.name, allow_missing=True), table.notes)
        return self.encode(table.quantities(self.name, allow_missing=True), table.notes)

    def encode(self, values: np.ndarray | pd.Categorical, notes: list[str]) -> np.ndarray:
        if isinstance(values, pd.Categorical):
            return self._positions(values, notes)
        if self.has_gaps or not (gaps := np.isnan(values)).any():
            return values
        notes.append(
            f"{self.name!r} is missing in {count(int(gaps.sum()), 'row')}, but never was in "
            f"training. Its median, {self.median:g}, stands in."
        )
        return np.where(gaps, self.median, values)

    def standardised(self, values: np.ndarray) -> list[np.ndarray]:
        """A number's columns in a linear model: its value, and an indicator of any gaps."""
        value = np.nan_to_num((values - self.median) / self.spread)
        return [value, np.isnan(values).astype(float)] if self.has_gaps else [value]

    def _positions(self, values: pd.Categorical, notes: list[str]) -> np.ndarray:
        names = np.array([*values.categories, MISSING_LEVEL], dtype=object)
        exact = self.reading == "exact"
        key = exact_key(self.levels, list(names)) if exact else loose_key(self.levels)
        known = {key(level): position for position, level in enumerate(self.levels)}
        positions = np.array([known.get(key(name), -1) for name in names])
        if (unseen := (positions < 0)[values.codes]).any():
            new = listing(names[np.unique(values.codes[unseen])])
            notes.append(
                f"{self.name!r} has levels not seen in training, in "
                f"{count(int(unseen.sum()), 'row')}: {new}. "
                f"They are predicted as the base level, {self.levels[0]!r}."
            )
        return np.maximum(positions, 0.0)[values.codes]


def _levels(name: str, values: pd.Categorical, volume: np.ndarray, base: Any) -> list[str]:
    names = [MISSING_LEVEL, *values.categories]
    volumes = np.bincount(values.codes + 1, volume, len(names))
    levels = [level for level, amount in zip(names, volumes, strict=True) if amount > 0]
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"Column {name!r} has {len(levels):,} levels; the limit is {MAX_LEVELS:,}. If it is an "
            "id, leave it out with `ignore`; otherwise group its levels."
        )
    if base is None:
        base = names[int(np.argmax(volumes))]
    first = [level for level in levels if folded(level) == folded(base)]
    if not first:
        raise InputError(f"{name!r} has no level {base!r}. {suggestion(base, levels)}")
    return first[:1] + sorted(set(levels) - {first[0]}, key=_natural_order)


def _natural_order(level: str) -> tuple[list[Any], str]:
    """B2 before B10."""
    parts = re.split(r"([0-9]+)", level.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], level


def one_hot(features: Sequence[Feature], x: np.ndarray) -> Any:
    """Inputs for a smooth learner: a column per level, and numbers within ± 5 deviations."""
    numbers, blocks = [np.empty((len(x), 0))], []
    for feature, values in zip(features, x.T, strict=True):
        if feature.levels:
            entries = np.ones(len(x)), values.astype(np.int32), np.arange(len(x) + 1)
            blocks.append(sparse.csr_array(entries, (len(x), len(feature.levels))))
        else:
            numbers += feature.standardised(values)
    dense = np.clip(np.column_stack(numbers), -5, 5)
    return sparse.hstack([sparse.csr_array(dense), *blocks], format="csr") if blocks else dense
