"""Fit a regularised learner with penalties that suit the noise in the target.

`Problem` first measures noise around a model with no features. Where features explain most of the
target, that overstates it many times, and the learner would stop far too soon.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from selective_labels.core.folds import shuffled_places
from selective_labels.core.notes import Notes
from selective_labels.offsets.learners.base import Learner
from selective_labels.offsets.learners.problem import Problem

WORTH_REFITTING = 0.5  # noise, as a share of what the weights assume
FEWEST_ROWS = 40
MOST_TRIAL_ROWS = 20_000
MOST_TRIALS = 3


def fit_to_noise(
    kind: type[Learner], problem: Problem, params: dict[str, Any], seed: int, notes: Notes
) -> tuple[Learner, np.ndarray]:
    learner, margin = kind.fit(problem, params, seed, notes)
    adjustable = kind.regularised and problem.family.name != "binary" and len(margin) >= FEWEST_ROWS
    if not adjustable or problem.dispersion(margin) > WORTH_REFITTING:
        return learner, margin
    # Training residuals shrink with overfitting too, so only held-out ones may relax the penalties.
    rows = np.argsort(shuffled_places(problem.content(), seed))[:MOST_TRIAL_ROWS]
    test, train = np.split(rows, [len(rows) // 4])
    relaxed = problem
    for _ in range(MOST_TRIALS):
        trial = kind.fit(relaxed.take(train), params, seed, Notes())[0]
        held_out = relaxed.take(test)
        if (noise := held_out.dispersion(trial.margin(held_out.x))) > WORTH_REFITTING:
            break
        relaxed = replace(relaxed, weight=relaxed.weight / max(noise, 0.01))
    return (learner, margin) if relaxed is problem else kind.fit(relaxed, params, seed, notes)
