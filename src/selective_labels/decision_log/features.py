"""A log's features as terms, and as numbers for models that take nothing else."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.files.table import Table
from selective_labels.terms.categories import Category
from selective_labels.terms.doubts import Doubt, training_notes
from selective_labels.terms.numbers import Number
from selective_labels.terms.precision import as_written, snapped_to

FEW_LEVELS = 100  # so many are never taken for ids, however short the log
# A user's estimator may do its own encoding, so these say less than an offset model's do.
TREATMENTS = {
    "out of range": 'The model extrapolates there. If such a value is a code for "unknown", leave '
    "those cells empty.",
    "unseen level": "The model can't know what they mean.",
    "gap": "The model can't know what a gap means.",
}


@dataclass(frozen=True)
class FeatureEncoder:
    """A term for each feature, learned on some rows and applied to any. It sees no outcome."""

    features: list[Number | Category]

    @classmethod
    def learn(cls, features: pd.DataFrame, notes: Notes) -> Self:
        terms = [_term(str(name), column) for name, column in features.items()]
        for name, column in features.items():
            notes += training_notes(str(name), column.array)
        return cls(terms)

    @property
    def categories(self) -> list[str]:
        return [term.name for term in self.features if isinstance(term, Category)]

    @property
    def numbers(self) -> list[str]:
        return [term.name for term in self.features if isinstance(term, Number)]

    def read(self, table: Table) -> pd.DataFrame:
        """Another table's features, each of the kind that was learned, whatever it looks like."""
        features, doubts = {}, list[Doubt]()
        for term in self.features:
            if isinstance(term, Category):
                names = as_written(table, term.name, term.thresholds).names(term.name, True)
                features[term.name] = term.respelled(names, doubts)
            else:
                features[term.name] = term.values(table)
                term.encode(snapped_to(term.span, features[term.name]), doubts)
        table.notes += [doubt.note(TREATMENTS[doubt.problem]) for doubt in doubts]
        return pd.DataFrame(features)

    def encode(self, features: pd.DataFrame) -> pd.DataFrame:
        """Indicators for levels and for gaps, and the median in each gap. A new level has none."""
        parts = []
        for term in self.features:
            column = features[term.name]
            if isinstance(term, Category):
                known = column.astype("category").cat.set_categories(term.levels)
                parts.append(pd.get_dummies(known, prefix=term.name, prefix_sep=": "))
            else:
                parts.append(column.fillna(term.median))
            if term.has_gaps:
                parts.append(column.isna().rename(f"{term.name} (missing)"))
        return pd.concat(parts, axis="columns").astype(float)


def _term(name: str, column: pd.Series) -> Number | Category:
    if column.dtype != "category":
        return Number(name=name).learn(column.to_numpy(float), np.ones(len(column)))
    levels = list(column.cat.categories)
    if len(levels) > max(FEW_LEVELS, len(column) / 2):
        raise InputError(
            f"The feature {name!r} has {len(levels):,} different values in {len(column):,} rows, "
            "so it looks like an id. Leave it out."
        )
    return Category(name=name, levels=levels, has_gaps=column.hasnans)
