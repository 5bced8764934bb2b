# Every replicated study: a job for each point and batch, and one for its tables and figure.
rule sweep_point:
    input:
        VERSIONS,
        own=lambda wildcards: users(job_of(wildcards).files),
        scored=scored_logs,
    output:
        "results/work/{folder}/{batch}{part}",
    log:
        "results/work/job_logs/sweep_point/{folder}/{batch}{part}.log",
    wildcard_constraints:
        folder=one_of(dict.fromkeys(folder for folder, _ in JOBS)),
    resources:
        **asking(batch_need),
    params:
        code=batch_code,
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
            batches=plan.batches,
        output:
            [
                (
                    report(path, f"../report/{caption}.rst", plan.category, plan.name)
                    if (caption := plan.captions.get(path))
                    else path
                )
                for path in plan.results
            ],
        log:
            f"results/work/job_logs/summarise/{plan.stem}.log",
        resources:
            **SMALL_JOB,
        params:
            code=lambda _: code("summarise"),
            batches=plan.batches,
            is_claimed=plan.results[0] in TARGETS.claimed,
            summary=lambda _, plan=plan: plan.summary,
            where=plan.name,
        run:
            run_script("summarise", input, output, params, log)


# Only for a file that is missing, so that not even a forced run deletes one.
rule download:
    output:
        local("data/{file}"),
    log:
        "results/work/job_logs/download/{file}.log",
    wildcard_constraints:
        file=one_of(Path(path).name for path in BY_PATH if not Path(path).exists()),
    localrule: True
    params:
        mirror=settings.real_logs.mirror if settings.real_logs else GITHUB,
    run:
        run_script("download", input, output, params, log)
