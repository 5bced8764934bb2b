"""Features as numbers, for models that take nothing else: learned on some rows, applied to any."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.errors import InputError, count, listing
from selective_labels.tables.table import Table
from selective_labels.tables.text import are_dates, folded, look_alike_notes

FEW_LEVELS = 100  # so many are never taken for ids, however short the log


@dataclass(frozen=True)
class _Number:
    name: str
    has_gaps: bool
    median: float
    span: tuple[float, float] = (-np.inf, np.inf)  # in training; old pickles lack it

    @classmethod
    def learn(cls, column: pd.Series) -> Self:
        if column.isna().all():
            raise InputError(f"The feature {column.name!r} has no values.")
        return cls(str(column.name), column.hasnans, column.median(), (column.min(), column.max()))

    def read(self, table: Table) -> np.ndarray:
        values, (low, high) = table.quantities(self.name, allow_missing=True), self.span
        slack = np.finfo(np.float32).eps * np.abs(self.span)  # an end, in single precision
        if outside := int(np.sum((values < low - slack[0]) | (values > high + slack[1]))):
            farthest = values[np.nanargmax(np.maximum(low - values, values - high))]
            table.notes.append(
                f"{self.name!r} is outside its training range, {low:.7g} to {high:.7g}, in "
                f"{count(outside, 'row')}, as far as {farthest:.7g}. The model extrapolates there. "
                'If such a value is a code for "unknown", leave those cells empty.'
            )
        return values

    def encode(self, column: pd.Series) -> pd.Series:
        return column.fillna(self.median)


@dataclass(frozen=True)
class _Category:
    name: str
    has_gaps: bool
    levels: list[str]

    @classmethod
    def learn(cls, column: pd.Series) -> Self:
        levels = list(column.cat.categories)
        if len(levels) > max(FEW_LEVELS, len(column) / 2):
            raise InputError(
                f"The feature {column.name!r} has {len(levels):,} different values in "
                f"{len(column):,} rows, so it looks like an id. Leave it out."
            )
        return cls(str(column.name), column.hasnans, levels)

    def read(self, table: Table) -> pd.Categorical:
        """Known levels keep their spelling and their codes, and new ones follow them."""
        known = {folded(level): level for level in self.levels}
        names = table.names(self.name, allow_missing=True)
        unseen = [name for name in names.categories if folded(name) not in known]
        if unseen:
            table.notes.append(
                f"In {count(int(names.isin(unseen).sum()), 'row')}, {self.name!r} has a value that "
                f"the model was not trained on: {listing(unseen, most=3)}."
            )
        respelled = names.rename_categories(lambda name: known.get(folded(name), name))
        return respelled.set_categories([*self.levels, *unseen])

    def encode(self, column: pd.Series) -> pd.DataFrame:
        """A new level is a row of zeros."""
        known = column.astype("category").cat.set_categories(self.levels)
        return pd.get_dummies(known, prefix=self.name, prefix_sep=": ")


@dataclass(frozen=True)
class FeatureEncoder:
    """Each feature's kind, with its median or its levels. It never sees an outcome."""

    features: list[_Number | _Category]

    @classmethod
    def learn(cls, features: pd.DataFrame, notes: list[str]) -> Self:
        learned: list[_Number | _Category] = []
        for name, column in features.items():
            learned.append((_Category if column.dtype == "category" else _Number).learn(column))
            levels = column.cat.categories.astype(str) if column.dtype == "category" else []
            notes.extend(look_alike_notes(name, levels))
            if are_dates(levels):
                notes.append(
                    f"The dates in {name!r} are treated as categories, which say nothing of a "
                    "later date. For a trend, give a number, such as the year."
                )
            if column.hasnans:
                notes.append(
                    f"The feature {name!r} is missing in {column.isna().sum():,} of the rows. "
                    "They were kept, and marked as missing for the model."
                )
        return cls(learned)

    @property
    def categories(self) -> list[str]:
        return [feature.name for feature in self.features if isinstance(feature, _Category)]

    @property
    def numbers(self) -> list[str]:
        return [feature.name for feature in self.features if isinstance(feature, _Number)]

    def read(self, table: Table) -> pd.DataFrame:
        """Another table's features, each of the kind that was learned, whatever it looks like."""
        features = pd.DataFrame({feature.name: feature.read(table) for feature in self.features})
        for feature in self.features:
            if not feature.has_gaps and (gaps := int(features[feature.name].isna().sum())):
                table.notes.append(
                    f"{feature.name!r} is missing in {count(gaps, 'row')}, but never was in "
                    "training, so the model can't know what a gap means."
                )
        return features

    def encode(self, features: pd.DataFrame) -> pd.DataFrame:
        """Numbers only: indicators for categories and for gaps, and the median in each gap."""
        parts = []
        for feature in self.features:
            column = features[feature.name]
            parts.append(feature.encode(column))
            if feature.has_gaps:
                parts.append(column.isna().rename(f"{feature.name} (missing)"))
        return pd.concat(parts, axis="columns").astype(float)
