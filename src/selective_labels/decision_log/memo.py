"""Results that are shared, and live just as long as what they were computed from."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    def once(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """`compute(self, *arguments)`, which is run only the first time."""
        if (key := (compute, *arguments)) not in self._results:
            self._results[key] = compute(self, *arguments)
        return self._results[key]

    @cached_property
    def _results(self) -> dict[Hashable, Any]:
        return {}
