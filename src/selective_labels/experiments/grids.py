"""The tables of a study over a grid: errors, paired differences and each replicate's row."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from selective_labels.experiments.summaries import errors_by_method, errors_by_replicate
from selective_labels.methods.registry import role_of

Points = Iterable[tuple[Mapping[str, Any], pd.DataFrame]]  # each point's settings and curves
DIFFERENCES = ["method", "against", "difference", "se", "ci_low", "ci_high", "replicates"]
# No grid key may have one of these names.
COLUMNS = {*DIFFERENCES, "mae", "bias", "bias_se", "replicate", "rates"}


def grid_tables(points: Points, against: str) -> dict[str, pd.DataFrame]:
    """Each starts with a column for each setting."""
    points = list(points)

    def at_each_point(summarise: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
        tables = []
        for settings, curves in points:
            table = summarise(curves)
            tables.append(pd.DataFrame(settings, table.index).join(table))
        return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)

    unused = ["coverage", "warned"]
    return {
        "errors": at_each_point(lambda curves: errors_by_method(curves).drop(columns=unused)),
        "replicates": at_each_point(lambda c: errors_by_replicate(c).drop(columns=unused)),
        "differences": at_each_point(lambda curves: paired_differences(curves, against)),
    }


def sweep_tables(points: Points, measure: str | None, against: str) -> dict[str, pd.DataFrame]:
    """Over one parameter. `value` is its setting, or the mean of the column `measure`."""

    def settings(point: Mapping[str, Any], curves: pd.DataFrame) -> dict[str, Any]:
        (setting,) = point.values()
        value = curves.groupby("replicate")[measure].first().mean() if measure else setting
        return {"value": value, "setting": setting}

    tables = grid_tables(((settings(*point), point[1]) for point in points), against)
    return {name: t[[*t.columns.drop("setting"), "setting"]] for name, t in tables.items()}


def paired_differences(curves: pd.DataFrame, against: str) -> pd.DataFrame:
    """Each method's MAE less that of `against`, on the logs and at the rates that both have."""
    miss = curves.assign(miss=(curves["failure_rate"] - curves["truth"]).abs())
    pairs = miss.merge(
        miss.loc[miss["method"] == against, ["replicate", "point", "miss"]],
        on=["replicate", "point"],
        suffixes=("", "_against"),
    )
    others = [m for m in curves["method"].unique() if m != against and role_of(m) == "estimate"]
    pairs = pairs[pairs["method"].isin(others)]
    gap = pairs["miss"] - pairs["miss_against"]
    by_replicate = gap.groupby([pairs["method"], pairs["replicate"]], sort=False).mean()
    table = by_replicate.groupby("method", sort=False).agg(
        difference="mean", se="sem", replicates="size"
    )
    margin = table["se"] * stdtrit(np.maximum(table["replicates"] - 1, 1), 0.975)
    limits = {"ci_low": table["difference"] - margin, "ci_high": table["difference"] + margin}
    return table.assign(against=against, **limits).reset_index()[DIFFERENCES]
