"""What every learner provides, and how its penalties are matched to the target."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from selective_labels.core.folds import shuffled_places
from selective_labels.core.notes import Notes
from selective_labels.core.settings import Column, Settings
from selective_labels.core.storable import Array, Storable
from selective_labels.offsets.learners.problem import Problem
from selective_labels.terms.doubts import Doubt
from selective_labels.terms.options import SavedFeature

BACKGROUND_ROWS = 32
WORTH_REFITTING = 0.5  # dispersion, as a share of what the weights assume
FEWEST_ROWS = 40
MOST_TRIAL_ROWS = 20_000
MOST_TRIALS = 3


class LearnerParams(Settings):
    validation_group: Column | None = None  # reaches the learner as `Problem.groups`


class Learner(Storable):
    features: list[SavedFeature]

    Params: ClassVar[type[Settings]]
    # If so, its penalties are matched to the noise, and its intercept to the actual total.
    regularised: ClassVar[bool] = True
    # BLAS threads spin while they wait, which slows a library that runs threads of its own.
    blas_threads: ClassVar[int | None] = 1

    @classmethod
    @abstractmethod
    def fit(
        cls, problem: Problem, params: dict[str, Any], seed: int, notes: Notes
    ) -> tuple[Self, np.ndarray]:
        """The fitted learner, and its margins on the training rows."""

    @abstractmethod
    def margin(self, x: np.ndarray) -> np.ndarray:
        """Predictions on the link's scale, with no offset."""

    @abstractmethod
    def contributions(self, x: np.ndarray) -> np.ndarray:
        """SHAP values: a column per feature, then the base. Each row sums to its margin."""

    def doubt(self, x: np.ndarray, doubts: list[Doubt]) -> None:
        """Add to `doubts` any rows whose margin the training rows left undetermined."""

    @classmethod
    def with_defaults(cls, params: dict[str, Any]) -> dict[str, Any]:
        return cls.Params.checked(params).model_dump()


class SampledLearner(Learner):
    """A learner with no exact SHAP values."""

    background: Array  # training rows

    blas_threads: ClassVar[int | None] = None

    @staticmethod
    def draw_background(problem: Problem, seed: int) -> np.ndarray:
        rows = np.random.default_rng(seed).choice(problem.content_order(), BACKGROUND_ROWS)
        return problem.x[rows]

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """Walk from each background row to `x`, a feature at a time, in a random order and back."""
        rng = np.random.default_rng(0)
        total = np.zeros((len(x), x.shape[1] + 1))
        for start, base in zip(self.background, self.margin(self.background), strict=True):
            order = rng.permutation(x.shape[1])
            for walk in (order, order[::-1]):
                point = np.tile(start, (len(x), 1))
                before = base
                for column in walk:
                    point[:, column] = x[:, column]
                    after = self.margin(point)
                    total[:, column] += after - before
                    before = after
                total[:, -1] += base
        return total / (2 * len(self.background))


def fit_to_dispersion(
    kind: type[Learner], problem: Problem, params: dict[str, Any], seed: int, notes: Notes
) -> tuple[Learner, np.ndarray]:
    """Fit a regularised learner with penalties that suit the target's dispersion.

    `Problem` first measures it around a model with no features. Where features explain most of the
    target, that overstates it many times, and the learner would stop far too soon.
    """
    learner, margin = kind.fit(problem, params, seed, notes)
    adjustable = kind.regularised and problem.family.name != "binary" and len(margin) >= FEWEST_ROWS
    if not adjustable or problem.pearson(margin).mean() > WORTH_REFITTING:
        return learner, margin
    # Training residuals shrink with overfitting too, so only held-out ones may relax the penalties.
    rows = np.argsort(shuffled_places(problem.content(), seed))[:MOST_TRIAL_ROWS]
    test, train = np.split(rows, [len(rows) // 4])
    relaxed = problem
    for _ in range(MOST_TRIALS):
        trial = kind.fit(relaxed.take(train), params, seed, Notes())[0]
        held_out = relaxed.take(test)
        if (left := held_out.pearson(trial.margin(held_out.x)).mean()) > WORTH_REFITTING:
            break
        relaxed = replace(relaxed, weight=relaxed.weight / max(left, 0.01))
    return (learner, margin) if relaxed is problem else kind.fit(relaxed, params, seed, notes)
