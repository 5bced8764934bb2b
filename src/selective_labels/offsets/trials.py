"""A fitted model beside the rows that it was fitted on, so that it can be refitted without some."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from selective_labels.errors import InputError
from selective_labels.offsets.families import Family
from selective_labels.offsets.holdout import FOLDS
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.plans import Layout
from selective_labels.offsets.storage.saved_model import SavedModel


class Part(NamedTuple):
    """One of the models whose margins add up to a prediction."""

    saved: SavedModel
    own: Observations  # the rows and target that it is fitted to, all among the trial's rows
    x: np.ndarray  # its features, on the trial's rows
    margin: np.ndarray  # likewise
    places: np.ndarray  # of its own rows among the trial's

    @classmethod
    def of(cls, saved: SavedModel, own: Observations, every: Observations) -> Self:
        places = np.searchsorted(every.row, own.row)
        return cls(saved, own, every.x, saved.model.margin(every.x), places)

    def alone(self) -> "Trial":
        """As a model of its own target."""
        x, margin = self.own.x, self.margin[self.places]
        whole = Part(self.saved, self.own, x, margin, np.arange(len(x)))
        return Trial(self.saved.model, self.own, [whole])

    def refitted(self, folds: list[np.ndarray]) -> "Part":
        model, options, margin = self.saved.model, self.saved.options, np.zeros(len(self.x))
        for fold in folds:
            if len(self.own) < FOLDS or (unseen := fold[self.places]).all():
                raise InputError("There are too few rows to fit.")
            refit = Model.fit(model, options, self.own.take(~unseen), notes=[])
            rows = fold if len(folds) > 1 else slice(None)
            margin[rows] = refit.margin(self.x[rows])
        return self._replace(margin=margin)

    def take(self, rows: np.ndarray) -> "Part":
        own, places = rows[self.places], np.cumsum(rows)[self.places] - 1
        return Part(self.saved, self.own.take(own), self.x[rows], self.margin[rows], places[own])


@dataclass(frozen=True)
class Trial:
    layout: Layout
    data: Observations
    parts: list[Part]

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

    def split(self, folds: list[np.ndarray]) -> tuple["Trial", "Trial"]:
        """The rows in `folds`, each predicted by a fit that has not seen its fold, and the rest.

        Levels, knots and scales stay as they are. No outcome had a say in them.
        """
        marks = [fold[self.data.row] for fold in folds]
        parts, held = [part.refitted(marks) for part in self.parts], np.any(marks, axis=0)
        unseen, seen = (
            Trial(self.layout, self.data.take(rows), [part.take(rows) for part in parts])
            for rows in (held, ~held)
        )
        return unseen, seen
