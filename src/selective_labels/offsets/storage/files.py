"""A saved model's file, which is JSON with a version and a checksum, and its earlier formats.

To change a released format, add a step to `MIGRATIONS`, and fixtures to tests/saved_models. An
option or field that a file lacks takes its default, so a step sets only those that must differ.
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from selective_labels.core.errors import InputError
from selective_labels.core.storable import Damage, require
from selective_labels.files.staging import write_text

Content = dict[str, Any]
T = TypeVar("T")

FORMAT_VERSION = 3
OPTIONS_OF_FORMAT_1 = (
    "learner learner_params family metric power link offset exposure drop_zero_exposure features "
    "ignore categorical base_levels stage_one_features stage_one_learner stage_one_params "
    "stage_one_score seed"
)


def write_file(content: Content, path: str | Path) -> None:
    signed = content | {"checksum": _checksum(content)}
    write_text(json.dumps(signed, ensure_ascii=False, separators=(",", ":")) + "\n", _file(path))


def read_file(path: str | Path, build: Callable[[Content], T]) -> T:
    if not (file := _file(path)).is_file():
        raise InputError(f"There is no saved model at {str(file)!r}.")
    text = file.read_bytes()
    try:
        content = json.loads(text)
        version = content["format_version"]
        require(type(version) is int and version >= 1, "it has no valid format version")
        require_readable(version, repr(str(file)))
        if version > 1:
            stated = content.pop("checksum", None)
            require(stated == _checksum(content), "it has changed since it was saved")
        return build(content)
    except (ImportError, InputError, MemoryError):
        raise
    except Exception as error:  # JSON of any other shape may fail in any way
        cause = f": {error}" if isinstance(error, Damage) else ""
        raise InputError(
            f"{str(file)!r} is damaged, or is not a saved model{cause}. Restore it from a "
            "copy, or fit the model again."
        ) from error


def require_readable(version: int, holder: str) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{holder} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade selective-labels."
        )


def _checksum(content: Content) -> str:
    """Of the values alone, so that indenting the file, or writing 1.0 as 1, does no harm."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _file(path: str | Path) -> Path:
    return Path(path) if Path(path).suffix == ".json" else Path(path, "model.json")


def migrate(content: Content) -> None:
    """Bring a model, or a premium and its parts, up to today's format, in place."""
    parts = [content["frequency"], content["severity"]] if "frequency" in content else []
    for version in range(content["format_version"], FORMAT_VERSION):
        for each in (content, *parts):
            MIGRATIONS[version](each)
            each["format_version"] = version + 1


def _from_1(content: Content) -> None:
    """Format 2 reads categories exactly. A model fitted before that must go on as it was."""
    # With no checksum, a key that was lost would take its default unnoticed.
    require(set(content["options"]) == set(OPTIONS_OF_FORMAT_1.split()), "its options are altered")
    for feature in _features(content):
        require({"levels", "median", "spread", "has_gaps"} <= set(feature), "a key is missing")
        feature["reading"] = "loose"


def _from_2(content: Content) -> None:
    """Format 2 left out what was unused, and said only in words some of what is now data."""
    texts, corrected = content["notes"], "corrected to be right about all cases"
    content["notes"] = [
        {"code": "for_all_cases" if corrected in text else "old", "text": text} for text in texts
    ]
    if "model" not in content:  # a premium
        return
    said, reason = " ".join(texts), content["family_reason"]
    trained = any(w in said for w in (corrected, "accepted cases alone", "nothing to correct"))
    content["failure_is_named"] = (
        "to mean failed." not in said if trained else reason != "the target has two classes"
    )
    content["from_tariff"] = "the tariff" in reason
    content["options"].setdefault("weight_by_exposure", False)
    content["options"]["credibility"] = []
    content["model"]["before_format_3"] = True
    for feature in _features(content):
        feature.setdefault("kind", "category" if feature["levels"] else "number")
        # Each code had a range of values, all priced as it.
        feature["codes"] = [value for value, *_ in feature.get("codes", [])]


def _features(content: Content) -> list[Content]:
    owners = content["model"], *(stage["learner"] for stage in content["model"]["stages"])
    return [feature for owner in owners for feature in owner["features"]]


# Each step changes, in place, content of the version that it is listed under.
MIGRATIONS: dict[int, Callable[[Content], None]] = {1: _from_1, 2: _from_2}
