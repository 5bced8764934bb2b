LOG_RESULTS = expand("results/logs/{name}/report.html", name=settings.logs)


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
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **MEDIUM_JOB,
    params:
        seed=settings.seed,
        world=lambda wildcards: settings.simulated_log(wildcards.name),
    script:
        "../../scripts/simulate_log.py"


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
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **FILE_JOB,
    params:
        options=lambda wildcards: settings.logs[wildcards.name].model_dump(
            exclude={"path", "simulate"}
        ),
    script:
        "../../scripts/audit_log.py"


rule logs:
    input:
        LOG_RESULTS,
