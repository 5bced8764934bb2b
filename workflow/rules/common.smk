# The checked config, and the functions that the other files use.
import re
import sys
import time
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from snakemake.exceptions import WorkflowError

from selective_labels.core.errors import InputError
from selective_labels.core.own_code import short_name
from selective_labels.methods.registry import own_names
from selective_labels.studies import resources as needs
from selective_labels.studies import workers
from selective_labels.studies.config import Config
from selective_labels.studies.dependencies import ALL_BUT_THE_GLM, NOTHING, OFFSETS
from selective_labels.studies.dependencies import job_digest, own_files, world_files
from selective_labels.studies.environment import versions
from selective_labels.studies.experiments.sources import BY_PATH, GITHUB
from selective_labels.studies.launch import lock
from selective_labels.studies.plans import notes, plans
from selective_labels.studies.provenance import PROVENANCE, write_provenance
from selective_labels.studies.targets import Targets

try:
    settings = Config.checked(config)
    PLANS = plans(settings)
    TARGETS = Targets.of(settings, PLANS)
except InputError as error:
    sys.exit(f"The config is not valid, so no job was started.\n{error}")

for note in notes(settings, PLANS):
    logger.warning(workers.NOTE + note)

MAIN = settings.main_study()
JOBS = {(job.folder, job.part): job for plan in PLANS for job in plan.jobs}
VERSIONS = "results/work/environment.json"
SMALL_JOB = {"mem_mb": 1000, "runtime": 10}
MEDIUM_JOB = {"mem_mb": 2000, "runtime": 60}


wildcard_constraints:
    batch=r"\d+-\d+",
    method=r"\w+",
    name=r"[\w-]+",
    part=r"(\.\w+)?\.(csv|pkl)",


@cache
def script_path(script):
    return Path(workflow.source_path(f"../../scripts/{script}.py"))


def code(script, own=(), unused=OFFSETS):
    """As a parameter, this re-runs a job after any change to its code or to the user's files."""
    return job_digest([script_path(script)], own, unused)


def users(files):
    """A user's files start from the working folder, whatever a module's prefix.

    A newer time alone re-runs nothing, but data that an outer workflow makes again must.
    """
    return [local(ancient(f) if IS_MAIN and not f.endswith(".py") else f) for f in files]


def start_of_records():
    """Snakemake keeps the digests in .snakemake/. If that is lost, no older result is trusted."""
    if not (stamp := Path(".snakemake/selective-labels.stamp")).exists():
        stamp.parent.mkdir(exist_ok=True)
        stamp.touch()
    return str(stamp)


def run_script(script, input, output, params, log):
    """Like Snakemake's `script`, but without loading the libraries again for each job."""
    named = {k: str(v) if isinstance(v, str) else list(map(str, v)) for k, v in input.items()}
    job = SimpleNamespace(
        input=SimpleNamespace(**named),
        output=list(map(str, output)),
        params=SimpleNamespace(**dict(params.items())),
        log=list(map(str, log)),
    )
    if not workers.succeeds(script_path(script), job):
        raise WorkflowError(f"scripts/{script}.py failed, as it says above.")


def one_of(names):
    return "|".join(map(re.escape, names)) or NOTHING


def is_taken(name):
    return workflow.is_rule(workflow.modifier.modify_rulename(name))


def replicates(wildcards):
    first, last = map(int, wildcards.batch.split("-"))
    return list(range(first, last + 1))


def study_part(*keys):
    """Only the settings that a step of the main experiment reads, so that no others re-run it."""
    own_world = ("world", "parameters", "features") if MAIN.world else ()
    return MAIN.model_dump(include={"seed", "simulation", *own_world, *keys})


def job_of(wildcards):
    return JOBS[wildcards.folder, wildcards.part]


def batch_code(wildcards):
    job = job_of(wildcards)
    return job_digest([script_path("run_batch"), job.module], job.files, job.unused)


def scored_logs(wildcards):
    scored = job_of(wildcards).scored
    return [scored.file(wildcards.batch)] if scored else []


def asking(need):
    """The resources of a job, from one function that gives them all."""

    def one(resource):
        return lambda wildcards, input, attempt: need(wildcards, input, attempt)[resource]

    return {resource: one(resource) for resource in SMALL_JOB}


def file_need(wildcards, input, attempt):
    return needs.for_files(input.size_mb, attempt)


def step_need(wildcards, input, attempt):
    count = len(replicates(wildcards))
    return needs.for_world(settings.simulation, count, attempt, at_once=count)


def batch_need(wildcards, input, attempt):
    job, count = job_of(wildcards), len(replicates(wildcards))
    if job.world is None:
        return file_need(wildcards, input, attempt)
    stores = job.scored or job.part.endswith(".pkl")
    return needs.for_world(job.world, count, attempt, at_once=count if stores else 1)


def begin_run():
    global HELD_LOCK
    try:
        HELD_LOCK = lock(Path())
    except InputError as error:
        sys.exit(str(error))
    # With a limit on jobs a second, Snakemake polls every input once a second more often for each
    # job that has ended, until that fills a core. Its default limit, of 100, never binds here.
    if getattr(workflow.scheduler.job_rate_limiter, "max_jobs", None) == 100:
        workflow.scheduler.job_rate_limiter = None


def end_run():
    if not workflow.touch:
        done = set(workflow.dag.jobs) - set(workflow.dag.needrun_jobs())
        for note in write_provenance(settings, TARGETS, [f for job in done for f in job.output]):
            logger.warning(workers.NOTE + note)


def record_results(results, log):
    start = time.perf_counter()
    write_provenance(settings, TARGETS, results)
    Path(log).write_text(f"Wrote {PROVENANCE}\nTook {time.perf_counter() - start:.2f} seconds.\n")
