"""Automatic bands: a few for each column, learned from the target beside the other features.

A trial GLM says what the other features explain. What they leave is summed between round edges,
and a tree splits those sums. Held-out rows say how often. The first round starts from one band
each, and the second from the first's bands. Starting from many would let two like columns fit
noise in opposite directions, and each would then seem to be needed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from selective_labels.core.errors import listing
from selective_labels.core.folds import FOLDS, shuffled_places
from selective_labels.core.notes import Note, Notes
from selective_labels.core.text import folded
from selective_labels.offsets.learners.glm import GLM
from selective_labels.offsets.learners.problem import is_whole
from selective_labels.offsets.model import Stage, fit_stages, score_margin
from selective_labels.offsets.monotone import asked_directions, with_ordered_bands, wrong_edge
from selective_labels.offsets.observations import Observations
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.plans import Layout, StagePlan, plans, with_work_for_learner
from selective_labels.offsets.splitting import best_cuts
from selective_labels.terms.categories import Band
from selective_labels.terms.combinations import seen_combinations
from selective_labels.terms.edges import round_edges
from selective_labels.terms.levels import as_number

LEAST_SHARE = 0.01  # of the exposure, in a band
FINEST_SHARE = 0.001  # however little `min_level_share` asks for
ROUNDS = 2
FEWEST_EVENTS = 10  # that a band must be expected to hold

Edges = dict[int, list[float]]  # for columns of `x`
Unbanded = Mapping[int, np.ndarray]  # for columns of `x`, the numbers that their bands came from


def with_learned_bands(
    layout: Layout, options: ModelOptions, data: Observations, unbanded: Unbanded
) -> tuple[Layout, Observations]:
    """The layout with bands that only these rows had a say in, and the rows in those bands."""
    if not unbanded:
        return layout, data
    banded = _Banded(layout, options, data, unbanded).cut_at({c: [] for c in unbanded})
    staged = with_work_for_learner(layout, options, notes=Notes())
    directions = asked_directions(staged, plans(staged, options))
    share = max(options.min_level_share or LEAST_SHARE, FINEST_SHARE)
    grids = {column: banded.grid(column, share) for column in unbanded}
    folds = _fold_shares(banded)
    for _ in range(ROUNDS if len(unbanded) > 1 else 1):
        banded = banded.cut_at(_best_edges(banded, grids, folds, directions))
    while kept := _without_wrong_edges(banded, directions):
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


def band_notes(layout: Layout, unbanded: Unbanded) -> list[Note]:
    notes = Notes()
    bands = [_band(layout, column) for column in unbanded]
    if flat := [band.name for band in bands if not band.edges]:
        notes.add(
            "one_band",
            f"No split of {listing(flat, most=len(flat))} did better on held-out rows, so all "
            "ordinary values share one band.",
        )
    return notes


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


def _best_edges(
    banded: _Banded, grids: Edges, folds: np.ndarray, directions: Mapping[str, int]
) -> Edges:
    """Among those of `grids`. `folds` has each row's share in each fold."""
    layout, data = banded.layout, banded.data
    family, weight = layout.family, data.loss_weight
    least = FEWEST_EVENTS / _events(layout, data)
    margin, effects = _trial_fit(banded)
    edges: Edges = {}
    for column, values in banded.unbanded.items():
        if not (grid := grids[column]):
            edges[column] = []
            continue
        rows = banded.ordinary(column)
        y, others = data.y[rows], (margin - effects[column])[rows]
        slope, curvature = family.derivatives(
            y, others + family.best_intercept(y, others, weight[rows])
        )
        cell = np.searchsorted(grid, values[rows], "right")
        excess, information = (
            np.array([np.bincount(cell, each * fold[rows], len(grid) + 1) for fold in folds.T])
            for each in (-slope * weight[rows], curvature * weight[rows])
        )
        direction = directions.get(layout.features[column].name, 0)
        cuts = best_cuts(excess, information, direction, least / rows.mean())
        edges[column] = [grid[cut - 1] for cut in sorted(cuts)]
    return edges


def _trial_fit(banded: _Banded) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Main effects only: each row's margin, and each column's part in it."""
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
    if family.name == "binary":
        events = min(copies @ y, copies @ (1 - y))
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
    copies = np.rint(problem.copies).astype(np.int64)
    dealt = np.random.default_rng(seed).multinomial(copies[np.argsort(place)], [1 / FOLDS] * FOLDS)
    return dealt[place] / copies[:, None]


def _without_wrong_edges(banded: _Banded, directions: Mapping[str, int]) -> Edges:
    """Beside the other features' final bands, a step may go against its constraint after all."""
    bands = {_band(banded.layout, column).name: column for column in banded.unbanded}
    if not (constrained := bands.keys() & directions.keys()):
        return {}
    layout = with_work_for_learner(banded.layout, banded.options, notes=Notes())
    layout = with_ordered_bands(layout, directions)
    kept = {}
    for stage in fit_stages(layout, banded.options, banded.data, notes=Notes())[0]:
        for place, feature in enumerate(stage.learner.features):
            if feature.name not in constrained:
                continue
            if (wrong := wrong_edge(stage.learner, place, directions[feature.name])) is not None:
                edges = _band(banded.layout, column := bands[feature.name]).edges
                kept[column] = edges[:wrong] + edges[wrong + 1 :]
    return kept
