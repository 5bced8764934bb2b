"""AUC and KS from counts of failures and successes by score, and their bounds.

Every array has an entry for each distinct score, lowest risk first. Counts may be fractions.
`auc` and `ks` also take a row for each of several logs.
"""

from bisect import bisect_left
from typing import Any

import numpy as np

MOST_TRIED = 2**16  # counts of unseen failures; between them a metric moves by about 1e-5


def auc(failures: np.ndarray, successes: np.ndarray) -> Any:
    """The chance that a failure is rated riskier than a success. A tie counts half."""
    successes = _shares(successes)
    return np.sum(_shares(failures) * (np.cumsum(successes, axis=-1) - successes / 2), axis=-1)


def ks(failures: np.ndarray, successes: np.ndarray) -> Any:
    """The most by which a cut-off's share of the successes exceeds its share of the failures."""
    return np.cumsum(_shares(successes) - _shares(failures), axis=-1).max(axis=-1, initial=0)


def auc_bounds(
    failures: np.ndarray, successes: np.ndarray, unseen: np.ndarray
) -> tuple[float, float]:
    """If k unseen cases fail, it is lowest when they are the k safest, and highest the other way.

    By Mann and Whitney, AUC = (the failures' sum of mid-ranks − F²/2) / (F·S), for F failures and
    S successes. The extremes are then taken over k.
    """
    size = failures + successes + unseen
    rank, total = np.cumsum(size) - size / 2, int(unseen.sum())
    k = np.linspace(0, total, min(total, MOST_TRIED) + 1).round()
    counted, rank_sum = (np.append(0, np.cumsum(terms)) for terms in (unseen, unseen * rank))
    safest = np.interp(k, counted, rank_sum)
    riskiest = rank_sum[-1] - np.interp(total - k, counted, rank_sum)
    failed = failures.sum() + k
    known, pairs = failures @ rank - failed**2 / 2, failed * (size.sum() - failed)
    return float(np.min((known + safest) / pairs)), float(np.max((known + riskiest) / pairs))


def ks_bounds(
    failures: np.ndarray, successes: np.ndarray, unseen: np.ndarray
) -> tuple[float, float]:
    """At a cut-off, the gap is widest if just the unseen cases above it fail.

    With k unseen failures, every gap is narrowest when they are the k safest. Raising k then
    narrows the gaps above those cases, and widens the gaps among them. So the least KS lies where
    the widest of each kind cross, which bisection finds.
    """
    failed, succeeded, hidden = (np.cumsum(counts) for counts in (failures, successes, unseen))
    total = int(hidden[-1])

    def gaps(k: np.ndarray | int, of_k_below: np.ndarray) -> np.ndarray:
        good = (succeeded + hidden - of_k_below) / (succeeded[-1] + total - k)
        return good - (failed + of_k_below) / (failed[-1] + k)

    def widest(k: int) -> tuple[float, float]:
        among, above = np.split(gaps(k, np.minimum(hidden, k)), [hidden.searchsorted(k, "right")])
        return among.max(initial=0), above.max(initial=0)

    crossing = bisect_left(range(total), True, key=lambda k: bool(np.greater_equal(*widest(k))))
    lowest = min(max(widest(k)) for k in (max(crossing - 1, 0), crossing))
    return float(lowest), float(gaps(total - hidden, np.zeros_like(hidden)).max(initial=0))


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300)
