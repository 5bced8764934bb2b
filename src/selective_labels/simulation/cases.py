"""Draw a world's cases, their outcomes and the judges' decisions."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from selective_labels.errors import InputError
from selective_labels.simulation.bench import Bench, court_position, draw_bench
from selective_labels.simulation.world import World


def simulate(seed: int = 0, **parameters: Any) -> pd.DataFrame:
    """Simulate a decision log whose truth is known.

    Columns: `judge`; `x`, which a model may use; `z`, seen only by the judge; `w`, seen by nobody;
    `accepted`; `failed`, missing when rejected; `would_fail`, the outcome of every case; and
    `court` when there are several. Any key of `simulation` in config.yaml is a keyword here.
    """
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    return draw_log(World.checked(parameters), np.random.default_rng(seed)).drop(columns="lenient")


def draw_log(world: World, rng: np.random.Generator) -> pd.DataFrame:
    """The log of `simulate`, with a column `lenient` that marks the top rate group's cases."""
    # A stream for each quantity, so that a sweep's points share what the parameter leaves alone.
    for_bench, for_x, for_z, for_w, for_outcome, for_noise = rng.spawn(6)
    bench = draw_bench(world, for_bench)
    judge = np.repeat(np.arange(world.judges), bench.caseload)
    court = bench.court[judge]
    shift = world.court_risk_shift * court_position(world, court)

    x = for_x.standard_normal(len(judge)) + shift
    z = _private_information(world, x, for_z) + shift
    w = for_w.standard_normal(len(judge))
    seen = world.beta_x * x + world.beta_z * z * (1 + world.interaction * np.tanh(x))
    bar = for_outcome.random(len(judge)) if world.outcome_rule == "random" else 0.5
    would_fail = expit(seen + world.beta_w * w + world.intercept) >= bar

    judged_risk = expit(seen) + bench.noise_sd[judge] * for_noise.standard_normal(len(judge))
    if world.lenient_angle is not None:
        angle = np.radians(world.lenient_angle)
        own_view = expit(np.cos(angle) * x + np.sin(angle) * z)
        judged_risk = np.where(bench.lenient[judge], own_view, judged_risk)
    decide = _fill_quota if world.decision_rule == "quota" else _apply_threshold
    accepted = decide(bench, judge, judged_risk)

    log = pd.DataFrame(
        {
            "judge": judge,
            "x": x if world.x_levels is None else _band(x, world.x_levels),
            "z": z,
            "w": w,
            "accepted": accepted.astype(int),
            "failed": np.where(accepted, would_fail, np.nan),
            "would_fail": would_fail.astype(int),
            "lenient": bench.lenient[judge],
        }
    )
    return log.assign(court=court) if world.courts > 1 else log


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
    for court in np.unique(bench.court):
        sitting = bench.court == court
        limit[sitting] = np.quantile(risk[case_court == court], bench.rate[sitting])
    return risk <= limit[judge]


def _band(x: np.ndarray, levels: int) -> np.ndarray:
    """Replace each value by the middle of its band; bands are equally likely under N(0, 1)."""
    band = np.searchsorted(ndtri(np.arange(1, levels) / levels), x)
    return ndtri((band + 0.5) / levels)
