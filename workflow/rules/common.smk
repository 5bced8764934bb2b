import re
from pathlib import Path
from types import SimpleNamespace

from snakemake.exceptions import WorkflowError

from selective_labels.studies import resources as needs
from selective_labels.studies import workers
from selective_labels.studies.dependencies import PACKAGE, library_files, own_files
from selective_labels.studies.provenance import versions

SCRIPTS = Path(workflow.basedir, "scripts")
VERSIONS = "results/work/environment.json"
SMALL_JOB = {"mem_mb": 1000, "runtime": 10}
MEDIUM_JOB = {"mem_mb": 2000, "runtime": 60}
FILE_JOB = {
    "mem_mb": lambda _, input, attempt: needs.for_files(input.size_mb, attempt)["mem_mb"],
    "runtime": lambda _, input, attempt: needs.for_files(input.size_mb, attempt)["runtime"],
}


wildcard_constraints:
    batch=r"\d+-\d+",
    method=r"\w+",
    name=r"[\w-]+",
    part=r"(\.\w+)?",


def code(script):
    """What a script runs on. As inputs, these re-run its rule after an edit or an upgrade."""
    return [*library_files(SCRIPTS / f"{script}.py"), VERSIONS]


def run_script(script, input, output, params, log):
    """Like Snakemake's `script`, but without loading the libraries again for each job."""
    named = {k: str(v) if isinstance(v, str) else list(map(str, v)) for k, v in input.items()}
    job = SimpleNamespace(
        input=SimpleNamespace(**named),
        output=list(map(str, output)),
        params=SimpleNamespace(**dict(params.items())),
        log=list(map(str, log)),
    )
    if not workers.succeeds(SCRIPTS / f"{script}.py", job):
        raise WorkflowError(f"scripts/{script}.py failed, as it says above.")


def one_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"  # the last matches nothing


def replicates(wildcards):
    first, last = map(int, wildcards.batch.split("-"))
    return list(range(first, last + 1))


rule environment:
    output:
        VERSIONS,
    log:
        "results/work/job_logs/environment.log",
    resources:
        **SMALL_JOB,
    params:
        versions=versions(),
    run:
        run_script("environment", input, output, params, log)


# It waits for the results, so that it never describes a run that has not made them.
rule provenance:
    input:
        source=sorted(PACKAGE.rglob("*.py")),
        environment=VERSIONS,
        results=TARGETS.default,
    output:
        "results/provenance.json",
    log:
        "results/work/job_logs/provenance.log",
    resources:
        **SMALL_JOB,
    params:
        config=lambda _: settings.model_dump(mode="json"),
    run:
        run_script("provenance", input, output, params, log)
