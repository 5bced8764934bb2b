"""Notes on a user's data, and the warning that carries one."""

import warnings
from collections.abc import Hashable
from typing import Self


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

    def warn(self, stacklevel: int) -> None:
        """`stacklevel` is as the caller would give it to `warnings.warn`."""
        for note in self.distinct():
            warnings.warn(note, Notice, stacklevel=stacklevel + 1)
