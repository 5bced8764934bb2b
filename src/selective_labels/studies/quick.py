"""The quick settings, less those that would override a user's own edits."""

from pathlib import Path
from typing import Any

import yaml

from selective_labels.core.errors import InputError
from selective_labels.files.staging import write_text
from selective_labels.studies.layout import shipped

QUICK = "workflow/configs/quick.yaml"
SPARING = ".snakemake/quick.yaml"
_ABSENT = object()


def quick_overlay(folder: Path) -> tuple[str, str]:
    """The file to lay over the folder's config, and a sentence on what it overrides."""
    overlay, edited, original = map(
        _read, (folder / QUICK, folder / "config.yaml", shipped() / "config.yaml")
    )
    kept = _spare_edits(overlay, edited, original)
    sentence = f"`quick` overrides {', '.join(overlay) or 'nothing'} in config.yaml"
    if not kept:
        return QUICK, f"{sentence}."
    write_text(yaml.safe_dump(overlay, sort_keys=False), folder / SPARING)
    return SPARING, f"{sentence}. Your edits to {', '.join(kept)} take effect."


def _spare_edits(overlay: dict[str, Any], edited: Any, original: Any) -> list[str]:
    """Remove from `overlay` each key that was edited, and return their names."""
    kept = []
    for key, value in list(overlay.items()):
        mine, theirs = edited.get(key, _ABSENT), original.get(key, _ABSENT)
        if mine == theirs:
            continue
        if all(isinstance(part, dict) for part in (value, mine, theirs)):
            kept += [f"{key}.{inner}" for inner in _spare_edits(value, mine, theirs)]
        else:
            kept.append(key)
            del overlay[key]
    return kept


def _read(file: Path) -> dict[str, Any]:
    try:
        found = yaml.safe_load(file.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{str(file)!r} is not valid YAML. {error}") from None
    if not isinstance(found, dict):
        raise InputError(f"{str(file)!r} must hold keys and their values.")
    return found
