"""The tables of the studies that compare no curves.

They stand apart from the code that runs the replicates, so that an edit to one re-runs no other.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from selective_labels.studies.experiments.offsets.study import PlotPoint

QUIET_CHECKS = ["score_leakage", "repeated_cases", "special_codes"]  # no world should trip these
MIDDLE_RATES = (0.35, 0.65)
LEAST_GAP = 0.01  # in log loss; a share of less would be mostly noise
TRAINING_METHODS = {
    "accepted_only": "Accepted cases only",
    "reweighting": "Reweighting",
    "parcelling": "Parcelling",
    "fuzzy_augmentation": "Fuzzy augmentation",
    "correction": "The correction",
    "all_outcomes": "All outcomes known",
}


def coverage_table(worlds: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.DataFrame([{"world": name, **_coverage(rows)} for name, rows in worlds.items()])


def _coverage(rows: pd.DataFrame) -> dict[str, float]:
    intervals = rows[rows["verdict"].isna()].astype({"covered": float})
    verdicts = rows[rows["verdict"].notna()].astype({"wrong": float})
    groups = verdicts[verdicts["comparison"] == "leniency_group"]
    middle = groups.loc[groups["acceptance_rate"].between(*MIDDLE_RATES), "verdict"]
    logs = rows.groupby("replicate").first()
    return {
        "replicates": len(logs),
        "coverage": intervals["covered"].mean(),
        "worst_rate_coverage": intervals.groupby("acceptance_rate")["covered"].mean().min(),
        "width": intervals["width"].mean(),
        "wrong_verdicts": verdicts["wrong"].mean(),
        "logs_with_a_wrong_verdict": verdicts.groupby("replicate")["wrong"].max().mean(),
        "middle_humans_better": (middle == "humans_better").mean(),
        "middle_model_better": (middle == "model_better").mean(),
        "assignment_p_below_01": (logs["assignment_p"] < 0.01).mean(),
        "assignment_p_below_05": (logs["assignment_p"] < 0.05).mean(),
        "warns_without_strata": (logs["pooled_assignment_p"] < 0.01).mean(),
        **{f"{check}_alarms": logs[check].mean() for check in QUIET_CHECKS},
        **logs.filter(regex="_(coverage|error|width|wins)$|^rule_").mean(),
        "coverage_se": _se_by_log(intervals, "covered"),
        "width_se": _se_by_log(intervals, "width"),
        "wrong_verdicts_se": _se_by_log(verdicts, "wrong"),
        **logs.filter(regex="_coverage$").sem().add_suffix("_se"),
    }


def _se_by_log(rows: pd.DataFrame, measure: str) -> float:
    """Of the mean over rows. A log's rows hold or miss together, so each log counts once."""
    logs = rows.groupby("replicate")[measure].agg(["sum", "count"])
    return (logs["sum"] - rows[measure].mean() * logs["count"]).sem() / logs["count"].mean()


def decisions_table(worlds: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat(worlds, names=["world"]).reset_index(0).drop(columns="replicate")
    values = rows.melt("world", var_name="measure").groupby(["measure", "world"], sort=False)
    table = values["value"].agg(mean="mean", se="sem", logs="count").reset_index()
    return table[["world", "measure", "mean", "se", "logs"]]


def training_table(worlds: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    tables = {name: _training(rows) for name, rows in worlds.items()}
    return pd.concat(tables, names=["world", "method"]).reset_index()


def _training(rows: pd.DataFrame) -> pd.DataFrame:
    """`gap_closed` is a ratio of means, so its error is by the delta method."""
    methods = rows["method"].unique()
    loss, auc = (
        rows.pivot(index="replicate", columns="method", values=measure)[methods]
        for measure in ("log_loss", "auc")
    )
    saved = loss.rsub(loss["accepted_only"], axis="index")
    gap = saved["all_outcomes"] * (1 if saved["all_outcomes"].mean() > LEAST_GAP else np.nan)
    closed = saved.mean() / gap.mean()
    columns = {"log_loss": loss, "auc": auc, "log_loss_saved": saved}
    table: dict[str, pd.Series] = {}
    for name, values in columns.items():
        table |= {name: values.mean(), f"{name}_se": values.sem()}
    closed_se = (saved - np.outer(gap, closed)).sem() / gap.mean()
    return pd.DataFrame(table).assign(
        gap_closed=closed, gap_closed_se=closed_se, replicates=len(loss)
    )


def offsets_table(worlds: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    (points,) = worlds.values()
    by_point = points.groupby(list(PlotPoint._fields[:-1]), sort=False)["value"]
    return by_point.agg(value="mean", se="sem", replicates="count").reset_index()
