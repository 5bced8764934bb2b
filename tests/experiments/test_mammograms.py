import numpy as np
import pandas as pd
import pytest

from selective_labels.experiments.mammograms import mammogram_table, mammography_log
from selective_labels.experiments.study import Study
from selective_labels.experiments.summaries import like_for_like


def test_a_read_is_scored_by_the_other_modality():
    source = pd.DataFrame(
        [
            ["cancer", 1, "a", "FFDM", 2, 90],
            ["cancer", 1, "b", "FFDM", 1, 150],
            ["cancer", 1, "a", "SFM", 1, 180],
            ["birads0sfm", 2, "a", "SFM", 2, 50],
        ],
        columns=["caseType455", "caseID", "readerID", "modalityID", "recall", "score"],
    )
    log = mammography_log(source.assign(caseGroup="g", subStudyLabel="s"))
    assert list(log["panel_score"]) == [180, 180, 120]
    assert list(log["call"]) == ["clear", "recall", "recall"]
    assert list(log["missed_cancer"]) == pytest.approx([1, np.nan, np.nan], nan_ok=True)


def test_contraction_sets_the_points_and_stands_in_for_a_missing_estimate():
    curves = pd.DataFrame(
        [
            [0, "contraction", 0.1, 1],
            [0, "selection_model", 0.1, 2],
            [0, "selection_model", 0.9, 3],
            [1, "contraction", 0.1, 4],
        ],
        columns=["replicate", "method", "point", "failure_rate"],
    )
    compared = like_for_like(curves.assign(warned=False)).groupby("method")["failure_rate"]
    assert compared.agg(list).to_dict() == {"contraction": [1, 4], "selection_model": [2, 4]}


def test_the_best_estimate_beats_contraction_on_each_modality(public_data):
    study = Study(methods=["contraction", "selection_model"])
    reads = pd.read_csv(public_data / "mammography_log.csv.gz")
    table = mammogram_table(study, reads, readers=[10], replicates=2)
    best = table[table["method"] == "selection_model"].set_index("world")
    assert (best.loc[["FFDM_whole", "SFM_whole"], "times_lower"] > 1).all()
    assert list(best["replicates"]) == [1, 5, 2] * 2
