"""Rank cases by what they are expected to lose, for books where price follows risk."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from selective_labels.core.errors import InputError
from selective_labels.decision_log.columns import Score
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.money import refuse_realised
from selective_labels.decision_log.options import LogOptions
from selective_labels.decision_log.ranking import Cutoff
from selective_labels.files.table import Table

DIGITS = 10  # so that rounding splits no tie
SAME = 1e-8  # chances this close give the same rank


class Prices(NamedTuple):
    """Of each case, for each unit of its amount."""

    earns: np.ndarray
    costs: np.ndarray

    @classmethod
    def of(cls, log: DecisionLog, rows: np.ndarray | slice = slice(None)) -> Self:
        assert log.money is not None
        money, weight = log.money.take(rows), log.decisions.weights[rows]
        return cls(*((v / weight).round(DIGITS) for v in (money.earns, money.costs)))

    def expected_loss(self, probability: np.ndarray) -> Score:
        """An unscored case keeps its end of the ranking."""
        return Score((probability * (self.costs + self.earns) - self.earns).round(DIGITS))

    def kept_if_shuffled(
        self, cutoff: Cutoff, probability: np.ndarray, block: np.ndarray
    ) -> np.ndarray:
        """Cut-offs × cases: each one's chance of being kept, with any probability of its block."""
        keys, size = np.sort(8.0 * block + probability.clip(-2, 2)), np.bincount(block)
        most = (cutoff.score + self.earns) / (self.costs + self.earns)
        most = 8.0 * block + np.where(np.isinf(most), most.clip(-2, 2), most.clip(-1.5, 1.5))
        below, up_to = (keys.searchsorted(most + step) for step in (-SAME, SAME))
        before = (np.cumsum(size) - size)[block]
        return (below - before + cutoff.fraction * (up_to - below)) / size[block]


def probability_of(name: str, score: Score) -> np.ndarray:
    if not score.is_probability:
        raise InputError(
            f'`rank_by="profit"` needs a probability, but {name!r} does not lie from 0 to 1.'
        )
    return score.risk + score.higher_is_safer


def checked_prices(table: Table, log: DecisionLog, options: LogOptions) -> Prices:
    """Every case needs both sums, as they were known at the decision."""
    used = replace(table.aside(), frame=table.frame.iloc[log.row])
    refuse_realised(
        used, options, log.decisions, log.live.lives if log.live else None, "rank cases"
    )
    prices = Prices.of(log)
    given = [sums for sums in (options.earns, options.costs) if isinstance(sums, str)]
    for column, values in zip((options.earns, options.costs), prices, strict=True):
        if (missing := np.isnan(values)).any():
            used.refuse(column, missing, "is missing, and `rank_by` needs it for every case.")
    if (wrong := prices.earns + prices.costs <= 0).any():
        if not given:
            raise InputError("By `earns` and `costs`, a failure is no worse than a success.")
        used.refuse(given[0], wrong, "makes a failure no worse than a success.")
    return prices
