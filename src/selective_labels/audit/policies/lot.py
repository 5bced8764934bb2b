"""The lot among like cases, which a score must beat before any gain is credited to it.

Turning down any cases saves failures, and turning down those of a bad year or a bad product saves
more. So the lot turns down just as much as the score does in each *block*: the cases of one period,
stratum and kind of decider that have a like incumbent. With sᵢ for whether the score turns case i
down, less the share that it turns down in i's block,

    the score's lead = Σ sᵢ·lossᵢ,   and its variance = Σ sᵢ²·rᵢ² / (1 − hᵢ),

where rᵢ is the loss beyond the block's usual, and hᵢ is the case's part of its block.

A ranking by expected loss drops thin margins, which pays with no model at all. There the lot keeps
each case's prices and shuffles the probabilities inside its block, and rᵢ is the whole loss.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from selective_labels.audit.policies.prices import Prices
from selective_labels.core.keys import band_numbers, compact, paired, renumber, sums_by
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.cell_sums import CellSums
from selective_labels.decision_log.decisions import REJECTED, SUCCEEDED, UNKNOWN, outcomes
from selective_labels.decision_log.leniency import LenientGroup
from selective_labels.decision_log.money import typical
from selective_labels.decision_log.pending import Pending
from selective_labels.decision_log.ranking import Cutoff
from selective_labels.methods.curve import critical_value
from selective_labels.methods.policy import Gain

# A band of the incumbent is this many standard deviations over the cube root of the cases. What is
# left of the incumbent inside one then stays under half a standard error, at any size.
BAND_WIDTH = 4


class Lead(NamedTuple):
    """A score's lead over the lot, as a share of all cases, at each of some cut-offs."""

    bounds: Gain  # with unknown outcomes as expected, and at either extreme
    error: np.ndarray
    units: float

    def gain(self, confidence: float) -> Gain:
        margin = critical_value(confidence, self.units) * self.error
        return Gain(self.bounds.value, self.bounds.low - margin, self.bounds.high + margin)

    def is_clear(self, confidence: float, tries: int) -> np.ndarray:
        """Of so many useless scores and cut-offs, no more than one in all may pass by luck."""
        return self.gain(1 - (1 - confidence) / tries).low > 0


@dataclass(frozen=True)
class Lot:
    """Arrays have an entry for each case that takes part, in order of score."""

    score: np.ndarray
    block: np.ndarray
    weight: np.ndarray
    losses: list[np.ndarray]  # as expected and, if any outcome is unknown, at the least and most
    cluster: np.ndarray | None
    total: float  # the weight of all cases
    pending: Pending | None
    stake: np.ndarray  # what an open case's failure would add to its loss
    priced: tuple[Prices, np.ndarray] | None  # and the probabilities, if the score is of both

    @classmethod
    def of(
        cls,
        cases: Cases,
        among: LenientGroup | None = None,
        in_money: bool = False,
        with_trial: bool = False,
    ) -> Self:
        """Among the accepted cases, or a group's. `with_trial` adds those that a trial drew."""
        log, state, chance = cases.log, cases.state, cases.expected_failed
        if with_trial and log.trial:
            drawn = log.trial.outcome[cases.row]
            state, chance = np.maximum(state, drawn), chance + outcomes(drawn, cases.pending)
        weight = cases.weights if among is None else cases.weights_in(among)
        taken = np.flatnonzero((state != REJECTED) & (weight > 0))
        rows, part, chances = cases.rows_at(taken), cases.part[taken], [chance[taken]]
        if (unknown := state[taken] == UNKNOWN).any():
            chances += [np.where(unknown, outcome, chances[0]) for outcome in (0, 1)]
        if in_money and cases.money:
            money, stands_for = cases.money.take(taken), 1 if among is None else among.weight[part]
            losses = [-stands_for * money.profit(c) for c in chances]
            stake = stands_for * (money.earns + money.costs)
        else:
            stake = weight[taken]
            losses = [stake * c for c in chances]
        losses[1:] = np.sort(losses[1:], axis=0)
        block = paired(log.held_out.stratum, log.held_out.accepted, 2)[part]
        if log.incumbent:
            band = np.floor(log.incumbent.normal_score[rows] * np.cbrt(len(rows)) / BAND_WIDTH)
            block = paired(block, compact(band - band.min()), int(np.ptp(band)) + 1)
        probability = cases.probability
        return cls(
            *(cases.score[taken], renumber(block)[1], weight[taken], losses),
            cluster=None if cases.cluster is None else cases.cluster[taken],
            total=float(weight.sum()),
            pending=cases.pending and cases.pending[taken].only(state[taken] == SUCCEEDED),
            stake=stake,
            priced=None if probability is None else (Prices.of(log, rows), probability[taken]),
        )

    def lead(self, cutoff: Cutoff) -> Lead:
        """Two typical losses' worth of variance keeps a handful of cases from deciding."""
        cutoff = Cutoff(*(np.reshape(part, (-1, 1)) for part in cutoff))
        sums, beyond = self._shuffled(cutoff, *self.priced) if self.priced else self._drawn(cutoff)
        expected, *extremes = map(sums.sum, self.losses)
        least, most = extremes or (expected, expected)
        up, down = beyond.clip(0), beyond.clip(None, 0)
        bounds = beyond @ expected, up @ least + down @ most, up @ most + down @ least
        floor = 2 * (typical(np.abs(self.losses[0])) or typical(self.weight)) ** 2
        error = np.sqrt(sums.variance(beyond) + floor)
        return Lead(Gain(*np.divide(bounds, self.total)), error / self.total, self._units)

    def _drawn(self, cutoff: Cutoff) -> tuple[CellSums, np.ndarray]:
        """The sums of r / √(1 − h) over cells of cases, and each cut-off's s for each cell."""
        block, weight, loss = self.block, self.weight, self.losses[0]
        ends = [np.searchsorted(self.score, cutoff.score.ravel(), s) for s in ("left", "right")]
        edges = np.unique([0, len(block), *np.concatenate(ends)])
        runs, size = len(edges) - 1, sums_by(block, weight)
        part = weight / size[block]
        residual = (loss - part * sums_by(block, loss)[block]) / np.sqrt(1 + 1e-9 - part)
        cell = paired(block, band_numbers(edges), runs)
        sums = self._sums(cell, len(size) * runs, residual)
        turned_down = 1 - cutoff.kept(self.score[edges[:-1]])  # cut-offs × runs
        by_lot = turned_down @ sums.sum(weight).reshape(-1, runs).T / size  # cut-offs × blocks
        return sums, (turned_down[:, None] - by_lot[..., None]).reshape(len(by_lot), -1)

    def _shuffled(
        self, cutoff: Cutoff, prices: Prices, probability: np.ndarray
    ) -> tuple[CellSums, np.ndarray]:
        """The same, where each case is a cell."""
        by_lot = prices.kept_if_shuffled(cutoff, probability, self.block)
        sums = self._sums(np.arange(len(self.block)), len(self.block), self.losses[0])
        return sums, by_lot - cutoff.kept(self.score)

    def _sums(self, cell: np.ndarray, cells: int, loss: np.ndarray) -> CellSums:
        return CellSums(cell, cells, self.cluster, loss, pending=self.pending, stakes=[self.stake])

    @property
    def _units(self) -> float:
        whole = CellSums(np.zeros(len(self.weight), np.int8), 1, self.cluster, self.weight)
        return whole.effective_units(np.ones(1)).item()
