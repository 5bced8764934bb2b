"""Files are written in a hidden scratch folder, and moved into place only when whole."""

import os
import re
import secrets
import shutil
import socket
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from selective_labels.core.errors import InputError

# A scratch folder is named after its process, because parallel jobs write into one folder.
_SCRATCH = re.compile(r"\.unfinished-\w{8}(?:-(?P<pid>\d+)@(?P<host>.*))?")
_SECONDS_ALLOWED_TO_OTHER_HOSTS = 24 * 60 * 60
_LOCK = ".selective-labels.lock"
_in_use: set[str] = set()


@contextmanager
def staged(folder: str | Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder`, one by one, once all are written."""
    with scratch_in(Path(folder)) as scratch:
        with suppress(OSError):  # a draft may replace a private file; some disks have no modes
            scratch.chmod(stat.S_IMODE(scratch.stat().st_mode) & ~0o077)
        yield scratch
        for file in list(scratch.iterdir()):
            _put(file, Path(folder, file.name))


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


def _put(file: Path, path: Path) -> None:
    """Replace what `path` holds, and keep any link, owner and mode."""
    check_writable(path)
    if path.exists():
        old = path.stat()
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError, AttributeError):  # it needs the right to, and Windows has none
                os.chown(file, *owner)
        if file.stat().st_mode != old.st_mode:
            shutil.copymode(path, file)
    if not path.is_symlink():
        file.replace(path)
        return
    target = Path(os.path.realpath(path))
    with scratch_in(target.parent) as beside:  # it may be on another disk
        Path(shutil.move(file, beside)).replace(target)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other run is changing the results in `folder`, and keep the others out."""
    from filelock import FileLock  # slow to load

    with FileLock(folder / _LOCK):
        try:
            yield
        finally:
            # Safe while it is held: whoever waits on a removed file starts again with a new one.
            with suppress(OSError):
                (folder / _LOCK).unlink()


def write_text(text: str, path: str | Path) -> None:
    with staged(Path(path).parent) as scratch:
        (scratch / Path(path).name).write_text(text, encoding="utf-8")


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """Clear what killed runs left in `folder`, and yield a new scratch folder there."""
    folder.mkdir(parents=True, exist_ok=True)
    for leftover in folder.glob(".unfinished-*"):
        with suppress(OSError, psutil.Error):  # another job may get there first
            if _is_abandoned(leftover):
                with locked(folder):
                    _clear(leftover)
    scratch = folder / f".unfinished-{secrets.token_hex(4)}-{os.getpid()}@{socket.gethostname()}"
    _in_use.add(scratch.name)
    scratch.mkdir()
    try:
        yield scratch
    finally:
        try:
            _clear(scratch)
        finally:
            _in_use.remove(scratch.name)


def swap(scratch: Path, old: Sequence[str], new: Sequence[str]) -> None:
    """Replace the files `old`, beside `scratch`, with the files `new` in scratch/new, all at once.

    The folder itself can't be renamed, since it may be the working directory and hold other
    files. So for a moment each name is a link through scratch/shown, and one rename turns that
    from the old set to the new. Clearing the scratch folder makes them plain files again.
    """
    folder, shown = scratch.parent, scratch / "shown"
    (scratch / "old").mkdir()
    if not _has_links(scratch):
        _move_in_turn(scratch, old, new)
        return
    for name in old:
        shutil.copy2(folder / name, scratch / "old")
    _link(shown, "old", scratch)
    for name in dict.fromkeys([*old, *new]):
        _link(folder / name, f"{scratch.name}/shown/{name}", scratch)
    _link(shown, "new", scratch)


def _link(path: Path, target: str, scratch: Path) -> None:
    (scratch / "link").symlink_to(target)
    (scratch / "link").replace(path)


def _has_links(scratch: Path) -> bool:
    try:
        (scratch / "probe").symlink_to("nowhere")
    except OSError:
        return False
    return os.name == "posix"  # Windows can't rename over a link to a folder


def _move_in_turn(scratch: Path, old: Sequence[str], new: Sequence[str]) -> None:
    """A failure is undone. A kill may leave part of one set, but never a mixture."""
    moves = [(scratch.parent / name, scratch / "old" / name) for name in reversed(old)]
    moves += [(scratch / "new" / name, scratch.parent / name) for name in new]
    with ExitStack() as undo:
        for source, target in moves:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


def _clear(scratch: Path) -> None:
    """Turn links into `scratch` into the files that they show, and then remove it."""
    for path in list(scratch.parent.iterdir()):
        if path.is_symlink() and path.readlink().is_relative_to(scratch.name):
            if path.exists():
                path.resolve().replace(path)
            else:
                path.unlink()
    shutil.rmtree(scratch)


def _is_abandoned(scratch: Path) -> bool:
    owner = _SCRATCH.fullmatch(scratch.name)
    if not owner:
        return False
    if not owner["pid"]:  # left by version 0.1.0
        return True
    if owner["host"] != socket.gethostname():
        return time.time() - scratch.stat().st_mtime > _SECONDS_ALLOWED_TO_OTHER_HOSTS
    pid = int(owner["pid"])
    if pid == os.getpid():
        return scratch.name not in _in_use
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
