"""A saved model's file: JSON with a version and a checksum, and with no code or pickle."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Self, TypeVar

from selective_labels.core.errors import InputError
from selective_labels.core.storable import Damage, Storable, require
from selective_labels.files.folders import write_text
from selective_labels.offsets.storage.migrations import FORMAT_VERSION, Content

Saved = TypeVar("Saved")


class SavedFile(Storable):
    format_version: int = FORMAT_VERSION

    def write(self, path: str | Path) -> None:
        content = self._content()
        content["checksum"] = _checksum(content)
        text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
        write_text(text + "\n", _file(path))

    @classmethod
    def whole(cls, content: Content) -> Self:
        if content["format_version"] > 1:
            stated = content.pop("checksum", None)
            require(stated == _checksum(content), "it has changed since it was saved")
        cls._migrate(content)
        saved = cls.model_validate(content, context="saved")
        saved._check()
        return saved

    def _content(self) -> Content:
        # One that was unpickled has today's fields, beside the number of its own day's format.
        return json.loads(self.model_dump_json()) | {"format_version": FORMAT_VERSION}

    @classmethod
    @abstractmethod
    def _migrate(cls, content: Content) -> None:
        """Bring `content` up to today's format, in place."""

    @abstractmethod
    def _check(self) -> None:
        """Raise `Damage` unless the parts agree with each other."""


def read_file(path: str | Path, build: Callable[[Content], Saved]) -> Saved:
    if not (file := _file(path)).is_file():
        raise InputError(f"There is no saved model at {str(file)!r}.")
    text = file.read_bytes()
    try:
        content = json.loads(text)
        version = content["format_version"]
        require(type(version) is int and version >= 1, "it has no valid format version")
        if version <= FORMAT_VERSION:
            return build(content)
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for what it can't read
        cause = f": {error}" if isinstance(error, Damage) else ""
        raise InputError(
            f"{str(file)!r} is damaged, or is not a saved model{cause}. Restore it from a "
            "copy, or fit the model again."
        ) from error
    raise InputError(
        f"{str(file)!r} has format version {version}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade selective-labels."
    )


def _checksum(content: Content) -> str:
    """Of the values alone, so that indenting the file, or writing 1.0 as 1, does no harm."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _file(path: str | Path) -> Path:
    return Path(path) if Path(path).suffix == ".json" else Path(path, "model.json")
