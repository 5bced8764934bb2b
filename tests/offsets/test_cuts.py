"""The search for cuts and shapes, against scikit-learn's tree and SciPy's isotonic regression."""

import numpy as np
import pytest
from scipy.optimize import isotonic_regression
from sklearn.tree import DecisionTreeRegressor

from selective_labels.offsets.cuts import MOST_BANDS, cuts_in_order
from selective_labels.offsets.shapes import CLEAR_TURN, simple_shape


def cells(seed, rows=20, size=60):
    """Steps along a noisy wave."""
    rng = np.random.default_rng(seed)
    information = rng.gamma(2, 10, (rows, size))
    wave = np.sin(np.linspace(0, rng.uniform(1, 6, rows), size).T + rng.uniform(0, 6, (rows, 1)))
    return information * 0.4 * wave + rng.normal(0, np.sqrt(information)), information


@pytest.mark.parametrize("direction", [0, 1, -1])
@pytest.mark.parametrize("least", [0.001, 0.08, 0.4])
def test_cuts_are_those_of_a_tree_that_grows_best_first(direction, least):
    excess, information = cells(0)
    information[np.random.default_rng(1).random(information.shape) < 0.2] = 0
    found = cuts_in_order(excess, information, direction, least)
    for cuts, total, weight in zip(found, excess, information, strict=True):
        known = np.flatnonzero(weight)
        tree = DecisionTreeRegressor(
            max_leaf_nodes=MOST_BANDS, min_weight_fraction_leaf=least, monotonic_cst=[direction]
        )
        nodes = tree.fit(known[:, None], total[known] / weight[known], weight[known]).tree_
        splits = np.flatnonzero(nodes.children_left > 0)
        expected = nodes.threshold[splits[np.argsort(nodes.children_left[splits])]] // 1 + 1
        assert cuts[cuts < len(weight)].tolist() == expected.tolist()


def test_equal_steps_are_never_cut_apart():
    information = cells(2)[1]
    excess = information * np.repeat([-0.9, 1.0, 0.93], 20)
    found = cuts_in_order(excess, information, 0, 0.001)
    assert found.tolist() == [[20, 40, *[60] * (MOST_BANDS - 3)]] * len(found)


def test_the_simple_shape_is_the_best_of_every_turn():
    def gain(total, weight, turn, way):
        sides = (slice(turn), way < 0), (slice(turn, None), way > 0)
        steps = [
            isotonic_regression((total / weight)[side], weights=weight[side], increasing=rises).x
            for side, rises in sides[not turn :]
        ]
        return round(total @ np.concatenate(steps), 6) - CLEAR_TURN * (turn > 0)

    turns = []
    for total, weight in zip(*cells(3), strict=True):
        shapes = [(turn, way) for turn in range(59) for way in (1, -1)]
        turn, way = max(shapes, key=lambda shape: gain(total, weight, *shape))
        assert simple_shape(total, weight).tolist() == [-way] * turn + [way] * (59 - turn)
        turns.append(turn > 0)
    assert set(turns) == {True, False}
