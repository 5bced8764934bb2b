"""Name a report's input so that it can be told from any other."""

import hashlib
from collections.abc import Hashable, Iterable
from pathlib import Path

import pandas as pd

from selective_labels.files.folders import digest
from selective_labels.files.table import Table


def file_origin(path: Path) -> str:
    if path.is_file():
        return f"{path.name}, with the SHA-256 {digest(path)}"
    digests = "".join(digest(file) for file in sorted(path.rglob("*")) if file.is_file())
    return (
        f"the folder {path.name}, whose files' hashes have the SHA-256 {_sha256(digests.encode())}"
    )


def frame_origin(frame: pd.DataFrame, names: Iterable[Hashable]) -> str:
    columns = (Table(frame).column(name) for name in names)
    rows = b"".join(
        pd.util.hash_pandas_object(c, index=False).to_numpy().tobytes() for c in columns
    )
    return f"a DataFrame, whose columns in use have the hash {_sha256(rows)}"


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
