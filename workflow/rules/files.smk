# The entries of `logs` and `offset_models`: an audit or a fit of one file each.
rule simulate_log:
    input:
        VERSIONS,
    output:
        "results/work/logs/{name}.csv",
    log:
        "results/work/job_logs/simulate_log/{name}.log",
    resources:
        **MEDIUM_JOB,
    params:
        code=lambda _: code("simulate_log"),
        seed=settings.seed,
        world=lambda wildcards: settings.simulated_log(wildcards.name),
        where="logs.{name}",
    run:
        run_script("simulate_log", input, output, params, log)


rule audit_log:
    input:
        VERSIONS,
        own=lambda wildcards: users(settings.logs[wildcards.name].reads),
        simulated=lambda w: (
            [] if settings.logs[w.name].path else [f"results/work/logs/{w.name}.csv"]
        ),
    output:
        report("results/logs/{name}/report.html", "../report/log.rst", "Logs", "{name}"),
        report("results/logs/{name}/curves.png", "../report/log.rst", "Logs", "{name}"),
        multiext("results/logs/{name}/", "curves.csv", "verdicts.csv", "checks.csv"),
    log:
        "results/work/job_logs/audit_log/{name}.log",
    resources:
        **asking(file_need),
    params:
        code=lambda w: code("audit_log", settings.logs[w.name].reads, NOTHING),
        path=lambda wildcards: settings.logs[wildcards.name].path,
        options=lambda wildcards: settings.logs[wildcards.name].model_dump(
            exclude={"path", "simulate"}
        ),
        where="logs.{name}",
    run:
        run_script("audit_log", input, output, params, log)


rule offset_model:
    input:
        VERSIONS,
        own=lambda wildcards: users(settings.offset_models[wildcards.name].reads),
    output:
        report(
            "results/offsets/models/{name}/report.html", category="Offsets", subcategory="{name}"
        ),
        multiext("results/offsets/models/{name}/", "model.json", "metrics.csv"),
    log:
        "results/work/job_logs/offset_model/{name}.log",
    resources:
        **asking(file_need),
    params:
        code=lambda w: code("offset_model", settings.offset_models[w.name].reads, NOTHING),
        path=lambda wildcards: settings.offset_models[wildcards.name].path,
        options=lambda wildcards: settings.offset_models[wildcards.name].model_dump(
            exclude={"path"}
        ),
        where="offset_models.{name}",
    run:
        run_script("offset_model", input, output, params, log)
