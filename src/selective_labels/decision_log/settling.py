"""Have the latest cases had time to fail? If not, they fail less than earlier cases like them."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from selective_labels.core.errors import InputError
from selective_labels.core.keys import intervals_of, paired, renumber, sums_by
from selective_labels.decision_log.book import Book
from selective_labels.decision_log.cell_sums import as_evidence, design_effect
from selective_labels.decision_log.incumbent import Incumbent
from selective_labels.decision_log.periods import day_name

# The outcomes are cut where these shares of them are still to come.
LATEST_SHARES = (1 / 2, 1 / 3, 1 / 6, 1 / 12, 1 / 24)
LAST_HALF, LAST_THIRD, LAST_SIXTH, SPANS = 1, 2, 3, len(LATEST_SHARES) + 1
LEVEL, LEVEL_TO_REFUSE = 0.01, 0.001
BAND_WIDTH = 0.2  # of a like incumbent, in standard deviations


class Shortfall(NamedTuple):
    """Of failures among the latest cases, by Mantel and Haenszel's test."""

    p_value: float
    ratio: float  # of their failure rate to that of the earlier cases
    since: int  # a day

    @classmethod
    def of(cls, counts: np.ndarray, since: int, clustering: float) -> Self:
        """`counts` is cells × (earlier, latest) × (succeeded, failed)."""
        counts = counts[counts.sum(axis=2).all(axis=1)].astype(float)
        (earlier, latest), failures = counts.sum(axis=2).T, counts[..., 1].T
        cases, failed = earlier + latest, failures.sum(axis=0)
        variance = np.sum(
            earlier * latest * failed * (cases - failed) / (cases**2 * np.maximum(cases - 1, 1))
        )
        if variance == 0:
            return cls(1, 1, since)
        now, before = np.sum(failures[1] * earlier / cases), np.sum(failures[0] * latest / cases)
        p_value = ndtr((now - before + 0.5) / np.sqrt(clustering * variance))
        return cls(p_value, now / max(before, 1e-300), since)

    def __str__(self) -> str:
        return (
            f"The cases since {day_name(self.since)} fail {self.ratio:.0%} as often as earlier "
            "ones like them."
        )


def late_shortfall(
    book: Book, incumbent: Incumbent | None, matures_after: int | None
) -> Shortfall | None:
    """The clearest, if any is beyond chance. Refuses a book that is too young for any figure.

    Failures that are still arriving fall away toward the end of a log, while risk changes slowly.
    So a refusal compares the last sixth with the cases just before it. Nor can a rescaled
    incumbent cause one, since the failures must be as few with no regard to it. A `matures_after`
    answers the question, but one that is far too short is refused all the same.
    """
    decisions, seen = book.decisions, np.flatnonzero(book.decisions.observed)
    assert book.day is not None
    day, failed = book.day[seen], decisions.failed[seen]
    later = len(day) - np.cumsum(sums_by(day - day.min()))  # than each day
    starts = day.min() + 1 + np.abs(later - np.outer(LATEST_SHARES, [len(day)])).argmin(axis=1)
    outcome = paired(intervals_of(day, starts), failed, 2)
    cell = kind = paired(decisions.stratum[seen], book.automatic[seen], 2)
    if incumbent:
        band = np.floor(incumbent.normal_score[seen] / BAND_WIDTH).astype(np.int8)
        cell = paired(kind, band - band.min(), int(np.ptp(band)) + 1)
    clustering, worth = 1.0, None
    if decisions.count is not None:
        worth = as_evidence(decisions.count[seen], failed)
    if decisions.cluster is not None:
        clustering = design_effect(failed - failed.mean(), decisions.cluster[seen])

    def summed(cell: np.ndarray) -> np.ndarray:
        keys, cell = renumber(cell)
        counts = sums_by(paired(cell, outcome, 2 * SPANS), worth, len(keys) * 2 * SPANS)
        return counts.reshape(-1, SPANS, 2)

    def shortfall(counts: np.ndarray, first: int, latest: int) -> Shortfall:
        spans = [counts[:, first:latest].sum(axis=1), counts[:, latest:].sum(axis=1)]
        return Shortfall.of(np.stack(spans, axis=1), starts[latest - 1], clustering)

    like = summed(cell)
    last = shortfall(like, LAST_HALF, LAST_SIXTH)
    is_young = last.p_value < LEVEL_TO_REFUSE and last.ratio < 0.5
    if is_young and shortfall(summed(kind), LAST_HALF, LAST_SIXTH).ratio < 0.5:
        remedy = "Give" if matures_after is None else "Lengthen"
        raise InputError(
            f"{last} They seem too young to have failed, and to count them as successes would "
            f"make every figure wrong. {remedy} `matures_after`, the days that an outcome takes. "
            "With `failed_on` too, the open cases are kept. "
            'If every outcome is final, give `assume="settled"`.'
        )
    if matures_after is not None:
        return None
    tests = [shortfall(like, 0, latest) for latest in range(LAST_THIRD, SPANS)]
    return min(tests) if min(tests).p_value < LEVEL / len(tests) else None
