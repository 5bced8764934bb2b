"""Every best estimate's interval, from draws of the completed log.

A draw reweights the log's cells as another sample of cases would (the Bayesian bootstrap), moves
any open cases' failures and then the model's parameters to match, allows for its form, and draws
the unseen failures. A figure's interval is its spread over the draws, so it is for future cases
like these. The seed is fixed and only cells are drawn, so the same log always gives the same
interval, whatever its row order.

The fit's own error is not the whole doubt, because its form is never quite right. So each draw also
moves the probit of every reject's risk by

    LEVEL·ε₁ + TILT·ε₂·(its score − the rejects' mean)

and, where a rule rejected it, by (κ − 1)·(the rise in risk beyond the last accepted case). No log
shows κ. The estimate takes it as 1, but real risk flattens there more often than it steepens.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from selective_labels.decision_log.cell_sums import ForecastError
from selective_labels.decision_log.cutoff_history import ACCEPTS, AS_DECIDED, REFERS
from selective_labels.decision_log.decisions import (
    FAILED,
    IS_FAILED,
    IS_OBSERVED,
    IS_SUCCEEDED,
    REJECTED,
    STATES,
    UNKNOWN,
)
from selective_labels.methods.curve import Interval, critical_value
from selective_labels.methods.selection.bivariate import density
from selective_labels.methods.selection.cells import Cells
from selective_labels.methods.selection.probit import Probit

LEVEL, TILT = 0.05, 0.03  # standard deviations
FLATTER, STEEPER = 0.57, 0.36  # those of κ, below and above 1
SUREST = 1e-6  # no risk is drawn from nearer to 0 or 1
DRAWS = 600
MOST_CLUSTERS = 1000  # beyond this they are drawn in groups, which estimates the same variance


@dataclass(frozen=True)
class Rejects:
    cells: Cells
    probit: Probit

    @property
    def risk(self) -> np.ndarray:
        return self.probit.rejected_risk[0]

    def drawn(self, changes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draws × the rows that hold rejects, given each draw's `changes` to the entries."""
        cells = self.cells
        rows = np.flatnonzero(cells.counts[:, REJECTED] > 0)
        index = self._index[rows]
        gradient = self.probit.rejected_risk[1][rows] / density(index)[:, None]
        rejects, score = cells.counts[rows, REJECTED], cells.band_score[cells.band[rows]]
        centred = score - rejects @ score / max(rejects.sum(), 1e-300)
        level, tilt, slope = rng.standard_normal((3, len(changes), 1))
        form = LEVEL * level + TILT * tilt * centred
        form += np.where(slope < 0, FLATTER, STEEPER) * slope * self._rise[rows]
        return ndtr(index + self.probit.moved(changes, rng) @ gradient.T + form)

    @cached_property
    def _index(self) -> np.ndarray:
        return ndtri(np.clip(self.risk, SUREST, 1 - SUREST))

    @cached_property
    def _rise(self) -> np.ndarray:
        """The fitted slope on the incumbent alone, times the distance beyond any outcome seen."""
        cells = self.cells
        incumbent, size = cells.kinds.incumbent[cells.kind], cells.counts.sum(axis=1)
        outcomes, cases = (np.bincount(cells.kind, n) for n in (cells.counts @ IS_OBSERVED, size))
        seen = outcomes[cells.kind] / cases[cells.kind]
        edge = incumbent[seen >= min(0.05, seen.max())].max()
        centred = incumbent - size @ incumbent / size.sum()
        slope = (size * centred) @ self.probit.failure_index / ((size * centred) @ centred + 1e-9)
        return slope * np.maximum(incumbent - edge, 0) * ~cells.by_person


@dataclass(frozen=True)
class Completed:
    """Logs in which every outcome is known. Arrays are draws × score bands."""

    cases: np.ndarray
    failures: np.ndarray
    rejected: np.ndarray
    rejected_failures: np.ndarray
    acceptance_rate: np.ndarray  # these two are of today's decisions, with an entry for each draw
    failure_rate: np.ndarray

    @classmethod
    def of(
        cls, cells: Cells, counts: np.ndarray, risk: Any, rng: np.random.Generator | None
    ) -> Self:
        """`counts` is draws × entries, and `risk` is of those that are rejects.

        With no `rng`, unseen failures are as expected.
        """
        row, state = cells.entries
        in_band = np.eye(len(cells.band_share))[band := cells.band[row]]
        rejects, unknown = (np.flatnonzero(state == own) for own in (REJECTED, UNKNOWN))
        failed, rejected = counts * (state == FAILED), counts.take(rejects, axis=1)
        if len(unknown):
            seen = counts @ (in_band * IS_OBSERVED[state, None])
            seen_rate = failed @ in_band / np.maximum(seen, 1e-300)
            failed[:, unknown] = counts[:, unknown] * seen_rate[:, band[unknown]]
        hidden = rejected * risk
        hidden_in_band, rejected_in_band = hidden @ in_band[rejects], rejected @ in_band[rejects]
        if rng:
            spread = np.sqrt((hidden * (1 - risk)) @ in_band[rejects])
            drawn = hidden_in_band + spread * rng.standard_normal(spread.shape)
            hidden_in_band = np.clip(drawn, 0, rejected_in_band)
        ways = _ways_today(cells)
        failing = failed @ ways + hidden @ ways[rejects]
        good, bad = _accepted_today(counts @ ways - failing), _accepted_today(failing)
        cases = counts @ in_band
        return cls(
            cases=cases,
            failures=failed @ in_band + hidden_in_band,
            rejected=rejected_in_band,
            rejected_failures=hidden_in_band,
            acceptance_rate=(good + bad) / cases.sum(axis=1),
            failure_rate=bad / cases.sum(axis=1),
        )

    @property
    def accepted(self) -> np.ndarray:
        return self.cases - self.rejected

    @property
    def accepted_failures(self) -> np.ndarray:
        return self.failures - self.rejected_failures

    def kept(self, rate: Any) -> np.ndarray:
        """The share of each band that the model accepts, at one rate or at one for each draw."""
        room = np.reshape(rate, (-1, 1)) * self.cases.sum(axis=1, keepdims=True)
        return np.clip(
            1 + (room - self.cases.cumsum(axis=1)) / np.maximum(self.cases, 1e-300), 0, 1
        )

    def model_failure_rate(self, rate: Any) -> np.ndarray:
        return np.sum(self.kept(rate) * self.failures, axis=1) / self.cases.sum(axis=1)

    def gain(self) -> np.ndarray:
        return self.failure_rate - self.model_failure_rate(self.acceptance_rate)


