"""Summarise the training study."""

from selective_labels.experiments.summaries import read_batches
from selective_labels.experiments.training import training_table
from selective_labels.tables.writing import write_table

worlds = {name: read_batches(files) for name, files in snakemake.params.files.items()}
write_table(training_table(worlds), snakemake.output[0], digits=6)
