"""Draw a world's cases, their outcomes and the judges' decisions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from selective_labels.core.errors import InputError, require_choice
from selective_labels.simulation import rule
from selective_labels.simulation.bench import HALF_YEAR, Bench, court_position, draw_bench
from selective_labels.simulation.lags import failures
from selective_labels.simulation.lender import (
    LIVE,
    as_extract,
    as_scorecard_extract,
    lender_world,
    scorecard_world,
)
from selective_labels.simulation.world import World

FIRST_DAY = np.datetime64("2021-01-01")
MEDIAN_AMOUNT = 10_000
TRUTHS = ("would_fail", "would_default")
COLUMNS = {
    *("judge", "x", "z", "w", "accepted", "failed", "case", "court", "date", "amount"),
    *("incumbent", "challenger", "application_id", "officer", "region", "debt_to_income"),
    *("utilisation", "years_employed", "bureau_score", "days_overdrawn", "scorecard", "pd"),
    *("decision", "defaulted", "failed_on", "defaulted_on", *TRUTHS),
}


def simulate(seed: int = 0, *, extract: str | None = None, **parameters: Any) -> pd.DataFrame:
    """Simulate a decision log whose truth is known.

    Columns: `judge`; `x`, which a model may use; `z`, seen only by the judge; `w`, seen by nobody;
    `accepted`; `failed`, missing when rejected; `would_fail`, the outcome of every case; and
    `case`, `court`, `date`, `failed_on`, `amount`, `incumbent` and `challenger` when the world has
    them. A rule's `judge` is −1. `extract="lender"` gives a lender's world and columns instead, and
    `"scorecard"` one where a rule decides first. `"live"` is that one as it stands on 2024-12-31,
    where a default takes up to 730 days. Any key of `simulation` in config.yaml is a keyword here.
    """
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    rng = np.random.default_rng(seed)
    if extract is None:
        return draw_log(World.checked(parameters), rng).drop(columns="lenient")
    require_choice("extract", extract, ["lender", "scorecard", "live"])
    if extract != "lender":
        world = scorecard_world((LIVE if extract == "live" else {}) | parameters)
        return as_scorecard_extract(draw_log(world, rng), world, rng)
    world = lender_world(parameters)
    return as_extract(draw_log(world, rng), world, rng)


def draw_log(world: World, rng: np.random.Generator, bench: Bench | None = None) -> pd.DataFrame:
    """The log of `simulate`, with a column `lenient` that marks the top rate group's cases.

    Given a `bench`, the same judges decide new cases.
    """
    # A stream for each quantity, so that a sweep's points share what the parameter leaves alone.
    for_bench, for_x, for_z, for_w, for_outcome, for_noise = rng.spawn(6)
    for_time, for_lag, for_amount = rng.spawn(3)
    bench = bench or draw_bench(world, for_bench)
    judge = np.repeat(np.arange(world.judges), bench.caseload)
    court = bench.court[judge]
    shift = world.court_risk_shift * court_position(world, court)
    time = for_time.uniform(bench.arrives[judge], bench.leaves[judge])
    if world.growth:
        time = np.log1p(time * np.expm1(world.growth)) / world.growth
    day, trend = (time * (world.days or 0)).astype(int), 2 * time - 1
    case = _first_hearings(world, bench, judge)

    x = for_x.standard_normal(len(judge))[case] + shift + world.drift_x * trend
    z = _private_information(world, x, for_z)[case] + shift + world.drift_z * trend
    w = for_w.standard_normal(len(judge))[case] + world.drift_w * trend
    seen = seen_log_odds(world, x, z)
    bar = for_outcome.random(len(judge))[case] if world.outcome_rule == "random" else 0.5
    chance = expit(seen + world.beta_w * w + world.intercept + bench.vintage[day // HALF_YEAR])
    would_fail, lag = failures(world, chance, chance >= bar, x, day, for_lag)

    judged_risk = expit(seen) + bench.noise_sd[judge] * for_noise.standard_normal(len(judge))
    if world.lenient_angle is not None:
        angle = np.radians(world.lenient_angle)
        own_view = expit(np.cos(angle) * x + np.sin(angle) * z)
        judged_risk = np.where(bench.lenient[judge], own_view, judged_risk)
    lenient, scores = bench.lenient[judge], {}
    if world.rule_cutoffs is None:
        accepted = decide(world, bench, judge, judged_risk)
    else:
        (for_scores,) = rng.spawn(1)
        scores = rule.scores(world, x, w, for_scores.standard_normal((2, len(x)))[:, case])
        judge, accepted = _rule_first(
            world, bench, judge, judged_risk, scores["incumbent"], z, time
        )
        lenient &= judge != rule.AUTOMATIC

    log = pd.DataFrame(
        {
            "judge": judge,
            "x": x if world.x_levels is None else band(x, world.x_levels),
            "z": z,
            "w": w,
            "accepted": accepted.astype(int),
            "failed": np.where(accepted, would_fail, np.nan),
            "would_fail": would_fail.astype(int),
            "lenient": lenient,
            **scores,
        }
    )
    if world.judges_per_case > 1:
        log["case"] = case
    if world.courts > 1:
        log["court"] = court
    if world.days is not None:
        log["date"] = FIRST_DAY + day.astype("timedelta64[D]")
        log["failed"] *= day + lag < world.days
    if world.live:
        log["failed_on"] = (log["date"] + lag.astype("timedelta64[D]")).where(log["failed"] == 1)
    if world.amount_spread is not None:
        unrelated = np.sqrt(1 - world.amount_risk**2) * for_amount.standard_normal(len(x))[case]
        size = world.amount_spread * (world.amount_risk * x + unrelated)
        log["amount"] = np.ceil(MEDIAN_AMOUNT * np.exp(size))
    return log[judge != rule.AUTOMATIC].reset_index(drop=True) if world.referred_only else log


def decide(world: World, bench: Bench, judge: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Whether each case is accepted, given the risk that its judge sees. Judges come in order."""
    return (_fill_quota if world.decision_rule == "quota" else _apply_threshold)(bench, judge, risk)


