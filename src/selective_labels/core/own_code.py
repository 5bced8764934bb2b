"""Load a user's own function or object, named as `file.py:name`, and report its faults."""

import contextlib
import hashlib
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import dropwhile
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from selective_labels.core.errors import InputError, suggestion

_OUR_FRAMES = (str(Path(__file__).parents[1]), contextlib.__file__)


@dataclass(frozen=True)
class Reference:
    file: Path
    name: str

    @classmethod
    def parse(cls, given: Any) -> Self | None:
        """None for anything else, such as a built-in's name."""
        if not isinstance(given, str) or not (found := re.fullmatch(r"(.+\.py)(?::(.*))?", given)):
            return None
        if not (found[2] or "").isidentifier():
            raise InputError(f"{given!r} must name one thing in the file, as in {found[1]}:name.")
        return cls(Path(found[1]), found[2])

    def __str__(self) -> str:
        return f"{self.file.as_posix()}:{self.name}"

    def load(self) -> Any:
        if not self.file.is_file():
            raise InputError(f"There is no file {str(self.file)!r} in {str(Path.cwd())!r}.")
        with blamed(repr(str(self.file))):
            names = vars(_run(self.file.resolve(), self.file.read_bytes()))
        if self.name not in names:
            public = [name for name in names if not name.startswith("_")]
            hint = f" {suggestion(self.name, public)}" if public else ""
            raise InputError(f"{str(self.file)!r} defines no {self.name!r}.{hint}")
        return names[self.name]


def short_name(given: str) -> str:
    """What results call it: a built-in by its name, and a user's own by its function."""
    return reference.name if (reference := Reference.parse(given)) else given


@contextlib.contextmanager
def blamed(culprit: object) -> Iterator[None]:
    """Turn an exception in a user's code into a message with their part of the traceback."""
    try:
        yield
    except (Exception, SystemExit) as error:
        report = traceback.TracebackException.from_exception(error)
        theirs = dropwhile(lambda frame: frame.filename.startswith(_OUR_FRAMES), report.stack)
        report.stack = traceback.StackSummary.from_list(list(theirs))
        details = "".join(report.format()).rstrip()
        raise InputError(f"{culprit} raised an error:\n{details}") from error


@cache
def _run(file: Path, source: bytes) -> ModuleType:
    """As Python runs a script: from its source, with the modules beside it importable."""
    module = ModuleType(f"_own_{hashlib.sha256(bytes(file)).hexdigest()[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses and pickle look it up
    if sys.path[:1] != [str(file.parent)]:
        sys.path.insert(0, str(file.parent))
    exec(compile(source, file, "exec"), vars(module))
    return module
