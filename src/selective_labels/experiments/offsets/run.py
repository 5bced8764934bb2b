"""Run one offset experiment, and average it over replicates."""

import warnings

import numpy as np
import pandas as pd

from selective_labels.errors import Notice
from selective_labels.experiments.offsets import mechanics, rules, stages
from selective_labels.experiments.offsets.study import OffsetStudy, Point

EXPERIMENTS = {
    "link_effects": mechanics.link_effects,
    "explanations": mechanics.explanations,
    "exposure": rules.exposure,
    "unseen_inputs": rules.unseen_inputs,
    "two_stage": stages.two_stage,
    "scorecard_uplift": stages.scorecard_uplift,
}
ONE_FIT = ("link_effects", "explanations")  # they show what a fitted model does, not its error


def run_experiment(name: str, study: OffsetStudy, seed: int) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore", category=Notice):
        points = [
            point
            for replicate in range(1 if name in ONE_FIT else study.replicates)
            for point in EXPERIMENTS[name](study, np.random.default_rng([seed, replicate]))
        ]
    by_point = pd.DataFrame(points).groupby(list(Point._fields[:-1]), sort=False)["value"]
    return by_point.agg(value="mean", se="sem", replicates="count").reset_index()
