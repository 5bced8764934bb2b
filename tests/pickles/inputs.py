"""What the pickled estimators were fitted to, and the user's classes that they name."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

from selective_labels.offsets import OffsetRegressor

PICKLES = Path(__file__).parent
RELEASE = PICKLES / "7f16cc4"
PREDICTED_ROWS = 30
CAPPED_AT_ONE = (
    "terms_glm terms_lightgbm terms_xgboost terms_kernel terms_neural loaded premium capped"
)
EXPOSURE_CAPS = {f"offsets_{name}": (None, 1) for name in CAPPED_AT_ONE.split()}
EXPOSURE_CAPS["offsets_capped_cloglog"] = (0.3, 1)


class TextReader(ClassifierMixin, BaseEstimator):
    """A user's classifier that reads a category by its name."""

    def fit(self, X, y, sample_weight=None):
        self.model_ = LogisticRegression().fit(self._numbers(X), y, sample_weight)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(self._numbers(X))

    def predict(self, X):
        return self.model_.predict(self._numbers(X))

    def _numbers(self, X):
        return X[["x"]].assign(north=X["region"] == "North")


class YearlyClaims(OffsetRegressor):
    """A user's subclass, which lists only one of its parent's options."""

    def __init__(self, learner="glm"):
        super().__init__(learner, family="poisson", exposure="years")


def as_polars(X):
    return pytest.importorskip("polars").from_pandas(X)


def with_text_as(kind):
    return lambda X: X.astype(dict.fromkeys(X.select_dtypes(["object", "string"]), kind))


FORMS = {
    "pandas": lambda X: X,
    "polars": as_polars,
    "numpy": lambda X: X.to_numpy(),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": with_text_as("category"),
    "objects": with_text_as(object),
}


def cases_of(release):
    cases = json.loads((PICKLES / release / "cases.json").read_text())
    return {name: case | {"release": release, "name": name} for name, case in cases.items()}


def folder_of(case):
    return PICKLES / case.get("release", RELEASE.name)


def inputs_of(case, rows=None):
    """The X and y of a case in cases.json."""
    table = pd.read_parquet(folder_of(case) / f"{case['table']}.parquet").iloc[:rows]
    return FORMS[case["form"]](table[case["columns"]]), table[case["target"]]


def expected_of(case):
    """What the release gave, but for the whole exposure where it priced only the capped one."""
    outputs = case["outputs"]
    if (cap := EXPOSURE_CAPS.get(case["name"])) is None:
        return outputs
    years = pd.read_parquet(folder_of(case) / "policies.parquet")["years"][:PREDICTED_ROWS]
    scale = (years / years.clip(*cap)).to_numpy()
    assert (scale != 1).any()
    if "predict_proba" not in outputs:
        return {"predict": outputs["predict"] * scale}
    no_event = np.array(outputs["predict_proba"])[:, 0] ** scale
    return {"predict_proba": np.column_stack([no_event, 1 - no_event])}


def outputs_of(model, case):
    X, _ = inputs_of(case, PREDICTED_ROWS)
    methods = [m for m in ("predict", "predict_proba", "decision_function") if hasattr(model, m)]
    return {method: getattr(model, method)(X).tolist() for method in methods}
