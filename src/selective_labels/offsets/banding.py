"""Automatic bands: a few for each column, learned from the target beside the other features.

A trial GLM says what the other features explain. What they leave is summed between round edges,
and a tree splits those sums. Held-out rows say how often. The first round starts from one band
each, and the second from the first's bands. Starting from many would let two like columns fit
noise in opposite directions, and each would then seem to be needed.

A scorecard's bands are then cut again, each in the simplest shape that does about as well.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from selective_labels.core.errors import listing
from selective_labels.core.folds import FOLDS, deal_cases, shuffled_places
from selective_labels.core.notes import Notes
from selective_labels.core.text import folded
from selective_labels.core.threads import blas_threads
from selective_labels.offsets.band_search import Dealt, Grid, Search, Trial
from selective_labels.offsets.cuts import Direction
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.model import fit_stages
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import (
    Layout,
    asked_directions,
    plans,
    with_ordered_bands,
    with_work_for_learner,
    wrong_edge,
)
from selective_labels.terms.categories import Band
from selective_labels.terms.combinations import seen_combinations
from selective_labels.terms.levels import as_number

LEAST_SHARE = 0.01  # of the exposure, in a band
FINEST_SHARE = 0.001  # however little `min_level_share` asks for
ROUNDS = 2
# What a scorecard's bands must gain on held-out rows to go against their own failure rates.
WORTH_REVERSING = 0.005  # of AUC
BEYOND_LUCK = 6  # of deviance

Edges = dict[int, list[float]]  # for columns of `x`
Grids = dict[int, Grid]
Unbanded = Mapping[int, np.ndarray]  # for columns of `x`, the numbers that their bands came from
Directions = dict[int, Direction]  # likewise. A shape has a sign for each edge of the grid


@blas_threads(1)
def with_learned_bands(
    layout: Layout, options: ModelOptions, data: Observations, unbanded: Unbanded
) -> tuple[Layout, Observations]:
    """The layout with bands that only these rows had a say in, and the rows in those bands."""
    if not unbanded:
        return layout, data
    banded = _Banded.uncut(layout, options, data, unbanded)
    staged = with_work_for_learner(layout, options, notes=Notes())
    asked = asked_directions(staged, planned := plans(staged, options))
    directions: Directions = {c: asked.get(layout.features[c].name, 0) for c in unbanded}
    grids = banded.grids()
    for _ in range(ROUNDS if len(unbanded) > 1 else 1):
        edges = {c: banded.search(c, grid).edges(directions[c]) for c, grid in grids.items()}
        banded = banded.cut_at(edges)
    if layout.family.has_points and all(plan.learner is GLM for plan in planned):
        banded, directions = _in_simple_shapes(banded, grids, directions)
    while kept := _without_wrong_edges(banded, grids, directions, asked):
        banded = banded.cut_at(kept)
    combinations = seen_combinations(banded.layout.features, banded.data.x)
    return banded.layout.model_copy(update={"combinations": combinations}), banded.data


def automatic_columns(layout: Layout, options: ModelOptions) -> list[int]:
    names = set(map(folded, options.automatic_bands))
    return [i for i, feature in enumerate(layout.features) if folded(feature.name) in names]


def by_column(layout: Layout, options: ModelOptions, numbers: np.ndarray | None) -> Unbanded:
    """From `Observations.unbanded`."""
    columns = automatic_columns(layout, options)
    return {} if numbers is None else dict(zip(columns, numbers.T, strict=True))


def rebanded(layout: Layout, x: np.ndarray, unbanded: Unbanded) -> np.ndarray:
    """`x`, in the bands of `layout`."""
    x = x.copy(order="F") if unbanded else x
    for column, values in unbanded.items():
        x[:, column] = layout.features[column].encode(values, doubts=[])
    return x


def note_single_bands(layout: Layout, unbanded: Unbanded, notes: Notes) -> None:
    bands = [_band(layout, column) for column in unbanded]
    if flat := [band.name for band in bands if not band.edges]:
        notes.add(
            "one_band",
            f"No split of {listing(flat, most=len(flat))} did better on held-out rows, so all "
            "ordinary values share one band.",
        )


@dataclass(frozen=True)
class _Banded:
    """A layout and its rows, which stay in step as the edges move."""

    layout: Layout
    options: ModelOptions
    data: Observations
    unbanded: Unbanded
    earlier: Trial | None = None  # in other bands

    @classmethod
    def uncut(
        cls, layout: Layout, options: ModelOptions, data: Observations, unbanded: Unbanded
    ) -> Self:
        return cls(layout, options, data, unbanded).learned_at({column: [] for column in unbanded})

    @cached_property
    def trial(self) -> Trial:
        return Trial.of(self.layout, self.data, self.earlier)

    def search(self, column: int, grid: Grid) -> Search:
        return Search.of(grid, self.trial.margin, self.trial.effect(column))

    def grids(self) -> Grids:
        """Of the columns that have room for an edge."""
        share = max(self.options.min_level_share or LEAST_SHARE, FINEST_SHARE)
        dealt = Dealt.of(self.layout.family, self.data, _fold_shares(self))
        grids = {
            column: Grid.of(dealt, values, _band(self.layout, column).is_ordinary(values), share)
            for column, values in self.unbanded.items()
        }
        return {column: grid for column, grid in grids.items() if grid.edges}

    def cut_at(self, edges: Edges) -> Self:
        moved = {c: own for c, own in edges.items() if own != _band(self.layout, c).edges}
        return self.learned_at(moved) if moved else self

    def learned_at(self, edges: Edges) -> Self:
        features = list(self.layout.features)
        bases = {folded(name): level for name, level in self.options.base_levels.items()}
        volume = self.data.exposure * self.data.weight
        for column, own in edges.items():
            draft = _band(self.layout, column).model_copy(update={"edges": own})
            values = self.unbanded[column]
            if not (own or draft.is_ordinary(values).any()):  # as may happen in a fold
                continue
            base = bases.get(folded(draft.name))
            is_there = as_number(base) is not None or np.isnan(values).any()
            features[column] = draft.learn(values, volume, base if is_there else None)
        layout = self.layout.model_copy(update={"features": features})
        x = rebanded(layout, self.data.x, {column: self.unbanded[column] for column in edges})
        latest = vars(self).get("trial", self.earlier)
        return replace(self, layout=layout, data=replace(self.data, x=x), earlier=latest)


def _band(layout: Layout, column: int) -> Band:
    band = layout.features[column]
    assert isinstance(band, Band)
    return band


def _in_simple_shapes(
    banded: _Banded, grids: Grids, directions: Directions
) -> tuple[_Banded, Directions]:
    """A column follows its own failure rates, unless another shape does clearly better."""
    directions, tried = dict(directions), banded
    for column in sorted(grids, key=lambda column: folded(banded.layout.features[column].name)):
        if directions[column]:
            continue
        search = tried.search(column, grid := grids[column])
        directions[column] = own = Search.of(grid, np.zeros(len(banded.data))).shape()
        if search.follows(own, _band(banded.layout, column).edges):
            # No other shape is in question, and the trial still holds.
            banded = banded.cut_at({column: search.edges(own)})
        else:
            banded, directions[column] = _in_simplest_shape(banded, column, search, own)
            tried = banded
    return banded, directions


def _in_simplest_shape(
    banded: _Banded, column: int, search: Search, own: np.ndarray
) -> tuple[_Banded, Direction]:
    """That of its `own` failure rates, or else another simple one, or else none."""
    grid, cutting = search.grid, search.cutting(own)
    plain = banded.cut_at({column: grid.at(cutting)})
    chosen: tuple[_Banded, Direction] = plain, own
    best = search.held_out(cutting)
    for other in (search.shape(), 0):
        if np.array_equal(other, own):
            continue
        gained = search.held_out(cutting := search.cutting(other))
        if chosen[1] is own and _is_clear(gained - best):
            # Fitted again, the other features may make up for it.
            again = plain.search(column, grid)
            best = again.held_out(again.cutting(own))
        if _is_clear(gained - best):
            chosen, best = (banded.cut_at({column: grid.at(cutting)}), other), gained
    return chosen


def _is_clear(gain: np.ndarray) -> bool:
    return bool(gain[0] > WORTH_REVERSING and gain[1] > BEYOND_LUCK)


def _fold_shares(banded: _Banded) -> np.ndarray:
    """Each row's share in each fold. The cases that a weight counts are dealt one by one."""
    layout = banded.layout
    data = banded.data
    seed = banded.options.seed
    features = list(layout.features)
    x = data.x.copy()
    for column, values in banded.unbanded.items():
        features[column] = features[column].model_copy(update={"levels": []})
        x[:, column] = values
    problem = data.problem(layout.family, features, x, data.offset)
    place = shuffled_places(problem.content(), seed, data.groups)
    if data.groups is not None or not data.repeats:
        return np.eye(FOLDS)[place % FOLDS]
    return deal_cases(problem.copies, place, seed) / problem.copies[:, None]


def _without_wrong_edges(
    banded: _Banded, grids: Grids, directions: Directions, asked: Mapping[str, int]
) -> Edges:
    """Beside the other features' final bands, a step may go against its direction after all."""
    held = {_band(banded.layout, c).name: c for c in grids if np.any(directions[c])}
    if not held:
        return {}
    layout = with_work_for_learner(banded.layout, banded.options, notes=Notes())
    layout = with_ordered_bands(layout, asked)
    kept = {}
    for stage in fit_stages(layout, banded.options, banded.data, notes=Notes())[0]:
        for place, feature in enumerate(stage.learner.features):
            if (column := held.get(feature.name)) is None:
                continue
            edges, grid = _band(banded.layout, column).edges, grids[column].edges
            ways = np.broadcast_to(directions[column], len(grid))[np.searchsorted(grid, edges)]
            if (wrong := wrong_edge(stage.learner, place, ways)) is not None:
                kept[column] = edges[:wrong] + edges[wrong + 1 :]
    return kept
