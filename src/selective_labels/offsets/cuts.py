"""Where to cut a column: round numbers along it, and those among them that part its risks best."""

from decimal import Decimal
from math import ceil, log10

import numpy as np

from selective_labels.offsets.shapes import shaped_steps

MOST_BANDS = 10

Direction = int | np.ndarray  # 1, −1 or 0 for every edge, or a shape


def best_cuts(
    excess: np.ndarray, information: np.ndarray, direction: Direction, least: float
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
        cuts = cuts_in_order(*rest, direction, least)
        for number in range(MOST_BANDS):
            step = band_steps(*rest, cuts[:number])
            loss[number] += held_information @ step**2 - 2 * held_excess @ step
    return cuts_in_order(total_excess, total_information, direction, least)[: np.argmin(loss)]


def cuts_in_order(
    excess: np.ndarray, information: np.ndarray, direction: Direction, least: float
) -> list[int]:
    """The most useful first."""
    from sklearn.tree import DecisionTreeRegressor

    cells = np.flatnonzero(information > 1e-9 * information.sum())
    if least > 0.5 or len(cells) < 2:
        return []
    step = excess[cells] / information[cells]
    if isinstance(direction, np.ndarray):  # any bands of such steps have their shape
        step, direction = shaped_steps(excess, information, direction)[cells], 0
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


def band_steps(excess: np.ndarray, information: np.ndarray, cuts: list[int]) -> np.ndarray:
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
