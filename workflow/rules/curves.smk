# The main experiment, step by step: simulate -> split -> fit -> one curve per method -> mean.
STEPS = "results/work/ar_fr_curves/{batch}"
METHODS = {short_name(method): method for method in settings.methods}
STEP_JOB = batch_job(lambda _: settings.study(), whole_batch_in_memory=True)


def study_part(*keys):
    """Only the settings that a step reads, so that other edits don't re-run it."""
    return settings.study().model_dump(include={"seed", *keys})


rule simulate:
    input:
        code("simulate"),
    output:
        f"{STEPS}/cases.parquet",
    log:
        "results/work/job_logs/simulate/{batch}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **STEP_JOB,
    params:
        study=study_part("simulation"),
        replicates=replicates,
    script:
        "../../scripts/simulate.py"


rule split:
    input:
        code("split"),
        cases=rules.simulate.output[0],
    output:
        f"{STEPS}/split.parquet",
    log:
        "results/work/job_logs/split/{batch}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **STEP_JOB,
    params:
        study=study_part("simulation", "features", "train_share"),
    script:
        "../../scripts/split.py"


rule fit_model:
    input:
        code("fit_model"),
        own_files([settings.model]),
        cases=rules.split.output[0],
    output:
        f"{STEPS}/scored_test_cases.parquet",
    log:
        "results/work/job_logs/fit_model/{batch}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **STEP_JOB,
    params:
        study=study_part("simulation", "features", "model"),
    script:
        "../../scripts/fit_model.py"


rule method_curves:
    input:
        code("method_curves"),
        lambda wildcards: own_files([METHODS[wildcards.method]]),
        cases=rules.fit_model.output[0],
    output:
        f"{STEPS}/curves/{{method}}.csv",
    log:
        "results/work/job_logs/method_curves/{batch}/{method}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **STEP_JOB,
    params:
        study=lambda wildcards: study_part("simulation", "features", "rates")
        | {"methods": [METHODS[wildcards.method]]},
    script:
        "../../scripts/method_curves.py"


rule mean_curves:
    input:
        code("mean_curves"),
        curves=expand(rules.method_curves.output, method=METHODS, batch=settings.batches()),
    output:
        report("results/paper/ar_fr_curves.csv", category="Paper", subcategory="Tables"),
        "results/paper/ar_fr_curves.tex",
    log:
        "results/work/job_logs/mean_curves.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        methods=settings.methods,
    script:
        "../../scripts/mean_curves.py"


rule curves_figure:
    input:
        code("curves_figure"),
        table=rules.mean_curves.output[0],
    output:
        report("results/paper/ar_fr_curves.png", "../report/ar_fr_curves.rst", "Paper", "Figures"),
        "results/paper/ar_fr_curves.pdf",
    log:
        "results/work/job_logs/curves_figure.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **SMALL_JOB,
    script:
        "../../scripts/curves_figure.py"
