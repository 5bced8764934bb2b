if settings.decisions:

    def decisions_study(wildcards):
        return settings.study(settings.decisions.worlds[wildcards.name])

    def decisions_files(world):
        batches = settings.batches(settings.decisions.replicates)
        return expand(rules.decisions_world.output, name=world, batch=batches)

    rule decisions_world:
        input:
            code("decisions_world"),
        output:
            "results/work/decisions/{name}/{batch}.csv",
        log:
            "results/work/job_logs/decisions_world/{name}/{batch}.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **batch_job(decisions_study),
        params:
            study=lambda wildcards: decisions_study(wildcards).model_dump(
                include={"seed", "simulation"}
            ),
            replicates=replicates,
        script:
            "../../scripts/decisions_world.py"

    rule decisions_table:
        input:
            code("decisions_table"),
            [decisions_files(world) for world in settings.decisions.worlds],
        output:
            report("results/beyond/decisions.csv", category="Beyond", subcategory="Tables"),
            "results/beyond/decisions.tex",
        log:
            "results/work/job_logs/decisions_table.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **SMALL_JOB,
        params:
            files={world: decisions_files(world) for world in settings.decisions.worlds},
        script:
            "../../scripts/decisions_table.py"

    rule decisions_figure:
        input:
            code("decisions_figure"),
            table="results/beyond/decisions.csv",
        output:
            report("results/beyond/decisions.png", "../report/decisions.rst", "Beyond", "Figures"),
            "results/beyond/decisions.pdf",
        log:
            "results/work/job_logs/decisions_figure.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **SMALL_JOB,
        script:
            "../../scripts/decisions_figure.py"
