"""Means over replicates, with their Monte Carlo standard errors."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from selective_labels.methods.contraction import CONTRACTION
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
    covered = np.where(curves["ci_low"].isna(), np.nan, not_above & not_below)
    rows = curves.assign(mae=error.abs(), bias=error, coverage=covered)
    each = rows.groupby(["method", "replicate"], sort=False)
    means = each[["mae", "bias", "coverage", "warned"]].mean()
    return means.assign(rates=each.size()).reset_index()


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
        )
    )
    return table.reset_index()


def worlds_table(worlds: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Errors in each world. `times_lower` is contraction's error over the method's."""
    tables = {}
    for world, curves in worlds.items():
        table = errors_by_method(curves)
        contraction = table.loc[table["method"] == CONTRACTION.name, "mae"].mean()
        tables[world] = table.assign(
            times_lower=contraction / table["mae"], absolute_bias=table["bias"].abs()
        )
    return pd.concat(tables, names=["world"]).reset_index(0)


def like_for_like(curves: pd.DataFrame) -> pd.DataFrame:
    """Every method at just contraction's points. As in a report, it stands in for a missing one.

    In small logs methods often give no curve, or a short one, and would be scored on unlike logs.
    """
    by_point = curves.set_index(["replicate", "point"])
    fallback = by_point[by_point["method"] == CONTRACTION.name]
    tables = []
    for method, own in by_point.groupby("method", sort=False):
        missing = fallback[~fallback.index.isin(own.index)].assign(method=method, warned=True)
        tables += [own[own.index.isin(fallback.index)], missing]
    return pd.concat(tables).reset_index()


def _in_order_of(table: pd.DataFrame, methods: Iterable[str], then_by: str) -> pd.DataFrame:
    place = table["method"].map({method: i for i, method in enumerate(methods)})
    return table.iloc[np.lexsort((table[then_by], place))].reset_index(drop=True)
