from pathlib import Path

from selective_labels.pipeline.dependencies import PACKAGE, library_files
from selective_labels.pipeline.provenance import versions

ENVIRONMENT = "../../envs/environment.yaml"
FORMATS = ["csv", "png", "pdf"]


wildcard_constraints:
    batch=r"\d+-\d+",
    method=r"\w+",
    name=r"[\w-]+",
    value=r"[^/]+",


def code(script):
    """The library files behind a script. As inputs, they re-run its rule when edited."""
    return library_files(Path(workflow.basedir, "scripts", f"{script}.py"))


def one_of(names):
    return "|".join(names) or "(?!)"  # the last matches nothing


def replicates(wildcards):
    first, last = map(int, wildcards.batch.split("-"))
    return list(range(first, last + 1))


rule provenance:
    input:
        sorted(PACKAGE.rglob("*.py")),
    output:
        "results/provenance.json",
    log:
        "results/work/job_logs/provenance.log",
    conda:
        ENVIRONMENT
    params:
        config=lambda _: settings.model_dump(mode="json"),
        versions=versions(),
    script:
        "../../scripts/provenance.py"
