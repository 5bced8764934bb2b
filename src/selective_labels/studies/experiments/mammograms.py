"""Real decisions with a known truth: radiologists' reads, from the FDA's VIPER study."""

import numpy as np
import pandas as pd

NOT_RECALLED = 2  # in the source's column `recall`
OTHER_MODALITY = {"FFDM": "SFM", "SFM": "FFDM"}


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
