# Each sweep repeats the chain of curves.smk at every grid value, inside one job per batch.
EXPERIMENTS = ["ar_fr_curves", *settings.sweeps]
PLAIN_SWEEPS = [name for name, s in settings.sweeps.items() if s.parameter and not s.world]
PAPER_RESULTS = [
    *expand("results/paper/{name}.{format}", name=EXPERIMENTS, format=FORMATS),
    "results/paper/claims.csv",
]
GRID_TABLES = [".tex", ".differences.csv", ".differences.tex", ".replicates.csv"]


def of_part(study, part):
    """The study with only the methods of one job. A part may name a built-in that it lacks."""
    return study.model_copy(update={"methods": parts(study.methods).get(part, [part[1:]])})


def point_study(wildcards):
    return of_part(settings.sweep_study(wildcards.name, wildcards.value), wildcards.part)


def point_files(name, more_parts=()):
    """The files of a sweep, grouped by point."""
    sweep = settings.sweeps[name]
    every_part = [*parts(sweep.methods or settings.methods), *more_parts]
    batches = settings.batches(sweep.replicates)
    return [
        expand(rules.sweep_point.output, name=name, value=point, batch=batches, part=every_part)
        for point in sweep.points
    ]


def grid(wildcards):
    sweep = settings.sweeps[wildcards.name]
    against = settings.against(wildcards.name)
    return sweep.model_dump(include={"parameter", "measure"}) | dict(
        points=sweep.cells, against=against
    )


def axis_label(wildcards):
    sweep = settings.sweeps[wildcards.name]
    return sweep.label or sweep.measure or sweep.parameter


rule sweep_point:
    input:
        code("run_batch"),
        lambda wildcards: study_files(point_study(wildcards)),
    output:
        "results/work/sweeps/{name}/{value}/{batch}{part}.csv",
    log:
        "results/work/job_logs/sweep_point/{name}/{value}/{batch}{part}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **batch_job(point_study),
    params:
        study=lambda wildcards: point_study(wildcards).model_dump(),
        replicates=replicates,
        where=lambda wildcards: f"sweeps.{wildcards.name}"
        + settings.sweeps[wildcards.name].described(wildcards.value),
    script:
        "../../scripts/run_batch.py"


rule sweep_table:
    input:
        code("sweep_table"),
        lambda wildcards: sum(point_files(wildcards.name), []),
    output:
        report("results/paper/{name}.csv", category="Paper", subcategory="Tables"),
        multiext("results/paper/{name}", *GRID_TABLES),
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
        grid=grid,
        files=lambda wildcards: point_files(wildcards.name),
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
        tables=expand("results/paper/{name}.csv", name=["ar_fr_curves", *PLAIN_SWEEPS]),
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
