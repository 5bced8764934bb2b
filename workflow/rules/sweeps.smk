# Each sweep repeats the chain of curves.smk at every grid value, inside one job per batch.
EXPERIMENTS = ["ar_fr_curves", *settings.sweeps]
PAPER_RESULTS = [
    *expand("results/paper/{name}.{format}", name=EXPERIMENTS, format=FORMATS),
    "results/paper/claims.csv",
]


def point_study(wildcards):
    by_text = {str(value): value for value in settings.sweeps[wildcards.name].values}
    return settings.sweep_study(wildcards.name, by_text[wildcards.value])


def point_files(pattern, name):
    """The files of a sweep, grouped by grid value."""
    sweep = settings.sweeps[name]
    batches = settings.batches(sweep.replicates)
    return [expand(pattern, name=name, value=str(v), batch=batches) for v in sweep.values]


def axis_label(wildcards):
    sweep = settings.sweeps[wildcards.name]
    return sweep.label or sweep.measure or sweep.parameter


rule sweep_point:
    input:
        code("run_batch"),
    output:
        "results/work/sweeps/{name}/{value}/{batch}.csv",
    log:
        "results/work/job_logs/sweep_point/{name}/{value}/{batch}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **batch_job(point_study),
    params:
        study=lambda wildcards: point_study(wildcards).model_dump(),
        replicates=replicates,
    script:
        "../../scripts/run_batch.py"


rule sweep_table:
    input:
        code("sweep_table"),
        lambda wildcards: sum(point_files(rules.sweep_point.output, wildcards.name), []),
    output:
        report("results/paper/{name}.csv", category="Paper", subcategory="Tables"),
    log:
        "results/work/job_logs/sweep_table/{name}.log",
    wildcard_constraints:
        name=one_of(settings.sweeps),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        settings=lambda wildcards: settings.sweeps[wildcards.name].values,
        files=lambda wildcards: point_files(rules.sweep_point.output, wildcards.name),
        measure=lambda wildcards: settings.sweeps[wildcards.name].measure,
    script:
        "../../scripts/sweep_table.py"


rule sweep_figure:
    input:
        code("sweep_figure"),
        table="results/paper/{name}.csv",
    output:
        report("results/paper/{name}.png", "../report/sweep.rst", "Paper", "Figures"),
        "results/paper/{name}.pdf",
    log:
        "results/work/job_logs/sweep_figure/{name}.log",
    wildcard_constraints:
        name=one_of(settings.sweeps),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        label=axis_label,
        log_scale=lambda wildcards: settings.sweeps[wildcards.name].log_scale,
    script:
        "../../scripts/sweep_figure.py"


rule claims:
    input:
        code("claims"),
        tables=expand("results/paper/{name}.csv", name=EXPERIMENTS),
    output:
        report("results/paper/claims.csv", "../report/claims.rst", "Paper", "Tables"),
    log:
        "results/work/job_logs/claims.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **SMALL_JOB,
    script:
        "../../scripts/claims.py"


rule paper:
    input:
        PAPER_RESULTS,
