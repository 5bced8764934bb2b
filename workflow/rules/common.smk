import os
from pathlib import Path

from selective_labels.own_code import short_name
from selective_labels.pipeline import resources as needs
from selective_labels.pipeline.dependencies import PACKAGE, library_files, own_files, study_files
from selective_labels.pipeline.provenance import versions

# Jobs free and claim the same arrays in every replicate. Told to keep them, glibc saves time.
for threshold in ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"):
    os.environ.setdefault(threshold, str(2**28))

ENVIRONMENT = "../../envs/environment.yaml"
VERSIONS = "results/work/environment.json"
FORMATS = ["csv", "tex", "png", "pdf"]
SMALL_JOB = {"mem_mb": 1000, "runtime": 10}
MEDIUM_JOB = {"mem_mb": 2000, "runtime": 60}
FILE_JOB = {  # a compressed file can take a hundred times its size in memory
    "mem_mb": lambda _, input, attempt: attempt * round(2000 + 100 * input.size_mb),
    "runtime": lambda _, input, attempt: attempt * round(30 + input.size_mb / 2),
}


wildcard_constraints:
    batch=r"\d+-\d+",
    method=r"\w+",
    name=r"[\w-]+",
    part=r"(\.\w+)?",
    value=r"[^/]+",


def code(script):
    """What a script runs on. As inputs, these re-run its rule after an edit or an upgrade."""
    return [*library_files(Path(workflow.basedir, "scripts", f"{script}.py")), VERSIONS]


def default_results(_):
    return [*PAPER_RESULTS, *BEYOND_RESULTS, *LOG_RESULTS, *OFFSET_RESULTS]


def one_of(names):
    return "|".join(names) or "(?!)"  # the last matches nothing


def replicates(wildcards):
    first, last = map(int, wildcards.batch.split("-"))
    return list(range(first, last + 1))


def parts(methods):
    """Built-in methods share a job. A user's own has another, so that an edit re-runs it alone."""
    own = {f".{short_name(m)}": [m] for m in methods if short_name(m) != m}
    built_in = [method for method in methods if short_name(method) == method]
    return ({"": built_in} if built_in else {}) | own


def batch_job(study_of, whole_batch_in_memory=False):
    """Resources that grow with the world that `study_of(wildcards)` simulates."""

    def mem_mb(wildcards, attempt):
        at_once = len(replicates(wildcards)) if whole_batch_in_memory else 1
        return needs.memory_mb(study_of(wildcards).simulation, at_once, attempt)

    def runtime(wildcards, attempt):
        return needs.minutes(study_of(wildcards).simulation, len(replicates(wildcards)), attempt)

    return {"mem_mb": mem_mb, "runtime": runtime}


rule environment:
    output:
        VERSIONS,
    log:
        "results/work/job_logs/environment.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        versions=versions(),
    script:
        "../../scripts/environment.py"


# It waits for the results, so that it never describes a run that has not made them.
rule provenance:
    input:
        source=sorted(PACKAGE.rglob("*.py")),
        environment=VERSIONS,
        results=default_results,
    output:
        "results/provenance.json",
    log:
        "results/work/job_logs/provenance.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        config=lambda _: settings.model_dump(mode="json"),
    script:
        "../../scripts/provenance.py"
