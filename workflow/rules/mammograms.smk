# On request: radiologists' real reads, whole and in small parts.
if settings.mammograms:

    rule mammogram_table:
        input:
            code("mammogram_table"),
            own_files(settings.mammograms.methods),
            reads=settings.mammograms.path,
        output:
            "results/beyond/mammograms.csv",
            "results/beyond/mammograms.tex",
        log:
            "results/work/job_logs/mammogram_table.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **MEDIUM_JOB,
        params:
            study={"seed": settings.seed, "confidence": 0.95}
            | settings.mammograms.model_dump(include={"rates", "methods"}),
            readers=settings.mammograms.readers,
            replicates=settings.mammograms.replicates,
        script:
            "../../scripts/mammogram_table.py"

    rule mammograms:
        input:
            code("worlds_figure"),
            table="results/beyond/mammograms.csv",
        output:
            multiext("results/beyond/mammograms", ".png", ".pdf"),
        log:
            "results/work/job_logs/mammograms.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **SMALL_JOB,
        script:
            "../../scripts/worlds_figure.py"
