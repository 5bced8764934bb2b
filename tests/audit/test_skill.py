"""Excess failures, against people whose skill is known."""

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, prepared
from scipy.stats import spearmanr

from selective_labels.audit.people import excess_failures
from selective_labels.simulation.bench import draw_bench
from selective_labels.simulation.cases import draw_log
from selective_labels.simulation.world import World

COURTS = {"courts": 3, "court_risk_shift": 0.5, "min_rate": 0.3, "decision_rule": "threshold"}


def drawn(seed, **changes):
    world, rng = World(**changes), np.random.default_rng(seed)
    bench = draw_bench(world, rng)
    return draw_log(world, rng, bench), bench


def excess(log, **options):
    log = prepared(log, **options)
    return excess_failures(log, 0.95).set_axis(map(int, log.decision_makers)).sort_index()


def singled_out(table):
    return table.index[table["excess_failures_low"] * table["excess_failures_high"] > 0]


def test_it_ranks_skill():
    world = {"cases_per_judge": 1000, "min_rate": 0.3, "noise_sd": 0.03, "noise_sd_range": 0.47}
    ranked = [
        spearmanr(excess(log)["excess_failures"], bench.noise_sd).statistic
        for log, bench in (drawn(seed, **world) for seed in range(8))
    ]
    assert np.mean(ranked) > 0.8


SHARP = {"judges": 15, "cases_per_judge": 2000, "max_rate": 1, "rate_step": 0.01, "noise_sd": 0}


@pytest.mark.parametrize(
    "world",
    [
        {"judges": 5},
        {"judges": 30, **COURTS},
        {**SHARP, "min_rate": 0.85, "intercept": -2.1},
        {**SHARP, "min_rate": 0.3, "intercept": -1.5},
    ],
)
def test_equal_people_are_seldom_singled_out(world):
    strata = "court" if "courts" in world else []
    tables = [excess(drawn(seed, **world)[0], strata=strata) for seed in range(40)]
    assert sum(len(singled_out(table)) > 0 for table in tables) <= 4


def test_a_planted_excess_is_found_at_its_size():
    log, _ = drawn(1, judges=40, cases_per_judge=2000, min_rate=0.5, max_rate=0.7)
    spoiled = log.index[(log["judge"] == 7) & (log["failed"] == 0)][:160]
    log.loc[spoiled, "failed"] = 1
    table = evaluate(log).decision_makers.astype({"decision_maker": int})
    table = table.set_index("decision_maker")
    assert list(singled_out(table)) == [7]
    assert table.loc[7, "excess_failures_low"] < 160 / 2000 < table.loc[7, "excess_failures_high"]
    assert (table["excess_failures"].abs() < table["unshrunk_excess"].abs()).all()


def test_a_harder_court_is_not_held_against_its_people():
    log, _ = drawn(2, judges=30, cases_per_judge=2000, **COURTS)
    assert len(singled_out(excess(log))) > 5
    assert len(singled_out(excess(log, strata="court"))) == 0


def test_copies_of_a_case_do_not_narrow_the_margin():
    log, _ = drawn(3, judges=20, min_rate=0.5)
    log["case"] = range(len(log))
    once, copied = (excess(rows, cluster="case") for rows in (log, pd.concat([log] * 4)))
    np.testing.assert_allclose(copied["excess_margin"], once["excess_margin"], rtol=0.15)


def test_someone_with_no_colleagues_is_not_judged():
    log, _ = drawn(4, judges=6)
    table = excess(log.assign(desk=log["judge"] == 0), strata="desk")
    assert list(table["excess_failures"].isna()) == [True, *[False] * 5]
