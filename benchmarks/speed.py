"""Time each job from Python and as a command, at its usual size and at ten times that.

Every figure comes from a process of its own, which gives its peak memory too. Run it on an idle
machine, with optbinning installed. SELECTIVE_LABELS_DATA must hold freMTPL2freq.csv.gz.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from speed_jobs import JOBS
from timing import keep, seconds

COMMAND = "from selective_labels.cli import app; app()"
MOST_ROUNDS, ENOUGH_SECONDS = 5, 12


def rounds_of(first: float) -> int:
    return min(MOST_ROUNDS, int(ENOUGH_SECONDS / first))


def write_input(name: str, rows: str, stem: str) -> None:
    table = JOBS[name].data(int(rows))
    table.to_pickle(f"{stem}.pickle")
    if JOBS[name].command and int(rows) in JOBS[name].sizes[:2]:
        table.to_csv(f"{stem}.csv", index=False)


def time_call(name: str, stem: str) -> None:
    job, table = JOBS[name], pd.read_pickle(f"{stem}.pickle")
    [first] = seconds(call := job.call(table), rounds=1)
    found = {"python_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}
    peers = [job.peer[1](table)] if job.peer and len(table) >= job.peer_from else []
    times = seconds(call, *peers, rounds=max(rounds_of(first), 1))
    found["python"] = min(first, times[0])
    print(json.dumps(found | ({"ratio": found["python"] / times[1]} if peers else {})))


def step(python: str, function: str, *arguments: str) -> str:
    """One of the two functions above, in a process of its own."""
    code = f"import sys, speed; speed.{function}(*sys.argv[1:])"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    return subprocess.check_output(
        [python, "-W", "ignore", "-c", code, *arguments], env=environment, text=True
    )


def time_process(command: list[str], folder: Path) -> tuple[float, float]:
    """Its best seconds, and its peak megabytes."""
    times: list[float] = []
    while not times or len(times) < rounds_of(times[0]):
        start = time.perf_counter()
        with tempfile.TemporaryFile("w+") as said:
            process = subprocess.Popen(command, cwd=folder, stdout=said, stderr=said)
            _, status, usage = os.wait4(process.pid, 0)
            times.append(time.perf_counter() - start)
            said.seek(0)
            assert status == 0, said.read()
    return min(times), usage.ru_maxrss / 1024


def measured(name: str, rows: int, python: str, inputs: Path, folder: Path) -> dict[str, object]:
    job, stem = JOBS[name], str(inputs / f"{name} {rows}".replace(" ", "_").replace("'", ""))
    if not Path(f"{stem}.pickle").exists():
        step(sys.executable, "write_input", name, str(rows), stem)
    found = {"rows": rows, **json.loads(step(python, "time_call", name, stem).splitlines()[-1])}
    if job.command and rows in job.sizes[:2]:
        arguments = [word.format(file=f"{stem}.csv") for word in job.command.split()]
        command = [python, "-c", COMMAND, *arguments]
        found["command"], found["command_mb"] = time_process(command, folder)
        if job.peer_script:
            script = [python, "-c", job.peer_script[1].format(file=f"{stem}.csv")]
            found["ratio"] = found["command"] / time_process(script, folder)[0]
    peer = job.peer or job.peer_script
    return found | {"job": name, "peer": peer and peer[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"by default all of {list(JOBS)}")
    parser.add_argument("--python", default=sys.executable, help="that of another release")
    parser.add_argument("--inputs", type=Path, help="a folder in which to keep them between runs")
    parser.add_argument("--most-rows", type=int, default=sys.maxsize)
    given, rows = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        inputs = (given.inputs or Path(scratch)).resolve()
        for name in given.jobs or JOBS:
            for size in (size for size in JOBS[name].sizes if size <= given.most_rows):
                rows[len(rows)] = found = measured(name, size, given.python, inputs, Path(scratch))
                print(found, flush=True)
    keep("speed", rows)


if __name__ == "__main__":
    main()
