"""A cut-off in the form in which a person can follow it."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Literal, Self

import numpy as np

from selective_labels.decision_log.columns import Score

FEWEST_DIGITS = 5
NEGLIGIBLE = 5e-5  # of the log: half of the last digit that a report shows


@dataclass(frozen=True)
class Rule:
    """Accept every safer score, and by lot a `share` of the cases that score just the `cutoff`."""

    cutoff: float  # in the score's own units; infinite if it falls among the unscored
    share: float
    higher_is_safer: bool
    unscored: Literal["riskiest", "safest"] | None  # how they rank, if there are any
    is_last: bool  # the score is graded, and no case has a riskier grade

    @classmethod
    def of(cls, score: Score, weight: np.ndarray, cutoff: float, share: float = 1.0) -> Self:
        """The cut-off is rounded only as far as leaves every case of the log on its side."""
        risk, at = score.risk, score.as_risk(cutoff)
        tied = weight[risk == at]
        if len(tied) <= 1 or (1 - share) * tied.sum() <= NEGLIGIBLE * weight.sum():
            share = 1.0
        if np.isfinite(at):
            end = np.min(risk, where=risk > at, initial=np.inf)
            end = end if share == 1 else np.nextafter(at, np.inf)
            cutoff = next(c for c in _roundings(cutoff) if at <= score.as_risk(c) < end)
        is_last = share < 1 and not np.any((risk > at) & np.isfinite(risk))
        return cls(float(cutoff), float(share), score.higher_is_safer, score.unscored, is_last)


def _roundings(value: float) -> Iterator[float]:
    """Ever longer decimals on either side of it, the nearest first."""
    for digits in range(FEWEST_DIGITS, 17):
        yield float(f"{value:.{digits}g}")
        for way in (ROUND_CEILING, ROUND_FLOOR):
            yield float(Context(digits, way).create_decimal(value))
    yield value
