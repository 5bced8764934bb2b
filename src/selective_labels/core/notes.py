"""Notes on a user's data, and the warning that carries one."""

import inspect
import warnings
from collections.abc import Hashable
from typing import Self

_NOT_THE_USERS = ("selective_labels", "contextlib")


class Notice(UserWarning):
    """Something was done to the data, or found in it, that its owner should know."""


class Note(str):
    """A sentence for people to read. Programs go by its `code`, and the `column` that it is on."""

    code: str
    column: Hashable

    def __new__(cls, code: str, text: str, column: Hashable = None) -> Self:
        note = super().__new__(cls, text)
        note.code, note.column = code, column
        return note

    def __getnewargs__(self) -> tuple[str, str, Hashable]:  # type: ignore[override]
        return self.code, str(self), self.column

    def led_by(self, words: str) -> "Note":
        return Note(self.code, f"{words} {self}", self.column)


class Notes(list[Note]):
    """In the order in which they arose."""

    def add(self, code: str, text: str, column: Hashable = None) -> None:
        self.append(Note(code, text, column))

    def coded(self, *codes: str) -> "Notes":
        return Notes(note for note in self if note.code in codes)

    def without(self, *codes: str) -> "Notes":
        return Notes(note for note in self if note.code not in codes)

    def distinct(self) -> "Notes":
        return Notes(dict.fromkeys(self))

    def warn(self) -> None:
        for note in self.distinct():
            warn(note)


def warn(message: str) -> None:
    """Raise a `Notice` at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_USERS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Notice, stacklevel=level)
