if settings.coverage:

    def coverage_study(wildcards):
        return settings.study(settings.coverage.worlds[wildcards.name])

    def coverage_files(world):
        batches = settings.batches(settings.coverage.replicates)
        return expand(rules.coverage_world.output, name=world, batch=batches)

    rule coverage_world:
        input:
            code("coverage_world"),
        output:
            "results/work/coverage/{name}/{batch}.csv",
        log:
            "results/work/job_logs/coverage_world/{name}/{batch}.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **batch_job(coverage_study),
        params:
            study=lambda wildcards: coverage_study(wildcards).model_dump(
                include={"seed", "simulation"}
            ),
            replicates=replicates,
        script:
            "../../scripts/coverage_world.py"

    rule coverage:
        input:
            code("coverage_table"),
            [coverage_files(world) for world in settings.coverage.worlds],
        output:
            "results/coverage.csv",
            "results/coverage.tex",
        log:
            "results/work/job_logs/coverage.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **SMALL_JOB,
        params:
            files={world: coverage_files(world) for world in settings.coverage.worlds},
        script:
            "../../scripts/coverage_table.py"
