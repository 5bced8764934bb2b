"""Run replicates of one offset experiment."""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from selective_labels.core.notes import Notice
from selective_labels.studies.experiments.offsets import mechanics, rules, stages
from selective_labels.studies.experiments.offsets.study import OffsetStudy, PlotPoint

EXPERIMENTS = {
    "link_effects": mechanics.link_effects,
    "explanations": mechanics.explanations,
    "exposure": rules.exposure,
    "unseen_inputs": rules.unseen_inputs,
    "two_stage": stages.two_stage,
    "scorecard_uplift": stages.scorecard_uplift,
}


def offsets_batch(
    name: str, study: OffsetStudy, seed: int, replicates: Iterable[int]
) -> pd.DataFrame:
    """A row per replicate and point."""
    with warnings.catch_warnings(action="ignore", category=Notice):
        points = [
            (replicate, *point)
            for replicate in replicates
            for point in EXPERIMENTS[name](study, np.random.default_rng([seed, replicate]))
        ]
    return pd.DataFrame(points, columns=["replicate", *PlotPoint._fields])
