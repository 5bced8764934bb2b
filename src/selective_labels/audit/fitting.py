"""Fit risk models on a log's accepted cases, and score every case out of sample."""

from typing import Any

import numpy as np
import pandas as pd

from selective_labels.errors import InputError
from selective_labels.log.decision_log import DecisionLog
from selective_labels.methods.risk_models import fit_and_predict

FOLDS = 5


def model_name(model: Any) -> str:
    final = model.steps[-1][1] if hasattr(model, "steps") else model
    return final if isinstance(final, str) else type(final).__name__


def out_of_sample_scores(model: Any, log: DecisionLog, seed: int) -> np.ndarray:
    """No case is scored by a model that saw it, or any other case of its cluster."""
    decisions = log.decisions
    inputs = log.features if _selects_columns(model) else log.encoded_features.to_numpy()
    unit = np.arange(len(decisions)) if decisions.cluster is None else decisions.cluster
    # Numbered by first appearance, so that the clusters' names play no part.
    unit, units = pd.factorize(unit)
    fold = (np.random.default_rng(seed).permutation(len(units)) % FOLDS)[unit]
    score = np.empty(len(decisions))
    for held_out in (fold == k for k in np.unique(fold)):
        train = decisions.observed & ~held_out
        failed = decisions.failed[train]
        if failed.all() or not failed.any():
            raise InputError(
                f"Too few outcomes to fit a model out of sample: {decisions.failed.sum():,} "
                f"failures among {decisions.observed.sum():,} accepted cases."
            )
        score[held_out] = fit_and_predict(model, inputs[train], failed, inputs[held_out], seed)
    return score


def _selects_columns(model: Any) -> bool:
    """A pipeline with a ColumnTransformer does its own encoding, and needs the columns' names."""
    from sklearn.compose import ColumnTransformer

    parts = [] if isinstance(model, str) else model.get_params().values()
    return any(isinstance(part, ColumnTransformer) for part in parts)
