"""Lay the pipeline out in a user's folder, with quick settings that spare the user's own edits."""

import hashlib
import json
from pathlib import Path
from typing import Any

import yaml

from selective_labels.core.errors import InputError
from selective_labels.core.notes import warn
from selective_labels.files.folders import digest
from selective_labels.files.staging import write_text
from selective_labels.studies.environment import environment_files

PARTS = ("Snakefile", "config.yaml", "workflow", "scripts", "envs", "profiles")
MANIFEST = ".selective-labels.json"  # each file's digest as laid out, to tell edits from upgrades
QUICK = "workflow/configs/quick.yaml"
SPARING = ".snakemake/quick.yaml"
_ABSENT = object()


def lay_out(folder: Path) -> list[str]:
    """Add, upgrade or remove the files that are not edited. Returns the others, which are kept."""
    source, manifest = shipped(), folder / MANIFEST
    laid = json.loads(manifest.read_bytes()) if manifest.is_file() else {}
    snakefile = folder / "Snakefile"
    if not laid and snakefile.exists() and digest(snakefile) != digest(source / "Snakefile"):
        raise InputError(f"{str(folder)!r} holds another pipeline. Name a new folder.")
    pipeline = {
        file.relative_to(source).as_posix(): file.read_bytes()
        for part in PARTS
        for file in sorted([source / part, *(source / part).rglob("*")])
        if file.is_file() and "__pycache__" not in file.parts
    }
    files, edited = pipeline | environment_files(pipeline), []
    for name, content in files.items():
        target, ours = folder / name, hashlib.sha256(content).hexdigest()
        present = digest(target) if target.exists() else None
        if present not in (None, ours, laid.get(name)):
            edited.append(name)
            if name != "config.yaml" and laid.get(name, ours) != ours:
                warn(
                    f"This release has changed {name}, and your edited copy may no longer run. "
                    "Move it aside to get the new one, and then repeat your edits."
                )
            continue
        if present != ours:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
        laid[name] = ours
    for name in [name for name in laid if name not in files]:
        if (target := folder / name).is_file() and digest(target) == laid.pop(name):
            target.unlink()
    write_text(json.dumps(laid, indent=1), manifest)
    return edited


def shipped() -> Path:
    """A wheel carries a copy, made as it is built. A checkout has the originals."""
    packaged = Path(__file__).with_name("files")
    return packaged if packaged.is_dir() else Path(__file__).parents[3]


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
