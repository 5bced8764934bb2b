# Every replicated study: a job for each point and batch, and one for its tables and figure.
from selective_labels.studies.experiments.sources import BY_PATH, GITHUB

JOBS = {(j.folder, j.part): j for plan in PLANS for point in plan.points for j in point.jobs}


def job_of(wildcards):
    return JOBS[wildcards.folder, wildcards.part]


def batch_need(resource):
    def need(wildcards, input, attempt):
        if (world := job_of(wildcards).world) is None:
            return needs.for_files(input.size_mb, attempt)[resource]
        return needs.for_world(world, len(replicates(wildcards)), attempt)[resource]

    return need


rule sweep_point:
    input:
        code("run_batch"),
        lambda wildcards: library_files(job_of(wildcards).module),
        lambda wildcards: job_of(wildcards).files,
    output:
        "results/work/{folder}/{batch}{part}.csv",
    log:
        "results/work/job_logs/sweep_point/{folder}/{batch}{part}.log",
    wildcard_constraints:
        folder=one_of(dict.fromkeys(folder for folder, _ in JOBS)),
    resources:
        mem_mb=batch_need("mem_mb"),
        runtime=batch_need("runtime"),
    params:
        function=lambda wildcards: job_of(wildcards).function,
        arguments=lambda wildcards: job_of(wildcards).arguments,
        replicates=replicates,
        where=lambda wildcards: job_of(wildcards).where,
    run:
        run_script("run_batch", input, output, params, log)


for plan in PLANS:

    rule:
        name:
            "_".join(Path(plan.stem).parts)
        input:
            code("summarise"),
            [point.files for point in plan.points],
        output:
            [
                (
                    report(path, f"../report/{plan.kind}.rst", plan.category, plan.name)
                    if path in (f"{plan.stem}.csv", f"{plan.stem}.png")
                    else path
                )
                for path in plan.results
            ],
        log:
            f"results/work/job_logs/summarise/{plan.stem}.log",
        resources:
            **SMALL_JOB,
        params:
            summary=lambda _, plan=plan: plan.summary,
            where=plan.name,
        run:
            run_script("summarise", input, output, params, log)


# Only for a file that is missing, so that not even a forced run deletes one.
rule download:
    output:
        "data/{file}",
    log:
        "results/work/job_logs/download/{file}.log",
    wildcard_constraints:
        file=one_of(Path(path).name for path in BY_PATH if not Path(path).exists()),
    localrule: True
    params:
        mirror=settings.real_logs.mirror if settings.real_logs else GITHUB,
    run:
        run_script("download", input, output, params, log)
