"""Offset models against the bare libraries, on freMTPL2. Takes about three minutes."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from glum import GeneralizedLinearRegressor
from timing import seconds, show

from selective_labels.offsets import OffsetRegressor
from selective_labels.studies.experiments.french_motor import GLM1, prepared

TREES = {"n_estimators": 200, "learning_rate": 0.1, "reg_lambda": 5}


def glm_fits(X: pd.DataFrame, y: pd.Series, family: str) -> tuple[partial, partial]:
    """Ours and glum's, ready to call."""
    features, offset = X.drop(columns="Exposure"), np.log(X["Exposure"])
    bases = {c: features[c].cat.categories[0] for c in features.select_dtypes("category")}
    ours = OffsetRegressor(
        family=family, exposure="Exposure", weight_by_exposure=False, base_levels=bases
    )
    # The same coefficients need a tighter tolerance than glum's default, at an iteration or two.
    bare = GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True, gradient_tol=1e-8)
    return partial(ours.fit, X, y), partial(bare.fit, features, y, offset=offset)


def glms(X: pd.DataFrame, y: pd.Series, family: str, name: str) -> None:
    ours, bare = glm_fits(X, y, family)
    show(f"{name}, ours / glum", *seconds(ours, bare, rounds=3))
    difference = np.sort(ours().coefficients()["estimate"][1:]) - np.sort(bare().coef_)
    print(f"  largest difference in a coefficient: {np.abs(difference).max():.1e}")


def banded(policies: pd.DataFrame) -> None:
    """Ours caps and bands the raw numbers as it fits. glum gets them as finished categories."""
    bands = GLM1["bands"] | {"BonusMalus": [51, 60, 80, 100], "Density": [50, 200, 1000, 5000]}
    raw = policies.drop(columns=["IDpol", "ClaimNb", "test"], errors="ignore")
    raw = raw.astype(dict.fromkeys(["Area", "VehBrand", "VehGas", "Region"], "category"))
    caps, y = {"VehPower": [None, 9]}, policies["ClaimNb"]
    ours = OffsetRegressor(
        family="poisson", exposure="Exposure", categorical="VehPower", caps=caps, bands=bands
    )
    ready = raw.drop(columns="Exposure").assign(
        VehPower=raw["VehPower"].clip(upper=9).astype("category"),
        **{c: pd.cut(raw[c], [-np.inf, *edges, np.inf], right=False) for c, edges in bands.items()},
    )
    offset = np.log(raw["Exposure"])
    bare = GeneralizedLinearRegressor(family="poisson", alpha=0, drop_first=True, gradient_tol=1e-8)
    times = seconds(partial(ours.fit, raw, y), partial(bare.fit, ready, y, offset=offset))
    show("Poisson GLM, banding as it fits, ours / glum", *times)
    ratio = ours.predict(raw) / bare.predict(ready, offset=offset)
    print(f"  largest relative difference in a prediction: {np.abs(ratio - 1).max():.1e}")


@contextmanager
def every_core_busy() -> Iterator[None]:
    spin = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(spin) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for process in others:
            process.kill()
            process.wait()


def glm_targets(X: pd.DataFrame, y: pd.Series) -> None:
    ours, bare = glm_fits(X, y, "poisson")
    show("Poisson GLM on categories, glum / ours (at least 3)", *seconds(bare, ours))
    with every_core_busy():
        runs = [seconds(bare, ours, rounds=1) for _ in range(5)]
    worst = min(runs, key=lambda run: run[0] / run[1])
    show("The same with every core busy, in the worst of 5 runs (at least 2)", *worst)
    show("2,000 levels / 200 (at most 11)", *seconds(long_category(2000), long_category(200)))


def long_category(levels: int, rows: int = 200_000) -> partial:
    rng = np.random.default_rng(0)
    zone, kind, years = rng.choice(levels, rows), rng.choice(6, rows), rng.uniform(0.1, 1, rows)
    X = pd.DataFrame({"zone": zone, "kind": kind}, dtype="category").assign(years=years)
    y = rng.poisson(years * np.exp(rng.normal(-1, 0.3, levels)[zone] + 0.1 * kind))
    return partial(OffsetRegressor(family="poisson", exposure="years").fit, X, y)


def boosters(X: pd.DataFrame, y: pd.Series) -> None:
    """With no least gain, so that both sides grow the same number of full trees."""
    features = X.drop(columns="Exposure")
    start = np.log(X["Exposure"] * y.sum() / X["Exposure"].sum())
    bare_lightgbm = lightgbm.LGBMRegressor(
        objective="poisson", num_leaves=16, verbosity=-1, **TREES
    )
    bare_xgboost = xgboost.XGBRegressor(
        objective="count:poisson", max_depth=4, enable_categorical=True, **TREES
    )
    rivals: dict[str, Any] = {
        "lightgbm": ({"min_split_gain": 0}, partial(bare_lightgbm.fit, init_score=start)),
        "xgboost": ({"gamma": 0}, partial(bare_xgboost.fit, base_margin=start)),
    }
    for name, (params, bare_fit) in rivals.items():
        ours = OffsetRegressor(name, family="poisson", exposure="Exposure", learner_params=params)
        show(
            f"ours / {name}",
            *seconds(partial(ours.fit, X, y), partial(bare_fit, features, y), rounds=1),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="freMTPL2freq from the R package CASdatasets, as CSV")
    parser.add_argument("--targets", action="store_true", help="only the GLM's speed targets")
    arguments = parser.parse_args()
    X, y = prepared(policies := pd.read_csv(arguments.file))
    categories = X.drop(columns=["BonusMalus", "Density"]).astype({"Area": "category"})
    glm_targets(categories, y)
    if arguments.targets:
        return
    banded(policies)
    glms(categories, y, "poisson", "Poisson GLM, categories only")
    glms(X, y, "poisson", "Poisson GLM, with numbers")
    glms(X, y, "tweedie", "Tweedie GLM, with numbers")
    boosters(X, y)


if __name__ == "__main__":
    main()
