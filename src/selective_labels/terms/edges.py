"""Where automatic bands may be cut. No outcome has a say in it."""

from decimal import Decimal
from math import ceil, log10

import numpy as np


def round_edges(values: np.ndarray, volume: np.ndarray, share: float) -> list[float]:
    """Round numbers, with at least `share` of the volume between neighbours and at both ends.

    The roundest are placed first, so 24.5 never crowds out 25.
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
