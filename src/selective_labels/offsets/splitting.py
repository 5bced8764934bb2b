"""Split a run of cells into bands, as many as do best on held-out rows.

A cell's `excess` and `information` are its sums of the log-likelihood's slope and curvature. For
counts they are actual less expected, and expected. Their ratio is the step that the cell asks for.
"""

import numpy as np

MOST_BANDS = 10


def best_cuts(
    excess: np.ndarray, information: np.ndarray, direction: int, least: float
) -> list[int]:
    """The first cell of each band but the lowest. The arrays are folds × cells.

    A band holds at least the share `least` of the information, and steps follow any `direction`.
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
