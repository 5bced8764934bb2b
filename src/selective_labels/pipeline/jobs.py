"""How a job fails when its user can put the fault right."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selective_labels.errors import InputError


@contextmanager
def plain_failure(where: str, log: str) -> Iterator[None]:
    """End the job with the message alone, on the terminal and in its log."""
    try:
        yield
    except InputError as error:
        message = f"Error in {where}. {error}"
        Path(log).write_text(f"{message}\n", encoding="utf-8")
        sys.exit(message)
