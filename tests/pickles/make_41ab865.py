"""How 41ab865/ here, and saved_models/41ab865/, were made.

Run as `python -m pickles.make_41ab865`, from tests/, with that commit installed. It refuses to run
again. The files stand for what users hold, so they must never change.
"""

import gzip
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from pickles.inputs import PICKLES, PREDICTED_ROWS, inputs_of, outputs_of
from pickles.make import LIBRARIES, PLAIN, RATED, SMALL, case, policy_table
from scipy.special import expit
from sklearn.base import clone
from tariff_world import PAIRS, TERMS

import selective_labels as sl
from selective_labels.offsets import FrequencySeverity, OffsetClassifier, OffsetRegressor, load

RELEASE = "41ab865"
SAVED = PICKLES.parent / "saved_models" / RELEASE
CODED = ["income", "region", "years"]
LENT = ["judge", "accepted", "income", "region", "x"]
OWN_CONFIG = """\
# A user's changes to config.yaml.
replicates: 5
sweeps:
  judge_noise: null
  bench_size: {parameter: judges, values: [10, 30], methods: [contraction, selection_model]}
logs:
  example: null
  loans:
    path: log.parquet
    decision_maker: judge
    automatic: -1
    incumbent: incumbent
    decision: accepted
    outcome: failed
    score: challenger
    group: region
    earns: 1
    costs: 6
offset_models:
  counts:
    path: policies.parquet
    target: claims
    family: poisson
    exposure: years
    weight: share
    features: [age, sex, region]
    bands: {age: [25, 50]}
    merge: {region: {coast: [north, west]}}
    learner_params: {standard_errors: quasi}
    versus: {trees: {learner: lightgbm}}
  as_offset: &amounts
    path: policies.parquet
    target: paid
    family: tweedie
    exposure: years
    weight_by_exposure: false
    features: [age, sex]
  per_year: {<<: *amounts, weight_by_exposure: true}
  premium:
    path: policies.parquet
    target: paid
    claims: claims
    exposure: years
    features: [age, sex]
    severity: {features: [sex], caps: {paid: [null, 1500]}}
"""


def coded_income(rng, income):
    return np.where(rng.random(len(income)) < 0.1, rng.choice([-9, 99999], len(income)), income)


def more_policies(size=900):
    X, rng = policy_table(size), np.random.default_rng(2)
    income = rng.uniform(10, 90, size).round()
    regions = ["north", "south", "west", "isle", "moor"]
    return X.assign(
        income=coded_income(rng, income),
        region=rng.choice(regions, size, p=[0.4, 0.3, 0.26, 0.02, 0.02]),
        title=X["sex"].map({"F": "Ms", "M": "Mr"}).mask(X.index == 3, "Dr"),
        visits=rng.poisson(X["years"] * np.where(income < 40, 3, 1)),
        lapsed=(rng.random(size) < expit(1 - income / 25)).astype(int),
        repeats=rng.integers(1, 5, size),
        share=rng.uniform(0.5, 2, size).round(2),
    )


def rule_log():
    rule = {"rule_cutoffs": [0.3], "rule_band": 0.8, "incumbent_noise": 0.3}
    log = sl.simulate(seed=2, judges=8, cases_per_judge=400, decision_rule="threshold", **rule)
    rng = np.random.default_rng(3)
    return log[["judge", "accepted", "failed"]].assign(
        **log[["x", "incumbent", "challenger"]].round(2),
        income=coded_income(rng, (50 - 8 * log["x"] + rng.normal(0, 4, len(log))).round()),
        region=rng.choice(["north", "south", "west", "isle"], len(log), p=[0.4, 0.3, 0.29, 0.01]),
    )


def selection_cases():
    def of(model=None, columns=LENT, **options):
        roles = {"decision_maker": "judge", "decision": "accepted", "automatic": -1}
        return case(sl.SelectionClassifier(model, **roles | options), "log", columns, "failed")

    shaped = {
        "monotone_constraints": {"x": 1},
        "merge": {"region": {"coast": ["north", "west"]}},
        "min_level_share": 0.03,
    }
    return {
        "automatic": of(),
        "incumbent": of(None, [*LENT, "incumbent"], incumbent="incumbent"),
        "scorecard": of("scorecard"),
        "shaped_scorecard": of("scorecard", [*LENT, "incumbent"], incumbent="incumbent", **shaped),
    }


def offset_cases():
    def of(target, columns=PLAIN, learner="glm", weight=None, **options):
        model = OffsetRegressor(learner, **{"exposure": "years"} | options)
        model, about = case(model, "policies", columns, target)
        return model, about | {"weight": weight}

    def binary(columns, weight=None, **options):
        model, about = case(OffsetClassifier(**options), "policies", columns, "lapsed")
        return model, about | {"weight": weight}

    automatic = {"bands": {"income": "auto"}}
    falling = {"monotone_constraints": {"income": -1}}
    severity = OffsetRegressor(features=["age", "sex"], bands={"age": [40]})
    return {
        "tweedie": of("paid", family="tweedie"),
        "tweedie_per_year": of("paid", family="tweedie", weight_by_exposure=True),
        "gamma": of("cost", family="gamma"),
        "gamma_per_year": of("cost", family="gamma", weight_by_exposure=True),
        "merged": of("visits", CODED, merge={"region": {"coast": ["north", "west"]}}),
        "pooled": of("visits", CODED, min_level_share=0.05, ignore="income"),
        "automatic": of("visits", CODED, **automatic),
        "monotone": of("visits", CODED, learner_params=falling, **automatic),
        "monotone_trees": of(
            "visits", CODED, "lightgbm", learner_params=SMALL["lightgbm"] | falling, **automatic
        ),
        "related": of("claims", ["sex", "title", "age", "years"], ignore="age"),
        "capped": of("claims", RATED, interactions=PAIRS, **TERMS),
        "whole_weights": of("claims", weight="repeats"),
        "sampling_weights": of(
            "claims", weight="share", learner_params={"standard_errors": "robust"}
        ),
        "card": binary([*CODED[:2], "age"], "repeats", **automatic),
        "capped_cloglog": binary(PLAIN, link="cloglog", exposure="years", caps={"years": [0.3, 1]}),
        "premium": case(
            FrequencySeverity(OffsetRegressor(**TERMS), severity, "claims"),
            "policies",
            [*RATED, "claims"],
            "paid",
        ),
    }


