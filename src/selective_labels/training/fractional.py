"""Fit a scikit-learn classifier to labels that are chances, and not only 0 or 1."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.folds import drawn_labels
from selective_labels.files.table import Table
from selective_labels.methods.risk_models import is_scorecard, settings_of

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]


def final_step(model: Any) -> Any:
    return final_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def require_weights(model: Any) -> None:
    final = final_step(model)
    if isinstance(final, str) or is_scorecard(final):
        return
    parameters = inspect.signature(final.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
        raise InputError(
            f"{type(final).__name__} can't be trained on rejected, open or sampled cases: its fit "
            "takes no sample_weight. Choose one whose fit does, such as LogisticRegression."
        )


def is_offset_classifier(model: Any) -> bool:
    """A subclass with a `fit` of its own may expect a DataFrame, so it counts as any other."""
    from selective_labels.offsets.estimators import OffsetClassifier

    return isinstance(model, OffsetClassifier) and type(model).fit is OffsetClassifier.fit


def fit_to_chances(
    estimator: Any,
    inputs: Any,
    chance: np.ndarray,
    seed: int,
    clusters: np.ndarray | None = None,
    weight: np.ndarray | None = None,
) -> None:
    """A case with a chance p is two rows: a failure of weight p, and a success of weight 1 − p.

    Whatever would be misled by the pair gets one row for each case, with a label drawn by lot.
    """
    from sklearn.utils import _safe_indexing as take  # public, despite its name

    unsure = np.flatnonzero((chance > 0) & (chance < 1))
    if is_offset_classifier(estimator):
        _fit_offset_classifier(estimator, inputs, _pairs(chance, weight), clusters)
    elif len(unsure) == 0 and weight is None:
        estimator.fit(inputs, chance.astype(int))
    elif hasattr(estimator, "steps"):
        if len(estimator.steps) > 1:  # scalers and encoders count rows, and ignore weights
            head = estimator[:-1]
            inputs = head.fit_transform(inputs, drawn_labels(chance, seed))
            estimator.steps[:-1] = head.steps
        fit_to_chances(estimator.steps[-1][1], inputs, chance, seed, clusters, weight)
    elif _cross_validates(estimator):
        # It would be tested on one of a pair after learning the other. Folds must not be sorted.
        rows = np.random.default_rng(seed).permutation(len(chance))
        weights = {} if weight is None else {"sample_weight": weight[rows]}
        estimator.fit(take(inputs, rows), drawn_labels(chance, seed)[rows], **weights)
    else:
        rows, label, weight = _pairs(chance, weight)
        if "max_bins" in (settings := settings_of(estimator)):
            inputs = _binned(inputs, settings["max_bins"])
        estimator.fit(take(inputs, rows), label, sample_weight=weight)


def _pairs(chance: np.ndarray, weight: np.ndarray | None) -> Pairs:
    """Each row's case, label and weight."""
    unsure = np.flatnonzero((chance > 0) & (chance < 1))
    rows = np.concatenate([np.arange(len(chance)), unsure])
    label = np.concatenate([chance > 0, np.zeros(len(unsure))]).astype(int)
    share = np.where(label, chance[rows], 1 - chance[rows])
    return rows, label, share if weight is None else share * weight[rows]


def _fit_offset_classifier(
    estimator: Any, inputs: Any, pairs: Pairs, clusters: np.ndarray | None
) -> None:
    """Its held-out rows, for bands or early stopping, keep each pair and each cluster whole."""
    from selective_labels.offsets.arguments import CaseRows, as_frame

    frame = inputs.frame if isinstance(inputs, Table) else as_frame(inputs)
    rows, label, weight = pairs
    groups = rows if clusters is None else clusters[rows]
    estimator.fit(CaseRows(frame.iloc[rows], groups=groups), label, weight)


def _binned(inputs: Any, bins: int) -> Any:
    """Each number as its bin's median. Given weights, scikit-learn's booster bins very slowly."""
    if not isinstance(inputs, np.ndarray | pd.DataFrame):
        return inputs
    frame = pd.DataFrame(inputs, copy=True)
    for name, column in frame.select_dtypes("floating").items():
        if column.nunique() > bins:
            place = column.rank() * bins // (len(frame) + 1)
            frame[name] = column.groupby(place).transform("median")
    return frame if isinstance(inputs, pd.DataFrame) else frame.to_numpy()


def _cross_validates(estimator: Any) -> bool:
    """Early stopping does not count: it does better with pairs than with drawn labels."""
    settings = {key.rpartition("__")[2]: value for key, value in settings_of(estimator).items()}
    return "cv" in settings or settings.get("probability") is True  # SVC's calibration
