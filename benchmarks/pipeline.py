"""Time the pipeline from nothing, on two cores. It leaves the last run's results in results/."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from timing import keep, seconds

from selective_labels.studies.layout import lay_out

SNAKEMAKE = ["snakemake", "--cores", "2", "--quiet", "all", "--forceall"]
QUICK = ["--configfile", "workflow/configs/quick.yaml"]


def timed(folder: Path, *arguments: str) -> dict[str, float]:
    run = partial(subprocess.run, [*SNAKEMAKE, *arguments], cwd=folder, check=True)
    return {"seconds": seconds(run, rounds=1)[0]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(Path(scratch))
        times = {"`make quick`": timed(Path(scratch), *QUICK)}
        times["`snakemake paper`"] = timed(Path(scratch), "paper")
    keep("pipeline", times | {"`make`, which includes that": timed(Path(__file__).parents[1])})
