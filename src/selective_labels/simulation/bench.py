"""Draw the judges of a world."""

from dataclasses import dataclass

import numpy as np

from selective_labels.simulation.world import World

HALF_YEAR = 183


@dataclass(frozen=True)
class Bench:
    """One entry per judge."""

    rate: np.ndarray
    caseload: np.ndarray
    noise_sd: np.ndarray
    court: np.ndarray
    lenient: np.ndarray  # in the top rate group of their court
    arrives: np.ndarray  # as a share of the world's days
    leaves: np.ndarray
    vintage: np.ndarray  # the exception: each half-year's shift in the log-odds of failure


def court_position(world: World, court: np.ndarray) -> np.ndarray:
    """From −1 for the first court to +1 for the last."""
    return (2 * court - (world.courts - 1)) / max(world.courts - 1, 1)


def draw_bench(world: World, rng: np.random.Generator) -> Bench:
    court = np.arange(world.judges) % world.courts
    drawn = rng.uniform(world.min_rate, world.max_rate, world.judges)
    size = np.exp(world.caseload_spread * rng.standard_normal(world.judges))
    carelessness = rng.uniform(0, world.noise_sd_range, world.judges)
    arrives, leaves = _service(world, rng)

    shifted = drawn - world.court_rate_shift * court_position(world, court)
    shifted += world.drift_rate * (arrives + leaves - 1)
    rate = np.clip(np.round(shifted / world.rate_step) * world.rate_step, 0, 1)
    caseload = np.maximum(np.round(world.cases_per_judge * size / size.mean()), 2).astype(int)
    lenient = _top_rate_group(rate, court)

    if world.lenient_cases is not None:
        sole = np.arange(world.judges) == np.argmax(rate)
        rate = np.where(lenient & ~sole, np.maximum(rate - world.rate_step, 0), rate)
        caseload[sole] = world.lenient_cases
        lenient = sole
    if world.lenient_rate is not None:
        scaled = np.interp(rate, [world.min_rate, rate.max()], [world.min_rate, world.lenient_rate])
        rate = np.where(lenient, world.lenient_rate, scaled)

    noise_sd = np.maximum(world.noise_sd + carelessness + world.noise_sd_slope * rate, 0)
    vintage = np.zeros((world.days or 0) // HALF_YEAR + 1)
    if world.vintage_spread:
        vintage = world.vintage_spread * rng.standard_normal(len(vintage))
    return Bench(rate, caseload, noise_sd, court, lenient, arrives, leaves, vintage)


def _service(world: World, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Judges hold a desk in turn. Each desk changes hands on days of its own."""
    desks = world.desks or world.judges
    turn, desk = np.divmod(np.arange(world.judges), desks)
    turns = np.bincount(desk)[desk]
    delay = rng.uniform(-0.4, 0.4, desks)[desk]
    arrives = np.where(turn == 0, 0, (turn + delay) / turns)
    leaves = np.where(turn + 1 == turns, 1, (turn + 1 + delay) / turns)
    return arrives, leaves


def _top_rate_group(rate: np.ndarray, court: np.ndarray) -> np.ndarray:
    group = np.round(rate, 1)
    top = np.zeros(court.max() + 1)
    np.maximum.at(top, court, group)
    return group == top[court]