def write_tables(fitted):
    """Tariffs and a scorecard, with the case whose rows each prices."""
    edited = fitted["offsets_merged"].tariff()
    edited["selected"] = edited["level"].map({"south": 1.25, "isle": 0.8})
    tables = {
        "plain": (fitted["offsets_automatic"].tariff(), "offsets_automatic"),
        "edited": (edited, "offsets_merged"),
        "capped": (fitted["offsets_capped"].tariff(), "offsets_capped"),
        "premium": (fitted["offsets_premium"].tariff(), "offsets_premium"),
        "card": (fitted["offsets_card"].scorecard(700, 30, 40), "offsets_card"),
    }
    for name, (table, _) in tables.items():
        table.to_csv(SAVED / f"tariff_{name}.csv", index=False)
    return {f"tariff_{name}": source for name, (_, source) in tables.items()}


def trained(model):
    """What the command `train` saves."""
    roles = "--decision-maker judge --automatic=-1 --incumbent incumbent --decision accepted"
    features = "--outcome failed --features x --features income --features region"
    with tempfile.TemporaryDirectory() as out:
        flags = f"train log.parquet {roles} {features} --model {model}".split()
        command = Path(sys.executable).with_name("selective-labels")
        subprocess.run([command, *flags, "--out", out], check=True)
        return shutil.copy(Path(out, "model.json"), SAVED / f"trained_{model}.json")


def write_configs():
    from yaml import safe_load

    from selective_labels.files.table import Table
    from selective_labels.offsets.jobs.file_models import fit_as_asked
    from selective_labels.studies.sections import ModelEntry

    shutil.copy(Path(sl.__file__).parents[2] / "config.yaml", SAVED)
    (SAVED / "mine.yaml").write_text(OWN_CONFIG)
    rows = pd.read_parquet("policies.parquet")
    prices = {
        name: fit_as_asked(Table(rows), ModelEntry.checked(entry)).saved.predict(Table(rows), True)
        for name, entry in safe_load(OWN_CONFIG)["offset_models"].items()
    }
    pd.DataFrame(prices).head(PREDICTED_ROWS).to_csv(SAVED / "mine.csv", index=False)


def described(model, about):
    """`about`, with all that the model gives for its rows."""
    about = about | {"outputs": outputs_of(model, about)}
    about["corrected"] = getattr(model, "corrected_", None)
    if getattr(model, "link_", None) == "logit":
        points = model.points(inputs_of(about, PREDICTED_ROWS)[0], reasons=1)
        about["points"] = points.fillna("").to_dict("list")
    if isinstance(model, OffsetRegressor | OffsetClassifier) and model.learner == "glm":
        about["errors"] = model.coefficients()["se"].fillna(0).tolist()
    return about


def store(name, fitted, unfitted):
    content = pickle.dumps({"fitted": fitted, "unfitted": unfitted}, protocol=4)
    Path(f"{name}.pickle.gz").write_bytes(gzip.compress(content, mtime=0))
    fitted.save(SAVED / f"{name}.json")


def main():
    (PICKLES / RELEASE).mkdir()
    SAVED.mkdir()
    os.chdir(PICKLES / RELEASE)
    warnings.simplefilter("ignore")
    more_policies().to_parquet("policies.parquet", index=False)
    rule_log().to_parquet("log.parquet", index=False)
    asked = {f"selection_{name}": found for name, found in selection_cases().items()}
    asked |= {f"offsets_{name}": found for name, found in offset_cases().items()}
    cases, fitted = {}, {}
    for name, (model, about) in asked.items():
        about = about | {"release": RELEASE}
        rows = pd.read_parquet(f"{about['table']}.parquet")
        weight = {"sample_weight": rows[about["weight"]]} if about.get("weight") else {}
        fitted[name] = clone(model).fit(*inputs_of(about), **weight)
        cases[name] = described(fitted[name], about)
        store(name, fitted[name], model)
    loaded = {name: (SAVED / f"{name}.csv", of) for name, of in write_tables(fitted).items()}
    for model in ("logistic", "scorecard"):
        loaded[f"trained_{model}"] = trained(model), "selection_automatic"
    for name, (path, source) in loaded.items():
        model = load(path)
        about = {
            key: cases[source][key] for key in ("table", "columns", "target", "form", "release")
        }
        cases[name] = described(model, about)
        content = pickle.dumps({"fitted": model}, protocol=4)
        Path(f"{name}.pickle.gz").write_bytes(gzip.compress(content, mtime=0))
    load(SAVED / "tariff_capped.csv").save(SAVED / "tariff_capped.json")
    write_configs()
    lines = [f"{json.dumps(name)}: {json.dumps(about)}" for name, about in cases.items()]
    Path("cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    versions = {name: import_module(name).__version__ for name in LIBRARIES}
    Path("versions.json").write_text(json.dumps(versions) + "\n")


if __name__ == "__main__":
    main()
