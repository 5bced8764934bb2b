# What made the results. Every job reads the versions, so an upgrade re-runs them all.
rule environment:
    input:
        local(start_of_records()),
    output:
        VERSIONS,
    log:
        "results/work/job_logs/environment.log",
    resources:
        **SMALL_JOB,
    params:
        versions=versions(),
    run:
        run_script("environment", input, output, params, log)


# Every run that builds ends by writing this file. Asked for by name, it waits for all the results.
if IS_MAIN:

    rule provenance:
        input:
            TARGETS.default,
        output:
            update(PROVENANCE),
        log:
            "results/work/job_logs/provenance.log",
        localrule: True
        params:
            config=lambda _: settings.model_dump(mode="json"),
        run:
            record_results(input, log[0])
