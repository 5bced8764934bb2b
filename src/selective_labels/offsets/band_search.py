"""The search for one column's edges, beside what a trial GLM says of the other features."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from selective_labels.core.folds import FOLDS
from selective_labels.core.notes import Notes
from selective_labels.core.threads import threads_for
from selective_labels.offsets.cuts import Cutting, Direction, band_steps, round_edges
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.packing import packed
from selective_labels.offsets.learners.problem import Problem, is_whole
from selective_labels.offsets.learners.solvers import newton
from selective_labels.offsets.model import score_margin
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.plans import Layout
from selective_labels.offsets.shapes import simple_shape
from selective_labels.terms.design import Design

FEWEST_EVENTS = 10  # that a band must be expected to hold
NEAR_ENOUGH = 3e-3  # a trial fit's last step. About its square is left


@dataclass(frozen=True)
class Trial:
    """A GLM of main effects only."""

    problem: Problem
    offset: np.ndarray  # of the rows, on the link's scale
    columns: list[int]  # of the layout, that it has
    design: Design
    coefficients: np.ndarray
    fitted: np.ndarray  # each row's margin on the problem's scale

    @classmethod
    def of(cls, layout: Layout, data: Observations, earlier: Self | None = None) -> Self:
        """It starts from an `earlier` fit to the same rows."""
        columns = sorted({column for stage in layout.stage_columns for column in stage})
        alone = [layout.features[c].model_copy(update={"partners": []}) for c in columns]
        x = data.x if len(columns) == len(layout.features) else data.x[:, columns]
        if earlier:
            problem, offset = replace(earlier.problem, features=alone, x=x), earlier.offset
        else:
            offset = data.offset + score_margin(layout, data.x)
            problem = data.problem(layout.family, alone, x, offset)
        merged, row = problem.merged()
        design = Design(alone)
        # A little ridge keeps a level with no event finite, and shares an effect between twins.
        penalty = 0.1 / problem.copies.sum() * (np.arange(design.size) > 0)
        near = np.bincount(row, earlier.fitted) / np.bincount(row) if earlier else None
        matrix, every = packed(design.matrix(merged.x)), np.ones(design.size, dtype=bool)
        with threads_for(*merged.x.shape):
            found = newton(matrix, merged, penalty, every, Notes(), near, NEAR_ENOUGH)
        return cls(problem, offset, columns, design, found, matrix.matvec(found)[row])

    @property
    def margin(self) -> np.ndarray:
        return self.offset + self.problem.intercept + self.problem.scale * self.fitted

    def effect(self, column: int) -> np.ndarray:
        own = self.design.split(self.coefficients)[place := self.columns.index(column)]
        return self.design.effect(place, self.problem.scale * own, self.problem.x)


class Dealt(NamedTuple):
    """The rows, with an entry for each fold that holds any of a row's cases."""

    family: Family
    data: Observations
    row: np.ndarray
    fold: np.ndarray
    share: np.ndarray  # of the row
    events: float  # claims, or cases of the rarer class
    cases_per_weight: float

    @classmethod
    def of(cls, family: Family, data: Observations, shares: np.ndarray) -> Self:
        """`shares` is rows × folds."""
        row, fold = np.nonzero(shares)
        unit = data.copies.sum() / data.weight.sum()
        return cls(family, data, row, fold, shares[row, fold], _events(family, data), unit)


