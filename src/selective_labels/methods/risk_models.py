"""Classifiers by name. scikit-learn loads only when one is built."""

import inspect
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import Field

from selective_labels.core.errors import InputError, require_choice, suggestion
from selective_labels.core.own_code import Reference, blamed
from selective_labels.core.settings import Column
from selective_labels.core.text import folded
from selective_labels.terms.options import AUTO, TermOptions

RiskModel = Literal["logistic", "gradient_boosting", "random_forest"]


def check_model(model: Any, option: str = "model") -> None:
    if isinstance(model, str):
        require_choice(option, model, [*get_args(RiskModel), "scorecard"])
    elif is_scorecard(model):
        return
    elif isinstance(model, type) or not _gives_risk(model):
        raise InputError(f"{option} must be a name or a scikit-learn classifier, not {model!r}.")


def is_scorecard(model: Any) -> bool:
    return model == "scorecard" if isinstance(model, str) else isinstance(model, ScorecardTerms)


def _gives_risk(model: Any) -> bool:
    """A stack shows these methods only once it is fitted, if its final estimator is the default."""
    unfitted_stack = settings_of(model).get("final_estimator", False) is None
    holder = type(model) if unfitted_stack else model
    return hasattr(holder, "predict_proba") or hasattr(holder, "decision_function")


def own_classifier(model: Any, seed: int = 0) -> Any:
    """What `file.py:name` stands for. Any other model is returned as it is.

    It names a classifier, its class, or a function that makes one and may take `seed`.
    """
    if not (reference := Reference.parse(model)):
        return model
    found = reference.load()
    if isinstance(found, type) or (callable(found) and not hasattr(found, "fit")):
        with blamed(f"The model {reference}"):
            found = found(seed=seed) if "seed" in inspect.signature(found).parameters else found()
    check_model(found, str(reference))
    return found


def settings_of(model: Any) -> dict[str, Any]:
    return model.get_params() if hasattr(model, "get_params") else {}


def make_classifier(model: Any, seed: int = 0, features: Any = None) -> Any:
    """A new classifier, from a name or as an unfitted copy of a scikit-learn classifier.

    A scorecard needs the `features` of its training cases, as a DataFrame.
    """
    from sklearn.base import clone

    if is_scorecard(model):
        return (ScorecardTerms() if isinstance(model, str) else model).classifier(features, seed)
    if not isinstance(model, str):
        copy = clone(model, safe=False)
        unseeded = [
            name
            for name, value in settings_of(copy).items()
            if name.endswith("random_state") and value is None
        ]
        return copy.set_params(**dict.fromkeys(unseeded, seed)) if unseeded else copy
    check_model(model)
    if model == "logistic":
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))

    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

    if model == "gradient_boosting":
        return HistGradientBoostingClassifier(
            max_iter=40, learning_rate=0.2, max_depth=3, early_stopping=False, random_state=seed
        )
    return RandomForestClassifier(min_samples_leaf=25, random_state=seed)


def fit_and_predict(
    model: Any, features: Any, target: np.ndarray, new_features: Any, seed: int = 0
) -> np.ndarray:
    """Risk of `target` for `new_features`."""
    if target.min() == target.max():
        return np.full(len(new_features), float(target[0]))
    return risk_from(make_classifier(model, seed).fit(features, target.astype(int)), new_features)


def risk_from(fitted: Any, features: Any) -> np.ndarray:
    """The probability of class 1, or else the classifier's margin."""
    if hasattr(fitted, "predict_proba"):
        risk = np.asarray(fitted.predict_proba(features))[:, 1]
    else:
        risk = np.asarray(fitted.decision_function(features))
    if risk.shape != (len(features),) or not np.isfinite(risk).all():
        raise InputError(f"{type(fitted).__name__} did not give a finite risk for each case.")
    return risk


class ScorecardTerms(TermOptions):
    """A number that no option shapes gets automatic bands."""

    base_levels: dict[Column, Any] = Field({})
    monotone_constraints: dict[str, Literal[-1, 0, 1]] = Field({})

    def __repr__(self) -> str:
        given = self.model_dump(exclude_defaults=True)
        return f"scorecard({', '.join(f'{name}={value!r}' for name, value in given.items())})"

    __str__ = __repr__

    def require_features(self, features: list[Any]) -> None:
        others = [*self.caps, *self.fixed, *self.base_levels, *self.monotone_constraints]
        for column in (*self.shaped_columns, *others):
            if folded(column) not in map(folded, features):
                raise InputError(
                    f"Column {column!r} is named in a term, but is not among `features`. "
                    f"{suggestion(column, map(str, features))}"
                )

    def bands_automatically(self, number: str) -> bool:
        shaped = {*map(folded, self.given_kinds), *map(folded, self.fixed)}
        return folded(number) not in shaped - set(map(folded, self.automatic_bands))

    def classifier(self, features: pd.DataFrame, seed: int) -> Any:
        """For these training cases, and not yet fitted."""
        from selective_labels.offsets.estimators import OffsetClassifier

        self.require_features(list(features))
        shaped = set(map(folded, [*self.given_kinds, *self.fixed]))
        plain = features[[name for name in features if folded(name) not in shaped]]
        numbers = list(plain.select_dtypes("number"))
        options = self.model_dump(exclude={"monotone_constraints"})
        options["bands"] |= dict.fromkeys(numbers, AUTO)
        options["categorical"] += [name for name in plain if name not in numbers]
        # A standard normal prior on each level's log-odds keeps one with no failure finite.
        params = {"alpha": 1 / len(features), "monotone_constraints": self.monotone_constraints}
        return OffsetClassifier(**options, learner_params=params, seed=seed)


def with_terms(model: Any, terms: dict[str, Any], option: str) -> Any:
    """`model`, or the scorecard that `terms` describe. Empty ones count as not given."""
    given = {name: value for name, value in terms.items() if not _is_empty(value)}
    if not given:
        return model
    if not (isinstance(model, str) and model == "scorecard"):
        raise InputError(
            f'`{next(iter(given))}` shapes a scorecard, so it needs `{option}="scorecard"`.'
        )
    return ScorecardTerms.checked(given)


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, list | tuple | dict) and not value)
