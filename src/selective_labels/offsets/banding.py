"""Automatic bands: a few for each column, learned from the target beside the other features.

A trial GLM says what the other features explain. What they leave is summed between round edges,
and a tree splits those sums. Held-out rows say how often. The first round starts from one band
each, and the second from the first's bands. Starting from many would let two like columns fit
noise in opposite directions, and each would then seem to be needed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from math import ceil, log10
from typing import Self

import numpy as np

from selective_labels.core.errors import listing
from selective_labels.core.folds import FOLDS, deal_cases, shuffled_places
from selective_labels.core.notes import Notes
from selective_labels.core.text import folded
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
from selective_labels.terms.categories import Band
from selective_labels.terms.combinations import seen_combinations
from selective_labels.terms.levels import as_number

LEAST_SHARE = 0.01  # of the exposure, in a band
FINEST_SHARE = 0.001  # however little `min_level_share` asks for
ROUNDS = 2
FEWEST_EVENTS = 10  # that a band must be expected to hold

Edges = dict[int, list[float]]  # for columns of `x`
Unbanded = Mapping[int, np.ndarray]  # for columns of `x`, the numbers that their bands came from
MOST_BANDS = 10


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
    return deal_cases(problem.copies, place, seed) / problem.copies[:, None]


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


def best_cuts(
    excess: np.ndarray, information: np.ndarray, direction: int, least: float
) -> list[int]:
    """The first cell of each band but the lowest. The arrays are folds × cells.

    A cell's `excess` and `information` are its sums of the log-likelihood's slope and curvature.
    For counts they are actual less expected, and expected. Their ratio is the step that the cell
    asks for. A band holds at least the share `least` of the information, and steps follow any
    `direction`. There are as many as do best on held-out rows.
    """
    total_excess = excess.sum(axis=0)
    total_information = information.sum(axis=0)
    loss = np.zeros(MOST_BANDS)
    for held_excess, held_information in zip(excess, information, strict=True):
        rest = total_excess - held_excess, np.maximum(total_information - held_information, 0)
        cuts = _cuts_in_order(*rest, direction, least)
        for number in range(MOST_BANDS):
            step = _steps(*rest, cuts[:number])
            loss[number] += held_information @ step**2 - 2 * held_excess @ step
    return _cuts_in_order(total_excess, total_information, direction, least)[: np.argmin(loss)]


def _cuts_in_order(
    excess: np.ndarray, information: np.ndarray, direction: int, least: float
) -> list[int]:
    """The most useful first."""
    from sklearn.tree import DecisionTreeRegressor

    cells = np.flatnonzero(information > 1e-9 * information.sum())
    if least > 0.5 or len(cells) < 2:
        return []
    step = excess[cells] / information[cells]
    weight = information[cells] / information.sum()
    tree = DecisionTreeRegressor(
        max_leaf_nodes=MOST_BANDS,
        min_weight_fraction_leaf=least,
        monotonic_cst=[direction],
        random_state=0,
    )
    # In any unit, and without the rounding that the rows' order left, which would break ties.
    step = np.round(step / max(np.abs(step).max(), 1e-9), 7)
    nodes = tree.fit(cells[:, None], step, np.round(weight, 10)).tree_
    splits = np.flatnonzero(nodes.children_left > 0)
    as_grown = splits[np.argsort(nodes.children_left[splits])]
    return (nodes.threshold[as_grown].astype(int) + 1).tolist()


def _steps(excess: np.ndarray, information: np.ndarray, cuts: list[int]) -> np.ndarray:
    """For each cell, its band's."""
    band = np.searchsorted(sorted(cuts), np.arange(len(excess)), "right")
    known = np.bincount(band, information)
    return (np.bincount(band, excess) / np.where(known > 0, known, np.inf))[band]


def round_edges(values: np.ndarray, volume: np.ndarray, share: float) -> list[float]:
    """Round numbers, with at least `share` of the volume between neighbours and at both ends.

    The roundest are placed first, so 24.5 never crowds out 25. No outcome has a say in it.
    """
    distinct, place = np.unique(values, return_inverse=True)
    below = np.append(0, np.bincount(place, volume).cumsum())  # each distinct value, and then all
    least = share * below[-1] * (1 - 1e-9)  # so that rounding breaks no tie
    edges, stretches = [], [(0, len(distinct))]
    while stretches:
        start, end = stretches.pop()
        # The values that could be the first above an edge.
        first = np.searchsorted(below, below[start] + least)
        last = np.searchsorted(below, below[end] - least, "right") - 1
        if first <= last:
            edges.append(roundest(distinct[first - 1], distinct[last]))
            cut = int(np.searchsorted(distinct, edges[-1]))
            stretches += [(start, cut), (cut, end)]
    return sorted(edges)


def roundest(low: float, high: float) -> float:
    """The number above `low`, and at most `high`, that is a multiple of the largest 1 or 5."""
    top = ceil(log10(max(abs(low), abs(high))))
    for exponent in range(top, top - 15, -1):
        for step in (Decimal(5).scaleb(exponent), Decimal(1).scaleb(exponent)):
            nearest = int(_decimal(low) / step)
            for multiple in (nearest, nearest + 1):
                if low < (edge := float(multiple * step)) <= high:
                    return edge
    return float(high)


def _decimal(number: float) -> Decimal:
    return Decimal(repr(float(number)))
