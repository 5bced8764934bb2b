# The entries of `logs` and `offset_models`: an audit or a fit of one file each.
def log_file(wildcards):
    return settings.logs[wildcards.name].path or f"results/work/logs/{wildcards.name}.csv"


def log_code(wildcards):
    entry = settings.logs[wildcards.name]
    return own_files([*entry.model, *entry.methods])


rule simulate_log:
    input:
        code("simulate_log"),
    output:
        "results/work/logs/{name}.csv",
    log:
        "results/work/job_logs/simulate_log/{name}.log",
    resources:
        **MEDIUM_JOB,
    params:
        seed=settings.seed,
        world=lambda wildcards: settings.simulated_log(wildcards.name),
    run:
        run_script("simulate_log", input, output, params, log)


rule audit_log:
    input:
        code("audit_log"),
        log_code,
        log=log_file,
    output:
        report("results/logs/{name}/report.html", "../report/log.rst", "Logs", "{name}"),
        report("results/logs/{name}/curves.png", "../report/log.rst", "Logs", "{name}"),
        multiext("results/logs/{name}/", "curves.csv", "verdicts.csv", "checks.csv"),
    log:
        "results/work/job_logs/audit_log/{name}.log",
    resources:
        **FILE_JOB,
    params:
        options=lambda wildcards: settings.logs[wildcards.name].model_dump(
            exclude={"path", "simulate"}
        ),
        where="logs.{name}",
    run:
        run_script("audit_log", input, output, params, log)


rule offset_model:
    input:
        code("offset_model"),
        data=lambda wildcards: settings.offset_models[wildcards.name].path,
        more=lambda wildcards: settings.offset_models[wildcards.name].files,
    output:
        report(
            "results/offsets/models/{name}/report.html", category="Offsets", subcategory="{name}"
        ),
        multiext("results/offsets/models/{name}/", "model.json", "metrics.csv"),
    log:
        "results/work/job_logs/offset_model/{name}.log",
    resources:
        **FILE_JOB,
    params:
        options=lambda wildcards: settings.offset_models[wildcards.name].model_dump(
            exclude={"path"}
        ),
        where="offset_models.{name}",
    run:
        run_script("offset_model", input, output, params, log)
