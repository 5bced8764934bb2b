if settings.training:

    def training_study(wildcards):
        study, world = settings.training, wildcards.name
        return dict(world=world, model=study.worlds[world], cases=study.cases, seed=settings.seed)

    def training_files(world):
        batches = settings.batches(settings.training.replicates)
        return expand(rules.training_world.output, name=world, batch=batches)

    rule training_world:
        input:
            code("training_world"),
        output:
            "results/work/training/{name}/{batch}.csv",
        log:
            "results/work/job_logs/training_world/{name}/{batch}.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **MEDIUM_JOB,
        params:
            study=training_study,
            replicates=replicates,
        script:
            "../../scripts/training_world.py"

    rule training_table:
        input:
            code("training_table"),
            [training_files(world) for world in settings.training.worlds],
        output:
            report("results/beyond/training.csv", category="Beyond", subcategory="Tables"),
            "results/beyond/training.tex",
        log:
            "results/work/job_logs/training_table.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **SMALL_JOB,
        params:
            files={world: training_files(world) for world in settings.training.worlds},
        script:
            "../../scripts/training_table.py"

    rule training_figure:
        input:
            code("training_figure"),
            table="results/beyond/training.csv",
        output:
            report("results/beyond/training.png", "../report/training.rst", "Beyond", "Figures"),
            "results/beyond/training.pdf",
        log:
            "results/work/job_logs/training_figure.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **SMALL_JOB,
        script:
            "../../scripts/training_figure.py"
