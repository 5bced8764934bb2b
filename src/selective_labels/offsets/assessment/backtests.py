"""A model's predictions beside some rows, and its fits again without some of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from selective_labels.core.errors import InputError
from selective_labels.core.folds import FOLDS
from selective_labels.core.notes import Notes
from selective_labels.core.settings import as_list
from selective_labels.files.table import Table
from selective_labels.offsets.amounts import Claims
from selective_labels.offsets.assessment.intervals import null_margin
from selective_labels.offsets.banding import by_column, rebanded, with_learned_bands
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import Observations, capped
from selective_labels.offsets.plans import Layout
from selective_labels.offsets.preparation import read_data
from selective_labels.offsets.storage.saved_model import (
    PARTS,
    SavedModel,
    SavedPremium,
    speaking_for,
)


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

    @classmethod
    def of(cls, saved: SavedModel, data: Observations) -> Self:
        return cls(saved.model, data, [Part.of(saved, data, data)])

    @classmethod
    def of_premium(
        cls, saved: SavedPremium, table: Table, claims: Claims, weight: np.ndarray
    ) -> Self:
        """Of the amounts, under any cap that the severity puts on a claim."""
        often, dear = saved.parts
        if (exposure := often.options.exposure) is not None:
            with speaking_for("Frequency", table) as rows:  # no price notes this cap
                capped(rows, exposure, rows.numbers(exposure), often.options)
        rows = table.aside()
        counts = read_data(rows, claims.counted.to_numpy(), weight, often.model, often.options)
        average = (claims.completed / claims.reported).fillna(0).to_numpy()
        costs = read_data(rows, average, weight, dear.model, dear.options)
        costs = costs.take(np.isin(costs.row, counts.row))
        per_claim = replace(costs, weight=costs.weight * claims.reported.to_numpy()[costs.row])
        names = [feature.name for feature in often.model.features]
        own = [i for i, feature in enumerate(dear.model.features) if feature.name not in names]
        family = Family.named("tweedie")
        loading = np.full((len(counts), 1), np.log(saved.loading))
        data = replace(
            counts,
            x=np.hstack([counts.x, costs.x[:, own]]),
            offsets=np.hstack([loading, costs.offsets, counts.offsets]),
            y=costs.y * claims.counted.to_numpy()[counts.row],
            repeats=False,  # cases with like counts differ in their amounts
            precision=counts.exposure ** (family.power - 1),
        )
        features = [*often.model.features, *(dear.model.features[i] for i in own)]
        layout = Layout(family=family, features=features, score_column=None, stage_columns=[])
        paid = per_claim.take(claims.paid[costs.row])
        return cls(layout, data, [Part.of(often, counts, counts), Part.of(dear, paid, costs)])

    @cached_property
    def margin(self) -> np.ndarray:
        """With no offset."""
        return np.sum([part.margin for part in self.parts], axis=0)

    @property
    def family(self) -> Family:
        return self.layout.family

    @cached_property
    def mean(self) -> np.ndarray:
        return self.family.mean(self.margin + self.data.offset)

    @cached_property
    def rate(self) -> np.ndarray:
        """The price of one unit of exposure."""
        return self.family.mean(self.margin + self.data.imposed)

    @property
    def deviance(self) -> float:
        return float(self.data.deviance_weight @ self.family.deviance(self.data.y, self.mean))

    @cached_property
    def null_deviance(self) -> float:
        """Of the best model with the offset and an intercept, but no features."""
        family, data = self.family, self.data
        if (margin := null_margin(family, data)) is None:
            return 0.0
        return float(data.deviance_weight @ family.deviance(data.y, family.mean(margin)))

    @property
    def d2(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance > 1e-50 else np.nan

    def views(self) -> dict[str, "Backtest"]:
        """A premium and its two parts, or else the one model, which needs no name."""
        if len(self.parts) == 1:
            return {"": self}
        parts = {name: self.alone(place) for place, name in enumerate(PARTS)}
        return {"premium": self} | {name: part for name, part in parts.items() if len(part.data)}

    def dealt(self, cases: np.ndarray) -> "Backtest":
        """A table of counts, with a row for each fold that has any of a row's `cases`."""
        rows, fold = np.nonzero(cases)
        data = self.data.take(rows)
        data = replace(data, weight=cases[rows, fold] * data.weight / data.copies)
        (part,) = self.parts
        whole = Part(part.saved, data, data.x, part.margin[rows], np.arange(len(rows)))
        return Backtest(self.layout, data, [whole._replace(unbanded=data.unbanded)])

    def by_each_fit(self) -> list["Backtest"]:
        """These rows, as each fold's fit predicts them all."""
        return [
            replace(self, parts=[part._replace(margin=part.refits[k]) for part in self.parts])
            for k in range(len(self.parts[0].refits))
        ]

    def alone(self, place: int) -> "Backtest":
        """One part, as a model of its own target."""
        saved, own, _, margin, places, refits, _ = self.parts[place]
        refits = tuple(each[places] for each in refits)
        whole = Part(saved, own, own.x, margin[places], np.arange(len(own)), refits, own.unbanded)
        return Backtest(saved.model, own, [whole], None if self.fold is None else self.fold[places])

    def take(self, rows: np.ndarray) -> "Backtest":
        return Backtest(self.layout, self.data.take(rows), [part.take(rows) for part in self.parts])

    def split(self, marks: list[np.ndarray]) -> "Split":
        """Levels, knots and scales stay as they are. No outcome had a say in them.

        Automatic bands are learned again.
        """
        return Split(replace(self, parts=[part.refitted(marks) for part in self.parts]), marks)


class Split(NamedTuple):
    refitted: Backtest
    marks: list[np.ndarray]  # of each fold's rows

    def unseen(self) -> Backtest:
        """The marked rows, each predicted by a fit that has not seen its fold."""
        held = np.any(self.marks, axis=0)
        fold = np.argmax(self.marks, axis=0)[held] if len(self.marks) > 1 else None
        return replace(self.refitted.take(held), fold=fold)

    def seen(self) -> Backtest:
        return self.refitted.take(~np.any(self.marks, axis=0))
