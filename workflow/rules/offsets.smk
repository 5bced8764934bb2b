OFFSET_EXPERIMENTS = settings.offset_experiments.run if settings.offset_experiments else []
OFFSET_RESULTS = [
    *expand("results/offsets/{name}.{format}", name=OFFSET_EXPERIMENTS, format=FORMATS),
    *expand("results/offsets/models/{name}/report.html", name=settings.offset_models),
]


rule offset_experiment:
    input:
        code("offset_experiment"),
    output:
        report("results/offsets/{name}.csv", category="Offsets", subcategory="Tables"),
        "results/offsets/{name}.tex",
    log:
        "results/work/job_logs/offset_experiment/{name}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **MEDIUM_JOB,
    params:
        seed=settings.seed,
        study=lambda _: settings.offset_experiments.model_dump(exclude={"run"}),
    script:
        "../../scripts/offset_experiment.py"


rule offset_figure:
    input:
        code("offset_figure"),
        table="results/offsets/{name}.csv",
    output:
        report("results/offsets/{name}.png", "../report/offsets.rst", "Offsets", "Figures"),
        "results/offsets/{name}.pdf",
    log:
        "results/work/job_logs/offset_figure/{name}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **SMALL_JOB,
    script:
        "../../scripts/offset_figure.py"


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
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **FILE_JOB,
    params:
        options=lambda wildcards: settings.offset_models[wildcards.name].model_dump(
            exclude={"path"}
        ),
    script:
        "../../scripts/offset_model.py"


rule offsets:
    input:
        OFFSET_RESULTS,
