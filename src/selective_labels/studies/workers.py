"""Run each job's script in a process of its own, forked from one that has loaded the libraries.

Loading them takes longer than most jobs do, and a fork does it once for the whole run.
"""

import multiprocessing
import os
import runpy
import sys
import threading
import traceback
import warnings
from multiprocessing.connection import wait
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notice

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

    def say(line: str) -> None:
        print(line, file=sys.stderr)
        with Path(job.log[0]).open("a", encoding="utf-8") as log:
            print(line, file=log)

    def show(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
        if issubclass(category, Notice):
            say(f"{NOTE}In {where}: {message}")
        else:
            show_warning(message, category, *rest, **named)

    warnings.showwarning = show
    Path(job.log[0]).write_bytes(b"")
    try:
        runpy.run_path(str(script), {"snakemake": job})
    except InputError as error:
        say(f"Error in {where}. {error}")
        sys.exit(1)
    except Exception:
        say(traceback.format_exc())
        sys.exit(1)
