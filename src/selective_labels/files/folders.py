"""A folder of results holds one whole run, and whatever else its owner keeps there."""

import hashlib
import json
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Self

from selective_labels.core.errors import InputError, listing
from selective_labels.core.notes import warn
from selective_labels.files.staging import scratch_for, writing

LISTING = ".selective-labels-results.json"
REPLACED = ".replaced-results"  # holds the last run until the new one is in place


@dataclass(frozen=True)
class Listing:
    """Which files in a folder a run wrote."""

    command: str
    digests: dict[str, str]  # by file name, as each was written

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The earlier run's files that are still there. None, if there was no such run."""
        try:
            stored = json.loads((folder / LISTING).read_bytes())
            command, digests = stored["command"], dict(stored["digests"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return cls("", {})
        present = {file.name for file in folder.iterdir() if file.is_file()}
        return cls(command, {name: digests[name] for name in sorted(present & digests.keys())})


@dataclass(frozen=True)
class Results:
    """What a command writes into a folder.

    The names let `check` refuse before any work. A file that they omit is just as safe, since
    `replacing` checks again with the files that were really written.
    """

    command: str
    always: Collection[str]
    sometimes: Collection[str] = ()

    def check(self, folder: str | Path, keep: Iterable[str | Path] = ()) -> None:
        """Refuse if writing would cost a file of the user's, or one in `keep`, such as an input."""
        folder = Path(folder)
        if any(path.is_file() for path in (folder, *folder.parents)):
            raise InputError(
                f"{str(folder)!r} can't be a folder: a file is in the way. Name another."
            )
        # Not while another run is moving in.
        with writing(folder), scratch_for(folder / LISTING) if folder.is_dir() else nullcontext():
            self._earlier_run(folder, self.always, keep)

    @contextmanager
    def replacing(self, folder: str | Path, keep: Iterable[str | Path] = ()) -> Iterator[Path]:
        """Yield an empty folder. Once it is filled, its files replace the earlier run's."""
        folder, keep = Path(folder), list(keep)
        self.check(folder, keep)
        with writing(folder), scratch_for(folder / LISTING) as scratch:
            yield scratch
            new = {file.name: digest(file) for file in scratch.iterdir()}
            earlier = self._earlier_run(folder, new, keep).digests
            intact = [name for name in earlier if digest(folder / name) == earlier[name]]
            edited = {name: earlier[name] for name in earlier if name not in intact}
            kept = {folder / name: _free_name(folder / name) for name in edited if name in new}
            # An edited result stays listed, since a later run may need its name.
            listed = json.dumps(
                asdict(Listing(self.command, edited | new)), indent=1, sort_keys=True
            )
            (scratch / LISTING).write_text(listed, encoding="utf-8")
            # A listing is the last out and the first in, so it covers whatever a kill leaves.
            old = [name for name in (*intact, LISTING) if (folder / name).exists()]
            (folder / REPLACED).mkdir(exist_ok=True)
            _move_all(
                kept
                | {folder / name: folder / REPLACED / name for name in old}
                | {scratch / name: folder / name for name in (LISTING, *new)}
            )
            shutil.rmtree(folder / REPLACED, ignore_errors=True)
        for file, copy in kept.items():
            warn(f"{str(file)!r} had been edited, so it is kept as {copy.name!r}.")

    def _earlier_run(
        self, folder: Path, names: Collection[str], keep: Iterable[str | Path]
    ) -> Listing:
        """The run in `folder`, if files with these `names` may replace it."""
        where = repr(str(folder))
        earlier = Listing.read(folder)
        if earlier.digests and earlier.command != self.command:
            raise InputError(
                f"{where} holds the results of `{earlier.command}`, which would be lost. "
                "Name another folder."
            )
        for path in keep:
            for name in (*names, *self.sometimes, *earlier.digests):
                if same_file(path, folder / name):
                    raise InputError(
                        f"{str(path)!r} would be overwritten by the results, as {name!r} in "
                        f"{where}. Name another folder for them, or move the file."
                    )
        if own := [n for n in names if n not in earlier.digests and (folder / n).exists()]:
            raise InputError(
                f"The results would overwrite {listing(own)} in {where}, which no earlier run "
                "wrote there. Name another folder, or move what is in the way."
            )
        return earlier


def same_file(first: str | Path, second: str | Path) -> bool:
    """Whether two paths lead to one file, however they are spelt or linked. It need not exist."""
    first, second = Path(first), Path(second)
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _free_name(file: Path) -> Path:
    copies = (file.with_stem(f"{file.stem}.edited-{number}") for number in count(1))
    return next(copy for copy in copies if not copy.exists())


def _move_all(moves: dict[Path, Path]) -> None:
    """In turn. A failure is undone."""
    with ExitStack() as undo:
        for source, target in moves.items():
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()
