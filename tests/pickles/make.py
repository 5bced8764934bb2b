"""How 7f16cc4/ was made: `python -m pickles.make`, from tests/, with that commit installed.

It refuses to run again. The files stand for what users hold, so they must never change.
"""

import gzip
import json
import os
import pickle
import warnings
from datetime import date
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from pickles.inputs import RELEASE, TextReader, YearlyClaims, inputs_of, outputs_of
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from tariff_world import BONUS, PAIRS, TERMS, policies

import selective_labels as sl
from selective_labels.offsets import FrequencySeverity, OffsetClassifier, OffsetRegressor, load

LIBRARIES = ["sklearn", "pandas", "lightgbm", "xgboost", "scipy"]
RATED = ["age", "sex", "power", "miles", "density", "car", "area", "bonus", "years"]
PLAIN = ["age", "sex", "years"]
ODD = [*PLAIN, "garage", "value", "start", "urban"]
DECIDED = ["judge", "accepted", "x", "region", "income"]
SMALL = {
    "glm": {"standard_errors": "robust"},
    "lightgbm": {"n_estimators": 4, "num_leaves": 4},
    "xgboost": {"n_estimators": 4, "max_depth": 2},
    "kernel": {"n_components": 6},
    "neural": {"hidden_units": 2, "max_iter": 15},
}


def policy_table(size=500):
    X, margin = policies(size)
    rng = np.random.default_rng(1)
    claims = rng.poisson(np.exp(margin))
    return X.assign(
        garage=rng.choice(["street", "drive", "locked", None], size),
        value=rng.normal(20, 4, size).round(1) * rng.choice([1, 1, 1, np.nan], size),
        start=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 4, size), "D"),
        urban=rng.random(size) < 0.4,
        rule=rng.normal(0, 0.2, size).round(2),
        old_rate=rng.uniform(0.3, 0.9, size).round(2),
        claims=claims,
        paid=rng.gamma(2 * claims, 300).round(),
        cost=rng.gamma(3, np.exp(margin)).round(2) + 0.01,
        claimed=np.where(claims > 0, "yes", "no"),
    )


