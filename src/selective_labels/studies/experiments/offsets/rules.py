"""Known rules as offsets, against the ways that people do without them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import mean_poisson_deviance

from selective_labels.offsets import OffsetClassifier, OffsetRegressor
from selective_labels.studies.experiments.offsets.study import OffsetStudy, PlotPoint

TRUE_MULTIPLIER = 1.5


def exposure(study: OffsetStudy, rng: np.random.Generator) -> Iterator[PlotPoint]:
    """One group has 1.5 times the rate, and less exposure. The last scenario breaks the rule."""
    size = 2 * study.rows
    group = rng.random(size) < 0.4
    short, long = ([0.4, 0.3, 0.2, 0.1], [0.1, 0.2, 0.4, 0.3])
    months = np.where(group, *(rng.choice([1, 6, 12, 18], size, p=p) for p in (short, long)))
    clicks = np.ceil(rng.lognormal(3 - group, 1.2))
    scenarios = {
        "Contracts": (months / 12, 0.3 * months / 12),
        "Clicks": (clicks, 0.03 * clicks),
        "Risk grows as √time": (months / 12, 0.3 * np.sqrt(months / 12)),
    }
    for scenario, (amount, base) in scenarios.items():
        mean = base * TRUE_MULTIPLIER**group
        X = pd.DataFrame({"group": 1.0 * group, "amount": amount, "log_amount": np.log(amount)})
        yield from _ways_to_treat_exposure(scenario, X, rng.poisson(mean), mean)


def _ways_to_treat_exposure(
    scenario: str, X: pd.DataFrame, y: np.ndarray, mean: np.ndarray
) -> Iterator[PlotPoint]:
    train = np.arange(len(y)) < len(y) / 2
    amount, best = X["amount"].to_numpy(), mean_poisson_deviance(y[~train], mean[~train])
    poisson = partial(OffsetRegressor, family="poisson", features="group")
    ways = {
        "offset": poisson(exposure="amount"),
        "ignored": poisson(),
        "feature": poisson(features=["group", "amount"]),
        "log feature": poisson(features=["group", "log_amount"]),
        "divided": poisson(),
    }
    for way, model in ways.items():
        divisor = amount if way == "divided" else np.ones(len(y))
        model.fit(X[train], (y / divisor)[train])
        multiplier = np.exp(model.coefficients().set_index("term")["estimate"]["group"])
        deviance = mean_poisson_deviance(y[~train], model.predict(X[~train]) * divisor[~train])
        for title, measure, value in (
            ("effect (truth 1.5)", "Estimated multiplier", multiplier),
            ("its error", "Mean absolute error", abs(multiplier - TRUE_MULTIPLIER)),
            ("hold-out", "True model's deviance / this one's", best / deviance),
        ):
            yield PlotPoint(f"{scenario}: {title}", "Exposure as", measure, "GLM", way, value)


def unseen_inputs(study: OffsetStudy, rng: np.random.Generator) -> Iterator[PlotPoint]:
    yield from _recession(study.rows, rng)
    yield from _new_category(study.rows, rng)


def _recession(size: int, rng: np.random.Generator) -> Iterator[PlotPoint]:
    """Training years saw growth of 1% to 3%. Each point of growth cuts the log-odds by 0.25."""

    def at(growth: np.ndarray | float) -> pd.DataFrame:
        return X.assign(growth=growth, rule=-0.25 * growth, halved_rule=-0.125 * growth)

    def risk(rows: pd.DataFrame) -> np.ndarray:
        return expit(0.7 * rows["x"] + rows["rule"] - 2)

    X = pd.DataFrame({"x": rng.standard_normal(size)})
    train = at(rng.uniform(1, 3, size))
    y = rng.random(size) < risk(train)
    models = {
        "offset": OffsetClassifier("lightgbm", features="x", offset="rule"),
        "offset, half the true size": OffsetClassifier(
            "lightgbm", features="x", offset="halved_rule"
        ),
        "free feature, LightGBM": OffsetClassifier("lightgbm", features=["x", "growth"]),
        "free feature, GLM": OffsetClassifier("glm", features=["x", "growth"]),
    }
    variable, growths = "GDP growth (%); training saw 1 to 3", [-6.0, -4.0, -2.0, 0.0, 1.0, 3.0]
    level = partial(PlotPoint, "A recession", variable, "Default rate")
    error = partial(PlotPoint, "Error in a recession", variable, "Mean absolute error of the rate")
    truth = {growth: risk(at(growth)).mean() for growth in growths}
    yield from map(partial(level, "truth"), truth, truth.values())
    for name, model in models.items():
        model.fit(train, y)
        for growth in growths:
            predicted = model.predict_proba(at(growth))[:, 1].mean()
            yield level(name, growth, predicted)
            yield error(name, growth, abs(predicted - truth[growth]))


def _new_category(size: int, rng: np.random.Generator) -> Iterator[PlotPoint]:
    """The tariff knows each vehicle's relativity, the scooter's too. No scooter is in the data."""
    tariff = pd.Series({"car": 1.0, "van": 1.4, "other": 0.8, "scooter": 2.5})
    vehicle = rng.choice(tariff.index[:-1], size, p=[0.6, 0.3, 0.1])
    X = pd.DataFrame({"vehicle": vehicle, "rule": np.log(tariff[vehicle].to_numpy())})
    y = rng.poisson(0.2 * np.exp(X["rule"]))
    new = pd.DataFrame({"vehicle": tariff.index, "rule": np.log(tariff.to_numpy())})
    steered = OffsetRegressor(family="poisson", offset="rule").fit(X, y)
    free = OffsetRegressor(family="poisson", features="vehicle").fit(X, y)
    point = partial(PlotPoint, "A new category", "Vehicle; training saw no scooter", "Claim rate")
    for name, rates in {
        "truth": 0.2 * tariff,
        "offset": steered.predict(new),
        "scooter filed under 'other'": free.predict(new.replace({"scooter": "other"})),
    }.items():
        yield from map(partial(point, name), tariff.index, rates)
