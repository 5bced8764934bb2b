"""Run a batch of replicates from simulation to curves."""

from selective_labels.experiments.replicate import run_batch
from selective_labels.experiments.study import Study
from selective_labels.tables.writing import write_table

study = Study.checked(snakemake.params.study)
write_table(run_batch(study, snakemake.params.replicates), snakemake.output[0])
