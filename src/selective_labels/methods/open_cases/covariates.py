"""What the hazard knows of a case beside its age and date.

Filled-in outcomes vary only with what the hazard knows. So it is given all that a table compares:
the scores, the incumbent, leniency, amounts, strata and subgroups.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from selective_labels.core.keys import compact
from selective_labels.decision_log.decision_log import DecisionLog

# The priors' standard deviations, in the log of the hazard.
SLOPE, BEND, CHANGE_WITH_AGE, CHANGE_WITH_VINTAGE, LEVEL = 1.0, 0.1, 0.2, 0.05, 0.4
QUANTILES = (np.arange(400) + 0.5) / 400
MOST_LEVELS = 100  # of one column; rarer ones share the mean
MOST_CROSSED = 30  # numbers; the fit's time grows as the square of its columns

Risks = Sequence[np.ndarray | pd.Categorical]  # scores or features
Values = Callable[[np.ndarray], np.ndarray]  # of some rows


class Number(NamedTuple):
    factors: list[Values]
    prior: float
    ages: bool = False  # its slope may change with age


@dataclass(frozen=True)
class Covariates:
    numbers: list[Number]
    categories: list[np.ndarray]  # each case's level, or 0 for a rare one

    @classmethod
    def of(cls, log: DecisionLog, risks: Risks, rows: np.ndarray) -> Self:
        """Scales are learned on the `rows`."""
        assert log.live is not None
        columns = list(risks)
        if log.incumbent:
            columns.append(log.incumbent.score.risk)
        if log.decisions.amount is not None:
            columns.append(log.decisions.amount)
        levels = [log.live.stratum, *(group.codes for group in log.groups.values())]
        if log.trial:
            levels.append(log.decisions.accepted)
        numbers, ranks = [], []
        for column in columns:
            if isinstance(column, pd.Categorical):
                levels.append(column.codes + 1)
                continue
            levels.append(~np.isfinite(column))
            ranks.append(rank := _normal_score(column, rows))
            numbers += [Number([rank], SLOPE, ages=True), Number([rank, rank], BEND)]
        age, ranks = (
            _normal_score(log.live.lives.age, rows),
            ranks if len(ranks) <= MOST_CROSSED else [],
        )
        numbers += [Number([rank, age], CHANGE_WITH_VINTAGE) for rank in ranks]
        if log.people_decided:
            levels.append(log.peoples_parts[log.held_out.of_case])
            numbers += _of_leniency(log, ranks)
        varied = (codes for codes in map(compact, levels) if np.ptp(codes[rows]))
        return cls(numbers, [_common(codes, rows) for codes in varied])

    def at(self, rows: np.ndarray) -> np.ndarray:
        found = {of: of(rows) for of in {of for number in self.numbers for of in number.factors}}
        columns = np.ones((len(self.numbers), len(rows)))
        for column, number in zip(columns, self.numbers, strict=True):
            for of in number.factors:
                column *= found[of]
        return columns.T


def _normal_score(values: np.ndarray, rows: np.ndarray) -> Values:
    """Of each rank, which tames skew and special codes. A gap is put in the middle."""
    known = values[rows][np.isfinite(values[rows])]
    quantiles = np.quantile(known if len(known) else [0], QUANTILES, method="inverted_cdf")
    knots, tied = np.unique(quantiles, return_inverse=True)
    scores = np.bincount(tied, ndtri(QUANTILES)) / np.bincount(tied)

    def of(some: np.ndarray) -> np.ndarray:
        codes, distinct = pd.factorize(values[some])  # a hash is far quicker than a search
        return np.append(scores[knots[:-1].searchsorted(distinct)], 0)[codes]

    return of


def _of_leniency(log: DecisionLog, ranks: list[Values]) -> Iterator[Number]:
    """Lenient people accept worse risks, the more so where the case looks risky."""
    parts, people = log.held_out, log.peoples_parts

    def of_case(by_part: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return by_part[parts.of_case[rows]]

    spread = np.sqrt(np.average(parts.leniency**2, weights=parts.cases * people))
    leniency: Values = partial(of_case, people * parts.leniency / (spread or 1))
    yield Number([leniency], SLOPE, ages=True)
    yield from (Number([leniency, other], BEND) for other in [leniency, *ranks])


def _common(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    uses = np.bincount(codes[rows], minlength=int(codes.max()) + 1)
    common = np.argsort(-uses, kind="stable")[: min(np.count_nonzero(uses), MOST_LEVELS)]
    level = np.zeros(len(uses), np.int8)
    level[common] = 1 + np.arange(len(common))
    return level[codes]
