"""Early stopping: how many trees do best on rows that the booster has not seen?"""

from collections.abc import Iterable

import numpy as np

from selective_labels.core.errors import InputError
from selective_labels.core.folds import shuffled_places
from selective_labels.offsets.learners.problem import Problem


def split(problem: Problem, fraction: float, seed: int) -> tuple[Problem, Problem]:
    """Rows to grow trees on, and rows to judge them by. A group stays on one side."""
    place = shuffled_places(problem.content(), seed, problem.groups)
    held = place < max(round(fraction * (place.max() + 1)), 1)
    if any(len(y) < 2 or np.ptp(y) == 0 for y in (problem.y[held], problem.y[~held])):
        raise InputError(
            "There are too few rows, groups or events to set some aside for early stopping. Leave "
            "out early_stopping_rounds, or change validation_fraction."
        )
    return problem.take(~held), problem.take(held)


def best_round(margins: Iterable[np.ndarray], held: Problem, patience: int) -> int:
    """`margins` are `held`'s after each tree, offset included. The loss is weighted deviance."""
    best, least = 1, np.inf
    for trees, margin in enumerate(margins, 1):
        loss = held.weight @ held.family.deviance(held.y, held.family.mean(margin))
        if loss < least:
            best, least = trees, loss
        elif trees - best >= patience:
            break
    return best
