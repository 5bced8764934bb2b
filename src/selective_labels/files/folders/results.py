"""A folder of results holds one whole run, and whatever else its owner keeps there."""

import shutil
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from selective_labels.core.errors import InputError, listing
from selective_labels.core.notes import Notice
from selective_labels.files.folders.listing import LISTING, Listing, digest
from selective_labels.files.folders.staging import locked, scratch_in, swap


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
        with locked(folder) if folder.is_dir() else nullcontext():
            self._earlier_run(folder, self.always, keep)

    @contextmanager
    def replacing(self, folder: str | Path, keep: Iterable[str | Path] = ()) -> Iterator[Path]:
        """Yield an empty folder. Once it is filled, its files replace the earlier run's at once."""
        folder, keep = Path(folder), list(keep)
        self.check(folder, keep)
        # The swap ends only when the scratch folder is cleared, so the lock outlasts that.
        with ExitStack() as held, scratch_in(folder) as scratch:
            (written := scratch / "new").mkdir()
            yield written
            run = Listing.of(self.command, sorted(written.iterdir()))
            run.write(written)
            held.enter_context(locked(folder))
            old = [LISTING] if (folder / LISTING).exists() else []
            for name, as_written in self._earlier_run(folder, run.digests, keep).digests.items():
                if digest(folder / name) == as_written:
                    old.append(name)
                elif name in run.digests:
                    _keep_edits(folder / name)
                    old.append(name)
            swap(scratch, old, [LISTING, *run.digests])

    def _earlier_run(
        self, folder: Path, names: Collection[str], keep: Iterable[str | Path]
    ) -> Listing:
        """The run in `folder`, if files with these `names` may replace it."""
        where = repr(str(folder))
        if any(path.is_file() for path in (folder, *folder.parents)):
            raise InputError(f"{where} can't be a folder: a file is in the way. Name another.")
        earlier = Listing.read(folder)
        for path in keep:
            for name in (*names, *self.sometimes, *earlier.digests):
                if same_file(path, folder / name):
                    raise InputError(
                        f"{str(path)!r} would be overwritten by the results, as {name!r} in "
                        f"{where}. Name another folder for them, or move the file."
                    )
        if earlier.digests and earlier.command != self.command:
            raise InputError(
                f"{where} holds the results of `{earlier.command}`, which would be lost. "
                "Name another folder."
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


def _keep_edits(file: Path) -> None:
    copies = (file.with_stem(f"{file.stem}.edited-{number}") for number in count(1))
    copy = next(copy for copy in copies if not copy.exists())
    shutil.copy2(file, copy)
    message = f"{str(file)!r} had been edited, so it is kept as {copy.name!r}."
    warnings.warn(message, Notice, stacklevel=5)  # at the call that saves
