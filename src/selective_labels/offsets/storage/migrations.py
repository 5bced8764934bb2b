"""Bring a saved model's JSON up to today's format, one version at a time.

To change a released format, add a step to `MIGRATIONS`, and fixtures to tests/saved_models. A new
option of format 3 needs a line in `settings.FORMER_OPTIONS`, and a new field one in `ADDED_IN_3`.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from selective_labels.core.settings import former_options
from selective_labels.core.storable import require
from selective_labels.offsets.options import ModelOptions

Content = dict[str, Any]

# The fields that a file of format 2 may lack, at the values that it then stands for. They are
# listed by their owner: the file, its options, its model, a kind of learner, or a kind of feature.
ADDED_IN_3: dict[str, Content] = {
    "file": {"columns": None, "header": [], "event": None},
    "options": {"merge": {}, "min_level_share": None, "codes": {}, "frequency_weights": None},
    "model": {"before_format_3": True},
    "glm": {"relations": []},
    "category": {"codes": [], "joined": {}},
    "band": {"codes": [], "monotone": False},
    **{
        kind: {"codes": [], "unseen_codes": [], "monotone": False}
        for kind in ("number", "log", "rank", "spline")
    },
}
# Notes had no codes. These are the ones that a program goes by, with words that mark them.
CODES_OF_NOTES = {
    "corrected to be right about all cases": "for_all_cases",
    "trained on accepted cases alone": "not_corrected",
    "nothing to correct": "not_corrected",
    "to mean failed. If it does not": "presumed_failure",
}


def coded_notes(texts: list[str]) -> list[Content]:
    codes = (next((c for w, c in CODES_OF_NOTES.items() if w in text), "old") for text in texts)
    return [{"code": c, "text": text, "column": None} for c, text in zip(codes, texts, strict=True)]


def _keep_loose_reading(content: Content) -> None:
    """Format 2 reads categories exactly. A model fitted before that must go on as it was."""
    require("caps" not in content["options"], "it is of a later format than it states")
    model = content["model"]
    for owner in (model, *(stage["learner"] for stage in model["stages"])):
        for feature in owner["features"]:
            feature.setdefault("reading", "loose")


def _add_terms(content: Content) -> None:
    """A model from before terms has only plain numbers, and categories with their base first."""
    if "caps" in content["options"]:
        return
    content["options"] |= {"caps": {}, "bands": {}, "splines": {}, "ranks": {}, "fixed": {}}
    content["options"] |= {"logs": [], "interactions": []}
    model = content["model"]
    model |= {"target_cap": [None, None], "combinations": {}}
    for owner in (model, *(stage["learner"] for stage in model["stages"])):
        for feature in owner["features"]:
            feature["kind"] = "category" if feature["levels"] else "number"
            feature |= {"base": 0, "cap": [None, None], "span": None, "partners": []}
        if "mean_effects" in owner:
            owner["mean_columns"] = []


def _state_everything(content: Content) -> None:
    """Format 2 left out what was unused. Format 3 omits nothing, so that defaults may change."""
    _add_terms(content)  # the first models of format 2 lack them too
    content["notes"] = coded_notes(content["notes"])
    content["options"] = former_options(ModelOptions.model_fields) | content["options"]
    model = content["model"]
    learners = [(stage["kind"], stage["learner"]) for stage in model["stages"]]
    owners = [("model", model), *learners]
    features = [(feature["kind"], feature) for _, owner in owners for feature in owner["features"]]
    for kind, owner in [("file", content), ("options", content["options"]), *owners, *features]:
        for field, value in ADDED_IN_3.get(kind, {}).items():
            owner.setdefault(field, deepcopy(value))
    for _, feature in features:  # each code had a range of values, all priced as it
        feature["codes"] = [value for value, *_ in feature["codes"]]


# Each step changes, in place, content of the version that it is listed under.
MIGRATIONS: dict[int, Callable[[Content], None]] = {1: _keep_loose_reading, 2: _state_everything}
FORMAT_VERSION = max(MIGRATIONS) + 1


def migrate(content: Content) -> None:
    for version in range(content["format_version"], FORMAT_VERSION):
        MIGRATIONS[version](content)
    content["format_version"] = FORMAT_VERSION
