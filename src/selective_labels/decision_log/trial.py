"""A trial: rejected cases approved by lot, so that their outcomes were seen after all."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from selective_labels.core.errors import count
from selective_labels.decision_log.options import LogOptions
from selective_labels.decision_log.rows import read_counts
from selective_labels.files.table import Table


@dataclass(frozen=True)
class Trial:
    """It is kept apart from the people's decisions, which it does not change."""

    chance: np.ndarray  # of approval; 0 for a case that the person accepted
    outcome: np.ndarray  # the state of a drawn case, and otherwise REJECTED

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.chance[rows], self.outcome[rows])

    def knowing(self, cases: np.ndarray, state: np.ndarray) -> Self:
        """These cases were accepted, and now count as rejected. They are as good as drawn."""
        return type(self)(np.where(cases, 1, self.chance), np.where(cases, state, self.outcome))


def read_draws(
    table: Table, options: LogOptions, accepted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each case's chance, and whether it was drawn."""
    chances, draws = options.trial_chance, options.trial_drawn
    chance = np.nan_to_num(table.numbers(chances, allow_missing=True))
    if (wrong := (chance < 0) | (chance > 1)).any():
        table.refuse(chances, wrong, "is not a chance between 0 and 1.")
    drawn, _ = table.answers(draws, None)
    if (wrong := drawn & accepted).any():
        remedy = "The decision must stay the person's own, even where the trial overruled it."
        table.refuse(draws, wrong, f"marks a case as drawn, but it was accepted. {remedy}")
    if (wrong := drawn & (chance == 0)).any():
        table.refuse(chances, wrong, f"gives no chance to a case that {draws!r} marks as drawn.")
    chance = np.where(accepted, 0, chance)
    if (wrong := ~drawn & (chance == 1)).any():
        table.refuse(chances, wrong, f"is a certainty, but {draws!r} does not mark it as drawn.")
    counts = read_counts(table, options)
    counts = np.ones(len(chance)) if counts is None else counts
    expected, error = counts @ chance, np.sqrt(counts.max() * counts @ (chance * (1 - chance)))
    table.notes.add(
        "trial_drawn",
        f"The trial drew {count(int(drawn.sum()), 'case')} of {np.count_nonzero(chance):,} that "
        "had a chance.",
    )
    if abs(counts @ drawn - expected) > 4 * error + 1:
        table.notes.add(
            "trial_doubted",
            f"The chances would draw about {expected:,.0f}, so the trial may not have been run as "
            "recorded. If anyone chose among the drawn cases, its result is biased.",
        )
    return chance, drawn
