"""AUC and KS from counts of failures and successes by score, and their bounds.

Every array has an entry for each distinct score, lowest risk first. Counts may be fractions.
"""

from bisect import bisect_left

import numpy as np

MOST_TRIED = 2**16  # counts of unseen failures; between them a metric moves by about 1e-5


def auc(failures: np.ndarray, successes: np.ndarray) -> float:
    """The chance that a failure is rated riskier than a success. A tie counts half."""
    return float(failures @ _share_below(successes) / failures.sum())


def ks(failures: np.ndarray, successes: np.ndarray) -> float:
    """The most by which a cut-off's share of the successes exceeds its share of the failures."""
    return float(max(_gaps(failures, successes).max(), 0))


def auc_influence(failures: np.ndarray, successes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How one more failure, and one more success, at each score would move it (DeLong's)."""
    area = auc(failures, successes)
    return (
        (_share_below(successes) - area) / failures.sum(),
        (1 - _share_below(failures) - area) / successes.sum(),
    )


def ks_influence(failures: np.ndarray, successes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same, at the best cut-off: a maximum does not move with it, to first order."""
    kept = np.arange(len(failures)) <= np.argmax(_gaps(failures, successes))
    of_failure, of_success = ((kept - c @ kept / c.sum()) / c.sum() for c in (failures, successes))
    return -of_failure, of_success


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


def _share_below(counts: np.ndarray) -> np.ndarray:
    return (np.cumsum(counts) - counts / 2) / counts.sum()


def _gaps(failures: np.ndarray, successes: np.ndarray) -> np.ndarray:
    return np.cumsum(successes / successes.sum() - failures / failures.sum())
