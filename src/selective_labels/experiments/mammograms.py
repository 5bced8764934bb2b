"""Real decisions with a known truth: radiologists' reads, from the FDA's VIPER study."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from selective_labels.errors import InputError
from selective_labels.experiments.replicate import curves_beside_truth, stack
from selective_labels.experiments.study import BENCH, Study
from selective_labels.experiments.summaries import like_for_like, worlds_table
from selective_labels.log.options import LogOptions

NOT_RECALLED = 2  # in the source's column `recall`
OTHER_MODALITY = {"FFDM": "SFM", "SFM": "FFDM"}
ROLES = LogOptions(
    decision_maker="reader",
    decision="call",
    accepted=["clear"],
    outcome="missed_cancer",
    score=["panel_score"],
    strata=["study", "case_group"],
    cluster="case",
)


def mammography_log(source: pd.DataFrame) -> pd.DataFrame:
    """Treat not recalling a woman as accepting her case, which fails if she had cancer.

    The model is the readers' mean rating of the case in the other modality. A read with no such
    rating is left out.
    """
    ratings = source.groupby(["caseID", "modalityID"])["score"].mean()
    other = pd.MultiIndex.from_arrays([source["caseID"], source["modalityID"].map(OTHER_MODALITY)])
    clear, cancer = source["recall"] == NOT_RECALLED, source["caseType455"] == "cancer"
    columns = {
        "reader": source["readerID"],
        "case": source["caseID"],
        "modality": source["modalityID"],
        "study": source["subStudyLabel"],
        "case_group": source["caseGroup"],
        "call": np.where(clear, "clear", "recall"),
        "missed_cancer": np.where(clear, cancer, np.nan),
        "cancer": cancer.astype(int),
        "panel_score": ratings.reindex(other).to_numpy().round(2),
    }
    return pd.DataFrame(columns).dropna(subset="panel_score")


def mammogram_table(
    study: Study, reads: pd.DataFrame, readers: Sequence[int], replicates: int
) -> pd.DataFrame:
    """Errors in each modality, whole and in parts. A replicate is one part."""
    curves = {}
    for modality, whole in reads.groupby("modality"):
        for kind, logs in _parts(study, whole, readers, replicates):
            each = (curves_beside_truth(study, log, ROLES, log["cancer"]) for log in logs)
            curves[f"{modality}_{kind}"] = like_for_like(stack(dict(enumerate(each))))
    return worlds_table(curves)


def _parts(
    study: Study, whole: pd.DataFrame, sizes: Sequence[int], replicates: int
) -> Iterator[tuple[str, list[pd.DataFrame]]]:
    yield "whole", [whole]
    yield "each_study", [log for _, log in whole.groupby("study")]
    everyone = np.unique(whole["reader"])
    orders = [study.rng(replicate, BENCH).permutation(everyone) for replicate in range(replicates)]
    for size in sizes:
        if size > len(everyone):
            raise InputError(f"Can't draw {size} readers: the log has {len(everyone)}.")
        yield f"{size}_readers", [whole[whole["reader"].isin(order[:size])] for order in orders]
