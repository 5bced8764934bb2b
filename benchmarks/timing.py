"""Time rivals side by side, and keep a benchmark's figures for the manual."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

RESULTS = Path(__file__).parents[1] / "results/benchmarks"


def seconds(*rivals: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each one's best time. They take turns, so that a busy spell slows them all."""
    times = np.empty((rounds, len(rivals)))
    for round_, rival in np.ndindex(times.shape):
        start = time.perf_counter()
        rivals[rival]()
        times[round_, rival] = time.perf_counter() - start
    return list(times.min(axis=0))


def keep(name: str, rows: Mapping[str, Mapping[str, Any]]) -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame.from_dict(dict(rows), orient="index")
    table.to_csv(RESULTS / f"{name}.csv", index_label="name")
    print(table.to_string(), flush=True)
