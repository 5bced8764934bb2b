"""Boosted trees, by LightGBM or XGBoost. Each starts from the offset, and never keeps it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, islice
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from selective_labels.core.errors import InputError
from selective_labels.core.folds import shuffled_places
from selective_labels.core.notes import Notes
from selective_labels.core.settings import Settings
from selective_labels.offsets.families import Family
from selective_labels.offsets.learners.base import Learner, LearnerParams
from selective_labels.offsets.learners.problem import Problem
from selective_labels.terms.features import Feature

# A split's gain is a chi-square statistic on `Problem`'s scale, so this stops trees fitting noise.
LEAST_GAIN = 3.0
LONGEST_STEP = 2.0  # Newton steps run away where the loss is nearly flat
VALIDATION_FRACTION = 0.2
END_OF_TREES = "end of trees\n"


class BoosterParams(LearnerParams):
    n_estimators: int = Field(200, ge=1)
    learning_rate: float = Field(0.1, gt=0)
    reg_alpha: float = Field(0, ge=0)
    reg_lambda: float = Field(5, ge=0)
    colsample_bytree: float = Field(1, gt=0, le=1)
    subsample: float = Field(1, gt=0, le=1)
    monotone_constraints: dict[str, Literal[-1, 0, 1]] = Field({})
    early_stopping_rounds: int | None = Field(None, ge=1)
    validation_fraction: float = Field(VALIDATION_FRACTION, gt=0, lt=1)
    n_jobs: int = 0

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.validation_fraction != VALIDATION_FRACTION and not self.early_stopping_rounds:
            raise ValueError("A validation_fraction would need early_stopping_rounds.")
        return self


class Booster(Learner):
    text: str

    @classmethod
    def fit(
        cls, problem: Problem, params: dict[str, Any], seed: int, notes: Notes
    ) -> tuple[Self, np.ndarray]:
        params = cls.with_defaults(params)
        rounds = params.pop("n_estimators")
        patience = params.pop("early_stopping_rounds")
        fraction = params.pop("validation_fraction")
        del params["validation_group"]
        problem = replace(problem, x=tree_inputs(problem.features, problem.x))
        if patience:
            rest, held = split(problem, fraction, seed)
            margins = islice(cls._held_out_margins(rest, held, params, seed), rounds)
            rounds = best_round(margins, held, patience)
        return cls._grow(problem, params, seed, rounds)

    @property
    @abstractmethod
    def trees(self) -> int: ...

    @classmethod
    @abstractmethod
    def _grow(
        cls, problem: Problem, params: dict[str, Any], seed: int, rounds: int
    ) -> tuple[Self, np.ndarray]: ...

    @classmethod
    @abstractmethod
    def _held_out_margins(
        cls, problem: Problem, held: Problem, params: dict[str, Any], seed: int
    ) -> Iterator[np.ndarray]:
        """`held`'s margins, offset included, after each of an endless run of trees."""


def tree_inputs(features: list[Feature], x: np.ndarray) -> np.ndarray:
    """`x` itself, unless a number has codes, or a monotone constraint keeps bands in order."""
    if all(f.is_nominal or not (f.levels or f.codes) for f in features):
        return x
    return np.column_stack([f.for_trees(values) for f, values in zip(features, x.T, strict=True)])


def _damping(problem: Problem) -> float:
    """Both libraries overstate Poisson's curvature by this factor, which shrinks every gain."""
    return float(np.exp(0.7)) if problem.family.name == "poisson" else 1.0


def _custom_loss(problem: Problem) -> Callable[..., tuple[np.ndarray, np.ndarray]] | None:
    """Each row's gradient and curvature, for the cloglog link alone, which neither library has.

    At the margin m the hazard is h = e^m, and the probability is p = 1 − e^(−h). Then

        loss               = −y·log(p) + (1 − y)·h
        gradient           = (p − y)·h / p
        expected curvature = h²·e^(−h) / p

    A leaf moves by −Σ gradient / Σ curvature. As h grows the expected curvature vanishes, so a
    row with y = 0, whose gradient is h, would ask for an unbounded step. Such a row's loss is
    e^m, so its observed curvature is h too, which is never below the expected. The larger of
    gradient and expected curvature is thus the observed curvature where y = 0, and the expected
    where y = 1, since there the gradient is negative.
    """

    def loss(margin: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        gradient, curvature = problem.family.derivatives(problem.y, margin.astype(float))
        return problem.weight * gradient, problem.weight * np.maximum(curvature, gradient)

    return loss if problem.family.link == "cloglog" else None


def _directions_of(problem: Problem, by_name: dict[str, int]) -> list[int]:
    return [by_name.get(feature.name, 0) for feature in problem.features]


def split(problem: Problem, fraction: float, seed: int) -> tuple[Problem, Problem]:
    """For early stopping: rows to grow trees on, and rows to judge them by. A group stays whole."""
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
        loss = _custom_loss(problem)
        booster = lightgbm.Booster(settings | ({"objective": "none"} if loss else {}), rows)
        booster.add_valid(cls._rows(held, reference=rows, params=rows.params), "held")
        while True:
            booster.update(fobj=loss)
            yield _shown_margin(booster.eval_valid, problem.family)

    @classmethod
    def _settings(cls, problem: Problem, params: dict[str, Any], seed: int) -> dict[str, Any]:
        family = problem.family
        names = {"gaussian": "regression", "binomial": "cross_entropy"}
        leaf = params["min_child_samples"] or int(np.clip(len(problem.y) // 25, 1, 20))
        own = {
            "objective": _custom_loss(problem) or names.get(family.name, family.name),
            "monotone_constraints": _directions_of(problem, params["monotone_constraints"]),
            "min_split_gain": params["min_split_gain"] / _damping(problem),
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
        "binomial": "binary:logistic",
    }

    @classmethod
    def _grow(
        cls, problem: Problem, params: dict[str, Any], seed: int, rounds: int
    ) -> tuple[Self, np.ndarray]:
        import xgboost

        rows = cls._rows(problem)
        loss = _custom_loss(problem)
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
        loss = _custom_loss(problem)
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
                "gamma": params["gamma"] / _damping(problem),
                "base_score": 0.5,  # never used, but estimating it would take time
                "seed": seed,
            }
            | ({"tweedie_variance_power": family.power} if family.name == "tweedie" else {})
        )
        if family.name not in ("gaussian", "poisson"):  # Poisson has a limit of its own
            params["max_delta_step"] = LONGEST_STEP
        if directions := params.pop("monotone_constraints"):
            params["monotone_constraints"] = tuple(_directions_of(problem, directions))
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
