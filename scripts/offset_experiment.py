"""Run one offset experiment."""

from selective_labels.experiments.offsets.run import run_experiment
from selective_labels.experiments.offsets.study import OffsetStudy
from selective_labels.tables.writing import write_table

study = OffsetStudy.checked(snakemake.params.study)
table = run_experiment(snakemake.wildcards.name, study, snakemake.params.seed)
write_table(table, snakemake.output[0])
