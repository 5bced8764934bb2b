# On request: real umpires' calls, against models with more and more of a handicap.
from selective_labels.methods.contraction import CONTRACTION

if settings.umpires:

    def handicap_files():
        batches = settings.batches(settings.umpires.replicates)
        return [
            expand(rules.umpire_point.output, value=handicap, batch=batches)
            for handicap in settings.umpires.handicaps
        ]

    rule umpire_point:
        input:
            code("umpire_point"),
            own_files(settings.umpires.methods),
            pitches=settings.umpires.path,
        output:
            "results/work/beyond/umpires/{value}/{batch}.csv",
        log:
            "results/work/job_logs/umpire_point/{value}/{batch}.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **MEDIUM_JOB,
        params:
            study={"seed": settings.seed}
            | settings.umpires.model_dump(include={"rates", "methods"}),
            replicates=replicates,
        script:
            "../../scripts/umpire_point.py"

    use rule sweep_table as umpire_table with:
        input:
            code("sweep_table"),
            handicap_files(),
        output:
            multiext("results/beyond/umpires", ".csv", *GRID_TABLES),
        log:
            "results/work/job_logs/umpire_table.log",
        params:
            grid={
                "parameter": "handicap",
                "measure": None,
                "points": [{"handicap": handicap} for handicap in settings.umpires.handicaps],
                "against": CONTRACTION.name,
            },
            files=handicap_files(),

    use rule sweep_figure as umpires with:
        input:
            code("sweep_figure"),
            table="results/beyond/umpires.csv",
        output:
            multiext("results/beyond/umpires", ".png", ".pdf"),
        log:
            "results/work/job_logs/umpires.log",
        params:
            label="The model's handicap: noise in the pitch's location (feet)",
            log_scale=False,
