"""Files are written in a hidden scratch folder, and moved into place only when whole."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from selective_labels.core.errors import InputError


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """Yield an empty folder beside `path`, once no other job is writing that."""
    from filelock import FileLock  # slow to load

    scratch = path.with_name(f".unfinished-{zlib.crc32(os.fsencode(path.name)):08x}")
    lock = scratch.with_suffix(".lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        shutil.rmtree(scratch, ignore_errors=True)  # a killed job left it
        try:
            scratch.mkdir(mode=0o700)  # a draft may replace a private file
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            # Safe while it is held: whoever waits on a removed file starts again with a new one.
            with suppress(OSError):
                lock.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """The system's errors name `path`, and not a draft or nothing at all."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno, cause, str(path)) from None


@contextmanager
def staged(path: str | Path) -> Iterator[Path]:
    """Yield a draft to write. It then replaces what `path` holds, keeping any link and mode."""
    check_writable(path := Path(path))
    target = path.resolve()
    with writing(path), scratch_for(target) as scratch:
        yield (draft := scratch / path.name)
        if target.exists():
            old = target.stat()
            for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                with suppress(OSError, AttributeError):  # it needs the right, and Windows has none
                    os.chown(draft, *owner)
            if draft.stat().st_mode != old.st_mode:  # some disks have no modes to set
                shutil.copymode(target, draft)
        draft.replace(target)


def write_text(text: str, path: str | Path) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


def check_writable(path: Path) -> None:
    """A rename could replace anything, so refuse what a plain write would leave alone."""
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"Can't write {str(path)!r}: it is not a plain file. Name another.")
    if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise InputError(
            f"Can't write {str(path)!r}: it is read-only. Name another file, or allow writing."
        )
