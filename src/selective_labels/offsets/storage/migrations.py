"""Bring a saved model's JSON up to today's format, one version at a time.

To change the format, add a step to `MIGRATIONS`, and fixtures to tests/saved_models.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

from selective_labels.storable import require

Content = dict[str, Any]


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


# Each step changes, in place, content of the version that it is listed under.
MIGRATIONS: dict[int, Callable[[Content], None]] = {1: _keep_loose_reading}
FORMAT_VERSION = max(MIGRATIONS) + 1


def migrate(content: Content) -> None:
    for version in range(content["format_version"], FORMAT_VERSION):
        MIGRATIONS[version](content)
    _add_terms(content)  # the first models of format 2 lack them too
    content.setdefault("columns", None)
    content["format_version"] = FORMAT_VERSION


def drop_unused_keys(content: Content) -> None:
    """These keys are written only where they say something, so files without them stay whole."""
    model = content["model"]
    learners = [stage["learner"] for stage in model["stages"]]
    features = [feature for owner in (model, *learners) for feature in owner["features"]]
    for owners, keys in [
        ([content["options"]], ["weight_by_exposure", "merge", "min_level_share"]),
        (learners, ["relations"]),
        (features, ["joined", "codes", "monotone"]),
    ]:
        for owner, key in product(owners, keys):
            if not owner.get(key):
                owner.pop(key, None)
