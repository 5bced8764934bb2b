"""Write results whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(folder: str | Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` only once all are written."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=folder))
    try:
        yield scratch
        for file in scratch.iterdir():
            file.replace(folder / file.name)
    finally:
        shutil.rmtree(scratch)


def write_text(text: str, path: str | Path) -> None:
    with staged(Path(path).parent) as scratch:
        (scratch / Path(path).name).write_text(text, encoding="utf-8")
