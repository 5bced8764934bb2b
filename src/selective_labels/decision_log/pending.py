"""What the open cases of a live log are expected to do, and how far that may be wrong."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Pending:
    """An open case's state says that it has succeeded, which it has so far.

    With ε standard normal, the errors in the open cases' chances are `errors` @ ε. In a large log
    only a sample of them has a row there, and each of those `stands_for` several.
    """

    chance: np.ndarray  # these three have an entry for each case. Of failing later; 0 unless open
    drawn: np.ndarray  # whether it fails by lot, for whatever can't take a chance
    error_row: np.ndarray  # −1 if it has none
    errors: np.ndarray
    stands_for: float
    clustering: float  # the design effect on failures

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        names = "chance", "drawn", "error_row"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def only(self, marked: np.ndarray) -> Self:
        if marked[self.positions].all():
            return self
        return replace(self, chance=self.chance * marked, drawn=self.drawn & marked)

    @cached_property
    def positions(self) -> np.ndarray:
        return np.flatnonzero(self.chance > 0)

    @cached_property
    def sample(self) -> np.ndarray:
        """The positions of those that have a row of `errors`."""
        return np.flatnonzero((self.error_row >= 0) & (self.chance > 0))
