"""Boosted trees by XGBoost."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from selective_labels.core.settings import Settings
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
from selective_labels.terms.features import Feature


class XGBoostParams(BoosterParams):
    max_depth: int = Field(4, ge=1)
    min_child_weight: float = Field(1, ge=0)
    gamma: float = Field(LEAST_GAIN, ge=0)


class XGBoost(Booster):
    Params: ClassVar[type[Settings]] = XGBoostParams
    objectives: ClassVar[dict[str, str]] = {
        "gaussian": "reg:squarederror",
        "poisson": "count:poisson",
        "gamma": "reg:gamma",
        "tweedie": "reg:tweedie",
        "binary": "binary:logistic",
    }

    @classmethod
    def _grow(
        cls, problem: Problem, params: dict[str, Any], seed: int, rounds: int
    ) -> tuple[Self, np.ndarray]:
        import xgboost

        rows = cls._rows(problem)
        loss = custom_loss(problem)
        booster = xgboost.Booster(cls._settings(problem, params, seed), [rows])
        for round_ in range(rounds):  # `train` would discard its cached predictions
            booster.update(rows, round_, loss)
        margin = booster.predict(rows, output_margin=True) - problem.offset
        return cls(features=problem.features, text=booster.save_raw("json").decode()), margin

    @classmethod
    def _held_out_margins(
        cls, problem: Problem, held: Problem, params: dict[str, Any], seed: int
    ) -> Iterator[np.ndarray]:
        import xgboost

        rows = cls._rows(problem)
        loss = custom_loss(problem)
        unseen = xgboost.DMatrix(held.x, base_margin=held.offset, **_column_types(held.features))
        booster = xgboost.Booster(cls._settings(problem, params, seed), [rows, unseen])
        for round_ in count():
            booster.update(rows, round_, loss)
            yield booster.predict(unseen, output_margin=True).astype(float)

    @classmethod
    def _settings(cls, problem: Problem, params: dict[str, Any], seed: int) -> dict[str, Any]:
        family = problem.family
        params = (
            params
            | {
                "objective": cls.objectives[family.name],
                "gamma": params["gamma"] / damping(problem),
                "base_score": 0.5,  # never used, but estimating it would take time
                "seed": seed,
            }
            | ({"tweedie_variance_power": family.power} if family.name == "tweedie" else {})
        )
        if family.name not in ("gaussian", "poisson"):  # Poisson has a limit of its own
            params["max_delta_step"] = LONGEST_STEP
        if directions := params.pop("monotone_constraints"):
            params["monotone_constraints"] = tuple(directions_of(problem, directions))
        return params

    @staticmethod
    def _rows(problem: Problem) -> Any:
        import xgboost

        return xgboost.QuantileDMatrix(
            problem.x,
            problem.y,
            weight=problem.weight,
            base_margin=problem.offset,
            **_column_types(problem.features),
        )

    @property
    def trees(self) -> int:
        return self._booster.num_boosted_rounds()

    def margin(self, x: np.ndarray) -> np.ndarray:
        return self._predict(x, output_margin=True)

    def contributions(self, x: np.ndarray) -> np.ndarray:
        return self._predict(x, pred_contribs=True)

    def _predict(self, x: np.ndarray, **kind: bool) -> np.ndarray:
        import xgboost

        x = tree_inputs(self.features, x)
        # With no margin given, XGBoost would add its `base_score`.
        rows = xgboost.DMatrix(x, base_margin=np.zeros(len(x)), **_column_types(self.features))
        return self._booster.predict(rows, **kind).astype(float)

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster(model_file=bytearray(self.text.encode()))


def _column_types(features: list[Feature]) -> dict[str, Any]:
    return {
        "feature_types": ["c" if f.is_nominal else "q" for f in features],
        "enable_categorical": True,
    }
