"""Time `SelectionClassifier` on a million rows and 20 features, against a logistic regression."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from timing import seconds, show

import selective_labels as sl

ROWS, FEATURES, JUDGES = 1_000_000, 20, 100

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(ROWS, FEATURES))).add_prefix("x")
    private, noise, luck = rng.normal(size=(3, ROWS))
    risk = features @ np.linspace(-0.3, 0.3, FEATURES) + private - 0.5
    judge = rng.integers(JUDGES, size=ROWS)
    log = features.assign(judge=judge, accepted=risk + noise / 2 < 2 * judge / JUDGES - 1)
    would_fail = (risk + luck > 0).astype(int)

    model = sl.SelectionClassifier(decision_maker="judge", decision="accepted")
    corrected, plain = seconds(
        lambda: model.fit(log, would_fail.where(log["accepted"])),
        lambda: LogisticRegression().fit(features, would_fail),
        rounds=2,
    )
    assert model.corrected_
    show("SelectionClassifier / LogisticRegression", corrected, plain)
