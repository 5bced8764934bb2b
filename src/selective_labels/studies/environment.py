"""The software that runs a study, and the files that install it again on another machine."""

import base64
import hashlib
import io
import platform
import re
import zipfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

NAME = "selective-labels"
HEADER = """\
# The versions that laid this study out. To run it on another machine:
#   conda env create -f envs/environment.yaml && conda activate selective-labels
"""


def versions() -> dict[str, str]:
    needed = {re.split(r"[^\w-]", line)[0] for line in metadata.requires(NAME) or []}
    found = {"python": platform.python_version()}
    for name in sorted(needed | {NAME}):
        with suppress(metadata.PackageNotFoundError):  # an extra, or another platform's package
            found[name] = metadata.version(name)
    return found


def environment() -> dict[str, Any]:
    return {"versions": versions(), "platform": platform.platform()}


def environment_files(pipeline: dict[str, bytes]) -> dict[str, bytes]:
    """By path in a study's folder. No index has this package, so they include a wheel of it."""
    pinned = versions()
    python, stem = pinned.pop("python").rpartition(".")[0], f"selective_labels-{pinned.pop(NAME)}"
    wheel = f"{stem}-py3-none-any.whl"
    pip = [*(f"{name}=={version}" for name, version in pinned.items()), f"./{wheel}"]
    conda = [f"python={python}", "pip", {"pip": pip}]
    listed = {"name": NAME, "channels": ["conda-forge"], "dependencies": conda}
    return {
        "envs/environment.yaml": (HEADER + yaml.safe_dump(listed, sort_keys=False)).encode(),
        f"envs/{wheel}": _wheel(f"{stem}.dist-info", pipeline),
    }


def _wheel(info: str, pipeline: dict[str, bytes]) -> bytes:
    """The package as it is installed. The same files give the same bytes."""
    package, installed = Path(__file__).parents[1], metadata.distribution(NAME)
    files = {
        file.relative_to(package.parent).as_posix(): file.read_bytes()
        for file in sorted(package.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }
    files |= {f"{package.name}/studies/files/{name}": held for name, held in pipeline.items()}
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    lines = [f"{name},sha256={_checksum(held)},{len(held)}\n" for name, held in files.items()]
    files[f"{info}/RECORD"] = "".join([*lines, f"{info}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, held in files.items():
            archive.writestr(zipfile.ZipInfo(name), held)
    return packed.getvalue()


def _checksum(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
