"""Means over replicates, with their Monte Carlo standard errors."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from selective_labels.methods.registry import role_of

# A point that many replicates lack would be a mean over a selected few.
LEAST_SHARE_OF_REPLICATES = 0.8


def read_result(path: str) -> pd.DataFrame:
    """A method or a setting may well be called 'null' or 'None'."""
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def read_batches(paths: Iterable[str]) -> pd.DataFrame:
    """Jobs' curves as one table, in an order that does not depend on how they were batched."""
    batches = list(map(read_result, paths))
    curves = pd.concat([batch for batch in batches if len(batch)] or batches, ignore_index=True)
    return curves.sort_values("replicate", kind="stable")


def mean_curves(curves: pd.DataFrame) -> pd.DataFrame:
    table = curves.groupby(["method", "point"], sort=False).agg(
        acceptance_rate=("acceptance_rate", "mean"),
        failure_rate=("failure_rate", "mean"),
        se=("failure_rate", "sem"),
        truth=("truth", "mean"),
        replicates=("replicate", "nunique"),
    )
    common = table["replicates"] >= LEAST_SHARE_OF_REPLICATES * curves["replicate"].nunique()
    table = table[common].reset_index().drop(columns="point")
    return _in_order_of(table, curves["method"].unique(), "acceptance_rate")


def errors_by_replicate(curves: pd.DataFrame) -> pd.DataFrame:
    """Each method's mean error against each replicate's own truth, over the rates that it has."""
    error = curves["failure_rate"] - curves["truth"]
    role = curves["method"].map({name: role_of(name) for name in curves["method"].unique()})
    # A bound errs only when the truth is on its wrong side.
    not_above = (curves["ci_low"] <= curves["truth"] + 1e-12) | (role == "upper")
    not_below = (curves["truth"] <= curves["ci_high"] + 1e-12) | (role == "lower")
    measures = {
        "mae": error.abs(),
        "bias": error,
        "coverage": np.where(curves["ci_low"].isna(), np.nan, not_above & not_below),
        "width": curves["ci_high"] - curves["ci_low"],
        "warned": curves["warned"],
    }
    each = curves.assign(**measures).groupby(["method", "replicate"], sort=False)
    return each[list(measures)].mean().astype(float).assign(rates=each.size()).reset_index()


def errors_by_method(curves: pd.DataFrame) -> pd.DataFrame:
    table = (
        errors_by_replicate(curves)
        .groupby("method", sort=False)
        .agg(
            mae=("mae", "mean"),
            se=("mae", "sem"),
            bias=("bias", "mean"),
            bias_se=("bias", "sem"),
            coverage=("coverage", "mean"),
            warned=("warned", "mean"),
            replicates=("mae", "size"),
            width=("width", "mean"),
        )
    )
    return table.reset_index()


def _in_order_of(table: pd.DataFrame, methods: Iterable[str], then_by: str) -> pd.DataFrame:
    place = table["method"].map({method: i for i, method in enumerate(methods)})
    return table.iloc[np.lexsort((table[then_by], place))].reset_index(drop=True)
