# Beyond the paper: every method in every world, and the sweeps with the selection model added.
from selective_labels.methods.selection.method import SELECTION_MODEL

BEYOND_SWEEPS = [name for name, sweep in settings.sweeps.items() if sweep.beyond]
BEYOND_RESULTS = expand(
    "results/beyond/{name}.{format}",
    name=BEYOND_SWEEPS
    + (["worlds"] if settings.beyond else [])
    + (["decisions"] if settings.decisions else [])
    + (["training"] if settings.training else []),
    format=FORMATS,
)


def with_selection_model(wildcards):
    """The paper's points, each joined by the selection model's curves on the same replicates."""
    has_it = SELECTION_MODEL.name in (settings.sweeps[wildcards.name].methods or settings.methods)
    return point_files(wildcards.name, [] if has_it else [f".{SELECTION_MODEL.name}"])


use rule sweep_table as beyond_table with:
    input:
        code("sweep_table"),
        lambda wildcards: sum(with_selection_model(wildcards), []),
    output:
        report("results/beyond/{name}.csv", category="Beyond", subcategory="Tables"),
        multiext("results/beyond/{name}", *GRID_TABLES),
    log:
        "results/work/job_logs/beyond_table/{name}.log",
    wildcard_constraints:
        name=one_of(BEYOND_SWEEPS),
    params:
        grid=grid,
        files=with_selection_model,


use rule sweep_figure as beyond_figure with:
    input:
        code("sweep_figure"),
        table="results/beyond/{name}.csv",
    output:
        report("results/beyond/{name}.png", "../report/sweep.rst", "Beyond", "Figures"),
        "results/beyond/{name}.pdf",
    log:
        "results/work/job_logs/beyond_figure/{name}.log",
    wildcard_constraints:
        name=one_of(BEYOND_SWEEPS),


if settings.beyond:
    WORLDS = [*settings.beyond.worlds, *settings.beyond.small_worlds]

    def world_files(world):
        batches = settings.batches(settings.beyond.replicates_of(world))
        every_part = parts(settings.world_study(world).methods)
        return expand(rules.world.output, name=world, batch=batches, part=every_part)

    def world_study(wildcards):
        return of_part(settings.world_study(wildcards.name), wildcards.part)

    use rule sweep_point as world with:
        input:
            code("run_batch"),
            lambda wildcards: study_files(world_study(wildcards)),
        output:
            "results/work/beyond/worlds/{name}/{batch}{part}.csv",
        log:
            "results/work/job_logs/world/{name}/{batch}{part}.log",
        resources:
            **batch_job(world_study),
        params:
            study=lambda wildcards: world_study(wildcards).model_dump(),
            replicates=replicates,
            where=lambda wildcards: f"the world {wildcards.name}",

    rule worlds_table:
        input:
            code("worlds_table"),
            [world_files(world) for world in WORLDS],
        output:
            report("results/beyond/worlds.csv", category="Beyond", subcategory="Tables"),
            multiext("results/beyond/worlds", *GRID_TABLES),
        log:
            "results/work/job_logs/worlds_table.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **SMALL_JOB,
        params:
            files={world: world_files(world) for world in WORLDS},
            small=list(settings.beyond.small_worlds),
        script:
            "../../scripts/worlds_table.py"

    rule worlds_figure:
        input:
            code("worlds_figure"),
            table="results/beyond/worlds.csv",
        output:
            report("results/beyond/worlds.png", "../report/worlds.rst", "Beyond", "Figures"),
            "results/beyond/worlds.pdf",
        log:
            "results/work/job_logs/worlds_figure.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **SMALL_JOB,
        script:
            "../../scripts/worlds_figure.py"


rule beyond:
    input:
        BEYOND_RESULTS,
