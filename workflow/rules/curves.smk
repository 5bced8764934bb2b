# The main experiment, step by step: simulate -> split -> fit -> one curve per method -> mean.
STEPS = "results/work/ar_fr_curves/{batch}"
METHODS = {short_name(method): method for method in settings.methods}
APPEARANCE = settings.figures.model_dump() | {"own": own_names(settings.methods)}


rule simulate:
    input:
        VERSIONS,
        own=users(world_files(MAIN)),
    output:
        f"{STEPS}/cases.parquet",
    log:
        "results/work/job_logs/simulate/{batch}.log",
    resources:
        **asking(step_need),
    params:
        code=lambda _: code("simulate", world_files(MAIN)),
        study=study_part(),
        replicates=replicates,
        where="ar_fr_curves",
    run:
        run_script("simulate", input, output, params, log)


rule split:
    input:
        cases=rules.simulate.output[0],
    output:
        f"{STEPS}/split.parquet",
    log:
        "results/work/job_logs/split/{batch}.log",
    resources:
        **asking(step_need),
    params:
        code=lambda _: code("split"),
        study=study_part("features", "train_share"),
        where="ar_fr_curves",
    run:
        run_script("split", input, output, params, log)


rule fit_model:
    input:
        own=users(own_files([settings.model])),
        cases=rules.split.output[0],
    output:
        f"{STEPS}/scored_test_cases.parquet",
    log:
        "results/work/job_logs/fit_model/{batch}.log",
    resources:
        **asking(step_need),
    params:
        code=lambda _: code("fit_model", own_files([settings.model]), ALL_BUT_THE_GLM),
        study=study_part("features", "model"),
        where="ar_fr_curves",
    run:
        run_script("fit_model", input, output, params, log)


rule method_curves:
    input:
        own=lambda wildcards: users(own_files([METHODS[wildcards.method]])),
        cases=rules.fit_model.output[0],
    output:
        f"{STEPS}/curves/{{method}}.csv",
    log:
        "results/work/job_logs/method_curves/{batch}/{method}.log",
    resources:
        **asking(step_need),
    params:
        code=lambda w: code("method_curves", own_files([METHODS[w.method]])),
        study=lambda wildcards: study_part("features", "rates")
        | {"methods": [METHODS[wildcards.method]]},
        where="ar_fr_curves",
    run:
        run_script("method_curves", input, output, params, log)


rule mean_curves:
    input:
        curves=expand(rules.method_curves.output, method=METHODS, batch=settings.batches()),
    output:
        report("results/paper/ar_fr_curves.csv", category="Paper", subcategory="Tables"),
        "results/paper/ar_fr_curves.tex",
    log:
        "results/work/job_logs/mean_curves.log",
    resources:
        **SMALL_JOB,
    params:
        code=lambda _: code("mean_curves"),
        methods=list(METHODS),
        appearance=APPEARANCE,
        where="ar_fr_curves",
    run:
        run_script("mean_curves", input, output, params, log)


rule curves_figure:
    input:
        table=rules.mean_curves.output[0],
    output:
        report("results/paper/ar_fr_curves.png", "../report/ar_fr_curves.rst", "Paper", "Figures"),
        "results/paper/ar_fr_curves.pdf",
    log:
        "results/work/job_logs/curves_figure.log",
    resources:
        **SMALL_JOB,
    params:
        code=lambda _: code("curves_figure"),
        appearance=APPEARANCE,
        where="ar_fr_curves",
    run:
        run_script("curves_figure", input, output, params, log)


rule claims:
    input:
        tables=TARGETS.claimed,
    output:
        report("results/paper/claims.csv", "../report/claims.rst", "Paper", "Tables"),
    log:
        "results/work/job_logs/claims.log",
    resources:
        **SMALL_JOB,
    params:
        code=lambda _: code("claims"),
    run:
        run_script("claims", input, output, params, log)
