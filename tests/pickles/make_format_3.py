"""How 0.4.0/ here, and saved_models/3/, were made.

Run as `python -m pickles.make_format_3`, from tests/. It refuses to run again. The files stand for
what users hold, so they must never change.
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
from pickles.make import LIBRARIES, PLAIN, RATED, SMALL, case
from pickles.make_41ab865 import LENT, more_policies, rule_log
from sklearn.base import clone
from tariff_world import PAIRS, TERMS

import selective_labels as sl
from selective_labels.offsets import FrequencySeverity, OffsetClassifier, OffsetRegressor, load

RELEASE = "0.4.0"
SAVED = PICKLES.parent / "saved_models" / "3"
UNSEEN_ROWS = 2  # they come first, and no model is fitted to them
ZONED = ["zone", "sex", "years"]


def zoned_policies():
    """The first rows have a new zone, no zone, and a zone that never claims."""
    X, rng = more_policies(), np.random.default_rng(4)
    zone = rng.integers(33, size=len(X))
    X["zone"] = [f"Z{number}" for number in zone]
    X["calls"] = rng.poisson(X["years"] * rng.lognormal(0, 0.6, 33)[zone])
    X["fees"] = rng.gamma(4 * X["calls"], 20 * rng.lognormal(0, 0.4, 33)[zone]).round()
    X["sales"] = rng.binomial(X["repeats"], 0.3)
    X.loc[:2, "zone"] = ["Atlantis", None, "quiet"]
    X.loc[2, ["calls", "fees"]] = 0
    return X


def offset_cases():
    def of(target, columns, learner="glm", **options):
        model = OffsetRegressor(learner, **{"exposure": "years"} | options)
        return case(model, "policies", columns, target)

    def binary(columns, **options):
        return case(OffsetClassifier(**options), "policies", columns, "lapsed")

    cases = {
        learner: of("claims", RATED, learner, learner_params=params, interactions=PAIRS, **TERMS)
        for learner, params in SMALL.items()
    }
    coded = {"codes": {"income": [-9, 99999]}, "min_level_share": 0.05}
    premium = FrequencySeverity(OffsetRegressor(exposure="years"), OffsetRegressor(), "calls")
    return cases | {
        "credible": of("calls", ZONED, interactions=[["zone", "sex"]]),
        "coded": of(
            "paid",
            ["income", "region", "value", "years"],
            family="tweedie",
            merge={"region": {"coast": ["north", "west"]}},
            **coded,
        ),
        "binomial": of("sales", ["sex", "repeats"], family="binomial", exposure="repeats"),
        "stages": of(
            "claims", PLAIN, "lightgbm", learner_params=SMALL["lightgbm"], stage_one_features="sex"
        ),
        "score": of(
            "claims", [*PLAIN, "old_rate", "rule"], stage_one_score="old_rate", offset="rule"
        ),
        "cloglog": binary(PLAIN, link="cloglog", exposure="years"),
        "card": binary(["income", "zone", "age"], bands={"income": "auto"}),
        "zoned_premium": case(premium, "policies", [*ZONED, "calls"], "fees"),
    }


def selection_cases():
    roles = {"decision_maker": "judge", "decision": "accepted", "automatic": -1}
    return {
        model: case(sl.SelectionClassifier(model, **roles), "log", LENT, "failed")
        for model in ("logistic", "scorecard")
    }


def write_tables(fitted):
    """Tariffs and a scorecard, with the case whose rows each prices."""
    edited = fitted["offsets_credible"].tariff()
    edited["selected"] = edited["level"][edited["role"] == "fitted"].map({"(unlisted)": 1.25})
    tables = {
        "terms": (fitted["offsets_glm"].tariff(), "offsets_glm"),
        "edited": (edited, "offsets_credible"),
        "premium": (fitted["offsets_zoned_premium"].tariff(), "offsets_zoned_premium"),
        "card": (fitted["offsets_card"].scorecard(700, 30, 40), "offsets_card"),
    }
    for name, (table, _) in tables.items():
        table.to_csv(SAVED / f"tariff_{name}.csv", index=False)
    return {
        f"tariff_{name}": (SAVED / f"tariff_{name}.csv", of) for name, (_, of) in tables.items()
    }


def capped_premium(policies):
    """What `offsets fit` saves of a file of claims, with a cap and its loading."""
    rows = policies[UNSEEN_ROWS:].rename_axis("policy")
    claims = (rows["fees"] / rows["calls"]).repeat(rows["calls"]).rename("fees")
    flags = "--target fees --claims calls --exposure years --claim-cap 150 --out model"
    flags = f"offsets fit rows.csv --claims-file claims.csv --policy-id policy {flags}".split()
    with tempfile.TemporaryDirectory() as out:
        rows[[*ZONED, "calls"]].to_csv(Path(out, "rows.csv"))
        claims.to_csv(Path(out, "claims.csv"))
        command = Path(sys.executable).with_name("selective-labels")
        subprocess.run([command, *flags], check=True, cwd=out)
        return shutil.copy(Path(out, "model/model.json"), SAVED / "capped_premium.json")


def recorded(model, about):
    """`about`, with all that the model gives for its rows."""
    X = inputs_of(about, PREDICTED_ROWS)[0]
    found = {"outputs": outputs_of(model, about), "corrected": getattr(model, "corrected_", None)}
    if hasattr(model, "flags"):
        found["flags"] = model.flags(X).tolist()
    if isinstance(model, OffsetClassifier) and model.link_ == "logit":
        found["points"] = model.points(X, reasons=1).to_dict("list")
    if getattr(model, "learner", None) == "glm":
        found["errors"] = model.coefficients()["se"].fillna(0).tolist()
    return about | found


def store(name, **models):
    content = pickle.dumps(models, protocol=4)
    Path(f"{name}.pickle.gz").write_bytes(gzip.compress(content, mtime=0))


def main():
    (PICKLES / RELEASE).mkdir()
    SAVED.mkdir()
    os.chdir(PICKLES / RELEASE)
    warnings.simplefilter("ignore")
    zoned_policies().to_parquet("policies.parquet", index=False)
    rule_log().to_parquet("log.parquet", index=False)
    asked = {f"selection_{name}": found for name, found in selection_cases().items()}
    asked |= {f"offsets_{name}": found for name, found in offset_cases().items()}
    cases, fitted = {}, {}
    for name, (model, about) in asked.items():
        about = about | {"release": RELEASE}
        fitted[name] = clone(model).fit(*(each[UNSEEN_ROWS:] for each in inputs_of(about)))
        cases[name] = recorded(fitted[name], about)
        store(name, fitted=fitted[name], unfitted=model)
        fitted[name].save(SAVED / f"{name}.json")
    loaded = write_tables(fitted)
    loaded["capped_premium"] = (
        capped_premium(pd.read_parquet("policies.parquet")),
        "offsets_zoned_premium",
    )
    for name, (path, source) in loaded.items():
        keys = "table", "columns", "target", "form", "release"
        cases[name] = recorded(load(path), {key: cases[source][key] for key in keys})
        store(name, fitted=load(path))
    load(SAVED / "tariff_edited.csv").save(SAVED / "tariff_edited.json")
    lines = [f"{json.dumps(name)}: {json.dumps(about)}" for name, about in cases.items()]
    Path("cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    versions = {name: import_module(name).__version__ for name in LIBRARIES}
    Path("versions.json").write_text(json.dumps(versions) + "\n")


if __name__ == "__main__":
    main()
