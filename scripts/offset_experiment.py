"""Run one offset experiment."""

from selective_labels.experiments.offsets.run import run_experiment
from selective_labels.experiments.offsets.study import OffsetStudy
from selective_labels.reporting.latex import write_study

study = OffsetStudy.checked(snakemake.params.study)
table = run_experiment(snakemake.wildcards.name, study, snakemake.params.seed)
write_study(table, snakemake.output[0], ["panel", "measure", "series", "setting"], {"value": "se"})