class Grid(NamedTuple):
    """A column's possible edges, and the cells between them."""

    dealt: Dealt
    edges: list[float]
    ordinary: np.ndarray  # the rows that hold neither a gap nor a special code
    cell: np.ndarray  # of each entry, among folds × cells. A last cell holds the other rows

    @classmethod
    def of(cls, dealt: Dealt, values: np.ndarray, ordinary: np.ndarray, share: float) -> Self:
        """A cell has at least that `share` of the volume."""
        volume, edges = dealt.data.exposure * dealt.data.weight, []
        if ordinary.any():
            among_ordinary = share * volume.sum() / volume[ordinary].sum()
            edges = round_edges(values[ordinary], volume[ordinary], among_ordinary)
        cell = np.where(ordinary, np.searchsorted(edges, values, "right"), len(edges) + 1)
        return cls(dealt, edges, ordinary, dealt.fold * (len(edges) + 2) + cell[dealt.row])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Folds × cells."""
        entries = values[self.dealt.row] * self.dealt.share
        sums = np.bincount(self.cell, entries, FOLDS * (len(self.edges) + 2))
        return sums.reshape(FOLDS, -1)[:, :-1]

    def at(self, cutting: Cutting) -> list[float]:
        return [self.edges[cut - 1] for cut in cutting.cuts]


class Search(NamedTuple):
    grid: Grid
    margin: np.ndarray  # of every row, with the ordinary ones in one band
    excess: np.ndarray  # folds × cells
    information: np.ndarray

    @classmethod
    def of(cls, grid: Grid, margin: np.ndarray, effect: np.ndarray | float = 0) -> Self:
        """`effect` is the column's own part in each `margin`."""
        family, data = grid.dealt.family, grid.dealt.data
        weight = data.loss_weight * grid.ordinary
        level = family.best_intercept(data.y, margin - effect, weight)
        margin = margin + grid.ordinary * (level - effect)
        slope, curvature = family.derivatives(data.y, margin)
        return cls(grid, margin, -grid.sums(slope * weight), grid.sums(curvature * weight))

    def cutting(self, direction: Direction) -> Cutting:
        least = FEWEST_EVENTS / self.grid.dealt.events / self.grid.ordinary.mean()
        return Cutting.of(self.excess, self.information, direction, least)

    def edges(self, direction: Direction) -> list[float]:
        return self.grid.at(self.cutting(direction))

    def shape(self) -> np.ndarray:
        unit = self.grid.dealt.cases_per_weight
        return simple_shape(unit * self.excess.sum(0), unit * self.information.sum(0))

    def follows(self, shape: np.ndarray, edges: list[float]) -> bool:
        """Whether the bands at these edges do."""
        bands = np.searchsorted(edges, [-np.inf, *self.grid.edges], "right")
        steps = band_steps(self.excess.sum(0), self.information.sum(0), bands)
        return bool((np.diff(steps) * shape >= 0).all())

    def held_out(self, cutting: Cutting) -> np.ndarray:
        """The AUC, and minus the deviance, of the folds, each in bands that the others chose."""
        family, data, row, fold, share, _, cases_per_weight = self.grid.dealt
        steps = np.column_stack([cutting.steps, np.zeros(FOLDS)])
        margin = self.margin[row] + steps.take(self.grid.cell)
        y, weight = data.y[row], share * data.weight[row]
        deviance = weight @ family.deviance(y, family.mean(margin))
        return np.array([_auc(margin, y, weight, fold), -deviance * cases_per_weight])


def _auc(margin: np.ndarray, y: np.ndarray, weight: np.ndarray, fold: np.ndarray) -> float:
    """The folds' mean. Margins within 0.005 of each other count as tied, which spares a sort."""
    rank = ((np.clip(margin, -15, 15) + 15) * 200).astype(np.intp)
    rank -= rank.min()
    size = rank.max() + 1
    failures, successes = (
        np.bincount(fold * size + rank, weight * each, FOLDS * size).reshape(FOLDS, size)
        for each in (y, 1 - y)
    )
    pairs = failures.sum(axis=1) * successes.sum(axis=1)
    ordered = (failures * (successes.cumsum(axis=1) - successes / 2)).sum(axis=1)
    return np.divide(ordered, pairs, out=np.full(FOLDS, 0.5), where=pairs > 0).mean()


def _events(family: Family, data: Observations) -> float:
    """How many claims the rows hold, or cases of the rarer class."""
    y, copies = data.y, data.copies
    if family.is_chance:
        events = min(data.cases @ y, data.cases @ (1 - y))
    elif family.name == "poisson":
        # A rate is an average over its weight.
        events = copies @ y if is_whole(y) else max(data.weight @ y, copies @ np.ceil(y))
    elif np.mean(y != 0) > 0.5:  # each row may be an average, or a total, of many claims
        events = np.maximum(data.weight * data.exposure, copies) @ (y != 0)
    else:
        events = copies @ (y != 0)
    return max(events, 1)
