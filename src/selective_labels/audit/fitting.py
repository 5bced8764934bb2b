"""Fit risk models on a log's accepted cases, and score every case out of sample."""

from typing import Any

import numpy as np
import pandas as pd

from selective_labels.errors import InputError
from selective_labels.estimators.cases import Decisions
from selective_labels.estimators.risk_models import fit_and_predict

FOLDS = 5
MOST_LEVELS = 100  # of one category; rarer levels share a column of zeros


def encode(features: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Numbers only: indicators for categories and for gaps, and the median in each gap."""
    parts = []
    for name, column in features.items():
        if column.dtype == "category":
            parts.append(_indicators(column, notes))
        elif column.isna().all():
            raise InputError(f"The feature {name!r} has no values.")
        else:
            parts.append(column.fillna(column.median()))
        if column.isna().any():
            parts.append(column.isna().rename(f"{name} (missing)"))
            notes.append(
                f"The feature {name!r} is missing in {column.isna().sum():,} of the rows. "
                "They were kept, and marked as missing for the model."
            )
    return pd.concat(parts, axis="columns").astype(float)


def _indicators(column: pd.Series, notes: list[str]) -> pd.DataFrame:
    uses = column.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    if len(uses) > max(MOST_LEVELS, len(column) / 2):
        raise InputError(
            f"The feature {column.name!r} has {len(uses):,} different values in {len(column):,} "
            "rows, so it looks like an id. Leave it out."
        )
    if len(uses) > MOST_LEVELS:
        notes.append(
            f"Of {column.name!r}, only the {MOST_LEVELS} commonest values were told apart."
        )
    common = column.cat.set_categories(uses.index[:MOST_LEVELS])
    return pd.get_dummies(common, prefix=str(column.name), prefix_sep=": ")


def model_name(model: Any) -> str:
    final = model.steps[-1][1] if hasattr(model, "steps") else model
    return final if isinstance(final, str) else type(final).__name__


def out_of_sample_scores(
    model: Any, features: pd.DataFrame, encoded: pd.DataFrame, decisions: Decisions, seed: int
) -> np.ndarray:
    """No case is scored by a model that saw it, or any other case of its cluster."""
    inputs = features if _selects_columns(model) else encoded.to_numpy()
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
