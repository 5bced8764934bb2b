import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import providers
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

import selective_labels as sl

# Tests run in two processes; more threads would only contend.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Property tests draw the same examples on every run. `--hypothesis-profile search` draws new ones.
COMMON = {
    "deadline": None,
    "database": None,
    "suppress_health_check": list(HealthCheck),
    "phases": [Phase.explicit, Phase.generate],  # shrinking a whole audit takes many minutes
    "report_multiple_bugs": False,
}
settings.register_profile("seeded", derandomize=True, max_examples=25, **COMMON)
settings.register_profile("search", derandomize=False, max_examples=400, **COMMON)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whichever modules happen to be loaded, unseeded.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(autouse=True)
def figures_are_built_but_not_rendered(request, monkeypatch):
    """Rendering is nine tenths of a report's cost, so only tests marked `renders` pay it."""

    def savefig(figure, target, **_):
        write = target.write if hasattr(target, "write") else Path(target).write_bytes
        write(b"a figure")

    if not request.node.get_closest_marker("renders"):
        monkeypatch.setattr(Figure, "savefig", savefig)
        monkeypatch.setattr(ConstrainedLayoutEngine, "execute", lambda *_: None)


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("SELECTIVE_LABELS_DATA")
    if not folder:
        pytest.skip("SELECTIVE_LABELS_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def paper_log():
    return sl.simulate(seed=0)


@pytest.fixture
def small_log():
    return sl.simulate(seed=1, judges=12, cases_per_judge=150)


@pytest.fixture
def hand_log():
    """q has cases scored 1 to 10, rejects 3 and 10, and sees 2, 6 and 9 fail."""
    rows = [("q", s, s not in (3, 10), s in (2, 6, 9)) for s in range(1, 11)]
    rows += [("strict", s, s <= 4, s == 4) for s in range(1, 11)]
    log = pd.DataFrame(rows, columns=["judge", "x", "accepted", "failed"])
    return log.assign(failed=log["failed"].astype(float).where(log["accepted"]))
