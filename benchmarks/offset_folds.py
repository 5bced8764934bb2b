"""Whether D² and Gini from five folds hold the fitted model's result on the whole population.

python benchmarks/offset_folds.py [REPLICATES]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import xlogy
from timing import keep

import selective_labels as sl
from selective_labels.offsets import Notice, OffsetRegressor

ROWS, POPULATION, RATE = 3000, 20_000, 0.08
DESIGNS = {  # the true coefficient of a, and the model's features
    "three useless features": (0, ["a", "b", "c"]),
    "one weak feature": (0.15, ["a"]),
    "one weak and two useless": (0.15, ["a", "b", "c"]),
    "one strong and two useless": (0.4, ["a", "b", "c"]),
}


def policies(rng: np.random.Generator, rows: int, effect: float) -> tuple[pd.DataFrame, np.ndarray]:
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    X["years"] = rng.uniform(0.5, 1.5, rows)
    return X, (RATE * np.exp(effect * X["a"] - effect**2 / 2) * X["years"]).to_numpy()


def truth(rate: np.ndarray, years: np.ndarray, mean: np.ndarray) -> list[float]:
    """D² and Gini of `rate`, where counts have this `mean`."""
    counts = np.arange(12)[:, None]
    chances = np.exp(-mean) * np.cumprod(np.where(counts, mean / np.maximum(counts, 1), 1), axis=0)
    saturated = (chances * xlogy(counts, counts)).sum() - mean.sum()
    fitted, null = (
        saturated + m.sum() - mean @ np.log(m)
        for m in (rate * years, years * mean.sum() / years.sum())
    )
    order = np.argsort(rate)
    lead = 2 * np.cumsum(years[order]) - years[order] - years.sum()
    return [1 - fitted / null, mean[order] @ lead / years.sum() / mean.sum()]


def main(replicates: int = 300) -> None:
    warnings.simplefilter("ignore", Notice)
    rng, rows = np.random.default_rng(2024), {}
    for name, (effect, features) in DESIGNS.items():
        model = OffsetRegressor(family="poisson", exposure="years", features=features)
        (everyone, mean), found, truths = policies(rng, POPULATION, effect), [], []
        for _ in range(replicates):
            X, expected = policies(rng, ROWS, effect)
            y = rng.poisson(expected)
            found.append(sl.compare({"glm": model}, X, y).metrics)
            rate = model.fit(X, y).predict(everyone, per_exposure=True)
            truths.append(truth(rate, everyone["years"].to_numpy(), mean))
        table, rows[name] = pd.concat(found), {}
        for measure, true in zip(("d2", "gini"), np.transpose(truths), strict=True):
            covered = (table[f"{measure}_low"] <= true) & (true <= table[f"{measure}_high"])
            rows[name] |= {measure: table[measure].mean(), f"true_{measure}": true.mean()}
            rows[name][f"{measure}_covers"] = covered.mean()
    keep("offset_folds", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
