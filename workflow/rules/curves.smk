# The main experiment, step by step: simulate -> split -> fit -> one curve per method -> mean.
from selective_labels.methods.registry import own_names
from selective_labels.core.own_code import short_name

STEPS = "results/work/ar_fr_curves/{batch}"
METHODS = {short_name(method): method for method in settings.methods}
PLAIN_SWEEPS = [name for name, s in settings.sweeps.items() if s.parameter and not s.world]


def step_need(resource):
    def need(wildcards, attempt):
        count = len(replicates(wildcards))
        return needs.for_world(settings.simulation, count, attempt, at_once=count)[resource]

    return need


STEP_JOB = {resource: step_need(resource) for resource in SMALL_JOB}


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
    resources:
        **STEP_JOB,
    params:
        study=study_part("simulation"),
        replicates=replicates,
    run:
        run_script("simulate", input, output, params, log)


rule split:
    input:
        code("split"),
        cases=rules.simulate.output[0],
    output:
        f"{STEPS}/split.parquet",
    log:
        "results/work/job_logs/split/{batch}.log",
    resources:
        **STEP_JOB,
    params:
        study=study_part("simulation", "features", "train_share"),
    run:
        run_script("split", input, output, params, log)


rule fit_model:
    input:
        code("fit_model"),
        own_files([settings.model]),
        cases=rules.split.output[0],
    output:
        f"{STEPS}/scored_test_cases.parquet",
    log:
        "results/work/job_logs/fit_model/{batch}.log",
    resources:
        **STEP_JOB,
    params:
        study=study_part("simulation", "features", "model"),
        where="ar_fr_curves",
    run:
        run_script("fit_model", input, output, params, log)


rule method_curves:
    input:
        code("method_curves"),
        lambda wildcards: own_files([METHODS[wildcards.method]]),
        cases=rules.fit_model.output[0],
    output:
        f"{STEPS}/curves/{{method}}.csv",
    log:
        "results/work/job_logs/method_curves/{batch}/{method}.log",
    resources:
        **STEP_JOB,
    params:
        study=lambda wildcards: study_part("simulation", "features", "rates")
        | {"methods": [METHODS[wildcards.method]]},
        where="ar_fr_curves",
    run:
        run_script("method_curves", input, output, params, log)


rule mean_curves:
    input:
        code("mean_curves"),
        curves=expand(rules.method_curves.output, method=METHODS, batch=settings.batches()),
    output:
        report("results/paper/ar_fr_curves.csv", category="Paper", subcategory="Tables"),
        "results/paper/ar_fr_curves.tex",
    log:
        "results/work/job_logs/mean_curves.log",
    resources:
        **SMALL_JOB,
    params:
        methods=list(METHODS),
        own=own_names(settings.methods),
        where="ar_fr_curves",
    run:
        run_script("mean_curves", input, output, params, log)


rule curves_figure:
    input:
        code("curves_figure"),
        table=rules.mean_curves.output[0],
    output:
        report("results/paper/ar_fr_curves.png", "../report/ar_fr_curves.rst", "Paper", "Figures"),
        "results/paper/ar_fr_curves.pdf",
    log:
        "results/work/job_logs/curves_figure.log",
    resources:
        **SMALL_JOB,
    params:
        own=own_names(settings.methods),
    run:
        run_script("curves_figure", input, output, params, log)


rule claims:
    input:
        code("claims"),
        tables=expand("results/paper/{name}.csv", name=["ar_fr_curves", *PLAIN_SWEEPS]),
    output:
        report("results/paper/claims.csv", "../report/claims.rst", "Paper", "Tables"),
    log:
        "results/work/job_logs/claims.log",
    resources:
        **SMALL_JOB,
    run:
        run_script("claims", input, output, params, log)
