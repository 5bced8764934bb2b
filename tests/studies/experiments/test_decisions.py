"""A quick version of results/beyond/decisions, and a check on the truths that it uses."""

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT

from selective_labels.simulation.bench import draw_bench
from selective_labels.simulation.cases import draw_log
from selective_labels.simulation.population import Accepted, Population
from selective_labels.simulation.world import World
from selective_labels.studies.config import Config
from selective_labels.studies.experiments.decisions import decisions_batch
from selective_labels.studies.experiments.study_tables import decisions_table

CONFIG = Config.checked(yaml.safe_load((ROOT / "config.yaml").read_text()))


@pytest.mark.parametrize(
    "changes",
    [
        {"judges": 10_000, "cases_per_judge": 40},
        {"courts": 3, "court_risk_shift": 0.5, "court_rate_shift": 0.1, "caseload_spread": 1},
        {"decision_rule": "threshold", "noise_sd": 0.9, "noise_sd_slope": -1},
        {"amount_spread": 0.5, "amount_risk": 0.6, "x_levels": 10},
    ],
)
def test_the_population_agrees_with_decisions_drawn_one_by_one(changes):
    world = World.checked({"judges": 20, "cases_per_judge": 20_000} | changes)
    rng = np.random.default_rng(0)
    bench = draw_bench(world, rng)
    log = draw_log(world, rng, bench)
    people = Population(world, rng).accepted_by(bench, bench.caseload)
    amount = log.get("amount")
    assert people.share.sum() == pytest.approx(
        np.average(log["accepted"], weights=amount), abs=0.003
    )
    failure_rate = np.average(log["failed"] == 1, weights=amount)
    assert people.failures.sum() == pytest.approx(failure_rate, abs=0.002)


def test_gain_and_odds_ratio_by_hand():
    """The model takes the safer half. There, accepted cases have odds of 1/9 and rejects 1/3."""
    everyone = Accepted(share=np.array([0.5, 0.5]), failures=np.array([0.08, 0.3]))
    people = Accepted(share=np.array([0.3, 0.2]), failures=np.array([0.03, 0.1]))
    assert everyone.gain_over(people) == pytest.approx(0.05)
    assert everyone.odds_ratio(people) == pytest.approx(3)


@pytest.fixture(scope="module")
def logs():
    worlds = ("lender", "sharp_lender", "skilled_lenient")
    studies = {name: CONFIG.study(CONFIG.decisions.worlds[name]) for name in worlds}
    return {name: decisions_batch(study, range(15)) for name, study in studies.items()}


def test_the_veto_wins_only_where_the_score_earns_it(logs):
    means = decisions_table(logs).set_index(["measure", "world"])["mean"]
    assert means["veto_wins", "lender"] >= 0.9
    assert means["false_win", "sharp_lender"] < 0.1
    assert means["true_veto_gain", "skilled_lenient"] > 0.002
    assert means["veto_wins", "skilled_lenient"] < 0.15


@pytest.mark.parametrize("measure", ["veto_covers", "sensitivity_covers", "trial_covers"])
def test_intervals_cover_the_true_gain(logs, measure):
    """Of 45 intervals at 95%, more than 6 miss less than once in 100 runs."""
    assert pd.concat(logs)[measure].sum() >= 39


def test_a_planned_trial_mostly_decides_and_is_cheap(logs):
    assert 0.65 < pd.concat(logs)["trial_decides"].mean() < 0.95
    lender = logs["lender"].mean()
    assert lender["trial_approvals"] == pytest.approx(lender["planned_approvals"], rel=0.05)
    assert lender["trial_approvals"] <= lender["approvals_from_all_rejects"] / 2
