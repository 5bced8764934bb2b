"""Means over replicates, with their standard errors, and methods compared on the same logs."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from selective_labels.methods.contraction import CONTRACTION
from selective_labels.methods.registry import role_of
from selective_labels.methods.selection.method import SELECTION_MODEL

# A point that many replicates lack would be a mean over a selected few.
LEAST_SHARE_OF_REPLICATES = 0.8
DIFFERENCES = ["method", "against", "difference", "se", "ci_low", "ci_high", "replicates"]
_PLACE = ["replicate", "point"]


def read_result(path: str) -> pd.DataFrame:
    """A method or a setting may well be called 'null' or 'None'."""
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def read_batches(paths: Iterable[str]) -> pd.DataFrame:
    """Jobs' curves as one table, in an order that does not depend on how they were batched."""
    batches = list(map(read_result, paths))
    curves = pd.concat([batch for batch in batches if len(batch)] or batches, ignore_index=True)
    return curves.sort_values("replicate", kind="stable")


def mean_curves(curves: pd.DataFrame) -> pd.DataFrame:
    """The `difference` from the truth is paired: each log is set against its own."""
    paired = curves.assign(difference=curves["failure_rate"] - curves["truth"])
    table = paired.groupby(["method", "point"], sort=False).agg(
        acceptance_rate=("acceptance_rate", "mean"),
        failure_rate=("failure_rate", "mean"),
        se=("failure_rate", "sem"),
        truth=("truth", "mean"),
        replicates=("replicate", "nunique"),
        difference=("difference", "mean"),
        difference_se=("difference", "sem"),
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
            coverage_se=("coverage", "sem"),
        )
    )
    return table.reset_index()


def _in_order_of(table: pd.DataFrame, methods: Iterable[str], then_by: str) -> pd.DataFrame:
    place = table["method"].map({method: i for i, method in enumerate(methods)})
    return table.iloc[np.lexsort((table[then_by], place))].reset_index(drop=True)


def errors(curves: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    """Each method at the rates that it reaches. One that never answered keeps a row."""
    table = errors_by_method(curves).set_index("method")
    table = table.reindex(pd.Index(dict.fromkeys([*table.index, *methods]), name="method"))
    return table.fillna({"replicates": 0}).astype({"replicates": int})


def at_rates_of(method: str, curves: pd.DataFrame) -> pd.DataFrame:
    return curves.merge(curves.loc[curves["method"] == method, _PLACE].drop_duplicates())


def shared_errors(curves: pd.DataFrame, methods: list[str], against: str) -> pd.DataFrame:
    """Each method at the rates that `against` reaches, and the share of them that it `answered`."""
    shared = at_rates_of(against, curves)
    answers = shared.drop_duplicates(["method", *_PLACE])["method"].value_counts()
    table = errors(shared, methods)
    # The people's interval is for their own failure rate, so it has no cause to hold the model's.
    table.loc[table.index.map(role_of) == "people", ["coverage", "coverage_se", "width"]] = np.nan
    return table.assign(
        answered=answers.reindex(table.index, fill_value=0) / answers.get(against, 0)
    )


def paired_differences(curves: pd.DataFrame, against: str) -> pd.DataFrame:
    """Each method's MAE less that of `against`, on the logs and at the rates that both have."""
    miss = curves.assign(miss=(curves["failure_rate"] - curves["truth"]).abs())
    pairs = miss.merge(
        miss.loc[miss["method"] == against, [*_PLACE, "miss"]], on=_PLACE, suffixes=("", "_against")
    )
    others = [m for m in curves["method"].unique() if m != against and is_about_the_model(m)]
    pairs = pairs[pairs["method"].isin(others)]
    gap = (pairs["miss"] - pairs["miss_against"]).astype(float)
    by_replicate = gap.groupby([pairs["method"], pairs["replicate"]], sort=False).mean()
    table = by_replicate.groupby("method", sort=False).agg(
        difference="mean", se="sem", replicates="size"
    )
    margin = table["se"] * stdtrit(np.maximum(table["replicates"] - 1, 1), 0.975)
    limits = {"ci_low": table["difference"] - margin, "ci_high": table["difference"] + margin}
    return table.assign(against=against, **limits).reset_index()[DIFFERENCES]


def is_about_the_model(method: str) -> bool:
    return role_of(method) not in ("people", "truth")


def is_one_sided(method: str) -> bool:
    return role_of(method) in ("lower", "upper")


def as_reported(curves: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    """Just contraction's points. As in a report, it stands in for a missing selection model.

    It stands in for no other method.
    """
    fallback = curves[curves["method"] == CONTRACTION.name]
    rows = [curves.merge(fallback[_PLACE])]
    if SELECTION_MODEL.name in methods:
        answered = curves.loc[curves["method"] == SELECTION_MODEL.name, "replicate"]
        missing = fallback[~fallback["replicate"].isin(answered)]
        rows.append(missing.assign(method=SELECTION_MODEL.name, warned=True))
    return pd.concat(rows).sort_values("method", key=lambda m: m.map(methods.index), kind="stable")
