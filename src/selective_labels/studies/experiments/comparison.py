"""Methods compared fairly on one set of logs: at the same rates, and paired."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from selective_labels.methods.contraction import CONTRACTION
from selective_labels.methods.registry import role_of
from selective_labels.methods.selection.method import SELECTION_MODEL
from selective_labels.studies.experiments.summaries import errors_by_method

DIFFERENCES = ["method", "against", "difference", "se", "ci_low", "ci_high", "replicates"]
_PLACE = ["replicate", "point"]


def errors(curves: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    """Each method at the rates that it reaches. One that never answered keeps a row."""
    table = errors_by_method(curves).set_index("method")
    table = table.reindex(pd.Index(dict.fromkeys([*table.index, *methods]), name="method"))
    return table.fillna({"replicates": 0}).astype({"replicates": int})


def shared_errors(curves: pd.DataFrame, methods: list[str], against: str) -> pd.DataFrame:
    """Each method at the rates that `against` reaches, and the share of them that it `answered`."""
    asked = curves.loc[curves["method"] == against, _PLACE].drop_duplicates()
    shared = curves.merge(asked)
    answers = shared.drop_duplicates(["method", *_PLACE])["method"].value_counts()
    table = errors(shared, methods)
    # The people's interval is for their own failure rate, so it has no cause to hold the model's.
    table.loc[table.index.map(role_of) == "people", ["coverage", "width"]] = np.nan
    return table.assign(answered=answers.reindex(table.index, fill_value=0) / len(asked))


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
