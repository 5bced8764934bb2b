"""Run a batch of replicates from simulation to curves."""

from selective_labels.experiments.replicate import run_batch
from selective_labels.experiments.study import Study
from selective_labels.pipeline.jobs import plain_failure
from selective_labels.tables.writing import write_table

with plain_failure(snakemake.params.where, snakemake.log[0]):
    curves = run_batch(Study.checked(snakemake.params.study), snakemake.params.replicates)
write_table(curves, snakemake.output[0])
