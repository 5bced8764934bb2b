"""A fitted model beside the rows that it was fitted on, so that it can be refitted without some."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from selective_labels.core.errors import InputError
from selective_labels.core.folds import FOLDS
from selective_labels.core.notes import Notes
from selective_labels.core.settings import as_list
from selective_labels.offsets.banding import by_column, rebanded, with_learned_bands
from selective_labels.offsets.diagnostics.intervals import FoldPrices, Prices
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.plans import Layout
from selective_labels.offsets.storage.saved_model import SavedModel


class Part(NamedTuple):
    """One of the models whose margins add up to a prediction."""

    saved: SavedModel
    own: Observations  # the rows and target that it is fitted to, all among the backtest's rows
    x: np.ndarray  # its features, on the backtest's rows
    margin: np.ndarray  # likewise
    places: np.ndarray  # of its own rows among the backtest's
    refits: tuple[np.ndarray, ...] = ()  # each fold's margin for every row, if there are several
    unbanded: np.ndarray | None = None  # as in `Observations`, on the backtest's rows

    @classmethod
    def of(cls, saved: SavedModel, own: Observations, every: Observations) -> Self:
        places = np.searchsorted(every.row, own.row)
        return cls(saved, own, every.x, saved.model.margin(every.x), places, (), every.unbanded)

    @property
    def columns(self) -> set[str]:
        """Those of the user's table that it reads."""
        options, features = self.saved.options, self.saved.model.features
        others = [*options.fixed_columns, *as_list(options.validation_group)]
        return {*(feature.name for feature in features), *map(str, others)}

    def refitted(self, folds: list[np.ndarray]) -> "Part":
        model = self.saved.model
        options = self.saved.options
        refits = []
        for fold in folds:
            if len(self.own) < FOLDS or (unseen := fold[self.places]).all():
                raise InputError("There are too few rows to fit.")
            seen = self.own.take(~unseen)
            numbers = by_column(model, options, seen.unbanded)
            layout, seen = with_learned_bands(model, options, seen, numbers)
            refit = Model.fit(layout, options, seen, notes=Notes())
            x = rebanded(refit, self.x, by_column(model, options, self.unbanded))
            refits.append(refit.margin(x))
        if len(folds) == 1:
            return self._replace(margin=refits[0])
        return self._replace(margin=np.select(folds, refits), refits=tuple(refits))

    def take(self, rows: np.ndarray) -> "Part":
        own = rows[self.places]
        places = np.cumsum(rows)[self.places] - 1
        x = self.x[rows]
        margin = self.margin[rows]
        refits = tuple(m[rows] for m in self.refits)
        unbanded = None if self.unbanded is None else self.unbanded[rows]
        return Part(self.saved, self.own.take(own), x, margin, places[own], refits, unbanded)


@dataclass(frozen=True)
class Backtest:
    layout: Layout
    data: Observations
    parts: list[Part]
    fold: np.ndarray | None = None  # of each row, where several fits made the predictions

    @property
    def margin(self) -> np.ndarray:
        return np.sum([part.margin for part in self.parts], axis=0)

    @property
    def family(self) -> Family:
        return self.layout.family

    @property
    def mean(self) -> np.ndarray:
        return self.family.mean(self.margin + self.data.offset)

    @property
    def rate(self) -> np.ndarray:
        """The price of one unit of exposure."""
        return self.family.mean(self.margin + self.data.imposed)

    def by_each_fit(self) -> list["Backtest"]:
        """These rows, as each fold's fit predicts them all."""
        return [
            replace(self, parts=[part._replace(margin=part.refits[k]) for part in self.parts])
            for k in range(len(self.parts[0].refits))
        ]

    def folds(self) -> FoldPrices | None:
        if self.fold is None:
            return None
        return FoldPrices(self.fold, [Prices(fit.mean, fit.rate) for fit in self.by_each_fit()])

    def alone(self, place: int) -> "Backtest":
        """One part, as a model of its own target."""
        saved, own, _, margin, places, refits, _ = self.parts[place]
        refits = tuple(each[places] for each in refits)
        whole = Part(saved, own, own.x, margin[places], np.arange(len(own)), refits, own.unbanded)
        return Backtest(saved.model, own, [whole], None if self.fold is None else self.fold[places])

    def split(self, folds: list[np.ndarray]) -> tuple["Backtest", "Backtest"]:
        """The rows in `folds`, each predicted by a fit that has not seen its fold, and the rest.

        Levels, knots and scales stay as they are. No outcome had a say in them. Automatic bands
        are learned again.
        """
        marks = [fold[self.data.row] for fold in folds]
        parts = [part.refitted(marks) for part in self.parts]
        held = np.any(marks, axis=0)
        unseen, seen = (
            Backtest(self.layout, self.data.take(rows), [part.take(rows) for part in parts])
            for rows in (held, ~held)
        )
        fold = np.argmax(marks, axis=0)[held] if len(folds) > 1 else None
        return replace(unseen, fold=fold), seen
