"""Bring a saved model's JSON up to today's format, one version at a time.

To change a released format, add a step to `MIGRATIONS`, and fixtures to tests/saved_models. An
option or field that a file lacks takes its default, so a step sets only those that must differ.
"""

from collections.abc import Callable
from typing import Any

from selective_labels.core.storable import require

Content = dict[str, Any]

OPTIONS_OF_FORMAT_1 = (
    "learner learner_params family metric power link offset exposure drop_zero_exposure features "
    "ignore categorical base_levels stage_one_features stage_one_learner stage_one_params "
    "stage_one_score seed"
)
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


def _features(content: Content) -> list[Content]:
    owners = content["model"], *(stage["learner"] for stage in content["model"]["stages"])
    return [feature for owner in owners for feature in owner["features"]]


def _from_1(content: Content) -> None:
    """Format 2 reads categories exactly. A model fitted before that must go on as it was."""
    # With no checksum, a key that was lost would take its default unnoticed.
    require(set(content["options"]) == set(OPTIONS_OF_FORMAT_1.split()), "its options are altered")
    for feature in _features(content):
        require({"levels", "median", "spread", "has_gaps"} <= set(feature), "a key is missing")
        feature["reading"] = "loose"


def _from_2(content: Content) -> None:
    """Format 2 left out what was unused, and its first models had no terms."""
    content["notes"] = coded_notes(content["notes"])
    content["options"].setdefault("weight_by_exposure", False)
    content["model"]["before_format_3"] = True
    for feature in _features(content):
        feature.setdefault("kind", "category" if feature["levels"] else "number")
        # Each code had a range of values, all priced as it.
        feature["codes"] = [value for value, *_ in feature.get("codes", [])]


# Each step changes, in place, content of the version that it is listed under.
MIGRATIONS: dict[int, Callable[[Content], None]] = {1: _from_1, 2: _from_2}
FORMAT_VERSION = max(MIGRATIONS) + 1


def migrate(content: Content) -> None:
    for version in range(content["format_version"], FORMAT_VERSION):
        MIGRATIONS[version](content)
    content["format_version"] = FORMAT_VERSION
