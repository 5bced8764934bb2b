"""How often the intervals of D² and Gini, and the limits of a GLM, hold the truth.

python benchmarks/offset_intervals.py
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from timing import keep

from selective_labels.offsets import Notice, OffsetRegressor
from selective_labels.offsets.assessment.intervals import Jackknife, Units
from selective_labels.offsets.families import Family
from selective_labels.offsets.observations import Observations

MEASURES = ["d2", "gini", "d2_difference", "gini_difference"]
REPLICATES, POPULATION = 1000, 2_000_000


class Design(NamedTuple):
    rows: int
    spread: float = 0  # of a claim's logarithm; with 0, the target is the count
    group_size: int = 1
    groups_named: bool = True


DESIGNS = {
    "counts, 1,000 rows": Design(1000),
    "counts": Design(5000),
    "amounts, sigma 1": Design(5000, spread=1),
    "amounts, sigma 2": Design(5000, spread=2),
    "100 groups": Design(5000, group_size=50),
    "20 groups": Design(5000, group_size=250),
    "100 groups, not named": Design(5000, group_size=50, groups_named=False),
}


def measures(design: Design, rng: np.random.Generator) -> list[Jackknife]:
    """D² and Gini of the true rate, and its gains over a model that lacks one feature."""
    rows, group = np.arange(design.rows), np.arange(design.rows) // design.group_size
    rival = 0.09 * np.exp(0.4 * rng.normal(size=design.rows)[group])
    rate, years = rival * rng.lognormal(-0.02, 0.2, design.rows), rng.uniform(0.1, 1, design.rows)
    y = rng.poisson(rate * years * rng.gamma(1, size=design.rows)[group])
    amounts = rng.lognormal(-(design.spread**2) / 2, design.spread, y.sum())
    total = np.bincount(np.repeat(rows, y), amounts, design.rows)
    ones, offsets = np.ones(design.rows), np.log(years)[:, None]
    data = Observations(np.empty((design.rows, 0)), offsets, years, total, ones, rows)
    family = Family.named("tweedie" if design.spread else "poisson")
    units = Units.of(family, data, group if design.groups_named else None)
    own, other = (units.measures(each * years, each) for each in (rate, rival))
    return [*own.values(), *(own[name] - other[name] for name in own)]


class Counts(NamedTuple):
    """A table of three rating factors, in which each cell has the same number of rows."""

    levels: tuple[int, int, int]
    rows_in_cell: int
    claims: float  # expected of a typical row
    variance: float  # of a typical row's count, as a multiple of its mean
    grows: bool = True  # whether that multiple grows with the mean, as a negative binomial's does


COUNTS = {
    "1,500 policies, Poisson": Counts((5, 3, 2), 50, 1.5, 1),
    "1,500 policies, variance 2.5 times": Counts((5, 3, 2), 50, 1.5, 2.5),
    "6,000 policies with rare claims, 1.3 times": Counts((5, 3, 2), 200, 0.1, 1.3),
    "64 cells, Poisson": Counts((4, 4, 4), 1, 50, 1),
    "64 cells, 1.5 times": Counts((4, 4, 4), 1, 50, 1.5),
    "64 cells, 4 times": Counts((4, 4, 4), 1, 50, 4),
    "64 cells, 4 times in every cell": Counts((4, 4, 4), 1, 50, 4, grows=False),
    "24 cells, 4 times": Counts((4, 3, 2), 1, 50, 4),
}
SEEDS = range(200)
STEP = 0.15  # from one level's log relativity to the next


def relativities_covered(design: Counts, errors: str, seed: int) -> np.ndarray:
    """Whether each relativity's 95% limits hold its true value."""
    rng = np.random.default_rng(seed)
    cells = np.repeat(list(np.ndindex(design.levels)), design.rows_in_cell, axis=0)
    years = rng.lognormal(0, 0.7, len(cells))
    mean = years * np.exp(STEP * cells.sum(axis=1))
    mean *= design.claims / mean.mean()
    if excess := design.variance - 1:
        shape = (design.claims if design.grows else mean) / excess
        mean = rng.gamma(shape, mean / shape)
    factors = ["area", "group", "age"]
    X = pd.DataFrame(cells, columns=factors).assign(years=years)
    model = OffsetRegressor(
        family="poisson",
        exposure="years",
        categorical=factors,
        base_levels=dict.fromkeys(factors, 0),
        learner_params={"standard_errors": errors},
    )
    table = model.fit(X, rng.poisson(mean)).relativities(X)[1:].query("not base")
    truth = np.exp(STEP * table["level"].astype(int))
    return (table["ci_low"].le(truth) & table["ci_high"].ge(truth)).to_numpy()


def glm_limits() -> None:
    warnings.simplefilter("ignore", Notice)
    rows = {
        name: {
            errors: np.mean([relativities_covered(design, errors, seed) for seed in SEEDS])
            for errors in ("auto", "model", "quasi", "robust")
        }
        for name, design in COUNTS.items()
    }
    keep("offset_limits", rows)


def measure_intervals() -> None:
    rng, truths, rows = np.random.default_rng(2024), {}, {}
    for name, design in DESIGNS.items():
        if design.spread not in truths:
            population = measures(Design(POPULATION, design.spread, groups_named=False), rng)
            truths[design.spread] = np.array([measure.estimate for measure in population])
        found = np.array([[m.interval() for m in measures(design, rng)] for _ in range(REPLICATES)])
        truth = truths[design.spread]
        covered = ((found[..., 0] <= truth) & (truth <= found[..., 1])).mean(axis=0)
        rows[name] = dict(zip(MEASURES, covered, strict=True))
    keep("offset_intervals", rows)


if __name__ == "__main__":
    glm_limits()
    measure_intervals()