@dataclass(frozen=True)
class Draws:
    cells: Cells
    rejects: Rejects | None  # None if no case was rejected

    @cached_property
    def expected(self) -> Completed:
        counts = self.cells.counts
        risk = self.rejects.risk[counts[:, REJECTED] > 0] if self.rejects else 0.0
        return Completed.of(self.cells, counts[self.cells.entries][None], risk, None)

    @cached_property
    def sets(self) -> list[Completed]:
        """Drawn by case and, if there are clusters, also by cluster."""
        cells, rejects, rng, sets = self.cells, self.rejects, np.random.default_rng(0), []
        for counts in _reweighted(cells, rng):
            if error := cells.forecast_error:
                row, state = cells.entries
                more = _open_failures(error, rng).take(row, axis=1)
                counts += more * (IS_FAILED - IS_SUCCEEDED)[state]
            risk = rejects.drawn(counts - cells.counts[cells.entries], rng) if rejects else 0.0
            sets.append(Completed.of(cells, counts, risk, rng))
        return sets

    @cached_property
    def units(self) -> float:
        cells = self.cells
        if cells.cases.cluster is None:
            return cells.counts.sum()
        return min(cells.counts.sum(), cells.sums.effective_units(cells.sums.whole()).item())

    def margins(self, figure: Callable[[Completed], np.ndarray], confidence: float) -> Interval:
        """How far below and above its estimate a figure may lie. Few clusters widen them."""
        levels = [(1 - confidence) / 2, 0.5, (1 + confidence) / 2]
        low, middle, high = np.stack([np.quantile(figure(s), levels, axis=0) for s in self.sets], 1)
        widening = critical_value(confidence, self.units) / ndtri(levels[2])
        return widening * np.max(middle - low, axis=0), widening * np.max(high - middle, axis=0)

    @property
    def none_seen(self) -> float:
        """The share of the log that may fail where none was seen to: the rule of three."""
        return 3 / self.cells.counts.sum()


def _reweighted(cells: Cells, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Each case, or cluster, gets an exponential weight. A cell's total is then about a gamma."""
    total, squares = cells.counts[cells.entries], cells.squares[cells.entries]
    yield rng.gamma(total**2 / squares, squares / total, (DRAWS, len(total)))
    if cells.cases.cluster is not None and (cluster := cells.sums.cluster) is not None:
        totals = cells.sums.by(cluster.astype(int) % MOST_CLUSTERS)
        weight = rng.standard_exponential((totals.shape[0], DRAWS))
        yield (totals.T @ weight)[np.ravel_multi_index(cells.entries, cells.counts.shape)].T


def _open_failures(error: ForecastError, rng: np.random.Generator) -> np.ndarray:
    """Draws × rows: how many more of the open cases fail than are expected to."""
    of_fit, spread = error.of_fit[FAILED::STATES], np.sqrt(error.of_luck.diagonal()[FAILED::STATES])
    more = rng.standard_normal((DRAWS, of_fit.shape[1])) @ of_fit.T
    return more + spread * rng.standard_normal(more.shape, np.float32)


def _ways_today(cells: Cells) -> np.ndarray:
    """Entries × 4: accepted today, referred today, decided by people as today, and so accepted."""
    row, state = cells.entries
    treatment, accepted = cells.kinds.treatment[cells.kind[row]], state != REJECTED
    peoples = cells.by_person[row] & (treatment == AS_DECIDED)
    surely = (treatment == ACCEPTS) | (treatment == AS_DECIDED) & accepted
    return np.column_stack([surely, treatment == REFERS, peoples, peoples & accepted]).astype(float)


def _accepted_today(by_way: np.ndarray) -> np.ndarray:
    """Of the cases with one outcome. Those now referred are accepted as often as people's are."""
    surely, referred, peoples, accepted = by_way.T
    return surely + referred * accepted / np.maximum(peoples, 1e-300)
