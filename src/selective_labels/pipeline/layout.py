"""Lay the pipeline out in a user's folder."""

import json
from pathlib import Path

from selective_labels.errors import InputError
from selective_labels.folders import write_text
from selective_labels.folders.listing import digest

PARTS = ("Snakefile", "config.yaml", "workflow", "scripts", "envs", "profiles")
MANIFEST = ".selective-labels.json"  # each file's digest as laid out, to tell edits from upgrades


def lay_out(folder: Path) -> list[str]:
    """Add missing files and upgrade unedited ones. Returns the edited ones, which are kept."""
    source, manifest = _source(), folder / MANIFEST
    laid = json.loads(manifest.read_bytes()) if manifest.is_file() else {}
    snakefile = folder / "Snakefile"
    if not laid and snakefile.exists() and digest(snakefile) != digest(source / "Snakefile"):
        raise InputError(f"{str(folder)!r} holds another pipeline. Name a new folder.")
    files = [file for part in PARTS for file in (source / part, *(source / part).rglob("*"))]
    edited = []
    for file in files:
        if not file.is_file() or "__pycache__" in file.parts:
            continue
        name = file.relative_to(source).as_posix()
        target, shipped = folder / name, digest(file)
        present = digest(target) if target.exists() else None
        if present not in (None, shipped, laid.get(name)):
            edited.append(name)
            continue
        if present != shipped:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(file.read_bytes())
        laid[name] = shipped
    write_text(json.dumps(laid, indent=1), manifest)
    return edited


def _source() -> Path:
    """A wheel carries a copy, made as it is built. A checkout has the originals."""
    packaged = Path(__file__).with_name("files")
    return packaged if packaged.is_dir() else Path(__file__).parents[3]
