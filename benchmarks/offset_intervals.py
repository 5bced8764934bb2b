"""How often the intervals of D² and Gini hold the truth.

python benchmarks/offset_intervals.py
"""

from typing import NamedTuple

import numpy as np
from timing import keep

from selective_labels.offsets.diagnostics.intervals import Jackknife, Units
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


def main() -> None:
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
    main()
