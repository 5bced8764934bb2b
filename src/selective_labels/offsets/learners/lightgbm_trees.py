"""Boosted trees by LightGBM."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from selective_labels.core.settings import Settings
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.boosters import (
    LEAST_GAIN,
    LONGEST_STEP,
    Booster,
    BoosterParams,
    custom_loss,
    damping,
    directions_of,
    tree_inputs,
)
from selective_labels.offsets.learners.problem import Problem

END_OF_TREES = "end of trees\n"


class LightGBMParams(BoosterParams):
    num_leaves: int = Field(16, ge=2, le=100_000)
    max_depth: int = -1
    min_child_samples: int | None = Field(None, ge=1)  # by default 20, or fewer in a small table
    min_split_gain: float = Field(LEAST_GAIN, ge=0)


class LightGBM(Booster):
    Params: ClassVar[type[Settings]] = LightGBMParams

    @classmethod
    def _grow(
        cls, problem: Problem, params: dict[str, Any], seed: int, rounds: int
    ) -> tuple[Self, np.ndarray]:
        import lightgbm

        settings = cls._settings(problem, params, seed)
        rows = cls._rows(problem)
        booster = lightgbm.train(settings, rows, rounds, keep_training_booster=True)
        margin = _shown_margin(booster.eval_train, problem.family)
        learner = cls(features=problem.features, text=booster.model_to_string())
        return learner, margin - problem.offset

    @classmethod
    def _held_out_margins(
        cls, problem: Problem, held: Problem, params: dict[str, Any], seed: int
    ) -> Iterator[np.ndarray]:
        import lightgbm

        settings = cls._settings(problem, params, seed)
        rows = cls._rows(problem)
        loss = custom_loss(problem)
        booster = lightgbm.Booster(settings | ({"objective": "none"} if loss else {}), rows)
        booster.add_valid(cls._rows(held, reference=rows, params=rows.params), "held")
        while True:
            booster.update(fobj=loss)
            yield _shown_margin(booster.eval_valid, problem.family)

    @classmethod
    def _settings(cls, problem: Problem, params: dict[str, Any], seed: int) -> dict[str, Any]:
        family = problem.family
        objective = "regression" if family.name == "gaussian" else family.name
        leaf = params["min_child_samples"] or int(np.clip(len(problem.y) // 25, 1, 20))
        own = {
            "objective": custom_loss(problem) or objective,
            "monotone_constraints": directions_of(problem, params["monotone_constraints"]),
            "min_split_gain": params["min_split_gain"] / damping(problem),
            "max_delta_step": 0 if family.link == "identity" else LONGEST_STEP,
            "min_child_samples": leaf,
            "min_data_per_group": 5 * leaf,
            "min_data_in_bin": min(leaf, 3),
            "cat_smooth": leaf / 2,
            "subsample_freq": int(params["subsample"] < 1),
            "feature_pre_filter": False,
            "metric": "none",
            "deterministic": True,
            "force_row_wise": True,
            "seed": seed,
            "verbosity": -1,
        } | ({"tweedie_variance_power": family.power} if family.name == "tweedie" else {})
        return params | own

    @staticmethod
    def _rows(problem: Problem, **more: Any) -> Any:
        import lightgbm

        return lightgbm.Dataset(
            problem.x,
            problem.y,
            weight=problem.weight,
            init_score=problem.offset,
            categorical_feature=[i for i, f in enumerate(problem.features) if f.is_nominal],
            **more,
        )

    @property
    def trees(self) -> int:
        return self.text.count("\nTree=")

    def margin(self, x: np.ndarray) -> np.ndarray:
        return self._booster.predict(tree_inputs(self.features, x), raw_score=True)

    def contributions(self, x: np.ndarray) -> np.ndarray:
        return self._booster.predict(tree_inputs(self.features, x), pred_contrib=True)

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        # What follows the trees only records the training.
        return lightgbm.Booster(model_str=self.text.partition(END_OF_TREES)[0] + END_OF_TREES)


def _shown_margin(evaluate: Callable[[Any], object], family: Family) -> np.ndarray:
    """LightGBM's margin m = offset + sum of trees, for each row of a set that it holds.

    Predicting would walk every tree again. The booster already holds the answer, but shows it
    only to a metric, so a metric that measures nothing copies it out. Under a custom loss the
    metric is given m itself. Under a built-in one it is given the mean g⁻¹(m), to which we apply
    the link g.
    """
    shown = []

    def keep(predictions: np.ndarray, _: Any) -> tuple[str, float, bool]:
        shown.append(predictions.copy())
        return "", 0, False

    evaluate(keep)
    if family.link == "cloglog":
        return shown[0]
    # Above m ≈ 37 a probability rounds to 1, whose logit is infinite.
    highest = np.nextafter(1, 0) if family.link == "logit" else np.inf
    return family.link_function(np.minimum(shown[0], highest))
