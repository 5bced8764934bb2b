"""Best estimates and corrected training against the truth, on real decisions.

python benchmarks/real_audits.py FOLDER, with the files that CONTRIBUTING.md lists.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold
from timing import keep

import selective_labels as sl
from selective_labels.core.notes import Notice
from selective_labels.methods.risk_models import fit_and_predict

PEOPLE = {"decision_maker": "judge", "cluster": "case"}
TRAINED = {
    "umpires": ("gradient_boosting", ["seen_x", "seen_z"], 1),
    "mammograms_FFDM": ("logistic", ["risk"], 5),
    "mammograms_SFM": ("logistic", ["risk"], 5),
}  # the model, its features, and how many fifths are held out in turn


def logs(folder: Path) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    def read(name: str, **columns: str) -> pd.DataFrame:
        return pd.read_csv(folder / name).rename(columns=columns)

    pitches = read("umpire_log.csv.gz", umpire="judge", in_zone="truth")
    pitches = pitches.assign(accepted=pitches["call"] == "ball", case=pitches.index)
    yield "umpires", pitches, {"decision_maker": "judge"}
    reads = read("mammography_log.csv.gz", reader="judge", panel_score="risk", cancer="truth")
    for modality, part in reads.assign(accepted=reads["call"] == "clear").groupby("modality"):
        yield f"mammograms_{modality}", part, PEOPLE | {"strata": ["study", "case_group"]}
    calls = read("sources/Predictions.csv", id="judge", index="case", qp_r="risk", outcome="truth")
    yield "rearrests", calls.dropna(subset="qb_h").assign(accepted=calls["qb_h"] == 0), PEOPLE
    yield "products", read("product_log.csv.gz"), PEOPLE
    yield "dating", read("dating_log.csv.gz"), PEOPLE | {"strata": "stratum"}
    yield "lending_club", read("lending_club_log.csv.gz"), {"incumbent": "grade"}


def audited(log: pd.DataFrame, options: dict[str, Any]) -> dict[str, Any]:
    result = sl.evaluate(log, decision="accepted", outcome="failed", score="risk", **options)
    gain, auc = result.policies.iloc[0], result.metrics.iloc[0]
    safest = log.groupby("risk")["truth"].agg(["size", "sum"]).cumsum()
    failures = np.interp(log["accepted"].sum(), [0, *safest["size"]], [0, *safest["sum"]])
    return {
        "true_gain": (log["failed"].sum() - failures) / len(log),
        **gain[["fewer_failures", "estimate_low", "estimate_high", "warnings"]],
        "true_auc": roc_auc_score(log["truth"], log["risk"]),
        **auc[["accepted_only", "estimate", "ci_low", "ci_high"]],
    }


def trained(log: pd.DataFrame, options: dict[str, Any], name: str) -> dict[str, float]:
    model, features, fifths = TRAINED[name]
    corrected = sl.SelectionClassifier(model, decision="accepted", features=features, **options)
    parts = []
    for train, test in list(GroupKFold().split(log, groups=log["case"]))[:fifths]:
        known, new = log.iloc[train], log.iloc[test]
        risks = {"correction": corrected.fit(known, known["failed"]).predict_proba(new)[:, 1]}
        for way, rows in (("accepted_only", known[known["accepted"]]), ("all_outcomes", known)):
            outcomes = rows["truth"].to_numpy()
            risks[way] = fit_and_predict(model, rows[features], outcomes, new[features])
        parts.append(pd.DataFrame(risks, new["truth"]))
    risks = pd.concat(parts)
    return {way: log_loss(risks.index, risk) for way, risk in risks.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore", Notice)
    audits, training = {}, {}
    for name, log, options in logs(Path(sys.argv[1])):
        log = log.assign(failed=log["truth"].where(log["accepted"] == 1))
        audits[name] = audited(log, options)
        if name in TRAINED:
            training[name] = trained(log, options, name)
    keep("real_audits", audits)
    keep("real_training", training)
