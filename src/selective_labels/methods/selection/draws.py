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
    IS_OBSERVED,
    REJECTED,
    STATES,
    SUCCEEDED,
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
        """Draws × rows, given each draw's `changes` to the counts."""
        cells = self.cells
        gradient = self.probit.rejected_risk[1] / density(self._index)[:, None]
        rejects, score = cells.counts[:, REJECTED], cells.band_score[cells.band]
        centred = score - rejects @ score / max(rejects.sum(), 1e-300)
        level, tilt, slope = rng.standard_normal((3, len(changes), 1))
        form = LEVEL * level + TILT * tilt * centred
        form += np.where(slope < 0, FLATTER, STEEPER) * slope * self._rise
        return ndtr(self._index + self.probit.moved(changes, rng) @ gradient.T + form)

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
        """`counts` is draws × rows × states. With no `rng`, unseen failures are as expected."""
        in_band = np.eye(len(cells.band_share))[cells.band]
        rejected, unknown = counts[..., REJECTED], counts[..., UNKNOWN]
        succeeded, failed = counts[..., SUCCEEDED], counts[..., FAILED]
        seen_rate = (failed @ in_band) / np.maximum((failed + succeeded) @ in_band, 1e-300)
        accepted = unknown + succeeded + failed
        failed = failed + unknown * seen_rate[:, cells.band]
        hidden = rejected * risk
        hidden_in_band, rejected_in_band = hidden @ in_band, rejected @ in_band
        if rng:
            spread = np.sqrt((hidden * (1 - risk)) @ in_band)
            drawn = hidden_in_band + spread * rng.standard_normal(spread.shape)
            hidden_in_band = np.clip(drawn, 0, rejected_in_band)
        good = _accepted_today(cells, accepted - failed, rejected - hidden)
        bad = _accepted_today(cells, failed, hidden)
        cases = (accepted + rejected) @ in_band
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
        risk = self.rejects.risk if self.rejects else 0.0
        return Completed.of(self.cells, self.cells.counts[None], risk, None)

    @cached_property
    def sets(self) -> list[Completed]:
        """Drawn by case and, if there are clusters, also by cluster."""
        cells, rejects, rng, sets = self.cells, self.rejects, np.random.default_rng(0), []
        for counts in _reweighted(cells, rng):
            if error := cells.forecast_error:
                more = _open_failures(error, rng)
                counts[..., FAILED] += more
                counts[..., SUCCEEDED] -= more
            risk = rejects.drawn(counts - cells.counts, rng) if rejects else 0.0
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
    filled = cells.counts > 0
    total, squares = cells.counts[filled], cells.squares[filled]
    counts = np.zeros((DRAWS, *filled.shape))
    counts[:, filled] = rng.gamma(total**2 / squares, squares / total, (DRAWS, len(total)))
    yield counts
    if cells.cases.cluster is not None and (cluster := cells.sums.cluster) is not None:
        totals = cells.sums.by(cluster.astype(int) % MOST_CLUSTERS)
        weight = rng.standard_exponential((totals.shape[0], DRAWS))
        yield (totals.T @ weight).T.reshape(counts.shape)


def _open_failures(error: ForecastError, rng: np.random.Generator) -> np.ndarray:
    """Draws × rows: how many more of the open cases fail than are expected to."""
    of_fit, spread = error.of_fit[FAILED::STATES], np.sqrt(error.of_luck.diagonal()[FAILED::STATES])
    more = rng.standard_normal((DRAWS, of_fit.shape[1])) @ of_fit.T
    return more + spread * rng.standard_normal(more.shape, np.float32)


def _accepted_today(cells: Cells, accepted: np.ndarray, rejected: np.ndarray) -> np.ndarray:
    """Of the cases with one outcome. Those now referred are accepted as often as people's are."""
    every = accepted + rejected
    treatment = cells.kinds.treatment[cells.kind]
    peoples = cells.by_person & (treatment == AS_DECIDED)
    chance = (accepted @ peoples) / np.maximum(every @ peoples, 1e-300)
    total = accepted @ (treatment == AS_DECIDED) + every @ (treatment == ACCEPTS)
    return total + chance * (every @ (treatment == REFERS))
