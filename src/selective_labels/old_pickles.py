"""Open the pickles of 7f16cc4 and 41ab865, which hold objects of over twenty of our classes.

Such an object only has to come back as a bag of fields, for the estimator that holds it to turn
into plain data. So wherever a module or a class is gone, an empty class stands in for it.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

NAMED = {
    "log.features": "FeatureEncoder _Category _Number",
    "offsets.estimators": "OffsetClassifier OffsetRegressor",
    "offsets.families": "Family",
    "offsets.learners.glm": "GLM",
    "offsets.learners.kernel": "Kernel",
    "offsets.learners.lightgbm_trees": "LightGBM",
    "offsets.learners.neural": "Neural",
    "offsets.learners.own": "OwnRegressor",
    "offsets.learners.xgboost_trees": "XGBoost",
    "offsets.model": "Model Stage",
    "offsets.options": "ModelOptions",
    "offsets.premium": "FrequencySeverity",
    "offsets.storage.saved_model": "SavedModel",
    "offsets.storage.saved_premium": "SavedPremium",
    "offsets.tariffs.reading": "Tariff",
    "offsets.terms.categories": "Band Category",
    "offsets.terms.numbers": "Log Number Rank Spline",
    "terms.categories": "Band Category Code",
    "terms.numbers": "Log Number Rank Spline",
    "training.classifier": "SelectionClassifier",
    "training.fitted": "Fitted",
    "training.inputs": "as_array as_named_numbers as_read as_table",
}
# Every pickle names an estimator. If its module has moved, it is found among the public names.
EXPORTED_BY = {
    "SelectionClassifier": "selective_labels",
    "FrequencySeverity": "selective_labels.offsets",
    "OffsetClassifier": "selective_labels.offsets",
    "OffsetRegressor": "selective_labels.offsets",
}
FORMS = {"as_table": "terms", "as_named_numbers": "numbers", "as_array": "array", "as_read": "text"}


def register() -> None:
    """Nothing is imported until a pickle asks for it."""
    sys.meta_path.insert(0, _Finder())


def upgrade(state: dict[str, Any]) -> None:
    """An estimator's attributes, with what it fitted as plain data, as they are pickled today.

    A saved model among them is still of format 2, and is migrated as its file would be.
    """
    from selective_labels.core.storable import plain  # loads pandas

    for name in state.keys() & {"_saved", "_source", "_fitted"}:
        state[name.replace("_saved", "saved_")] = plain(state.pop(name))
    if "metric" in state:
        state.setdefault("weight_by_exposure", False)
    if "learner" in state:
        state.setdefault("credibility", [])
    source = state.pop("_source", None)
    for holder, key in ((state, "notes_"), (source or {}, "notes")):
        if key in holder:
            notes = holder[key]
            holder[key] = [{"code": "old", "text": n} if isinstance(n, str) else n for n in notes]
    if source:
        state["saved_"]["source"] = source
    if (fitted := state.get("_fitted")) and not isinstance(fitted["form"], str):
        fitted["form"] = FORMS[fitted["form"].__name__]
        terms = fitted["encoder"]["features"]
        for term in terms:
            term.setdefault("kind", "category" if "levels" in term else "number")
        if state["estimator"] in (None, "logistic"):
            state["estimator_"] = _as_glm(fitted["estimator"], terms)
            fitted |= {"estimator": state["estimator_"], "form": "logistic"}


def _as_glm(pipeline: Any, terms: list[dict[str, Any]]) -> Any:
    """The model "logistic" was scikit-learn's, on scaled columns. This is the same function."""
    import numpy as np

    scaler, regression = pipeline
    slopes = regression.coef_[0] / scaler.scale_
    features, origin, owners = [], [], list[int]()  # `origin`: the columns where the GLM's are 0
    for place, term in enumerate(terms):
        if term["kind"] == "category":
            levels = [*term["levels"], "(missing)"] if term["has_gaps"] else term["levels"]
            features.append(term | {"levels": ["(unlisted)", *levels], "has_gaps": False})
            origin += [0 for _ in levels]
        else:
            features.append(term | {"levels": [], "spread": 1})
            origin += [term["median"], 0] if term["has_gaps"] else [term["median"]]
        owners += [place] * (len(origin) - len(owners))
    mean_effects = np.bincount(owners, slopes * (scaler.mean_ - origin), len(terms))
    glm = {"features": features, "coefficients": [0, *slopes], "mean_effects": mean_effects}
    glm |= {"standard_errors": [None] * (len(slopes) + 1), "intercept_error": [None]}
    columns, names = list(range(len(terms))), [term["name"] for term in terms]
    stage = {"kind": "glm", "columns": columns, "scale": 1, "learner": glm}
    stage["intercept"] = regression.intercept_[0] - sum(mean_effects)
    model = {"features": features, "stages": [stage], "stage_columns": [columns]}
    model |= {"family": {"name": "binary", "link": "logit", "power": 1}, "score_column": None}
    saved = {"format_version": 2, "model": model, "notes": [], "classes": [0, 1], "columns": names}
    saved |= {"family_reason": "the target has two classes"}
    saved |= {"options": {"family": "binary", "link": "logit", "features": names}}
    estimator = import_module(EXPORTED_BY["OffsetClassifier"]).OffsetClassifier(features=names)
    return estimator.adopt(estimator.Saved.rebuilt(saved))


class _Fields:
    """Stands in for a dataclass, a pydantic model or a function."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state.get("__dict__", state))


class _Tuple:
    """Stands in for a named tuple."""

    def __new__(cls, *values: Any) -> Any:
        return values


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in NAMED.get(self.__name__.partition(".")[2], "").split():
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        if name in EXPORTED_BY:
            return getattr(import_module(EXPORTED_BY[name]), name)
        return _Tuple if name == "Code" else type(name, (_Fields,), {"__module__": self.__name__})


class _Finder:
    """Makes each module that was named an `_OldModule`: today's if it is there, or an empty one."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not any(f"{__package__}.{old}.".startswith(f"{name}.") for old in NAMED):
            return None
        if (spec := PathFinder.find_spec(name, path)) is None or spec.loader is None:
            spec = ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        elif spec.submodule_search_locations is None:
            spec.loader.create_module = self.create_module  # type: ignore[method-assign]
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass
