"""How fitted models respond to an offset, and how they explain themselves without it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from selective_labels.offsets import OffsetClassifier, OffsetRegressor
from selective_labels.offsets.learners.registry import LEARNERS
from selective_labels.studies.experiments.offsets.study import OffsetStudy, PlotPoint


def link_effects(study: OffsetStudy, rng: np.random.Generator) -> Iterator[PlotPoint]:
    X = pd.DataFrame({"x": rng.uniform(-3, 3, study.rows), "rule": rng.normal(0, 0.4, study.rows)})
    targets = {
        "Identity": rng.normal(0.5 * X["x"] + X["rule"]),
        "Log": rng.poisson(np.exp(0.5 * X["x"] + X["rule"])),
        "Logit": rng.random(study.rows) < expit(1.2 * X["x"] + X["rule"]),
    }
    grid = pd.DataFrame({"x": np.linspace(-3, 3, 25)})
    responses = []
    for link, y in targets.items():
        for learner in LEARNERS:
            predict = _predictor(link, learner, X, y)
            base, shifted = (predict(grid.assign(rule=rule)) for rule in (0.0, np.log(1.5)))
            to_link = {"Identity": np.asarray, "Log": np.log, "Logit": logit}[link]
            responses.append((learner, link, np.mean(to_link(shifted) - to_link(base))))
            if learner == "glm":
                point = partial(PlotPoint, f"{link} link (GLM)", "Feature", "Prediction")
                yield from map(partial(point, "offset 0"), grid["x"], base)
                yield from map(partial(point, "offset ln 1.5"), grid["x"], shifted)
                ratios = zip(base, shifted / base, strict=True)
    point = partial(PlotPoint, "Logit link: small chances grow most", "Chance at offset 0", "Ratio")
    yield from (point("shifted / base", chance, ratio) for chance, ratio in ratios)
    point = partial(
        PlotPoint, "Every learner moves by ln 1.5 = 0.405", "Link", "Shift on the link's scale"
    )
    yield from (point(*response) for response in responses)


def _predictor(link: str, learner: str, X: pd.DataFrame, y: np.ndarray) -> Any:
    if link == "Logit":
        classifier = OffsetClassifier(learner, offset="rule").fit(X, y)
        return lambda rows: classifier.predict_proba(rows)[:, 1]
    family = "poisson" if link == "Log" else "gaussian"
    return OffsetRegressor(learner, family=family, offset="rule").fit(X, y).predict


def explanations(study: OffsetStudy, rng: np.random.Generator) -> Iterator[PlotPoint]:
    """The offset follows `region`, which has no effect of its own and so should get no credit."""
    size = study.rows
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 81, size),
            "power": rng.standard_normal(size),
            "region": rng.choice(["north", "south"], size),
        }
    )
    X["rule"] = 0.8 * (X["region"] == "north") + rng.normal(0, 0.2, size)
    parts = pd.DataFrame({"age": _age_effect(X["age"]), "power": 0.2 * X["power"], "region": 0.0})
    y = rng.poisson(np.exp(parts.sum(axis="columns") + X["rule"]))

    impact = partial(PlotPoint, "Impact", "Feature", "Mean absolute SHAP value")
    effect = partial(PlotPoint, "Effect of age", "Age", "Mean rate, with the offset removed")
    shap = partial(PlotPoint, "SHAP values of age", "Age", "Contribution to the log rate")
    total = partial(PlotPoint, "SHAP sums, with offset ln 1.4", "Learner", "For one case")
    ages = np.arange(20, 81, 4)
    cases = X.sample(len(ages), random_state=0).assign(age=ages, rule=np.log(1.4))
    yield from map(partial(impact, "truth"), parts, (parts - parts.mean()).abs().mean())
    true_rate = np.exp(_age_effect(ages)) * np.exp(parts["power"]).mean()
    yield from map(partial(effect, "truth"), ages, true_rate)
    yield from map(partial(shap, "truth"), ages, _age_effect(ages) - parts["age"].mean())
    for learner in LEARNERS:
        model = OffsetRegressor(learner, family="poisson", offset="rule").fit(X, y)
        impacts, values = model.feature_impact(X), model.contributions(cases)
        effects = model.feature_effects(X).query("feature == 'age'")
        yield from map(partial(impact, learner), impacts["feature"], impacts["impact"])
        yield from map(partial(effect, learner), effects["value"], effects["prediction"])
        yield from map(partial(shap, learner), ages, values["age"])
        yield total("base + features", learner, values.drop(columns="offset").iloc[0].sum())
        yield total("log(prediction / 1.4)", learner, np.log(model.predict(cases)[0] / 1.4))


def _age_effect(age: Any) -> Any:
    return ((age - 52) / 34) ** 2 - 0.8
