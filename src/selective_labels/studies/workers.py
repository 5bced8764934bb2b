"""Run each job's script in a process of its own, forked from one that has loaded the libraries.

Loading them takes longer than most jobs do, and a fork does it once for the whole run.
"""

import ast
import multiprocessing
import os
import runpy
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from importlib.util import cache_from_source
from multiprocessing.connection import wait
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notice
from selective_labels.core.settings import as_list

NOTE = "Note. "
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# Starting a process polls all the others. An exit status can be read only once, so of two
# threads that poll together, one would take a finished job for a failed one.
_POLLING = threading.Lock()


def succeeds(script: Path, job: SimpleNamespace) -> bool:
    """The script finds `job` under the name `snakemake`."""
    os.environ.update(dict.fromkeys(_THREADS, "1"))
    # Jobs free and claim the same arrays in every replicate. Told to keep them, glibc saves time.
    for threshold in ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"):
        os.environ.setdefault(threshold, str(2**28))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["selective_labels.studies.preload"])
    process = context.Process(target=_run, args=(script, job))
    with _POLLING:
        process.start()
    wait([process.sentinel])
    with _POLLING:
        process.join()
    if (status := process.exitcode or 0) < 0:
        print(f"Signal {-status} killed the job. It may have run out of memory.", file=sys.stderr)
    return process.exitcode == 0


def _run(script: Path, job: SimpleNamespace) -> None:
    """What a user can put right, or should know, goes to the terminal and to the job's log."""
    where, show_warning = getattr(job.params, "where", script.stem), warnings.showwarning

    def log(*lines: str) -> None:
        with Path(job.log[0]).open("a", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)

    def say(line: str) -> None:
        print(line, file=sys.stderr)
        log(line)

    def show(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
        if issubclass(category, Notice):
            say(f"{NOTE}In {where}: {message}")
        else:
            show_warning(message, category, *rest, **named)

    warnings.showwarning = show
    Path(job.log[0]).write_bytes(b"")
    log(f"{ast.get_docstring(ast.parse(script.read_bytes()))} In {where}.", *_particulars(job))
    for file in getattr(job.input, "own", []):
        if file.endswith(".py"):  # Python trusts its cache of a module by the time and size alone
            Path(cache_from_source(file)).unlink(missing_ok=True)
    start, failure = time.perf_counter(), None
    try:
        runpy.run_path(str(script), {"snakemake": job})
    except InputError as error:
        say(failure := f"Error in {where}. {error}")
    except Exception:
        say(failure := traceback.format_exc())
    seconds = time.perf_counter() - start
    if failure:
        log(f"Failed after {seconds:.2f} seconds.")
        sys.exit(1)
    log(*(f"Wrote {file}" for file in job.output), f"Took {seconds:.2f} seconds.")


def _particulars(job: SimpleNamespace) -> Iterator[str]:
    if replicates := getattr(job.params, "replicates", None):
        yield f"Replicates {replicates[0]} to {replicates[-1]}"
    if function := getattr(job.params, "function", None):
        yield f"Called {function}"
    for files in vars(job.input).values():
        yield from (f"Read {file}" for file in as_list(files))
