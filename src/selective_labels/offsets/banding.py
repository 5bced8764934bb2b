"""Automatic bands: a few for each column, learned from the target beside the other features.

A trial GLM says what the other features explain. What they leave is summed between round edges,
and a tree splits those sums. Held-out rows say how often. The first round starts from one band
each, and the second from the first's bands. Starting from many would let two like columns fit
noise in opposite directions, and each would then seem to be needed.

A scorecard's bands are then cut again, each in the simplest shape that does about as well.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from selective_labels.core.errors import listing
from selective_labels.core.folds import FOLDS, deal_cases, shuffled_places
from selective_labels.core.notes import Notes
from selective_labels.core.text import folded
from selective_labels.offsets.cuts import (
    Direction,
    band_steps,
    best_cuts,
    cuts_in_order,
    round_edges,
)
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.learners.problem import is_whole
from selective_labels.offsets.model import Stage, fit_stages, score_margin
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import (
    Layout,
    StagePlan,
    asked_directions,
    plans,
    with_ordered_bands,
    with_work_for_learner,
    wrong_edge,
)
from selective_labels.offsets.shapes import simple_shape
from selective_labels.terms.categories import Band
from selective_labels.terms.combinations import seen_combinations
from selective_labels.terms.levels import as_number

LEAST_SHARE = 0.01  # of the exposure, in a band
FINEST_SHARE = 0.001  # however little `min_level_share` asks for
ROUNDS = 2
FEWEST_EVENTS = 10  # that a band must be expected to hold
# What a scorecard's bands must gain on held-out rows to go against their own failure rates.
WORTH_REVERSING = 0.005  # of AUC
BEYOND_LUCK = 6  # of deviance

Edges = dict[int, list[float]]  # for columns of `x`
Unbanded = Mapping[int, np.ndarray]  # for columns of `x`, the numbers that their bands came from
Directions = dict[int, Direction]  # likewise. A shape has a sign for each edge of the grid


def with_learned_bands(
    layout: Layout, options: ModelOptions, data: Observations, unbanded: Unbanded
) -> tuple[Layout, Observations]:
    """The layout with bands that only these rows had a say in, and the rows in those bands."""
    if not unbanded:
        return layout, data
    banded = _Banded(layout, options, data, unbanded).cut_at({c: [] for c in unbanded})
    staged = with_work_for_learner(layout, options, notes=Notes())
    asked = asked_directions(staged, planned := plans(staged, options))
    directions: Directions = {c: asked.get(layout.features[c].name, 0) for c in unbanded}
    share = max(options.min_level_share or LEAST_SHARE, FINEST_SHARE)
    grids = {column: banded.grid(column, share) for column in unbanded}
    folds = _fold_shares(banded)
    for _ in range(ROUNDS if len(unbanded) > 1 else 1):
        trial = _trial_fit(banded)
        searches = (_Search.of(banded, c, grid, folds, trial) for c, grid in grids.items() if grid)
        banded = banded.cut_at({s.column: s.edges(directions[s.column]) for s in searches})
    if layout.family.has_points and all(plan.learner is GLM for plan in planned):
        banded, directions = _in_simple_shapes(banded, grids, folds, directions)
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

    @property
    def volume(self) -> np.ndarray:
        return self.data.exposure * self.data.weight

    def ordinary(self, column: int) -> np.ndarray:
        """The rows that hold neither a gap nor a special code."""
        return _band(self.layout, column).is_ordinary(self.unbanded[column])

    def grid(self, column: int, share: float) -> list[float]:
        if not (rows := self.ordinary(column)).any():
            return []
        volume = self.volume
        among_ordinary = share * volume.sum() / volume[rows].sum()
        return round_edges(self.unbanded[column][rows], volume[rows], among_ordinary)

    def cut_at(self, edges: Edges) -> Self:
        features = list(self.layout.features)
        bases = {folded(name): level for name, level in self.options.base_levels.items()}
        for column, own in edges.items():
            draft = features[column].model_copy(update={"edges": own})
            values = self.unbanded[column]
            if not self.ordinary(column).any():  # as may happen in a fold
                continue
            base = bases.get(folded(draft.name))
            is_there = as_number(base) is not None or np.isnan(values).any()
            features[column] = draft.learn(values, self.volume, base if is_there else None)
        layout = self.layout.model_copy(update={"features": features})
        x = rebanded(layout, self.data.x, {column: self.unbanded[column] for column in edges})
        return replace(self, layout=layout, data=replace(self.data, x=x))


def _band(layout: Layout, column: int) -> Band:
    band = layout.features[column]
    assert isinstance(band, Band)
    return band


Trial = tuple[np.ndarray, dict[int, np.ndarray]]  # each row's margin, and each column's part in it


class _Search(NamedTuple):
    """For one column's edges, beside what the other features explain."""

    banded: _Banded
    column: int
    grid: list[float]
    folds: np.ndarray  # each row's share in each fold
    rows: np.ndarray  # the ordinary ones
    cell: np.ndarray  # of each of those
    margin: np.ndarray  # of every row, with the ordinary ones in one band
    excess: np.ndarray  # folds × cells
    information: np.ndarray

    @classmethod
    def of(
        cls, banded: _Banded, column: int, grid: list[float], folds: np.ndarray, trial: Trial
    ) -> Self:
        family, data, rows = banded.layout.family, banded.data, banded.ordinary(column)
        y, weight, margin = data.y[rows], data.loss_weight[rows], trial[0].copy()
        others = (margin - trial[1][column])[rows]
        margin[rows] = others + family.best_intercept(y, others, weight)
        slope, curvature = family.derivatives(y, margin[rows])
        cell = np.searchsorted(grid, banded.unbanded[column][rows], "right")
        excess, information = (
            np.array([np.bincount(cell, each * fold[rows], len(grid) + 1) for fold in folds.T])
            for each in (-slope * weight, curvature * weight)
        )
        return cls(banded, column, grid, folds, rows, cell, margin, excess, information)

    @property
    def least(self) -> float:
        """A band's least share of the information."""
        return FEWEST_EVENTS / _events(self.banded.layout, self.banded.data) / self.rows.mean()

    @property
    def cases_per_weight(self) -> float:
        return self.banded.data.copies.sum() / self.banded.data.weight.sum()

    def cuts(self, direction: Direction) -> list[int]:
        return best_cuts(self.excess, self.information, direction, self.least)

    def edges(self, direction: Direction) -> list[float]:
        return [self.grid[cut - 1] for cut in sorted(self.cuts(direction))]

    def shape(self) -> np.ndarray:
        unit = self.cases_per_weight
        return simple_shape(unit * self.excess.sum(0), unit * self.information.sum(0))

    def follows(self, shape: np.ndarray) -> bool:
        """Whether the bands that it has so far do."""
        cuts = np.searchsorted(self.grid, _band(self.banded.layout, self.column).edges) + 1
        steps = band_steps(self.excess.sum(0), self.information.sum(0), cuts.tolist())
        return bool((np.diff(steps) * shape >= 0).all())

    def simplest_shape(self, own: np.ndarray) -> Direction:
        """That of its `own` failure rates, or else another simple one, or else none."""
        chosen: Direction = own
        best = self.held_out(own)
        for other in (self.shape(), 0):
            gained = self.held_out(other)
            if chosen is own and _is_clear(gained - best):
                # Fitted again, the other features may make up for it.
                plain = self.banded.cut_at({self.column: self.edges(own)})
                again = self.of(plain, self.column, self.grid, self.folds, _trial_fit(plain))
                best = again.held_out(own)
            if _is_clear(gained - best):
                chosen, best = other, gained
        return chosen

    def held_out(self, direction: Direction) -> np.ndarray:
        """The AUC, and minus the deviance, of each fold in bands that the others chose."""
        family, data = self.banded.layout.family, self.banded.data
        number = len(self.cuts(direction))
        found = []
        for k, share in enumerate(self.folds.T):
            rest = [np.delete(sums, k, 0).sum(0) for sums in (self.excess, self.information)]
            margin = self.margin.copy()
            cuts = cuts_in_order(rest[0], rest[1], direction, self.least)[:number]
            margin[self.rows] += band_steps(rest[0], rest[1], cuts)[self.cell]
            held = share > 0
            y, weight, margin = data.y[held], (share * data.weight)[held], margin[held]
            deviance = weight @ family.deviance(y, family.mean(margin))
            found.append([_auc(margin, y, weight) / FOLDS, -deviance * self.cases_per_weight])
        return np.sum(found, axis=0)


