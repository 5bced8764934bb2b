"""Threads only where they pay. On small matrices they mostly wait for each other."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

WORTH_THREADS = 2e8  # rows × columns², which measures the work in one X'WX


def threads_for(rows: int, columns: int) -> AbstractContextManager[Any]:
    """For a fit to a design of this shape."""
    return _pools(len(sys.modules)).limit(limits=1 if rows * columns**2 < WORTH_THREADS else None)


@contextmanager
def blas_threads(most: int | None) -> Iterator[None]:
    with _pools(len(sys.modules)).limit(limits=most, user_api="blas"):
        yield


@lru_cache(maxsize=1)
def _pools(modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import can add one."""
    return ThreadpoolController()
