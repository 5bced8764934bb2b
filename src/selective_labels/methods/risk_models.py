"""Classifiers by name. scikit-learn loads only when one is built."""

from typing import Any, Literal, get_args

import numpy as np

from selective_labels.errors import InputError, require_choice

RiskModel = Literal["logistic", "gradient_boosting", "random_forest"]


def check_model(model: Any, option: str = "model") -> None:
    if isinstance(model, str):
        require_choice(option, model, get_args(RiskModel))
    elif isinstance(model, type) or not (
        hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    ):
        raise InputError(f"{option} must be a name or a scikit-learn classifier, not {model!r}.")


def make_classifier(model: Any, seed: int = 0) -> Any:
    """A new classifier, from a name or as an unfitted copy of a scikit-learn classifier."""
    from sklearn.base import clone

    if not isinstance(model, str):
        copy = clone(model)
        unseeded = [
            name
            for name, value in copy.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        return copy.set_params(**dict.fromkeys(unseeded, seed))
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
        return fitted.predict_proba(features)[:, 1]
    return fitted.decision_function(features)
