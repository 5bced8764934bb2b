"""Time rivals side by side, and print a line for each ratio."""

import time
from collections.abc import Callable

import numpy as np


def seconds(*rivals: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each one's best time. They take turns, so that a busy spell slows them all."""
    times = np.empty((rounds, len(rivals)))
    for round_, rival in np.ndindex(times.shape):
        start = time.perf_counter()
        rivals[rival]()
        times[round_, rival] = time.perf_counter() - start
    return list(times.min(axis=0))


def show(what: str, first: float, second: float, unit: str = "s") -> None:
    print(f"{what}: {first:.2f} {unit} / {second:.2f} {unit} = {first / second:.2f}", flush=True)
