"""A world's cases in the long run, and what a bench of judges would truly do with them.

A million cases are summed into cells by court, score and the risk that a judge can see. A judge's
noise is normal, so their chance of accepting each cell is known, and no decision need be drawn.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr

from selective_labels.simulation.bench import Bench
from selective_labels.simulation.cases import band, draw_log, seen_log_odds
from selective_labels.simulation.rule import AUTOMATIC
from selective_labels.simulation.world import DRIFTS, World

UNSUPPORTED = ("days", "lenient_angle")  # with these, a decision depends on more than the cell
CASES, SCORE_BANDS, RISK_BANDS = 1_000_000, 200, 200
RISKS = (np.arange(RISK_BANDS) + 0.5) / RISK_BANDS


def is_known(world: World) -> bool:
    """Dates do no harm if nothing but a rule's cut-off moves with them."""
    return world.lenient_angle is None and not any(getattr(world, key) for key in DRIFTS)


@dataclass(frozen=True)
class Accepted:
    """What a way of deciding accepts in each band of scores, as shares of all cases."""

    share: np.ndarray
    failures: np.ndarray

    def kept(self, rate: float) -> np.ndarray:
        """The fraction of each band that is left once the riskiest are removed down to `rate`."""
        safer = np.cumsum(self.share) - self.share
        return np.clip((rate - safer) / np.maximum(self.share, 1e-300), 0, 1)

    def gain_over(self, people: Self) -> float:
        """Fewer failures than the people have, at their rate."""
        return float(people.failures.sum() - self.kept(people.share.sum()) @ self.failures)

    def odds_ratio(self, people: Self) -> float:
        """The multiple of accepted cases' odds that gives the swap-ins their true failures."""
        kept = self.kept(people.share.sum())
        log_odds = logit(people.failures / np.maximum(people.share, 1e-300))
        swapped, failures = kept * (self.share - people.share), self.failures - people.failures

        def excess(log_ratio: float) -> float:
            return swapped @ expit(log_odds + log_ratio) - kept @ failures

        if excess(-10) * excess(10) >= 0:
            return np.nan
        return float(np.exp(brentq(excess, -10, 10)))


class Population:
    """Arrays are courts × score bands × risk bands, and hold means over each court's cases."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        judges = max(world.courts, 2)
        large_and_plain = {
            "judges": judges,
            "cases_per_judge": CASES // judges,
            "caseload_spread": 0,
            "judges_per_case": 1,
            "x_levels": None,
            "lenient_cases": None,
            "decision_rule": "threshold",
            "rule_cutoffs": world.rule_cutoffs and world.rule_cutoffs[-1:],
            "referred_only": False,
        }
        log = draw_log(world.model_copy(update=large_and_plain), rng)
        log["court"] = np.arange(len(log)) * judges // len(log) % world.courts
        log = log[log["judge"] != AUTOMATIC] if world.referred_only else log
        x, court = log["x"].to_numpy(), log["court"].to_numpy()
        by_person = log["judge"] != AUTOMATIC
        risk = expit(seen_log_odds(world, x, log["z"].to_numpy()))
        risk_band = np.minimum(risk * RISK_BANDS, RISK_BANDS - 1).astype(int)
        if world.rule_cutoffs:
            score = pd.qcut(log["challenger"], SCORE_BANDS).cat.codes
        else:
            score = band(x, world.x_levels or SCORE_BANDS)
        score_band, scores = pd.factorize(score, sort=True)
        shape = (world.courts, len(scores), RISK_BANDS)
        cell = np.ravel_multi_index((court, score_band, risk_band), shape)

        def by_cell(values: pd.Series | None) -> np.ndarray:
            totals = np.bincount(cell, values, np.prod(shape)).reshape(shape)
            return totals / np.bincount(court)[:, None, None]

        def totals(rows: pd.Series | bool) -> np.ndarray:
            amount = log.get("amount", np.ones(len(log))) * rows
            return np.array([by_cell(amount), by_cell(amount * log["would_fail"])])

        self._world = world
        referred = by_cell(by_person).sum(axis=1)
        self._risks = referred / np.maximum(referred.sum(axis=1, keepdims=True), 1e-300)
        self._every, self._referred = totals(True), totals(by_person)
        self._by_rule = totals(~by_person & (log["accepted"] == 1))
        noisiest = world.noise_sd + world.noise_sd_range + max(world.noise_sd_slope, 0)
        self._limits = np.linspace(-4 * noisiest - 0.01, 1.01 + 4 * noisiest, 500)
        self._share_below = lru_cache(1000)(self._judged_risk_cdf)

    def everyone(self, bench: Bench) -> Accepted:
        return self._accepted(bench, self._every)

    def accepted_by(self, bench: Bench, weight: np.ndarray) -> Accepted:
        """If each court's cases were dealt to its judges in proportion to `weight`."""
        judges = pd.DataFrame(
            {
                "court": bench.court,
                "noise": bench.noise_sd,
                "rate": bench.rate,
                "caseload": bench.caseload,
                "weight": weight,
            }
        )
        if self._world.decision_rule == "quota":
            judges = _with_uncertain_limits(judges)
        chance = np.zeros_like(self._risks)
        for court, sitting in judges.groupby("court"):
            noise, kind = np.unique(sitting["noise"], return_inverse=True)
            cdfs = np.array([self._share_below(court, sd) for sd in noise])
            if self._world.decision_rule == "threshold":  # limits come from the whole court
                cdfs[:] = np.average(cdfs, 0, np.bincount(kind, sitting["caseload"]))
            rates, shares = sitting["rate"].to_numpy(), sitting["weight"].to_numpy()
            for place, (sd, cdf) in enumerate(zip(noise, cdfs, strict=True)):
                limits = np.interp(rates[kind == place], cdf, self._limits)
                chance[court] += shares[kind == place] @ _chance_below(limits, sd) / shares.sum()
        return self._accepted(bench, self._by_rule + self._referred * chance[:, None])

    def _accepted(self, bench: Bench, totals: np.ndarray) -> Accepted:
        """`totals` holds an array of amounts, and one of failures."""
        cases = np.bincount(bench.court, bench.caseload)
        weight = cases / (cases @ self._every[0].sum(axis=(1, 2)))
        return Accepted(*np.einsum("tcsr,c->ts", totals, weight))

    def _judged_risk_cdf(self, court: int, noise_sd: float) -> np.ndarray:
        return _chance_below(self._limits, noise_sd) @ self._risks[court]


def _with_uncertain_limits(judges: pd.DataFrame) -> pd.DataFrame:
    """A quota's limit moves with the cases drawn. Two rates match its mean and variance."""
    rate = np.round(judges["rate"] * judges["caseload"]) / judges["caseload"]
    spread = np.sqrt(rate * (1 - rate) / (judges["caseload"] + 1))
    return pd.concat([judges.assign(rate=rate + side * spread) for side in (-1, 1)])


def _chance_below(limits: np.ndarray, noise_sd: float) -> np.ndarray:
    """Limits × risk bands. A band's own width counts as noise, so that none is 0."""
    return ndtr((limits[:, None] - RISKS) / np.hypot(noise_sd, 1 / RISK_BANDS / np.sqrt(12)))
