"""One model as the offset of another."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from selective_labels.audit.evaluation import evaluate
from selective_labels.offsets import OffsetClassifier, OffsetRegressor
from selective_labels.simulation.cases import simulate
from selective_labels.studies.experiments.offsets.study import OffsetStudy, PlotPoint

TRUSTED = ["t0", "t1", "t2"]
OTHERS = [f"u{i}" for i in range(40)]
TEST_ROWS = 1000


def two_stage(study: OffsetStudy, rng: np.random.Generator) -> Iterator[PlotPoint]:
    """Three trusted features, and forty others: two matter, and twelve echo the trusted ones."""
    size = max(study.sample_sizes) + TEST_ROWS
    X = pd.DataFrame(rng.standard_normal((size, 43)), columns=TRUSTED + OTHERS)
    X[OTHERS[2:14]] = 0.6 * X[OTHERS[2:14]] + 0.8 * np.tile(X[TRUSTED], 4)
    trusted, rest = X[TRUSTED] @ [0.8, 0.5, -0.4], 0.6 * (X["u0"] > 0) + 0.5 * X["u1"].abs()
    means = {"Effects add": trusted + rest, "Effects interact": trusted * (1 + X["u0"]) + rest}
    noise, test = rng.standard_normal(size), X.tail(TEST_ROWS)
    gaussian = partial(OffsetRegressor, family="gaussian")
    models = {
        "two stages: GLM, then LightGBM": gaussian("lightgbm", stage_one_features=TRUSTED),
        "one stage: LightGBM": gaussian("lightgbm"),
        "one stage: GLM": gaussian("glm"),
        "trusted features only": gaussian("glm", features=TRUSTED),
    }
    importance = partial(
        PlotPoint, "Importance, where effects add", "Training rows", "Trusted features' share"
    )
    parts = [X[TRUSTED] * [0.8, 0.5, -0.4], 0.6 * (X[["u0"]] > 0), 0.5 * X[["u1"]].abs()]
    true_impact = [(part - part.mean()).abs().mean().sum() for part in parts]
    for world, mean in means.items():
        for rows in study.sample_sizes:
            for name, model in models.items():
                model.fit(X.head(rows), (mean + noise).head(rows))
                error = np.sqrt(np.mean((model.predict(test) - mean.tail(TEST_ROWS)) ** 2))
                yield PlotPoint(
                    world, "Training rows", "RMSE against the true mean", name, rows, error
                )
                if world == "Effects add" and name != "trusted features only":
                    shares = model.feature_impact(test.head(200)).set_index("feature")["share"]
                    yield importance(name, rows, shares[TRUSTED].sum())
    yield from (
        importance("truth", n, true_impact[0] / sum(true_impact)) for n in study.sample_sizes
    )


def scorecard_uplift(study: OffsetStudy, rng: np.random.Generator) -> Iterator[PlotPoint]:
    """The paper's world, where a scorecard knows one half of X and a new feature is the other."""
    log = simulate(int(rng.integers(2**31)))
    apart = rng.standard_normal(len(log))
    old, new = (log["x"] + apart) / np.sqrt(2), (log["x"] - apart) / np.sqrt(2)
    log = log.assign(old=old, new=new, scorecard=expit(old))
    in_training = rng.random(len(log)) < study.rows / len(log)
    train, test = log[in_training & (log["accepted"] == 1)], log[~in_training].copy()
    models = {
        "scorecard + second stage": OffsetClassifier(
            "lightgbm", features="new", stage_one_score="scorecard"
        ),
        "new model, no offset": OffsetClassifier("lightgbm", features=["old", "new"]),
    }
    for name, model in models.items():
        test[name] = model.fit(train, train["failed"]).predict_proba(test)[:, 1]
    curves = (
        evaluate(
            test,
            decision_maker="judge",
            decision="accepted",
            outcome="failed",
            score=["scorecard", *models],
            truth="would_fail",
            methods=["contraction"],
            rates=[step / 10 for step in range(1, 9)],
            confidence=None,
        )
        .curves.set_index(["method", "model", "acceptance_rate"])["failure_rate"]
        .sort_index()
    )
    for name in ("scorecard", *models):
        point = partial(PlotPoint, "By contraction", "Acceptance rate", "Failure rate", name)
        yield from (point(*item) for item in curves["contraction", name].items())
    for method, panel in (("contraction", "Gain, by contraction"), ("truth", "True gain")):
        for name in models:
            gain = 100 * (curves[method, "scorecard"] - curves[method, name])
            point = partial(
                PlotPoint, panel, "Acceptance rate", "Failures saved per 100 cases", name
            )
            yield from (point(*item) for item in gain.items())
