"""Lay the pipeline out in a user's folder."""

import hashlib
import json
from pathlib import Path

from selective_labels.errors import InputError

PARTS = ("Snakefile", "config.yaml", "workflow", "scripts", "envs", "profiles")
MANIFEST = ".selective-labels.json"  # each file's digest as laid out, to tell edits from upgrades


def lay_out(folder: Path) -> list[str]:
    """Add missing files and upgrade unedited ones. Returns the edited ones, which are kept."""
    source, manifest = _source(), folder / MANIFEST
    laid = json.loads(manifest.read_bytes()) if manifest.is_file() else {}
    snakefile = folder / "Snakefile"
    if not laid and snakefile.exists() and _digest(snakefile) != _digest(source / "Snakefile"):
        raise InputError(f"{str(folder)!r} holds another pipeline. Name a new folder.")
    files = [file for part in PARTS for file in (source / part, *(source / part).rglob("*"))]
    edited = []
    for file in files:
        if not file.is_file() or "__pycache__" in file.parts:
            continue
        name = file.relative_to(source).as_posix()
        target, shipped = folder / name, _digest(file)
        present = _digest(target) if target.exists() else None
        if present not in (None, shipped, laid.get(name)):
            edited.append(name)
            continue
        if present != shipped:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(file.read_bytes())
        laid[name] = shipped
    manifest.write_text(json.dumps(laid, indent=1), encoding="utf-8")
    return edited


def _source() -> Path:
    """A wheel carries a copy, made as it is built. A checkout has the originals."""
    packaged = Path(__file__).with_name("files")
    return packaged if packaged.is_dir() else Path(__file__).parents[3]


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
