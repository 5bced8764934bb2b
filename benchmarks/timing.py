"""Time rivals side by side, and keep a benchmark's figures for the manual."""

import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

RESULTS = Path(__file__).parents[1] / "results/benchmarks"
_shown: dict[str, dict[str, Any]] = {}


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
    _shown[what] = {"first": first, "second": second, "unit": unit, "ratio": first / second}
    _write(Path(sys.argv[0]).stem, _shown)


def keep(name: str, rows: Mapping[str, Mapping[str, Any]]) -> None:
    print(_write(name, rows).to_string(), flush=True)


def _write(name: str, rows: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    RESULTS.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame.from_dict(dict(rows), orient="index")
    table.to_csv(RESULTS / f"{name}.csv", index_label="name")
    return table