def log_table():
    log = sl.simulate(seed=2, judges=12, cases_per_judge=200)
    rng, size = np.random.default_rng(1), len(log)
    return log[["judge", "accepted", "failed"]].assign(
        x=log["x"].round(2),
        region=rng.choice(["North", "[South]", "007", None], size),
        income=rng.normal(30, 5, size).round() * rng.choice([1, 1, 1, np.nan], size),
        owner=rng.random(size) < 0.5,
        branch=rng.choice(["east", "west"], size),
        family=rng.integers(0, size // 2, size),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, size), "D"),
        verdict=np.where(rng.random(size) < 0.02, "W", np.where(log["accepted"], "A", "D")),
        result=log["failed"].map({0: "repaid", 1: "defaulted"}),
    )


def case(model, table, columns, target, form="pandas"):
    return model, {"table": table, "columns": columns, "target": target, "form": form}


def selection_cases():
    def of(model=None, columns=DECIDED, form="pandas", target="failed", **options):
        options = {"decision_maker": "judge", "decision": "accepted"} | options
        return case(sl.SelectionClassifier(model, **options), "log", columns, target, form)

    encoder = make_column_transformer((OneHotEncoder(), ["region"]), (StandardScaler(), ["x"]))
    by_column = make_pipeline(encoder, LogisticRegression())
    return {
        "logistic": of(),
        "gradient_boosting": of("gradient_boosting"),
        "random_forest": of("random_forest", ["judge", "accepted", "owner"]),
        "lightgbm": of(LGBMClassifier(n_estimators=3, num_leaves=4, verbose=-1)),
        "margins": of(LinearSVC(), form="nullable"),
        "own_class": of(TextReader(), form="categorical"),
        "offset_classifier": of(OffsetClassifier(offset="x"), [*DECIDED, "owner"]),
        "by_column": of(by_column),
        "by_column_objects": of(by_column, form="objects"),
        "arrow": of(form="arrow"),
        "polars": of(form="polars"),
        "numpy": of(None, DECIDED[:3], "numpy", decision_maker=0, decision=1),
        "fallen_back": of(None, DECIDED[1:], decision_maker=None),
        "lender": of(
            columns=["judge", "verdict", "x", "owner", "branch", "family", "day"],
            target="result",
            decision="verdict",
            accepted="A",
            rejected=["D"],
            ignore_decisions="W",
            failure="defaulted",
            features=["x", "owner", "branch"],
            strata="branch",
            cluster="family",
            date="day",
            period="year",
            matures_after=30,
            as_of=date(2021, 12, 1),
            seed=3,
        ),
    }


def offset_cases():
    def counts(learner="glm", columns=PLAIN, form="pandas", **options):
        options = {"family": "poisson", "exposure": "years"} | options
        return case(OffsetRegressor(learner, **options), "policies", columns, "claims", form)

    def other(model, columns, target, form="pandas"):
        return case(model, "policies", columns, target, form)

    def premium(columns, form, frequency, severity):
        model = FrequencySeverity(frequency, severity, "claims")
        return other(model, [*columns, "claims"], "paid", form)

    stopped = {"early_stopping_rounds": 2, "monotone_constraints": {"age": -1}}
    forest = RandomForestRegressor(2, max_depth=2)
    cases = {
        f"terms_{name}": counts(name, RATED, learner_params=params, interactions=PAIRS, **TERMS)
        for name, params in SMALL.items()
    }
    cases |= {
        f"binary_{name}": other(
            OffsetClassifier(name, offset="rule", learner_params=params), [*ODD, "rule"], "claimed"
        )
        for name, params in SMALL.items()
    }
    cases |= {
        form: counts("glm", ODD, form)
        for form in ("pandas", "polars", "nullable", "arrow", "categorical", "objects")
    }
    return cases | {
        "numpy": counts("glm", ["age", "power", "years"], "numpy", exposure=2, categorical=[1]),
        "penalised": counts(learner_params={"alpha": 0.01, "l1_ratio": 0.5}, splines=["age"]),
        "fixed_file": counts("glm", [*PLAIN, "power"], fixed={"power": Path("power.csv")}),
        "fixed_series": counts(
            columns=[*PLAIN, "bonus"],
            fixed={"bonus": pd.Series(BONUS | {4: 0.7})},
            base_levels={"sex": "F"},
            drop_zero_exposure=True,
        ),
        "two_stages": counts(
            "lightgbm", stage_one_features="sex", learner_params=SMALL["lightgbm"] | stopped
        ),
        "score_first": counts(
            "xgboost",
            [*PLAIN, "old_rate"],
            stage_one_score="old_rate",
            learner_params=SMALL["xgboost"],
        ),
        "own_learner": counts(make_pipeline(StandardScaler(), PoissonRegressor())),
        "own_stage_one": counts(stage_one_features="age", stage_one_learner=forest),
        "own_subclass": other(YearlyClaims(), PLAIN, "claims"),
        "no_features": counts("glm", ["years"]),
        "gaussian": other(OffsetRegressor(metric="rmse", offset="rule"), ["age", "rule"], "cost"),
        "gamma": other(OffsetRegressor(family="gamma", caps={"cost": [None, 9]}), PLAIN, "cost"),
        "tweedie": other(
            OffsetRegressor(family="tweedie", power=1.3, exposure="years"), PLAIN, "paid"
        ),
        "chosen_family": other(OffsetRegressor(exposure="years", ignore="sex"), PLAIN, "claims"),
        "cloglog": other(OffsetClassifier(link="cloglog", exposure="years"), PLAIN, "urban"),
        "premium": premium(
            RATED,
            "pandas",
            OffsetRegressor(**TERMS),
            OffsetRegressor(features=["age", "car"], splines=["car"], caps={"paid": [None, 1500]}),
        ),
        "premium_boosted": premium(
            ODD,
            "polars",
            OffsetRegressor("lightgbm", exposure="years", learner_params=SMALL["lightgbm"]),
            OffsetRegressor(PoissonRegressor(max_iter=500), features="age"),
        ),
    }


def main():
    RELEASE.mkdir()
    os.chdir(RELEASE)
    warnings.simplefilter("ignore")
    policy_table().to_parquet("policies.parquet", index=False)
    log_table().to_parquet("log.parquet", index=False)
    Path("power.csv").write_text("power,factor\n4,1\n5,1.1\n6,1.2\n7,1.3\n8,1.5\n")
    cases = {f"selection_{name}": found for name, found in selection_cases().items()}
    cases |= {f"offsets_{name}": found for name, found in offset_cases().items()}
    cases["offsets_loaded"] = cases["offsets_terms_glm"]
    for name, (model, about) in cases.items():
        fitted = clone(model).fit(*inputs_of(about))
        if name == "offsets_loaded":
            fitted.save("model.json")
            fitted = load("model.json")
            Path("model.json").unlink()
        # Predicting first puts the learners' caches in the pickle too.
        cases[name] = about | {"outputs": outputs_of(fitted, about)}
        cases[name]["corrected"] = getattr(fitted, "corrected_", None)
        content = pickle.dumps({"fitted": fitted, "unfitted": model}, protocol=4)
        Path(f"{name}.pickle.gz").write_bytes(gzip.compress(content, mtime=0))
    lines = [f"{json.dumps(name)}: {json.dumps(about)}" for name, about in cases.items()]
    Path("cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    versions = {name: import_module(name).__version__ for name in LIBRARIES}
    Path("versions.json").write_text(json.dumps(versions) + "\n")


if __name__ == "__main__":
    main()
