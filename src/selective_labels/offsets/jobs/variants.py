"""One model's options, told as changes to another's."""

from collections.abc import Mapping
from typing import Any

from selective_labels.core.settings import Column, as_list
from selective_labels.core.text import folded
from selective_labels.offsets.options import ModelOptions

SHAPES = ("categorical", "bands", "logs", "splines", "ranks", "fixed")  # a column has one at most
BY_COLUMN = (*SHAPES, "merge", "caps", "codes", "base_levels")


def varied(
    options: Mapping[str, Any], changes: Mapping[str, Any], target: Column
) -> dict[str, Any]:
    """Terms, `ignore` and a learner's settings are added to, and other options are replaced.

    An empty value clears an option. A column that stops being a feature loses its terms.
    """
    new = dict(options) | {key: value for key, value in changes.items() if key not in BY_COLUMN}
    if new["learner"] == options["learner"] and isinstance(changes.get("learner_params"), Mapping):
        new["learner_params"] = options["learner_params"] | changes["learner_params"]
    elif new["learner"] != options["learner"]:
        new["learner_params"] = changes.get("learner_params", {})
    if "family" in changes or "metric" in changes:
        new |= {key: changes.get(key) for key in ("family", "metric", "power", "link")}

    reshaped = _keys(*(changes.get(key) for key in SHAPES))
    merged = _keys(changes.get("merge"))
    wanted = reshaped | merged | _keys(changes.get("features"), changes.get("stage_one_features"))
    new["ignore"] = [c for c in options["ignore"] if folded(c) not in wanted]
    new["ignore"] += as_list(changes.get("ignore"))
    imposed = _keys(new.get("offset"), new.get("exposure"), changes.get("fixed"))
    gone = imposed | _keys(new["ignore"], new.get("stage_one_score"), target)
    if "stage_one_features" not in changes:
        first = as_list(options.get("stage_one_features"))
        new["stage_one_features"] = [c for c in first if folded(c) not in gone]
    if "features" not in changes and options["features"] is not None:
        new["features"] = [c for c in options["features"] if folded(c) not in gone]
    listed = None if new["features"] is None else _keys(new["features"], new["stage_one_features"])

    def is_feature(column: Column) -> bool:
        return folded(column) not in gone and (listed is None or folded(column) in listed)

    def stays(key: str, column: Column) -> bool:
        if key in SHAPES[1:] and folded(column) in merged:  # merging makes it a category
            return False
        if key == "codes":  # they outlast a new shape, unless that reads levels
            levelled = _keys(*(changes.get(each) for each in ("categorical", "merge", "ranks")))
            return is_feature(column) and folded(column) not in levelled
        if key == "caps":
            return is_feature(column) or folded(column) in imposed | _keys(target, options["fixed"])
        if key == "merge" and folded(column) in _keys(changes.get("categorical")):
            return is_feature(column)
        return folded(column) not in reshaped and (key == "fixed" or is_feature(column))

    for key in BY_COLUMN:
        kept = [column for column in options[key] if stays(key, column)]
        inherited = {c: options[key][c] for c in kept} if isinstance(options[key], dict) else kept
        new[key] = _joined(key, inherited, changes[key]) if key in changes else inherited
    if "interactions" not in changes:
        new["interactions"] = [p for p in options["interactions"] if all(map(is_feature, p))]
    return new


def shared_terms(rival: ModelOptions, first: ModelOptions) -> dict[str, list[Column]]:
    """For each option that reshapes a feature, the columns that it names in both models."""
    no_features = _keys(rival.given_columns, rival.ignore)
    shared = {
        key: [
            c
            for c in getattr(rival, key)
            if c in getattr(first, key) and folded(c) not in no_features
        ]
        for key in ("bands", "splines", "logs", "ranks", "categorical", "merge", "caps")
    }
    return {key: columns for key, columns in shared.items() if columns}


def _joined(key: str, inherited: Any, given: Any) -> Any:
    if not given:
        return type(inherited)()
    if isinstance(inherited, list):
        return inherited + as_list(given)
    if key == "splines" and not isinstance(given, Mapping):
        given = {column: [] for column in as_list(given)}
    return inherited | dict(given) if isinstance(given, Mapping) else given  # refused later


def _keys(*options: Any) -> set[str]:
    return {folded(column) for option in options for column in as_list(option)}
