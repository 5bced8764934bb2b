"""A record of what produced a set of results."""

import hashlib
import platform
import re
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any


def versions() -> dict[str, str]:
    needed = {re.split(r"[^\w-]", line)[0] for line in metadata.requires("selective-labels") or []}
    installed = {d.name.lower().replace("_", "-"): d.version for d in metadata.distributions()}
    packages = sorted((needed | {"selective-labels"}) & installed.keys())
    return {"python": platform.python_version()} | {name: installed[name] for name in packages}


def record(config: dict[str, Any], source_files: Iterable[str]) -> dict[str, Any]:
    """The digest tells edited code from the released version of the same number."""
    digest = hashlib.sha256(b"".join(Path(file).read_bytes() for file in sorted(source_files)))
    return {
        "config": config,
        "versions": versions(),
        "platform": platform.platform(),
        "source_sha256": digest.hexdigest(),
    }