def _in_simple_shapes(
    banded: _Banded, grids: Edges, folds: np.ndarray, directions: Directions
) -> tuple[_Banded, Directions]:
    """A column follows its own failure rates, unless another shape does clearly better."""
    directions, trial = dict(directions), _trial_fit(banded)
    flat = np.zeros(len(banded.data))
    for column in sorted(grids, key=lambda column: folded(banded.layout.features[column].name)):
        if directions[column] or not (grid := grids[column]):
            continue
        search = _Search.of(banded, column, grid, folds, trial)
        own = _Search.of(banded, column, grid, folds, (flat, {column: flat})).shape()
        if search.follows(own):  # so no other shape is in question, and the trial still holds
            directions[column] = own
            banded = banded.cut_at({column: search.edges(own)})
            continue
        directions[column] = search.simplest_shape(own)
        banded = banded.cut_at({column: search.edges(directions[column])})
        trial = _trial_fit(banded)
    return banded, directions


def _is_clear(gain: np.ndarray) -> bool:
    return bool(gain[0] > WORTH_REVERSING and gain[1] > BEYOND_LUCK)


def _auc(margin: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
    """Margins within 0.005 of each other count as tied, which spares a sort."""
    rank = ((np.clip(margin, -15, 15) + 15) * 200).astype(np.intp)
    failures, successes = np.bincount(rank, weight * y), np.bincount(rank, weight * (1 - y))
    pairs = failures.sum() * successes.sum()
    return failures @ (np.cumsum(successes) - successes / 2) / pairs if pairs else 0.5


def _trial_fit(banded: _Banded) -> Trial:
    """Main effects only."""
    layout, data = banded.layout, banded.data
    alone = [feature.model_copy(update={"partners": []}) for feature in layout.features]
    columns = sorted({column for stage in layout.stage_columns for column in stage})
    # A little ridge keeps a level with no event finite, and shares an effect between twin columns.
    penalty = 0.1 / data.copies.sum()
    plan = StagePlan.of(columns, "glm", {"alpha": penalty}, seed=0)
    offset = data.offset + score_margin(layout, data.x)
    stage, margin = Stage.fit(
        layout.model_copy(update={"features": alone}), plan, data, offset, Notes()
    )
    glm = stage.learner
    assert isinstance(glm, GLM)
    effects = stage.scale * glm.design.effects(glm.coefficients, data.x[:, columns])
    return offset + margin, dict(zip(columns, effects.T, strict=True))


def _events(layout: Layout, data: Observations) -> float:
    """How many claims the rows hold, or cases of the rarer class."""
    family, y, copies = layout.family, data.y, data.copies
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
    banded: _Banded, grids: Edges, directions: Directions, asked: Mapping[str, int]
) -> Edges:
    """Beside the other features' final bands, a step may go against its direction after all."""
    held = {_band(banded.layout, c).name: c for c in grids if grids[c] and np.any(directions[c])}
    if not held:
        return {}
    layout = with_work_for_learner(banded.layout, banded.options, notes=Notes())
    layout = with_ordered_bands(layout, asked)
    kept = {}
    for stage in fit_stages(layout, banded.options, banded.data, notes=Notes())[0]:
        for place, feature in enumerate(stage.learner.features):
            if (column := held.get(feature.name)) is None:
                continue
            edges, grid = _band(banded.layout, column).edges, grids[column]
            ways = np.broadcast_to(directions[column], len(grid))[np.searchsorted(grid, edges)]
            if (wrong := wrong_edge(stage.learner, place, ways)) is not None:
                kept[column] = edges[:wrong] + edges[wrong + 1 :]
    return kept
