"""Simulate a batch of replicates."""

from selective_labels.experiments.replicate import simulate_batch
from selective_labels.experiments.study import Study
from selective_labels.tables.writing import write_table

study = Study.checked(snakemake.params.study)
write_table(simulate_batch(study, snakemake.params.replicates), snakemake.output[0])
