"""A record of what produced a set of results."""

import hashlib
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from selective_labels.files.folders import digest


def versions() -> dict[str, str]:
    needed = {re.split(r"[^\w-]", line)[0] for line in metadata.requires("selective-labels") or []}
    found = {"python": platform.python_version()}
    for name in sorted(needed | {"selective-labels"}):
        with suppress(metadata.PackageNotFoundError):  # an extra, or another platform's package
            found[name] = metadata.version(name)
    return found


def environment() -> dict[str, Any]:
    return {"versions": versions(), "platform": platform.platform()}


def record(
    config: dict[str, Any],
    made_in: dict[str, Any],
    source_files: Iterable[str],
    results: Iterable[str],
) -> dict[str, Any]:
    """Digests tell edited code from its release, and these results from earlier or later ones."""
    source = hashlib.sha256(b"".join(Path(file).read_bytes() for file in sorted(source_files)))
    return {
        "config": config,
        **made_in,
        "source_sha256": source.hexdigest(),
        "results_sha256": {name: digest(Path(name)) for name in sorted(results)},
    }
