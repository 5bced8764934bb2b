"""scikit-learn estimators whose offsets and exposure are named columns of X."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from selective_labels.core.errors import InputError, listing
from selective_labels.core.notes import Notes
from selective_labels.core.text import answer
from selective_labels.files.table import Table
from selective_labels.offsets.arguments import Rows, in_numpy_order
from selective_labels.offsets.base import OffsetEstimator
from selective_labels.offsets.families import FAMILY_OF_METRIC, Family
from selective_labels.offsets.observations import check_target, numeric_target
from selective_labels.offsets.options import ModelOptions


@dataclass(kw_only=True, eq=False, repr=False)
class OffsetRegressor(RegressorMixin, OffsetEstimator):
    """link(E[y]) = offsets + log(exposure) + f(features), with the learner as f.

    Args:
        learner: "glm", "lightgbm", "xgboost", "kernel" or "neural", or a scikit-learn regressor
            whose `fit` takes `sample_weight`.
        family: "gaussian", "poisson", "gamma", "tweedie", or "binomial" for successes out of
            `exposure` trials. With neither this nor `metric`, it is chosen from the target.
        metric: "rmse", "poisson_deviance", "gamma_deviance" or "tweedie_deviance".
        power: Tweedie's, between 1 and 2; by default 1.5.
        offset: Columns on the link's scale, whose coefficients are fixed at 1.
        exposure: A positive column that multiplies the prediction.
        drop_zero_exposure: Leave out rows with zero exposure, and predict 0 for them.
        weight_by_exposure: Fit the amount per unit of exposure, weighted by the exposure. It is the
            default under tweedie and gamma. With False, the exposure is only an offset, as in R.
        frequency_weights: Whether whole sample weights are repeats of a row. By default they are
            only in a table of counts, where cells recur with each outcome and no row repeats.
        features, ignore: The columns to learn from (by default all others), or those not to.
        categorical: Numeric columns to treat as categories. Text and category columns always are.
        base_levels: A category's base level; by default the one with the most exposure.
        caps: The lowest and highest value, or None, of a feature, an offset, the exposure or the
            target (by y's name). They clip first. The exposure's is for fitting and checking only.
        bands: A column's inner edges, or "auto" to learn them. A band includes its lower edge.
        merge: For a category, the name of each merged level and the levels that it joins.
        min_level_share: Pool a category's levels that have less than this share of the exposure.
            It is also the least share of an automatic band, which is otherwise 0.01.
        credibility: The categories whose levels a GLM shrinks toward their mean, by as much as the
            data ask. "auto" takes unordered text with over 30 levels. Elsewhere it shrinks only a
            level with no finite estimate or, in a scorecard, too few cases. [] gives the plain GLM.
        codes: A column's special codes, such as -9 or 99999. Each gets a level of its own. By
            default they are found from the values; an empty list says that there are none.
        logs, splines: Columns that enter as a logarithm, or as a smooth curve. `splines` may also
            map columns to their inner knots.
        ranks: A column's levels in order, to be taken as the numbers 1, 2, 3 and so on.
        interactions: Pairs of features, as banded, beside their main effects.
        fixed: For a column, each level's imposed factor, or a file of them.
        learner_params: The learner's own settings; docs/tasks/offsets.md lists them.
        stage_one_features, stage_one_learner, stage_one_params: Fit these features first, and
            make that fit an offset for `learner`.
        stage_one_score: A column of existing predictions, per unit of exposure, to start from.
        seed: Seeds the learners.

    Attributes:
        family_, link_, features_: What the fit used.
        n_features_in_, feature_names_in_: All the columns of `X`, offsets and exposure included.
        n_trees_: How many trees the last booster has, as early stopping chose; None without one.
        notes_: What was done to the data. Each note is also issued as a `Notice` warning.
    """

    family: str | None = None
    metric: str | None = None
    power: float | None = None
    weight_by_exposure: bool | None = None

    def predict(
        self,
        X: Rows,
        with_offset: bool = True,
        *,
        per_exposure: bool = False,
        strict: bool = False,
    ) -> np.ndarray:
        """With `with_offset=False`, the rate: offset 0, no fixed factors and exposure 1.

        `per_exposure` gives the price of one unit of exposure, with its offsets and fixed factors.
        `strict` refuses the rows that `flags` would mark.
        """
        return self._mean(X, with_offset, per_exposure=per_exposure, strict=strict)

    def score(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """D². Unlike R², it gives no credit for what the offset already knew."""
        return self.d2(X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        family = self.family or FAMILY_OF_METRIC.get(self.metric or "")
        amounts = self.power is not None or self.exposure is not None
        tags.target_tags.positive_only = amounts or family in ("poisson", "gamma", "tweedie")
        return tags

    def _learn_target(
        self, target: Table, options: ModelOptions, notes: Notes
    ) -> tuple[np.ndarray, Family, str, None]:
        if options.named_family == "binary":
            raise InputError("For a binary target, use OffsetClassifier.")
        y, family, reason = numeric_target(target, target.frame.columns[0], options)
        if options.named_family is None:
            notes.add(
                "family_chosen",
                f"Chose {family}, because {reason}. For another, name a family or a metric.",
            )
        return y, family, reason, None

    def _read_target(self, target: Table) -> np.ndarray:
        y = target.quantities(name := target.frame.columns[0])
        check_target(target, name, y, self._model.family)
        return y


@dataclass(kw_only=True, eq=False, repr=False)
class OffsetClassifier(ClassifierMixin, OffsetEstimator):
    """link(P(y is `event`)) = offsets + log(exposure) + f(features).

    `event` is by default `classes_[1]`. Points count it as the failure, so they need it named,
    unless it is true, 1 or yes. The columns of `predict_proba` follow `classes_` in either case.

    `link` is "logit", under which an offset shifts the log-odds, or "cloglog", which also allows
    exposure: the chance of any event within a period. `stage_one_score` is a probability. The other
    arguments are `OffsetRegressor`'s.
    """

    link: str = "logit"
    event: Any = None

    def predict_proba(
        self,
        X: Rows,
        with_offset: bool = True,
        *,
        per_exposure: bool = False,
        strict: bool = False,
    ) -> np.ndarray:
        """Each class's probability, with the keywords of `OffsetRegressor.predict`."""
        chance = self._mean(X, with_offset, per_exposure=per_exposure, strict=strict)
        event_is_second = self.classes_[1] == np.array(self.saved_.classes)[1]
        return np.column_stack([1 - chance, chance] if event_is_second else [chance, 1 - chance])

    def predict(self, X: Rows, with_offset: bool = True, **how: bool) -> np.ndarray:
        """Takes the options of `predict_proba`."""
        likelier = self.predict_proba(X, with_offset, **how).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _implied_options(self) -> dict[str, Any]:
        return {"family": "binary"}

    def _learn_target(
        self, target: Table, options: ModelOptions, notes: Notes
    ) -> tuple[np.ndarray, Family, str, list[Any]]:
        classes = in_numpy_order(pd.factorize(target.frame.iloc[:, 0])[1].tolist())
        if len(classes) != 2:
            raise InputError(_not_two_classes(classes))
        if self.event is not None:
            classes = _with_event_second(classes, self.event)
        family = Family.named("binary", link=options.link or "logit")
        return _is_second(target, classes), family, "the target has two classes", classes

    def _read_target(self, target: Table) -> np.ndarray:
        return _is_second(target, self.saved_.classes or [])


def estimator_of(
    options: ModelOptions, family: Family | None
) -> OffsetRegressor | OffsetClassifier:
    """Unfitted. A binary `family` gives a classifier with its link."""
    binary = family is not None and family.name == "binary"
    estimator = OffsetClassifier() if binary else OffsetRegressor()
    params = options.model_dump(include=set(estimator.get_params()), exclude_defaults=True)
    return estimator.set_params(**params | ({"link": family.link} if family and binary else {}))


def _not_two_classes(classes: list[Any]) -> str:
    found = f"The target must have two classes, but holds {listing(classes)}."
    if len(classes) < 2:
        return f"{found} A model can't be fitted to one class."
    if any(isinstance(label, float) and not label.is_integer() for label in classes):
        return f"{found} For a continuous target, use OffsetRegressor."
    return f"Only binary classification is supported. {found}"


def _with_event_second(classes: list[Any], event: Any) -> list[Any]:
    key = answer if answer(classes[0]) != answer(classes[1]) else str
    if key(event) not in map(key, classes):
        raise InputError(f"`event` is {event!r}, but the target holds {listing(classes)}.")
    return sorted(classes, key=lambda label: key(label) == key(event))


def _is_second(target: Table, classes: list[Any]) -> np.ndarray:
    labels = target.frame.iloc[:, 0]
    codes, found = pd.factorize(labels)
    key = answer if answer(classes[0]) != answer(classes[1]) else str
    keys = np.array([*map(key, found), None])
    first, second = ((keys == key(label))[codes] for label in classes)
    if (stray := ~first & ~second).any():
        target.refuse(labels.name, stray, f"is not one of the classes, {listing(classes)}.")
    return second.astype(float)