def seen_log_odds(world: World, x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The part of the log-odds of failure that a judge can see."""
    felt = x
    if world.rule_cutoffs:
        felt = x - world.flattening * np.maximum(x - world.rule_cutoffs[-1], 0)
    return world.beta_x * felt + world.beta_z * z * (1 + world.interaction * np.tanh(x))


def _rule_first(
    world: World,
    bench: Bench,
    judge: np.ndarray,
    judged_risk: np.ndarray,
    incumbent: np.ndarray,
    z: np.ndarray,
    time: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Who decides each case, and how. Judges keep their rates under each cut-off."""
    turn, accepted, referred = rule.decide(world, incumbent, z, time)
    for rows in (np.flatnonzero(referred & (turn == t)) for t in np.unique(turn[referred])):
        sitting = replace(bench, caseload=np.bincount(judge[rows], minlength=world.judges))
        accepted[rows] = decide(world, sitting, judge[rows], judged_risk[rows])
    return np.where(referred, judge, rule.AUTOMATIC), accepted


def _first_hearings(world: World, bench: Bench, judge: np.ndarray) -> np.ndarray | slice:
    """The row in which each row's case first appears. A panel works through one list of cases."""
    if world.judges_per_case == 1:
        return slice(None)
    place = np.arange(len(judge)) - (np.cumsum(bench.caseload) - bench.caseload)[judge]
    listing = judge // world.judges_per_case * bench.caseload.max() + place
    _, first, of_row = np.unique(listing, return_index=True, return_inverse=True)
    return first[of_row]


def _private_information(world: World, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if world.z_distribution == "binary":
        return np.where(rng.random(len(x)) < expit(1.5 * x), 1.0, -1.0)
    if world.z_distribution == "exponential":
        return rng.standard_exponential(len(x)) - 1
    return rng.standard_normal(len(x))


def _fill_quota(bench: Bench, judge: np.ndarray, risk: np.ndarray) -> np.ndarray:
    accepted = np.zeros(len(risk), dtype=bool)
    starts = np.cumsum(bench.caseload) - bench.caseload
    for start, caseload, rate in zip(starts, bench.caseload, bench.rate, strict=True):
        safest_first = np.argsort(risk[start : start + caseload])
        accepted[start + safest_first[: round(rate * caseload)]] = True
    return accepted


def _apply_threshold(bench: Bench, judge: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Each judge's limit is the quantile of their court's risks at their rate."""
    limit = np.empty(len(bench.rate))
    case_court = bench.court[judge]
    for court in np.unique(bench.court[bench.caseload > 0]):
        sitting = bench.court == court
        limit[sitting] = np.quantile(risk[case_court == court], bench.rate[sitting])
    return risk <= limit[judge]


def band(x: np.ndarray, levels: int) -> np.ndarray:
    """Replace each value by the middle of its band; bands are equally likely under N(0, 1)."""
    level = np.searchsorted(ndtri(np.arange(1, levels) / levels), x)
    return ndtri((level + 0.5) / levels)
