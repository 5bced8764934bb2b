"""Train in every way on a batch of simulated logs from one world."""

from selective_labels.experiments.training import training_batch
from selective_labels.tables.writing import write_table

rows = training_batch(**snakemake.params.study, replicates=snakemake.params.replicates)
write_table(rows, snakemake.output[0])
